"""The conditions that descriptions are made of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.conditions import Condition, Op, Value
from oocsd.counting.codebook import Codebook
from oocsd.counting.items import Item, ItemTable, tabulate
from oocsd.schema import FIRST_VALUE, Column


@dataclass(frozen=True)
class Space:
    """Conditions in the order that breaks ties: by column name, then by value."""

    conditions: list[Condition]
    items: ItemTable
    ends: np.ndarray  # the cut's number from 1, negative for `>`; 0 for a condition without a cut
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
    columns: Sequence[Column],
    places: Sequence[int],
    bins: int | None = None,
    negate: bool = False,
    rankings: dict[int, list[list[int]]] | None = None,
) -> Space:
    """Of the columns at `places`. `rankings` has their codes in the orders whose leading parts are value sets."""
    conditions, items, ends, choices = list[Condition](), list[Item](), list[int](), []
    for place in sorted(places, key=lambda place: columns[place].name):
        column, book = columns[place], Codebook(place, columns[place])
        cuts = column.kept_cuts(bins)
        own = _thresholds(book, cuts) if column.cuts is not None else _labels(book, negate)
        singles = len(own)
        for ranking in (rankings or {}).get(place, ()):
            own += _value_sets(book, ranking)
            # The sets were picked by looking at the target, so every set that could have been counts.
            singles = max(singles, 2 ** len(column.labels) - 2)
        own.append(book.condition("is missing"))
        conditions += own
        items += map(book.item, own)
        ends += [sign * (cut + 1) for cut in cuts for sign in (1, -1)]
        ends += [0] * (len(conditions) - len(ends))
        choices.append((singles + 1, len(cuts) * (len(cuts) - 1) // 2))
    return Space(conditions, tabulate(items, columns), np.array(ends), choices)


def _thresholds(book: Codebook, cuts: list[int]) -> list[Condition]:
    ops: tuple[Op, ...] = ("<=", ">")
    return [book.condition(op, (book.column.cuts or ())[cut]) for cut in cuts for op in ops]


def _labels(book: Codebook, negate: bool) -> list[Condition]:
    values = sorted(map(book.column.value, range(FIRST_VALUE, book.column.codes)), key=_sort_key)
    ops: tuple[Op, ...] = ("=", "!=") if negate else ("=",)
    return [book.condition(op, value) for op in ops for value in values]


def _value_sets(book: Codebook, ranking: list[int]) -> list[Condition]:
    values = [book.column.value(code) for code in ranking]
    return [
        book.condition("in", tuple(sorted(values[:size], key=_sort_key))) for size in range(2, len(ranking))
    ]


def _sort_key(value: Value) -> tuple[bool, Value]:
    return isinstance(value, str), value  # a column of floats may also hold the label "inf"
