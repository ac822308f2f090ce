"""Two sides whose rows are weighted so that both have the same mix of some strata."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.search.plan import sample_sizes
from oocsd.search.tuning import KeptCells
from oocsd.targets.lanes import ByClass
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

    @cached_property
    def kept(self) -> KeptCells:
        """Histograms, which all rounds on these rows share."""
        return KeptCells()

    @property
    def of_totals(self) -> "Balance":
        return replace(self, lanes=self.metric.lanes_of_total, sample=self.sample and self.sample.of_totals)

    def without(self, box: Sequence[Item]) -> "Balance":
        counter = self.counter.narrowed(Not(All(tuple(box))))
        return replace(self, counter=counter, sample=self.sample and self.sample.without(box))

    def split_by(self, box: Sequence[Item]) -> "Balance":
        """Each stratum is split in two, unless one part would be empty. Those that one side lacks weigh nothing."""
        parts: tuple[Selection, ...] = All(tuple(box)), Not(All(tuple(box)))
        sums = np.hstack([self._denominators(part) for part in parts])
        sums, strata = (
            sums.reshape(-1, 2),
            [All((stratum, part)) for stratum in self.strata for part in parts],
        )
        shares = sums[sums.any(axis=1)] / sums.sum(axis=0)
        lanes = self.metric.weighted_lanes((shares[:, ::-1] / shares.sum(axis=1, keepdims=True)).ravel())
        return self._in_strata(tuple(compress(strata, map(any, sums))), lanes)

    def _denominators(self, part: Selection) -> np.ndarray:
        """`[stratum, side]`."""
        forest, groups = self.counter.forest.only(part), 2 * len(self.strata)
        target = forest.schema.target
        if target.is_by_class:
            by_group = ByClass(np.tile(np.arange(groups), len(target.classes)))
            return self.counter.on(forest).count_boxes([()], by_group).reshape(-1, 2)
        each = (
            np.bincount(one[-1], one[0] * target.fractions(one, None)[1], groups) for one in forest.scan()
        )
        return sum(each, np.zeros(groups)).reshape(-1, 2)

    def _in_strata(self, strata: tuple[Selection, ...], lanes: SideLanes) -> "Balance":
        counter = self.base.grouped(_groups(strata, self.after)).keeping(lanes.measure)
        sample = self.sample and self.sample._in_strata(strata, lanes)
        return replace(self, counter=counter, lanes=lanes, strata=strata, sample=sample)

    @property
    def has_both_sides(self) -> bool:
        return all(side.d[0] > 0 for side in self.lanes.moments(self.whole))


def _groups(strata: Sequence[Selection], after: Selection) -> tuple[Selection, ...]:
    return tuple(All((stratum, side)) for stratum in strata for side in (Not(after), after))
