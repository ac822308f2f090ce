"""From boxes of groups to conditions that people read."""

import numpy as np

from oocsd.boxes.sample import CodeGroups
from oocsd.boxes.union import Union
from oocsd.columns.conditions import Condition
from oocsd.counting.codebook import Codebook


def conditions_of(union: Union, groupings: list[CodeGroups]) -> list[tuple[Condition, ...]]:
    """Of each box. Those on one column fold into one side."""
    boxes = []
    for box in range(len(union)):
        sides: dict[int, np.ndarray] = {}
        for column, allows in union.conditions(box):
            occurs = groupings[column].occurs
            sides[column] = sides.get(column, occurs) & (allows[: len(occurs)] != 0)
        boxes.append(
            tuple(one for column in sorted(sides) for one in _side(groupings[column], sides[column]))
        )
    return boxes


def _side(grouping: CodeGroups, allows: np.ndarray) -> list[Condition]:
    if (allows == grouping.occurs).all():
        return []
    # But where labels have an order, groups are codes. The labels that were merged into OTHER count as that one.
    codes, possible = (
        frozenset(np.flatnonzero(some[grouping.group_of_code] if grouping.column.sequence else some).tolist())
        for some in (allows, grouping.occurs)
    )
    return Codebook(grouping.place, grouping.column).conditions(codes, possible)
