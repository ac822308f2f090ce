"""The ways to constrain one column, each counted from the column's histogram."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np

from oocsd.columns.conditions import Condition, Value, in_order
from oocsd.counting.codebook import Codebook
from oocsd.counting.histograms import fine_bins
from oocsd.encoding.round_numbers import digits
from oocsd.options.query import Query
from oocsd.tree.schema import FIRST_VALUE, HAS_TAG, MISSING

Constraint = tuple[Condition, ...]  # on one column: none, one, or the two ends of a range

_MOST_LABELS_FOR_RUNS = 50  # their number grows with the square of this
_MEMBER_PENALTY = 4.0  # beyond what choosing a member of a set costs, so that chance seldom adds one


@dataclass(frozen=True)
class Refinements:
    """Several constraints, in the order that breaks ties."""

    counts: np.ndarray
    lengths: np.ndarray
    penalties: np.ndarray
    at: Callable[[int], Constraint]

    @classmethod
    def of_singles(
        cls, counts: np.ndarray, penalties: np.ndarray | float, at: Callable[[int], Condition]
    ) -> "Refinements":
        lengths = np.ones(counts.shape[1], int)
        return cls(counts, lengths, lengths * penalties, lambda place: (at(place),))

    def __add__(self, later: "Refinements") -> "Refinements":
        return Refinements(
            np.hstack([self.counts, later.counts]),
            np.append(self.lengths, later.lengths),
            np.append(self.penalties, later.penalties),
            lambda place: (
                self.at(place) if place < len(self.lengths) else later.at(place - len(self.lengths))
            ),
        )


class Refiner(ABC):
    """In `diff`, each condition pays a penalty for all the others that its column offers."""

    def __init__(self, book: Codebook, query: Query) -> None:
        self.book, self._query = book, query

    @abstractmethod
    def penalty(self, condition: Condition) -> float:
        """The evidence that it must bring, beyond what its length asks. A penalty p counts as e^(p/2) descriptions."""

    @abstractmethod
    def near(self, current: Constraint, cells: np.ndarray) -> Refinements:
        """Every single condition, and the ranges or sets that are one move from the `current` one."""

    def _for_one_of(self, rivals: int) -> float:
        return 2 * math.log(rivals) if self._query.has_sides else 0.0


class ThresholdRefiner(Refiner):
    """A constraint is a span of fine bins, from `low` up to `high`. Missing cells are the bin -1."""

    def penalty(self, condition: Condition) -> float:
        if not self._query.has_sides:
            return 0.0
        if condition.is_on_words and condition != self.book.missing:
            return self._edge_penalties[0] + self._for_one_of(len(self.book.words))
        low, high = self.book.span([condition]) or (0, self._end)
        return float(max(self._edge_penalties[low], self._edge_penalties[high]))

    def near(self, current: Constraint, cells: np.ndarray) -> Refinements:
        span = (self.book.span(current) if current else None) or (0, self._end)
        found = self._counted(_spans_near(span, self._end, self._inner_points), cells)
        if words := list(self.book.words.values()):
            each = cells.take(list(self.book.words), axis=1)
            found += Refinements.of_singles(each, self.penalty(words[0]), words.__getitem__)
        return found

    def with_cut_moved(
        self, current: Constraint, op: str, cells: np.ndarray
    ) -> tuple[Refinements, np.ndarray]:
        """Every other place for the threshold that has this `op`, with the digits that each takes to say."""
        (low, high), inner = self.book.span(current) or (0, 0), np.arange(1, self._end)
        edges = inner[inner < high] if op == ">" else inner[inner > low]
        spans = _with_lengths(
            _spans(edges, high) if op == ">" else _spans(low, edges), self._end, self._inner_points
        )
        return self._counted(spans, cells), self._digits[edges - 1]

    def _counted(self, spans: np.ndarray, cells: np.ndarray) -> Refinements:
        """`spans` has the lows, the highs and the lengths."""
        lows, highs, lengths = spans
        if self.book.column.has_words:
            cells = np.hstack([cells[:, :1], fine_bins(self.book.column, cells)])
        running = cells.cumsum(axis=1)
        below = running.take(lows, axis=1)
        below[:, lows < 0] = 0

        def at(place: int) -> Constraint:
            if lows[place] < 0:
                return (self.book.missing,)
            return self.book.between(int(lows[place]), int(highs[place]), is_tuned=True)

        penalties = np.zeros(len(lows))
        if self._query.has_sides:
            ends = self._edge_penalties[lows], self._edge_penalties[highs]
            penalties = np.where(lengths == 1, np.maximum(*ends), np.add(*ends))
        return Refinements(running.take(highs, axis=1) - below, lengths, penalties, at)

    @cached_property
    def _edge_penalties(self) -> np.ndarray:
        """The conditions on the plain cuts share one half of the column's chance, and all others the other half."""
        singles = _spans_near((0, self._end), self._end, self._inner_points)[:2]
        is_plain = np.ones(self._end + 1, bool)
        is_plain[1:-1] = [cut in (self.book.column.cuts or ()) for cut in self.book.column.all_cuts]
        plain = np.count_nonzero(is_plain[singles].all(axis=0))
        fine = singles.shape[1] - plain
        return 2 * np.log(np.where(is_plain, plain, fine) * (2 if fine else 1))

    @property
    def _end(self) -> int:
        return len(self.book.column.all_cuts) + 1

    @cached_property
    def _inner_points(self) -> tuple[int, ...]:
        return tuple(sorted(number for number in self.book.points if 0 < number < self._end - 1))

    @cached_property
    def _digits(self) -> np.ndarray:
        column = self.book.column
        has_fractions = any(isinstance(cut, float) for cut in column.all_cuts)
        return np.array(
            [0.5 if cut == 0 and has_fractions else digits(cut, column.kind) for cut in column.all_cuts]
        )


class LabelRefiner(Refiner):
    def penalty(self, condition: Condition) -> float:
        return self._for_set_of(max(1, len(condition.values)))

    def near(self, current: Constraint, cells: np.ndarray) -> Refinements:
        book, values, each, alone = (
            self.book,
            self._values,
            cells.take(self._codes, axis=1),
            self._for_set_of(1),
        )
        found = Refinements.of_singles(each, alone, lambda place: book.condition("=", values[place]))
        if self._query.negate:
            others = cells.sum(axis=1, keepdims=True) - cells[:, [MISSING]] - each
            found += Refinements.of_singles(others, alone, lambda place: book.condition("!=", values[place]))
        if self._query.value_sets and current and current[0].op in ("=", "in"):
            members = set(current[0].values)
            changes = np.array([-1 if value in members else 1 for value in values])
            toggled = np.flatnonzero((len(members) + changes >= 2) & (len(members) + changes < len(values)))
            found += Refinements.of_singles(
                each[:, changes < 0].sum(axis=1, keepdims=True) + (changes * each)[:, toggled],
                self._for_set_of(len(members) + changes[toggled]),
                lambda place: book.condition("in", in_order(members ^ {values[toggled[place]]})),
            )
        return found + Refinements.of_singles(cells[:, [MISSING]], alone, lambda place: book.missing)

    def _for_set_of(self, members: Any) -> Any:
        """Each member after the first must earn its place."""
        values, kinds = len(self.book.codes), 1 + self._query.negate + self._query.value_sets
        return self._for_one_of(1 + values * kinds) + (members - 1) * (
            2 * math.log(max(1, values)) + _MEMBER_PENALTY
        )

    @cached_property
    def _values(self) -> tuple[Value, ...]:
        return in_order(self.book.codes)

    @cached_property
    def _codes(self) -> np.ndarray:
        return np.array([self.book.codes[value] for value in self._values], int)


class StretchRefiner(Refiner):
    """One value or a stretch of them: of ordered labels, or of a part of a time, which may wrap around."""

    def __init__(self, book: Codebook, query: Query) -> None:
        super().__init__(book, query)
        size = len(book.column.sequence)
        if book.column.cycle:
            stretches = book.arcs(product(range(size), range(2, size)))
        else:
            stretches = [*book.stretches(has_inner=size <= _MOST_LABELS_FOR_RUNS), book.missing]
        self._conditions = [*(book.condition("=", value) for value in in_order(book.codes)), *stretches]
        self._members = np.zeros((book.column.codes, len(self._conditions)), np.int64)
        for place, one in enumerate(self._conditions):
            self._members[[book.codes[value] for value in one.values if value in book.codes], place] = 1
            self._members[MISSING, place] = one.op == "is missing"
        self._penalties = np.array(list(map(self.penalty, self._conditions)))

    def penalty(self, condition: Condition) -> float:
        """Single values share one half of the column's chance, and stretches the other."""
        return self._for_one_of(2 * len(self.book.codes if condition.op == "=" else self._conditions))

    def near(self, current: Constraint, cells: np.ndarray) -> Refinements:
        return Refinements.of_singles(cells @ self._members, self._penalties, self._conditions.__getitem__)


class TagRefiner(Refiner):
    @cached_property
    def conditions(self) -> list[Condition]:
        return [self.book.condition("=", holds) for holds in (True, False)[: 1 + self._query.negate]]

    def penalty(self, condition: Condition) -> float:
        return self._for_one_of(len(self.conditions))

    def near(self, current: Constraint, cells: np.ndarray) -> Refinements:
        counts = cells.take([HAS_TAG, FIRST_VALUE][: len(self.conditions)], axis=1)
        return Refinements.of_singles(counts, self.penalty(self.conditions[0]), self.conditions.__getitem__)


def refiner_for(book: Codebook, query: Query) -> Refiner:
    if book.column.tag_of:
        return TagRefiner(book, query)
    if book.column.sequence and book.codes:
        return StretchRefiner(book, query)
    return LabelRefiner(book, query) if book.column.cuts is None else ThresholdRefiner(book, query)


@lru_cache(maxsize=512)
def _spans_near(span: tuple[int, int], end: int, points: tuple[int, ...]) -> np.ndarray:
    """Every single condition, and the ranges that share an end with `span`. Many columns have the same."""
    (low, high), inner, alone = span, np.arange(1, end), np.array(points, int)
    parts = [np.array([[-1], [0]]), _spans(0, inner), _spans(inner, end), _spans(alone, alone + 1)]
    if low > 0:
        parts.append(_spans(low, inner[inner > low]))
    if high < end:
        parts.append(_spans(inner[inner < high], high))
    spans = np.hstack(parts)
    return _with_lengths(spans[:, np.argsort(spans[0] * (end + 1) + spans[1], kind="stable")], end, points)


def _with_lengths(spans: np.ndarray, end: int, points: tuple[int, ...]) -> np.ndarray:
    lows, highs = spans
    is_point = np.zeros(end + 1, bool)
    is_point[list(points)] = True
    is_single = (lows <= 0) | (highs == end) | ((highs == lows + 1) & is_point[lows])
    return np.array([lows, highs, 2 - is_single])


def _spans(lows: np.ndarray | int, highs: np.ndarray | int) -> np.ndarray:
    return np.array([lows + 0 * highs, highs + 0 * lows])
