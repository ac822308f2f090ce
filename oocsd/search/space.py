"""The conditions that descriptions are made of."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.columns.conditions import Condition, Op, in_order
from oocsd.columns.cycles import USUAL_ARCS
from oocsd.counting.codebook import Codebook
from oocsd.counting.counter import Counter
from oocsd.counting.items import ItemTable, tabulate
from oocsd.options.query import Query
from oocsd.search.refiners import Refiner, TagRefiner, refiner_for
from oocsd.search.value_sets import value_sets
from oocsd.targets.target import Objective
from oocsd.tree.schema import Item

Choices = tuple[int, int]  # how many single conditions and ranges a column offers


@dataclass(frozen=True)
class Space:
    """Conditions on the plain cuts, in the order that breaks ties: by column name, then by value."""

    places: Sequence[int]  # of its columns
    bins: int | None
    conditions: list[Condition]
    items: ItemTable
    ends: np.ndarray  # the cut's number from 1, negative for `>`; 0 for a condition without a cut
    choices: list[Choices]  # with all that tuning could make of them
    refiners: dict[str, Refiner]  # in the order of their columns' names
    penalties: np.ndarray  # the evidence that each condition must bring, beyond what its length asks
    can_tune: bool  # refiners offer conditions that are not among these

    def box(self, conditions: Iterable[Condition]) -> tuple[Item, ...]:
        return tuple(self.refiners[one.feature].book.item(one) for one in conditions)

    def penalty(self, conditions: Iterable[Condition]) -> float:
        return sum(self.refiners[one.feature].penalty(one) for one in conditions)

    def count_by_length(self, depth: int) -> list[int]:
        """The descriptions of 1, 2, ... conditions, which p-values are corrected for."""
        return _count_by_length(self.choices, depth)

    def count_searched(self, depth: int) -> list[int]:
        """The same for just these conditions, without all that tuning could make of them."""
        singles = np.bincount(self.items.column).tolist()
        cuts = np.bincount(self.items.column, self.ends > 0).astype(int).tolist()
        return _count_by_length([(own, math.comb(ends, 2)) for own, ends in zip(singles, cuts)], depth)


def _count_by_length(choices: Sequence[Choices], depth: int) -> list[int]:
    by_length = [1] + [0] * depth
    for singles, ranges in choices:
        for length in range(depth, 0, -1):
            by_length[length] += (
                singles * by_length[length - 1] + (length > 1) * ranges * by_length[length - 2]
            )
    return by_length[1:]


def make_space(
    query: Query, counter: Counter, objective: Objective, places: Sequence[int], bins: int | None
) -> Space:
    """Of the columns at `places`, with value sets as the counter's rows order them."""
    columns, is_tuned = counter.forest.schema.columns, query.keep == "drivers"
    books = [
        Codebook(place, columns[place]) for place in sorted(places, key=lambda place: columns[place].name)
    ]
    sets = dict(value_sets(counter, objective, books)) if query.value_sets else {}
    refiners = {book.column.name: refiner_for(book, query) for book in books}
    conditions, ends, choices, can_tune = list[Condition](), list[int](), [], query.value_sets
    for book in books:
        column = book.column
        cuts = [book.cut_numbers[(column.cuts or ())[cut]] for cut in column.kept_cuts(bins)]
        if isinstance(refiner := refiners[column.name], TagRefiner):
            own, singles, ranges = refiner.conditions, len(refiner.conditions), 0
        elif column.sequence:
            own, (singles, ranges) = _stretches(book, query.negate, is_tuned)
        elif column.cuts is None:
            own, (singles, ranges) = _labels(book, query.negate, sets.get(book.place), is_tuned)
        else:
            own, (singles, ranges) = _thresholds(book, cuts, is_tuned)
        conditions += own
        ends += [sign * (cut + 1) for cut in cuts for sign in (1, -1)] + [0] * (len(own) - 2 * len(cuts))
        # The penalties of `diff` pay for the choice within a column, which leaves that of the columns.
        choices.append((1, min(ranges, 1)) if query.has_sides else (singles, ranges))
        can_tune |= bool(column.order) or len(column.all_cuts) > len(cuts)
    items = tabulate([refiners[one.feature].book.item(one) for one in conditions], columns)
    penalties = np.array([refiners[one.feature].penalty(one) * is_tuned for one in conditions], float)
    return Space(places, bins, conditions, items, np.array(ends), choices, refiners, penalties, can_tune)


def _thresholds(book: Codebook, cuts: list[int], is_tuned: bool) -> tuple[list[Condition], Choices]:
    """`cuts` are numbered among all, the fine ones too. Single values and words follow them."""
    column, end = book.column, len(book.column.all_cuts) + 1
    spans = [span for cut in cuts for span in ((0, cut + 1), (cut + 1, end))]
    for number, value in column.points:
        is_plain_bin = is_tuned and number - 1 in cuts and number in cuts
        if (is_plain_bin or value in column.specials) and (number, number + 1) not in spans:
            spans.append((number, number + 1))
    own = [
        *(one for span in spans for one in book.between(*span, is_tuned)),
        *book.words.values(),
        book.missing,
    ]
    if is_tuned:
        return own, (
            2 * len(column.all_cuts) + len(column.points) + len(book.words) + 1,
            math.comb(end - 1, 2),
        )
    return own, (len(own), math.comb(len(cuts), 2))


def _labels(
    book: Codebook, negate: bool, sets: list[Condition] | None, is_tuned: bool
) -> tuple[list[Condition], Choices]:
    """Sets were picked by looking at the target, so every set that could have been counts."""
    own, values = _values(book, negate), len(book.codes)
    # Tuned sets pay penalties, so that all of them together weigh less than the values do.
    singles = len(own) if sets is None else len(own) + values if is_tuned else max(len(own), 2**values - 2)
    return [*own, *(sets or ()), book.missing], (singles + 1, 0)


def _stretches(book: Codebook, negate: bool, is_tuned: bool) -> tuple[list[Condition], Choices]:
    cycle, values = book.column.cycle, len(book.codes)
    runs = book.arcs(USUAL_ARCS[cycle]) if cycle else [*book.stretches(has_inner=False), book.missing]
    own = _values(book, negate) + runs
    return own, (max(len(own), values * (values - 1) * is_tuned), 0)


def _values(book: Codebook, negate: bool) -> list[Condition]:
    ops: tuple[Op, ...] = ("=", "!=") if negate else ("=",)
    return [book.condition(op, value) for op in ops for value in in_order(book.codes)]
