"""Two sides whose rows are weighted so that both have the same mix of some strata."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.targets.sides import SideLanes, TwoSidedMetric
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

    @classmethod
    def of(cls, base: Counter, after: Selection, metric: TwoSidedMetric) -> "Balance":
        return cls(base, after, metric, base.grouped(_groups([EVERY_ROW], after)), metric.lanes)

    @cached_property
    def whole(self) -> np.ndarray:
        return self.counter.count_boxes([()], self.lanes.measure)

    @property
    def of_totals(self) -> "Balance":
        return replace(self, lanes=self.metric.lanes_of_total)

    def without(self, box: Sequence[Item]) -> "Balance":
        return replace(self, counter=self.counter.narrowed(Not(All(tuple(box)))))

    def split_by(self, box: Sequence[Item]) -> "Balance":
        """Each stratum is split in two, unless one part would be empty. Those that one side lacks weigh nothing."""
        parts: tuple[Selection, ...] = All(tuple(box)), Not(All(tuple(box)))
        kept, sums = [], []
        for place, stratum in enumerate(self.strata):
            only_it = np.repeat(np.arange(len(self.strata)) == place, 2).astype(float)
            lanes = self.metric.weighted_lanes(only_it) if len(self.strata) > 1 else self.metric.lanes
            counts = self.counter.count_boxes([box, ()], lanes.measure)
            counts[:, 1] -= counts[:, 0]
            for part, own in zip(parts, np.array([one.d for one in lanes.moments(counts)]).T):
                if own.any():
                    kept.append(All((stratum, part)))
                    sums.append(own)
        shares = np.array(sums) / np.sum(sums, axis=0)
        weights = (shares[:, ::-1] / shares.sum(axis=1, keepdims=True)).ravel()
        counter = self.base.grouped(_groups(kept, self.after))
        return replace(self, counter=counter, lanes=self.metric.weighted_lanes(weights), strata=tuple(kept))

    @property
    def has_both_sides(self) -> bool:
        return all(side.d[0] > 0 for side in self.lanes.moments(self.whole))


def _groups(strata: Sequence[Selection], after: Selection) -> tuple[Selection, ...]:
    return tuple(All((stratum, side)) for stratum in strata for side in (Not(after), after))
