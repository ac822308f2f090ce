"""The figures of a comparison: each side's level, and how a list of subgroups splits the change between them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from oocsd.columns.conditions import describe, union_sql
from oocsd.counting.clusters import Samples
from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.counting.units import Inside, Units
from oocsd.errors import DataError
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.query.sides import check_sides
from oocsd.results.findings import Change, ChangeKind, Level, Move, Side
from oocsd.search.balance import Balance
from oocsd.search.changes import Lead, retested
from oocsd.stats.corrections import corrected
from oocsd.stats.intervals import normal_interval, rate_difference_interval, student_interval, usual_error
from oocsd.stats.two_samples import Moments
from oocsd.targets.changes import LevelGap, RateChange, ShareChange
from oocsd.targets.sides import SideLanes, TwoSidedMetric
from oocsd.tree.schema import Item, Schema

_FEW_ROWS = 10  # the level of fewer stray rows would decide the split for all those of the other side
_ROUNDING = 1e-9  # of the sums that a level is the difference of


@dataclass(frozen=True)
class _Part:
    """Some rows. Each array has a number for each side."""

    rows: np.ndarray
    denominators: np.ndarray
    numerators: np.ndarray
    sizes: np.ndarray  # the numerators without their signs
    interval: tuple[float, float] | None

    @property
    def levels(self) -> list[float | None]:
        return [y / d if d else None for y, d in zip(self.numerators.tolist(), self.denominators.tolist())]


class Comparison:
    """Of the two sides of some data."""

    def __init__(self, data: Data, query: Query, having: str = " that have the target") -> None:
        """`having` tells which rows these are, should a side have none."""
        assert data.sides
        forest, self._sides, self._query, self.is_total = data.forest, data.sides, query, query.total
        self.objective, self._books = forest.objective(query), Codebooks(forest.schema.columns)
        [level] = self.objective.plain_levels(self.objective.whole, None).tolist()
        self.balance = Balance.of(
            data.counter,
            self._sides.after,
            TwoSidedMetric(forest.schema.target, query.positive, level, forest.scan),
        )
        check_sides(self._sides, self.balance.lanes.rows(self.balance.whole)[:, 0].tolist(), having)
        if not self.balance.has_both_sides:
            raise DataError(f"{forest.schema.target.companion!r} is 0 in every row of one side")
        self._lanes = self.balance.metric.lanes_of_total if self.is_total else self.balance.lanes
        self._table = self._part(self.balance.counter, ())
        self._whole = self._move(self._table)

    @property
    def overview(self) -> dict[str, Any]:
        """The fields of `Changes` that are about the sides as a whole."""
        sides, whole = self._sides, self._whole
        before, after = (
            Side(**vars(level), name=name, where=test)
            for level, name, test in zip(
                (whole.before, whole.after), sides.names, sides.tests or (None, None)
            )
        )
        return {
            "positive": self._query.positive,
            "alpha": self._query.alpha,
            "before": before,
            "after": after,
            "change": whole.change,
            "interval": whole.interval,
            "is_total": self.is_total,
            "is_experiment": sides.is_experiment,
        }

    def p_values(self, leads: Sequence[Lead], is_fresh: bool) -> list[float]:
        """Of findings from other rows, each for what it claimed."""
        tests = retested(leads, self.balance, self.is_total)
        return corrected([one.log_p for one in tests], [one.hypotheses for one in tests], is_fresh)

    def changes(
        self, leads: Sequence[Lead], p_values: Sequence[float], schema: Schema
    ) -> tuple[list[Change], Move]:
        """And the move of all other rows."""
        (moves, rest), matching = self.moves(leads), self.rows_in(list(map(self.box, leads))).tolist()
        return [
            Change(
                **vars(move),
                description=describe(one.conditions),
                sql=union_sql([one.conditions], schema.scope, schema.types),
                conditions=one.conditions,
                kind=kind,
                is_down=one.is_down,
                scales=one.scales or None,
                covered=rows - move.before.rows - move.after.rows,
                p_value=p_value,
                significant=p_value <= self._query.alpha,
                hypotheses=one.hypotheses,
            )
            for one, (move, kind), p_value, rows in zip(leads, moves, p_values, matching)
        ], rest

    def moves(self, leads: Sequence[Lead]) -> tuple[list[tuple[Move, ChangeKind]], Move]:
        """Each has the rows that no earlier one covers, and is expected to move as the rest, which none covers."""
        left, parts = self.balance, []
        for box in map(self.box, leads):
            parts.append(self._part(left.counter, box))
            left = left.without(box)
        rest = self._part(left.counter, ())
        if self.is_total:
            moves = [_against_rest(self._move(part), part, rest) for part in parts]
        else:
            expected = map(_with_surprise, map(self._move, parts), self._surprises(leads))
            moves = [(move, one.kind or "mix") for move, one in zip(expected, leads)]
        # The remainder is the rest's own contribution, but for rounding.
        remainder = self._whole.contribution - math.fsum(move.contribution for move, _ in moves)
        others = self._move(rest)
        return moves, replace(others, contribution=remainder, mix_part=remainder - others.rate_part)

    def box(self, *leads: Lead) -> tuple[Item, ...]:
        """For the rows that match all of them."""
        return self._books.box(condition for one in leads for condition in one.conditions)

    def _surprises(self, leads: Sequence[Lead]) -> list[float]:
        """For changes of rate: by how much each is not as expected, once both sides have the same mix."""
        if not any(one.scales for one in leads):
            return [math.nan] * len(leads)
        left, counts = self.balance, []
        for mix in (one for one in leads if one.kind == "mix"):
            left = left.split_by(self.box(mix)) if left.has_both_sides else left
        for box in map(self.box, leads):
            counts.append(left.counter.count_boxes([box], left.lanes.measure))
            left = left.without(box)
        return [
            RateChange(left.lanes, left.whole, left.metric, one.scales)
            .leads(own, own + left.whole, None)
            .item()
            if one.scales
            else math.nan
            for one, own in zip(leads, counts)
        ]

    def rows_in(self, boxes: Sequence[Sequence[Item]]) -> np.ndarray:
        """Of both sides."""
        lanes = self.balance.lanes
        return lanes.rows(self.balance.counter.count_boxes(boxes, lanes.measure)).sum(axis=0)

    def _move(self, part: _Part) -> Move:
        table, (first, second) = self._table, part.levels
        values = part.numerators.tolist() if self.is_total else part.levels
        if self.is_total:
            shares, contribution = part.denominators, float(np.diff(part.numerators)[0])
        else:
            shares, usual = (
                part.denominators / table.denominators,
                np.mean(table.numerators / table.denominators),
            )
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

    def _part(self, counter: Counter, box: Sequence[Item]) -> _Part:
        plain, lanes = self.balance.lanes, self._lanes
        own = _as_floats(lanes, counter.count_boxes([box], lanes.measure))
        d = _as_floats(plain, counter.count_boxes([box], plain.measure)).d if self.is_total else own.d
        y = own.z + lanes.centre * own.d
        y[np.abs(y) <= _ROUNDING * abs(lanes.centre) * own.d] = 0
        interval = self._interval(own)
        if interval and self._units:
            interval = self._widened(interval, next(self._units.within([box], counter)))
        return _Part(np.rint(own.rows).astype(np.int64), d, y, own.d, interval)

    def _interval(self, own: Moments) -> tuple[float, float] | None:
        """For a total, the number of rows is taken to be a matter of chance too."""
        if self.is_total:
            return (
                normal_interval(float(own.z[1] - own.z[0]), math.sqrt(own.zz.sum())) if own.zz.any() else None
            )
        if not own.d.all():
            return None
        sizes, levels, variances = own.sample()
        if self.balance.metric.is_rate:
            rates = (self._lanes.centre + levels).clip(0, 1)
            # Uneven weights can leave a rate less sure than its effective rows would make it.
            sizes = sizes / np.maximum(1, variances / np.maximum(rates * (1 - rates), 1e-9))
            return rate_difference_interval(*zip(rates.tolist(), sizes.tolist()))
        if sizes.min() < 2:
            return None
        return student_interval(
            float(levels[1] - levels[0]), math.sqrt((variances / (sizes - 1)).sum()), sizes.min(), 0
        )

    def _widened(self, interval: tuple[float, float], inside: Inside) -> tuple[float, float] | None:
        assert self._units

        def change(counts: np.ndarray) -> np.ndarray:
            before, after = self._lanes.moments(counts)
            return after.z - before.z if self.is_total else after.z / after.d - before.z / before.d

        def samples(cells: np.ndarray) -> Samples:
            return [(sign, rows) for sign, rows in zip((-1, 1), self._lanes.rows(cells)) if rows.any()]

        if (factor := self._units.widening(usual_error(interval), inside, change, samples)) is None:
            return None
        return normal_interval(sum(interval) / 2, factor * usual_error(interval))

    @cached_property
    def _units(self) -> Units | None:
        counter, lanes = self.balance.counter, self._lanes
        if not counter.forest.schema.groupings:
            return None
        whole = counter.count_boxes([()], lanes.measure)
        return Units.of(
            counter, ShareChange(lanes, whole, is_total=True) if self.is_total else LevelGap(lanes, whole)
        )


def _as_floats(lanes: SideLanes, counts: np.ndarray) -> Moments:
    """Of one subgroup, by side."""
    return Moments(*np.hstack([np.array(side) for side in lanes.moments(counts)]))


def _with_surprise(move: Move, surprise: float) -> Move:
    return (
        replace(move, expected=move.change - surprise)
        if move.change is not None and math.isfinite(surprise)
        else move
    )


def _against_rest(move: Move, part: _Part, rest: _Part) -> tuple[Move, ChangeKind]:
    """A total is expected to grow as that of the rest did."""
    if not rest.sizes[0] or not rest.denominators[0]:
        return move, "mix"
    expected = float(part.numerators[0] * (rest.sizes[1] / rest.sizes[0] - 1))
    more_volume = part.denominators[1] - part.denominators[0] * rest.denominators[1] / rest.denominators[0]
    by_volume = more_volume * next(level for level in (*part.levels, 0.0) if level is not None)
    is_volume = abs(by_volume) > abs(move.contribution - expected - by_volume)
    return replace(move, expected=expected), "mix" if is_volume else "rate"
