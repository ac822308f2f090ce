"""Boxes that were found on the sample, counted on all rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.boxes.evolution_arrays import Demand
from oocsd.boxes.geometry import conditions_of
from oocsd.boxes.sample import HuntSample
from oocsd.boxes.union import Union
from oocsd.columns.conditions import Condition, describe, union_sql
from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.results.plans import Box, Reach
from oocsd.runtime import Runtime
from oocsd.targets.classes import positive_first
from oocsd.tree.forest import Forest
from oocsd.tree.schema import Item
from oocsd.tree.selection import All, Not, any_of


@dataclass(frozen=True)
class ListedBoxes:
    """Boxes in the order in which they are shown."""

    union: Union
    added: np.ndarray  # [positives or negatives, box]: the rows that no earlier box holds

    @property
    def counts(self) -> np.ndarray:
        return self.added.sum(axis=1)


class BoxCounter:
    """Counts are `[positives or negatives, ...]`."""

    def __init__(self, forest: Forest, sample: HuntSample, runtime: Runtime) -> None:
        self._forest, self._sample, self._books = forest, sample, Codebooks(forest.schema.columns)
        self._counter = Counter(forest, runtime)
        self._measure = positive_first(forest.schema.target.classes, sample.positive)
        self.is_sampled = sample.size < forest.totals.rows

    def each(self, union: Union, earlier: Union | None = None) -> np.ndarray:
        """The rows of each box, but for those of the `earlier` boxes."""
        rows = self._sample.rows
        if not self.is_sampled:
            tallies = rows.tallies * ~earlier.holds(rows).any(axis=0) if earlier else rows.tallies
            return rows.counts(np.array([tallies @ inside for inside in union.holds(rows)], np.int64))
        left = self._counter.narrowed(Not(any_of(self._selections(earlier)))) if earlier else self._counter
        return left.count_boxes(self._items(union), self._measure)

    def together(self, union: Union) -> np.ndarray:
        if not self.is_sampled:
            return union.counts(self._sample.rows)
        return self._counter.narrowed(any_of(self._selections(union))).count_boxes([()], self._measure)[:, 0]

    def listed(self, union: Union, demand: Demand, per_box: bool) -> ListedBoxes:
        """Purest first. Boxes are left out if, on all rows, the demand is not met with them."""
        union = union if per_box else union.purest_first(self._sample.rows)
        if not per_box and demand.slack(self.together(union)) >= 0:
            demand = Demand.pureness(0)
        kept, added = list[int](), np.zeros((2, 0))
        for box in range(len(union)):
            new = self.each(union.only([box]), union.only(kept))
            judged = (
                np.hstack([new, self.each(union.only([box]))]) if per_box else new[:, 0] + added.sum(axis=1)
            )
            if new[0, 0] and np.all(demand.slack(judged) >= 0):
                kept, added = [*kept, box], np.hstack([added, new])
        return ListedBoxes(union.only(kept), added)

    def boxes(self, listing: ListedBoxes) -> list[Box]:
        if not listing.union:
            return []
        parts = zip(
            conditions_of(listing.union, self._sample.groupings), self.each(listing.union).T, listing.added.T
        )
        return [
            Box(
                description=describe(conditions),
                sql=self.sql([conditions]),
                conditions=conditions,
                new=self.reach(added),
                **vars(self.reach(whole)),
            )
            for conditions, whole, added in parts
        ]

    def sql(self, boxes: Sequence[Sequence[Condition]]) -> str:
        return union_sql(boxes, self._forest.schema.scope, self._forest.schema.types)

    def reach(self, counts: np.ndarray) -> Reach:
        positives, size = round(counts[0]), round(counts.sum())
        return Reach(
            capture=positives / self._sample.all_positives,
            pureness=positives / size if size else None,
            size=size,
            positives=positives,
        )

    def _selections(self, union: Union) -> list[All]:
        return list(map(All, self._items(union)))

    def _items(self, union: Union) -> list[tuple[Item, ...]]:
        return list(map(self._books.box, conditions_of(union, self._sample.groupings)))
