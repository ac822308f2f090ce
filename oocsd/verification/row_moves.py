"""A comparison of individual rows."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import compress, product

import numpy as np

from oocsd.counting.clusters import Samples
from oocsd.counting.counter import Counter
from oocsd.counting.units import Inside, Units
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.query.units import with_groupings
from oocsd.results.findings import HugeRow
from oocsd.search.balance import Balance
from oocsd.search.changes import find_changes, retested
from oocsd.search.leads import Lead, Leads
from oocsd.search.mixes import find_mixes, shifts_between_arms
from oocsd.search.problem import Problem
from oocsd.stats.intervals import normal_interval, rate_difference_interval, student_interval, usual_error
from oocsd.stats.two_samples import Moments
from oocsd.targets.changes import LevelGap, ShareChange, surprise
from oocsd.targets.contrasts import nan_allowed
from oocsd.targets.sides import SideMetric, TwoSidedMetric
from oocsd.tree.schema import Item
from oocsd.tree.selection import EVERY_ROW
from oocsd.verification.huge_rows import describe_huge_rows, find_huge_rows
from oocsd.verification.leaks import leaks_in
from oocsd.verification.moves import Comparison

_MOST_MIXES = 4  # that an expected change allows for; each doubles the counts


class RowComparison(Comparison):
    def __init__(self, data: Data, query: Query, having: str = " that have the target") -> None:
        self.balance = _balance(data, query, data.counter)
        super().__init__(data, query, self.balance.counter, self.balance.metric, having)
        self._is_usual = find_huge_rows(data.forest, 0.0 if query.total else self.metric.lanes.centre)
        if self._is_usual:
            usual = _balance(data, query, data.counter.narrowed(EVERY_ROW, (self._is_usual,)))
            self.balance, self._is_usual = (
                (usual, self._is_usual) if usual.has_both_sides else (self.balance, None)
            )
            self.counter, self.metric = self.balance.counter, self.balance.metric

    def with_groupings(self) -> "RowComparison":
        """With the units that are named, or that the levels within each side show."""
        other, balance = copy(self), self.balance
        other.data = with_groupings(
            self.data, self.query, LevelGap(balance.lanes, balance.whole), balance.counter
        )
        if not other.data.forest.schema.groupings:
            return other
        base, other.counter, everything = (
            one.on(replace(one.forest, schema=other.data.forest.schema)).keeping(balance.lanes.measure)
            for one in (balance.base, balance.counter, self._all[0])
        )
        other.balance = replace(balance, base=base, counter=other.counter)
        other._all = (everything, self._all[1])
        return other

    def on(self, data: Data, having: str) -> "RowComparison":
        return RowComparison(data, self.query, having)

    def search(self, problem: Problem) -> Leads:
        balance = self.balance.with_sample(self.balance.base.forest.objective(self.query), self.query.seed)
        mixes, balanced = ([], balance) if self.is_total else find_mixes(problem, balance)
        if not self.sides.is_experiment:
            return replace(find_changes(problem, balanced, self.scales), mixes=mixes)
        mixes, shifted = shifts_between_arms(problem, balance, mixes)
        others = problem if self.is_total else problem.without(shifted)
        return replace(
            find_changes(others, balance, self.scales) if others else Leads([]), mixes=mixes, shifted=shifted
        )

    def leaks(self) -> list[str]:
        return leaks_in(self.data, replace(self.query, value_sets=False))

    def huge_rows(self) -> list[HugeRow]:
        if not self._is_usual:
            return []
        table = self._table
        usual = 0 if self.is_total else float(np.mean(table.numerators / table.denominators))
        divisors = (np.ones(2) if self.is_total else table.denominators) * [-1, 1]
        return [
            HugeRow(
                description=description,
                side="after" if is_after else "before",
                value=y if self.is_total or not d else y / d,
                contribution=float((y - usual * d) / divisors[int(is_after)]),
            )
            for description, is_after, y, d in describe_huge_rows(self.data, self._is_usual)
        ]

    def _log_p(self, leads: Sequence[Lead]) -> list[float]:
        return retested(leads, self.balance, self.is_total, not self.sides.is_experiment)

    def _surprises(self, leads: Sequence[Lead], are_whole: bool) -> list[float]:
        """Once both sides have the same mix. An experiment's arms are compared as they are."""
        if not any(one.scales for one in leads):
            return [math.nan] * len(leads)
        covering = [one for one in leads if one.scales or not self.sides.is_experiment]
        mixes = [one for one in covering if one.kind == "mix"][:_MOST_MIXES]
        strata, found = self._by_stratum(self.counter, [], mixes), []
        rest = _balanced_levels(self._by_stratum(self.left_after(covering), [], mixes), strata)
        for one in leads:
            if not one.scales:
                found.append(math.nan)
                continue
            left = self.left_after([] if are_whole else covering[: covering.index(one)])
            own = _balanced_levels(self._by_stratum(left, [one], mixes), strata)
            found.append(float(surprise(one.scales[0], *own, *rest)))
        return found

    def _by_stratum(self, counter: Counter, own: Sequence[Lead], mixes: Sequence[Lead]) -> np.ndarray:
        """`[numerator or denominator, side, stratum]`, for each way to be inside or outside each of the mixes."""
        ways, lanes = product((False, True), repeat=len(mixes)), self.metric.lanes
        counts = counter.count_boxes([self.box(*own, *compress(mixes, way)) for way in ways], lanes.measure)
        counts = counts.reshape(-1, *[2] * len(mixes))
        for axis in range(1, counts.ndim):  # from all rows and those inside, to those outside and inside
            counts = np.flip(np.diff(np.flip(counts, axis), axis=axis, prepend=0), axis)
        sides = lanes.moments(counts.reshape(len(counts), -1))
        return np.array([[side.z + lanes.centre * side.d for side in sides], [side.d for side in sides]])

    def _interval(
        self, counter: Counter, metric: SideMetric, box: Sequence[Item], own: Moments
    ) -> tuple[float, float] | None:
        interval = self._of_rows(metric, own)
        if not interval or not self._units or metric is not self.metric:
            return interval
        return self._widened(interval, next(self._units.within([box], counter)))

    def _of_rows(self, metric: SideMetric, own: Moments) -> tuple[float, float] | None:
        """For a total, the number of rows is taken to be a matter of chance too."""
        if self.is_total:
            return (
                normal_interval(float(own.z[1] - own.z[0]), math.sqrt(own.zz.sum())) if own.zz.any() else None
            )
        if not own.d.all():
            return None
        sizes, levels, variances = own.sample()
        if metric.is_rate:
            rates = (metric.lanes.centre + levels).clip(0, 1)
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
        lanes = self.metric.lanes_of_total if self.is_total else self.metric.lanes

        def change(counts: np.ndarray) -> np.ndarray:
            before, after = lanes.moments(counts)
            return after.z - before.z if self.is_total else after.z / after.d - before.z / before.d

        def samples(cells: np.ndarray) -> Samples:
            return [(sign, rows) for sign, rows in zip((-1, 1), lanes.rows(cells)) if rows.any()]

        if (factor := self._units.widening(usual_error(interval), inside, change, samples)) is None:
            return None
        return normal_interval(sum(interval) / 2, factor * usual_error(interval))

    @cached_property
    def _units(self) -> Units | None:
        counter, lanes = self.counter, self.metric.lanes_of_total if self.is_total else self.metric.lanes
        if not counter.forest.schema.groupings:
            return None
        whole = counter.count_boxes([()], lanes.measure)
        return Units.of(
            counter, ShareChange(lanes, whole, is_total=True) if self.is_total else LevelGap(lanes, whole)
        )


def _balance(data: Data, query: Query, counter: Counter) -> Balance:
    assert data.sides
    forest = counter.forest
    summary = forest.schema.target.summary(forest.totals)
    weights = summary.get("weights") or summary.get("totals")
    level = weights.get(query.positive, 0) / (sum(weights.values()) or 1) if weights else summary["mean"]
    return Balance.of(
        counter, data.sides.after, TwoSidedMetric(forest.schema.target, query.positive, level, forest.scan)
    )


@nan_allowed
def _balanced_levels(own: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Of some rows before and after, as `Balance.of_rates` would give them. Both are as from `_by_stratum`."""
    shares = strata[1] / strata[1].sum(axis=1, keepdims=True)
    weights = np.nan_to_num(shares[::-1] / shares.sum(axis=0))
    levels = np.nan_to_num(np.divide(*strata.sum(axis=1)))
    y, d = own * weights
    return (y - d * levels).sum(axis=1) / d.sum(axis=1) + (d * levels).sum() / d.sum()
