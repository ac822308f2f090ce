"""From boxes of groups to the store's items, and to conditions that people read."""

import numpy as np

from oocsd.boxes.sample import Grouping
from oocsd.boxes.union import Union
from oocsd.conditions import Condition
from oocsd.counting.codebook import Codebook
from oocsd.schema import Item


class Geometry:
    def __init__(self, groupings: list[Grouping]) -> None:
        self._groupings = groupings

    def items(self, union: Union) -> list[list[Item]]:
        """Of each box."""
        return [
            [
                Item.of(grouping.place, _codes(grouping, allows))
                for grouping, allows in self._sides(union, box)
            ]
            for box in range(len(union))
        ]

    def conditions(self, union: Union) -> list[tuple[Condition, ...]]:
        """Of each box."""
        return [
            tuple(one for side in self._sides(union, box) for one in _conditions(*side))
            for box in range(len(union))
        ]

    def _sides(self, union: Union, box: int) -> list[tuple[Grouping, np.ndarray]]:
        """For each column that a box restricts, the groups that it allows. Conditions on one column fold into one."""
        sides: dict[int, np.ndarray] = {}
        for column, allows in union.conditions(box):
            occurs = self._groupings[column].occurs
            sides[column] = sides.get(column, occurs) & (allows[: len(occurs)] != 0)
        folded = [(self._groupings[column], sides[column]) for column in sorted(sides)]
        return [(grouping, allows) for grouping, allows in folded if (allows != grouping.occurs).any()]


def _codes(grouping: Grouping, groups: np.ndarray) -> frozenset[int]:
    return frozenset(np.flatnonzero(groups[grouping.group_of_code]).tolist())


def _conditions(grouping: Grouping, allows: np.ndarray) -> list[Condition]:
    # The labels that were merged into OTHER count as that one code.
    codes, possible = (
        _codes(grouping, some) if grouping.is_ordered else frozenset(np.flatnonzero(some).tolist())
        for some in (allows, grouping.occurs)
    )
    return Codebook(grouping.place, grouping.column).conditions(codes, possible)
