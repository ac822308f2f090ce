"""From a tree's leaves to a few readable boxes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from oocsd.bump.sample import Grouping
from oocsd.bump.trees import Tree
from oocsd.conditions import Condition, Op
from oocsd.counting.items import Item
from oocsd.schema import FIRST_VALUE, MISSING, OTHER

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
        return [self._item(column, groups) for column, groups in sides.items()]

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

    def _item(self, column: int, groups: frozenset[int]) -> Item:
        grouping = self._groupings[column]
        return Item.of(
            grouping.place,
            (code for code, group in enumerate(grouping.group_of_code.tolist()) if group in groups),
        )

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
            if self._groupings[column].column.cuts is None or not bins or max(bins) - min(bins) < len(bins):
                yield (
                    first,
                    second,
                    Region(self._restricting(one.sides | {column: groups}), one.counts + other.counts),
                )

    def _conditions(self, place: int, groups: frozenset[int]) -> list[Condition]:
        grouping = self._groupings[place]
        column, present, all_present = grouping.column, groups - {MISSING}, self._whole[place] - {MISSING}
        if not present or present == all_present:
            return [Condition(column.name, "is not missing" if present else "is missing", kind=column.kind)]
        tests: list[tuple[Op, object]]
        if column.cuts is not None:
            bins = np.flatnonzero(np.isin(grouping.group_of_code[FIRST_VALUE:], list(present)))
            tests = [(">", column.cuts[bins[0] - 1])] if bins[0] else []
            tests += [("<=", column.cuts[bins[-1]])] if bins[-1] < len(column.cuts) else []
        else:
            rest = all_present - present
            negated = OTHER in present or (OTHER not in rest and len(rest) < len(present))
            values = tuple(sorted((column.value(code) for code in (rest if negated else present)), key=str))
            tests = [
                ("!=" if negated else "=", values[0])
                if len(values) == 1
                else ("not in" if negated else "in", values)
            ]
        return [Condition(column.name, op, value, column.kind, MISSING in groups) for op, value in tests]
