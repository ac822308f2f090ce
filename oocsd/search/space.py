"""The conditions that descriptions are made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.columns.conditions import Condition, Op, in_order
from oocsd.columns.cycles import USUAL_ARCS
from oocsd.counting.codebook import Codebook
from oocsd.counting.items import ItemTable, tabulate
from oocsd.tree.schema import Column, Item

_MEMBER_TOLL = 4.0  # in evidence, beyond what choosing the member costs


@dataclass(frozen=True)
class Space:
    """Conditions in the order that breaks ties: by column name, then by value."""

    conditions: list[Condition]
    items: ItemTable
    ends: np.ndarray  # the cut's number from 1, negative for `>`; 0 for a condition without a cut
    choices: list[tuple[int, int]]  # for each column, how many single conditions and ranges it offers
    tolls: np.ndarray  # the evidence that each condition must bring, beyond what its length asks

    def count_by_length(self, depth: int) -> list[int]:
        """The descriptions of 1, 2, ... conditions, which p-values are corrected for."""
        return _count_by_length(self.choices, depth)

    def count_searched(self, depth: int) -> list[int]:
        """The same for just these conditions, without all that tuning could make of them."""
        singles = np.bincount(self.items.column).tolist()
        cuts = np.bincount(self.items.column, self.ends > 0).astype(int).tolist()
        return _count_by_length([(own, math.comb(ends, 2)) for own, ends in zip(singles, cuts)], depth)


def _count_by_length(choices: Sequence[tuple[int, int]], depth: int) -> list[int]:
    by_length = [1] + [0] * depth
    for singles, ranges in choices:
        for length in range(depth, 0, -1):
            by_length[length] += (
                singles * by_length[length - 1] + (length > 1) * ranges * by_length[length - 2]
            )
    return by_length[1:]


def make_space(
    columns: Sequence[Column],
    places: Sequence[int],
    bins: int | None = None,
    negate: bool = False,
    rankings: dict[int, list[list[int]]] | None = None,
    is_tuned: bool = False,
) -> Space:
    """Of the columns at `places`. `rankings` has their codes in the orders whose leading parts are value sets.

    If the winners will be `tuned`, its `choices` count all that they could become.
    """
    conditions, items, ends, choices, tolls = list[Condition](), list[Item](), list[int](), [], list[float]()
    for place in sorted(places, key=lambda place: columns[place].name):
        column, book = columns[place], Codebook(place, columns[place])
        if column.sequence:
            runs = book.arcs(USUAL_ARCS[column.cycle]) if column.cycle else book.stretches(has_inner=False)
            own, values = (
                [*_labels(book, negate), *runs, *[book.missing] * (not column.cycle)],
                len(book.codes),
            )
            conditions, tolls, ends = conditions + own, tolls + [0] * len(own), ends + [0] * len(own)
            items += map(book.item, own)
            choices.append((max(len(own), values * (values - 1) * is_tuned), 0))
            continue
        cuts = [book.cut_numbers[(column.cuts or ())[cut]] for cut in column.kept_cuts(bins)]
        own = (
            _thresholds_and_points(book, cuts, is_tuned) if column.cuts is not None else _labels(book, negate)
        )
        own += book.words.values()
        singles, offered_cuts = len(own), len(column.all_cuts if is_tuned else cuts)
        sets = [one for ranking in (rankings or {}).get(place, ()) for one in _value_sets(book, ranking)]
        if is_tuned and column.cuts is not None:
            singles = 2 * offered_cuts + len(column.points) + len(book.words)
        elif is_tuned and rankings and len(column.live_codes) > 2:
            singles += len(column.live_codes)  # all sets together weigh less than this, for their tolls
        elif place in (rankings or {}):
            # The sets were picked by looking at the target, so every set that could have been counts.
            singles = max(singles, 2 ** len(column.live_codes) - 2)
        own += [*sets, book.missing]
        conditions += own
        items += map(book.item, own)
        tolls += (toll(len(one.values), len(book.codes)) if is_tuned and one.op == "in" else 0 for one in own)
        ends += [sign * (cut + 1) for cut in cuts for sign in (1, -1)]
        ends += [0] * (len(conditions) - len(ends))
        choices.append((singles + 1, math.comb(offered_cuts, 2)))
    return Space(conditions, tabulate(items, columns), np.array(ends), choices, np.array(tolls, float))


def toll(members: int, values: int) -> float:
    """Each member of a set after the first must earn its place. A toll of t counts as e^(t/2) descriptions."""
    return (members - 1) * (2 * math.log(values) + _MEMBER_TOLL) if members > 1 else 0.0


def _thresholds_and_points(book: Codebook, cuts: list[int], is_tuned: bool) -> list[Condition]:
    """`cuts` are numbered among all, the fine ones too."""
    end = len(book.column.all_cuts) + 1
    spans = [span for cut in cuts for span in ((0, cut + 1), (cut + 1, end))]
    for number, value in book.column.points:
        is_plain_bin = is_tuned and number - 1 in cuts and number in cuts
        if (is_plain_bin or value in book.column.specials) and (number, number + 1) not in spans:
            spans.append((number, number + 1))
    return [condition for span in spans for condition in book.between(*span, is_tuned)]


def _labels(book: Codebook, negate: bool) -> list[Condition]:
    ops: tuple[Op, ...] = ("=", "!=") if negate else ("=",)
    return [book.condition(op, value) for op in ops for value in in_order(book.codes)]


def _value_sets(book: Codebook, ranking: list[int]) -> list[Condition]:
    values = [book.column.value(code) for code in ranking]
    return [book.condition("in", in_order(values[:size])) for size in range(2, len(ranking))]
