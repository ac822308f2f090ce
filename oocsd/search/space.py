"""The conditions that descriptions are made of."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.conditions import Condition, Value
from oocsd.counting.items import Item, ItemTable, tabulate
from oocsd.schema import FIRST_VALUE, MISSING, OTHER, Column, Schema

Entry = tuple[Condition, Item]


@dataclass(frozen=True)
class Space:
    """Conditions in the order that breaks ties: by column name, then by value."""

    conditions: list[Condition]
    items: ItemTable
    ends: (
        np.ndarray
    )  # the cut's number, from 1: positive for `<=` and negative for `>`; 0 for other conditions
    choices: list[tuple[int, int]]  # for each column, how many single conditions and ranges it offers

    def count_descriptions(self, depth: int) -> int:
        """The size of the whole space, which p-values are corrected for."""
        by_length = [1] + [0] * depth
        for singles, ranges in self.choices:
            for length in range(depth, 0, -1):
                by_length[length] += (
                    singles * by_length[length - 1] + (length > 1) * ranges * by_length[length - 2]
                )
        return sum(by_length[1:])


def make_space(
    schema: Schema,
    columns: Sequence[int],
    bins: int | None = None,
    negate: bool = False,
    rankings: dict[int, list[list[int]]] | None = None,
) -> Space:
    """`rankings` gives each column's codes in the orders whose leading parts are tried as value sets."""
    entries: list[Entry] = []
    ends, choices = [], []
    for place in sorted(columns, key=lambda place: schema.columns[place].name):
        column, start = schema.columns[place], len(entries)
        cuts = column.kept_cuts(bins)
        entries += (
            _thresholds(column, place, cuts) if column.cuts is not None else _labels(column, place, negate)
        )
        singles = len(entries) - start
        for ranking in (rankings or {}).get(place, ()):
            entries += _value_sets(column, place, ranking)
            # The sets were picked by looking at the target, so every set that could have been counts.
            singles = max(singles, 2 ** len(column.labels) - 2)
        entries.append((Condition(column.name, "is missing", kind=column.kind), Item.of(place, [MISSING])))
        ends += [sign * (cut + 1) for cut in cuts for sign in (1, -1)]
        ends += [0] * (len(entries) - len(ends))
        choices.append((singles + 1, len(cuts) * (len(cuts) - 1) // 2))
    items = tabulate([item for _, item in entries], schema)
    return Space([condition for condition, _ in entries], items, np.array(ends), choices)


def _thresholds(column: Column, place: int, cuts: list[int]) -> Iterator[Entry]:
    for cut in cuts:
        value, edge = (column.cuts or ())[cut], FIRST_VALUE + cut + 1
        yield Condition(column.name, "<=", value, column.kind), Item(place, ((FIRST_VALUE, edge),))
        yield Condition(column.name, ">", value, column.kind), Item(place, ((edge, column.codes),))


def _labels(column: Column, place: int, negate: bool) -> Iterator[Entry]:
    codes = sorted(range(FIRST_VALUE, column.codes), key=lambda code: _sort_key(column.value(code)))
    for code in codes:
        yield Condition(column.name, "=", column.value(code), column.kind), Item(place, ((code, code + 1),))
    for code in codes if negate else ():
        others = Item(place, ((OTHER, code), (code + 1, column.codes)))
        yield Condition(column.name, "!=", column.value(code), column.kind), others


def _value_sets(column: Column, place: int, ranking: list[int]) -> Iterator[Entry]:
    values = [column.value(code) for code in ranking]
    for size in range(2, len(ranking)):
        chosen = tuple(sorted(values[:size], key=_sort_key))
        yield Condition(column.name, "in", chosen, column.kind), Item.of(place, ranking[:size])


def _sort_key(value: Value) -> tuple[bool, Value]:
    return isinstance(value, str), value  # a column of floats may also hold the label "inf"
