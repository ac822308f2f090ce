"""Two sides whose rows are weighted so that both have the same mix of some strata."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.search.plan import sample_sizes
from oocsd.targets.sides import SideLanes, TwoSidedMetric
from oocsd.targets.target import Objective
from oocsd.tree.schema import Item
from oocsd.tree.selection import EVERY_ROW, All, Not, Selection


@dataclass(frozen=True)
class Balance:
    base: Counter  # for all rows of both sides, not yet grouped
    after: Selection  # the others are before
    metric: TwoSidedMetric
    counter: Counter  # grouped, as `lanes` need
    lanes: SideLanes
    strata: tuple[Selection, ...] = (EVERY_ROW,)
    within: SideLanes | None = None  # for changes within those, if there are several
    sample: "Balance | None" = None  # of a long table, with the same lanes
    inflation: float = 1.0  # for a sample, as in `Problem`

    @classmethod
    def of(cls, base: Counter, after: Selection, metric: TwoSidedMetric) -> "Balance":
        counter = base.grouped(_groups([EVERY_ROW], after)).keeping(metric.lanes.measure)
        return cls(base, after, metric, counter, metric.lanes)

    def with_sample(self, objective: Objective, seed: int) -> "Balance":
        """If the table is long enough for one. The objective is that of the level."""
        if not (sizes := sample_sizes(self.base.forest)):
            return self
        chances = objective.chances(sizes[0].share)
        sample = Balance.of(self.base.sampled(sizes[0].share, chances, [seed]), self.after, self.metric)
        return replace(self, sample=replace(sample, inflation=objective.inflation(chances)))

    @cached_property
    def whole(self) -> np.ndarray:
        return self.counter.count_boxes([()], self.lanes.measure)

    @property
    def of_totals(self) -> "Balance":
        return replace(self, lanes=self.metric.lanes_of_total, sample=self.sample and self.sample.of_totals)

    @property
    def of_rates(self) -> "Balance":
        return (
            replace(self, lanes=self.within, sample=self.sample and self.sample.of_rates)
            if self.within
            else self
        )

    def without(self, box: Sequence[Item]) -> "Balance":
        counter = self.counter.narrowed(Not(All(tuple(box))))
        return replace(self, counter=counter, sample=self.sample and self.sample.without(box))

    def split_by(self, box: Sequence[Item]) -> "Balance":
        """Each stratum is split in two, unless one part would be empty. Those that one side lacks weigh nothing."""
        parts: tuple[Selection, ...] = All(tuple(box)), Not(All(tuple(box)))
        strata = [All((stratum, part)) for stratum in self.strata for part in parts]
        y, d = np.concatenate([self._sums(part) for part in parts], axis=2).reshape(2, -1, 2)
        has_rows = np.any(d, axis=1)
        shares, levels = d[has_rows] / d.sum(axis=0), y[has_rows].sum(axis=1) / d[has_rows].sum(axis=1)
        weights = (shares[:, ::-1] / shares.sum(axis=1, keepdims=True)).ravel()
        lanes = self.metric.weighted_lanes(weights), self.metric.weighted_lanes(weights, levels.repeat(2))
        return self._in_strata(tuple(strata[place] for place in np.flatnonzero(has_rows)), *lanes)

    def _sums(self, part: Selection) -> np.ndarray:
        """`[numerator or denominator, stratum, side]`."""
        counter = self.counter.on(self.counter.forest.only(part))
        count = partial(counter.count_boxes, [()])
        return self.metric.by_group(2 * len(self.strata), count, counter.forest.scan).reshape(2, -1, 2)

    def _in_strata(self, strata: tuple[Selection, ...], lanes: SideLanes, within: SideLanes) -> "Balance":
        counter = self.base.grouped(_groups(strata, self.after)).keeping(lanes.measure)
        sample = self.sample and self.sample._in_strata(strata, lanes, within)
        return replace(self, counter=counter, lanes=lanes, within=within, strata=strata, sample=sample)

    @property
    def has_both_sides(self) -> bool:
        return all(side.d[0] > 0 for side in self.lanes.moments(self.whole))


def _groups(strata: Sequence[Selection], after: Selection) -> tuple[Selection, ...]:
    return tuple(All((stratum, side)) for stratum in strata for side in (Not(after), after))
