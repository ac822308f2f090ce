"""The figures of a comparison: each side's level, and how a list of subgroups splits the change between them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from oocsd.columns.conditions import describe, union_sql
from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.errors import DataError, UsageError
from oocsd.options.groups import Scale
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.query.sides import check_sides
from oocsd.results.findings import Change, ChangeKind, HugeRow, Level, Move, Side
from oocsd.search.leads import Lead, Leads
from oocsd.search.problem import Problem
from oocsd.stats.corrections import corrected
from oocsd.stats.two_samples import Moments
from oocsd.targets.sides import SideLanes, SideMetric
from oocsd.tree.schema import Item, Schema
from oocsd.tree.selection import All, Not

_FEW_ROWS = 10  # the level of fewer stray rows would decide the split for all those of the other side
_ROUNDING = 1e-9  # of the sums that a level is the difference of


@dataclass(frozen=True)
class Portion:
    """Some rows. Each array has a number for each side."""

    rows: np.ndarray
    denominators: np.ndarray
    numerators: np.ndarray
    sizes: np.ndarray  # the numerators without their signs
    interval: tuple[float, float] | None

    @property
    def levels(self) -> list[float | None]:
        return [y / d if d else None for y, d in zip(self.numerators.tolist(), self.denominators.tolist())]


class Comparison(ABC):
    """Of the two sides of some data. Findings are among the rows of `counter`, which lacks any huge ones."""

    counter: Counter
    metric: SideMetric

    def __init__(self, data: Data, query: Query, counter: Counter, metric: SideMetric, having: str) -> None:
        """These are for all rows. `having` tells which rows those are, should a side have none."""
        assert data.sides
        self.data, self.sides, self.query, self.is_total = data, data.sides, query, query.total
        self._books, self._all = Codebooks(data.forest.schema.columns), (counter, metric)
        self.counter = counter
        self.metric = metric
        self.counts = counter.count_boxes([()], metric.lanes.measure)
        self._parts = dict[tuple, Portion]()
        check_sides(self.sides, metric.lanes.rows(self.counts)[:, 0].tolist(), having)
        if not all(side.d[0] > 0 for side in metric.lanes.moments(self.counts)):
            raise DataError(f"{data.forest.schema.target.companion!r} is 0 in every row of one side")

    @abstractmethod
    def on(self, data: Data, having: str) -> "Comparison":
        """Of the same kind, for a part of its data."""

    @abstractmethod
    def search(self, problem: Problem) -> Leads: ...

    @abstractmethod
    def leaks(self) -> list[str]:
        """The columns that all but give the target away."""

    @abstractmethod
    def _log_p(self, leads: Sequence[Lead]) -> list[float]:
        """Each for what it claimed."""

    @abstractmethod
    def _surprises(self, leads: Sequence[Lead], are_whole: bool) -> list[float]:
        """By how much each change of rate is not as expected: in all its rows, or in those that no earlier one has."""

    @abstractmethod
    def _interval(
        self, counter: Counter, metric: SideMetric, box: Sequence[Item], own: Moments
    ) -> tuple[float, float] | None:
        """Of the change in a box, whose moments are `own`."""

    def huge_rows(self) -> list[HugeRow]:
        return []

    @cached_property
    def whole(self) -> Move:
        return self._move(self._table)

    @cached_property
    def usual(self) -> Move:
        """Of all rows but the huge ones."""
        return self._move(self._new_part((), ()))

    @cached_property
    def _table(self) -> Portion:
        return self._new_part((), ()) if self.metric is self._all[1] else self._part(*self._all, ())

    @property
    def scales(self) -> list[Scale]:
        """On which the groups may have moved alike. An effect is in points, unless asked otherwise."""
        if not (wanted := self.query.scale or ("difference" if self.sides.is_experiment else None)):
            return self.metric.possible_scales(self.metric.lanes, self.counts)
        if not (scales := [one for one in self.metric.scales if one == wanted]):
            needed = "a rate" if wanted == "odds" else "a target that is never negative"
            raise UsageError(f"--scale {wanted} needs {needed}")
        return scales

    def population(self, *notes: str) -> dict[str, Any]:
        return self.data.population(*notes)

    def overview(self, *notes: str) -> dict[str, Any]:
        """The fields of `Changes` that are about the rows and the sides as a whole."""
        sides, whole = self.sides, self.whole
        before, after = (
            Side(**vars(level), name=name, where=test)
            for level, name, test in zip(
                (whole.before, whole.after), sides.names, sides.tests or (None, None)
            )
        )
        return self.population(*notes) | {
            "positive": self.query.positive,
            "alpha": self.query.alpha,
            "before": before,
            "after": after,
            "change": whole.change,
            "interval": whole.interval,
            "is_total": self.is_total,
            "is_experiment": sides.is_experiment,
        }

    def p_values(self, leads: Sequence[Lead], is_fresh: bool) -> list[float]:
        """Of findings from other rows."""
        return corrected(self._log_p(leads), [one.hypotheses for one in leads], is_fresh)

    def findings(self, leads: Sequence[Lead], p_values: Sequence[float], schema: Schema) -> dict[str, Any]:
        """The fields of `Changes` that split the change."""
        (moves, others), huge = self.moves(leads), self.huge_rows()
        subgroups = [
            Change(
                **vars(move),
                description=describe(one.conditions),
                sql=union_sql([one.conditions], schema.scope, schema.types),
                conditions=one.conditions,
                kind=kind,
                is_down=one.is_down,
                scales=one.scales or None,
                covered=(covered := _rows(matching) - _rows(move)),
                matching=matching if covered else None,
                p_value=p_value,
                significant=p_value <= self.query.alpha,
                hypotheses=one.hypotheses,
            )
            for one, (move, kind), (matching, _), p_value in zip(
                leads, moves, self.moves(leads, True)[0], p_values
            )
        ]
        rest = self._with_huge_rows(leads) if huge else others
        # The remainder is the rest's own contribution, but for rounding.
        remainder = self.whole.contribution - math.fsum(one.contribution for one in subgroups)
        effects = [one for one in leads if one.kind != "mix" or not self.sides.is_experiment]
        return {
            "subgroups": subgroups,
            "rest": replace(rest, contribution=remainder, mix_part=remainder - rest.rate_part),
            "others": self.moves(effects)[1] if huge or len(effects) < len(leads) else None,
            "huge_rows": huge or None,
        }

    def moves(
        self, leads: Sequence[Lead], are_whole: bool = False
    ) -> tuple[list[tuple[Move, ChangeKind]], Move]:
        """Each has all of its rows, or those that no earlier one covers. It is expected to move as the rest does."""
        parts = [
            self._new_part(leads[: 0 if are_whole else place], self.box(one))
            for place, one in enumerate(leads)
        ]
        rest = self._new_part(leads, ())
        if self.is_total:
            return [_against_rest(self._move(part), part, rest) for part in parts], self._move(rest)
        expected = map(_with_surprise, map(self._move, parts), self._surprises(leads, are_whole))
        return [(move, one.kind or "mix") for move, one in zip(expected, leads)], self._move(rest)

    def box(self, *leads: Lead) -> tuple[Item, ...]:
        """For the rows that match all of them."""
        return self._books.box(condition for one in leads for condition in one.conditions)

    def rows_in(self, boxes: Sequence[Sequence[Item]], counter: Counter | None = None) -> np.ndarray:
        """Of both sides."""
        lanes = self.metric.lanes
        return lanes.rows((counter or self.counter).count_boxes(boxes, lanes.measure)).sum(axis=0)

    def left_after(self, leads: Sequence[Lead]) -> Counter:
        """For the rows that none of them has."""
        boxes = tuple(Not(All(self.box(one))) for one in leads)
        return self.counter.narrowed(All(boxes)) if leads else self.counter

    def _new_part(self, earlier: Sequence[Lead], box: tuple[Item, ...]) -> Portion:
        """Listing looks at the same rows several times."""
        if (key := (frozenset(map(self.box, earlier)), box)) not in self._parts:
            self._parts[key] = self._part(self.left_after(earlier), self.metric, box)
        return self._parts[key]

    def _with_huge_rows(self, leads: Sequence[Lead]) -> Move:
        """The rest: the table, less what the findings have."""
        table, parts = self._table, [self._new_part(own, ()) for own in ((), leads)]
        names = ("rows", "denominators", "numerators", "sizes")
        sums = (getattr(table, name) - getattr(parts[0], name) + getattr(parts[1], name) for name in names)
        return self._move(Portion(**dict(zip(names, sums)), interval=None))

    def _move(self, part: Portion) -> Move:
        table, (first, second) = self._table, part.levels
        values = part.numerators.tolist() if self.is_total else part.levels
        if self.is_total:
            shares, contribution = part.denominators, float(np.diff(part.numerators)[0])
        else:
            shares = part.denominators / table.denominators
            usual = np.mean(table.numerators / table.denominators)
            contribution = float(np.diff(part.numerators / table.denominators - shares * usual)[0])
        is_one_sided = part.rows.min() < _FEW_ROWS and shares.min() < shares.max() / _FEW_ROWS
        rate_part = (
            0.0
            if first is None or second is None or is_one_sided
            else float(shares.mean() * (second - first))
        )
        before, after = (Level(rows=rows, value=value) for rows, value in zip(part.rows.tolist(), values))
        change = None if before.value is None or after.value is None else after.value - before.value
        if part is table and change is not None:
            contribution = change
        return Move(
            before=before,
            after=after,
            change=change,
            interval=part.interval,
            contribution=contribution,
            rate_part=rate_part,
            mix_part=contribution - rate_part,
        )

    def _part(self, counter: Counter, metric: SideMetric, box: Sequence[Item]) -> Portion:
        plain, lanes = metric.lanes, metric.lanes_of_total if self.is_total else metric.lanes
        own = _as_floats(lanes, counter.count_boxes([box], lanes.measure))
        d = _as_floats(plain, counter.count_boxes([box], plain.measure)).d if self.is_total else own.d
        y = own.z + lanes.centre * own.d
        y[np.abs(y) <= _ROUNDING * abs(lanes.centre) * own.d] = 0
        return Portion(
            np.rint(own.rows).astype(np.int64), d, y, own.d, self._interval(counter, metric, box, own)
        )


def _rows(move: Move) -> int:
    return move.before.rows + move.after.rows


def _as_floats(lanes: SideLanes, counts: np.ndarray) -> Moments:
    """Of one subgroup, by side."""
    return Moments(*np.hstack([np.array(side) for side in lanes.moments(counts)]))


def _with_surprise(move: Move, surprise: float) -> Move:
    return (
        replace(move, expected=move.change - surprise)
        if move.change is not None and math.isfinite(surprise)
        else move
    )


def _against_rest(move: Move, part: Portion, rest: Portion) -> tuple[Move, ChangeKind]:
    """A total is expected to grow as that of the rest did."""
    if not rest.sizes[0] or not rest.denominators[0]:
        return move, "mix"
    expected = float(part.numerators[0] * (rest.sizes[1] / rest.sizes[0] - 1))
    more_volume = part.denominators[1] - part.denominators[0] * rest.denominators[1] / rest.denominators[0]
    by_volume = more_volume * next(level for level in (*part.levels, 0.0) if level is not None)
    is_volume = abs(by_volume) > abs(move.contribution - expected - by_volume)
    return replace(move, expected=expected), "mix" if is_volume else "rate"
