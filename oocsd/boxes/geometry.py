"""From a tree's leaves to a few readable boxes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from oocsd.boxes.sample import Grouping
from oocsd.boxes.trees import Tree
from oocsd.conditions import Condition
from oocsd.counting.codebook import Codebook
from oocsd.schema import MISSING, Item

Sides = dict[int, frozenset[int]]  # for each column that a box restricts, the groups that it allows


@dataclass(frozen=True)
class Region:
    sides: Sides
    counts: np.ndarray


class Geometry:
    def __init__(self, groupings: list[Grouping]) -> None:
        self._groupings = groupings
        self._whole = [frozenset(np.flatnonzero(grouping.occurs).tolist()) for grouping in groupings]

    def sides(self, tree: Tree, leaf: int) -> Sides:
        """Repeated conditions on a column fold into one side."""
        allowed = tree.leaf_groups(leaf)
        return self._restricting(
            {c: self._whole[c] & set(np.flatnonzero(allowed[c]).tolist()) for c in allowed}
        )

    def items(self, sides: Sides) -> list[Item]:
        return [
            Item.of(self._groupings[column].place, self._codes(column, groups))
            for column, groups in sides.items()
        ]

    def merge(self, regions: list[Region]) -> list[Region]:
        """Join boxes that differ on one side only, as sibling leaves do, until none are left."""
        regions = list(regions)
        while found := next(self._joins(regions), None):
            first, second, joined = found
            regions[first] = joined
            del regions[second]
        return regions

    def conditions(self, sides: Sides) -> tuple[Condition, ...]:
        return tuple(
            condition for column in sorted(sides) for condition in self._conditions(column, sides[column])
        )

    def _codes(self, column: int, groups: frozenset[int]) -> frozenset[int]:
        group_of_code = self._groupings[column].group_of_code.tolist()
        return frozenset(code for code, group in enumerate(group_of_code) if group in groups)

    def _restricting(self, sides: Sides) -> Sides:
        return {column: groups for column, groups in sides.items() if groups != self._whole[column]}

    def _joins(self, regions: list[Region]) -> Iterator[tuple[int, int, Region]]:
        for (first, one), (second, other) in combinations(enumerate(regions), 2):
            differing = [
                c for c in one.sides.keys() | other.sides.keys() if one.sides.get(c) != other.sides.get(c)
            ]
            if len(differing) != 1:
                continue
            [column] = differing
            groups = one.sides[column] | other.sides[column]  # leaves never overlap, so both have this side
            bins = groups - {MISSING}
            if not self._groupings[column].is_ordered or not bins or max(bins) - min(bins) < len(bins):
                yield (
                    first,
                    second,
                    Region(self._restricting(one.sides | {column: groups}), one.counts + other.counts),
                )

    def _conditions(self, column: int, groups: frozenset[int]) -> list[Condition]:
        grouping = self._groupings[column]
        # The labels that were merged into OTHER count as that one code.
        codes, possible = (
            self._codes(column, some) if grouping.is_ordered else some
            for some in (groups, self._whole[column])
        )
        return Codebook(grouping.place, grouping.column).conditions(codes, possible)
