"""The ways to constrain one column, each counted from the column's histogram."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import product

import numpy as np

from oocsd.columns.conditions import Condition, in_order
from oocsd.counting.codebook import Codebook
from oocsd.counting.histograms import fine_bins
from oocsd.encoding.round_numbers import digits
from oocsd.options.query import Query
from oocsd.search.space import Space, toll
from oocsd.tree.schema import MISSING, Column

Setting = tuple[Condition, ...]  # on one column: none, one, or the two ends of a range

_MOST_LABELS_FOR_RUNS = 50  # their number grows with the square of this


@dataclass(frozen=True)
class Settings:
    """Several, in the order that breaks ties."""

    counts: np.ndarray
    lengths: np.ndarray
    tolls: np.ndarray
    at: Callable[[int], Setting]


class Dial(ABC):
    """On one that `is_priced`, each condition pays a toll for all the others that the column offers."""

    def __init__(self, book: Codebook, is_priced: bool) -> None:
        self.book, self._is_priced = book, is_priced

    @abstractmethod
    def toll(self, condition: Condition) -> float:
        """The evidence that it must bring, beyond what a description's length asks."""

    @abstractmethod
    def near(self, current: Setting, cells: np.ndarray) -> Settings:
        """Every single condition, and the ranges or sets that are one move from the `current` one."""


class OrderedDial(Dial):
    """A setting is a span of fine bins, from `low` up to `high`. Missing cells are the bin -1."""

    def toll(self, condition: Condition) -> float:
        if not self._is_priced:
            return 0.0
        if condition.is_on_words and condition != self.book.missing:
            return self._word_toll
        low, high = self.book.span([condition]) or (0, self._end)
        return float(max(self._edge_tolls[low], self._edge_tolls[high]))

    def near(self, current: Setting, cells: np.ndarray) -> Settings:
        span = (self.book.span(current) if current else None) or (0, self._end)
        spans = self._settings(_spans_near(span, self._end, self._inner_points), cells)
        if not (words := list(self.book.words.values())):
            return spans
        return Settings(
            np.hstack([spans.counts, cells.take(list(self.book.words), axis=1)]),
            np.append(spans.lengths, [1] * len(words)),
            np.append(spans.tolls, [self._word_toll] * len(words)),
            lambda place: spans.at(place) if place < len(spans.tolls) else (words[place - len(spans.tolls)],),
        )

    @property
    def _word_toll(self) -> float:
        """As for a plain cut, times the number of words."""
        return float(self._edge_tolls[0] + 2 * math.log(len(self.book.words))) if self._is_priced else 0.0

    def with_cut_moved(self, current: Setting, op: str, cells: np.ndarray) -> tuple[Settings, np.ndarray]:
        """Every other place for the threshold that has this `op`, with the digits that each takes to say."""
        (low, high), inner = self.book.span(current) or (0, 0), np.arange(1, self._end)
        edges = inner[inner < high] if op == ">" else inner[inner > low]
        spans = _spans(edges, high) if op == ">" else _spans(low, edges)
        return self._settings(_with_lengths(spans, self._end, self._inner_points), cells), self._digits[
            edges - 1
        ]

    def _settings(self, spans: np.ndarray, cells: np.ndarray) -> Settings:
        """`spans` has the lows, the highs and the lengths."""
        lows, highs, lengths = spans
        if self.book.column.has_words:
            cells = np.hstack([cells[:, :1], fine_bins(self.book.column, cells)])
        running = cells.cumsum(axis=1)
        below = running.take(lows, axis=1)
        below[:, lows < 0] = 0

        def at(place: int) -> Setting:
            if lows[place] < 0:
                return (self.book.missing,)
            return self.book.between(int(lows[place]), int(highs[place]), is_tuned=True)

        tolls = np.zeros(len(lows))
        if self._is_priced:
            ends = self._edge_tolls[lows], self._edge_tolls[highs]
            tolls = np.where(lengths == 1, np.maximum(*ends), np.add(*ends))
        return Settings(running.take(highs, axis=1) - below, lengths, tolls, at)

    @cached_property
    def _edge_tolls(self) -> np.ndarray:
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


class LabelDial(Dial):
    def __init__(self, book: Codebook, query: Query, is_priced: bool) -> None:
        super().__init__(book, is_priced)
        self._negates, self._has_sets = query.negate, query.value_sets
        self._values = in_order(book.codes)
        self._codes = np.array([book.codes[value] for value in self._values], int)
        self._price = 2 * math.log(1 + len(self._values) * (1 + self._negates + self._has_sets)) * is_priced

    def toll(self, condition: Condition) -> float:
        return self._price + toll(len(condition.values), len(self._values))

    def near(self, current: Setting, cells: np.ndarray) -> Settings:
        book, values, each = self.book, self._values, cells.take(self._codes, axis=1)
        parts: list[tuple[np.ndarray, np.ndarray | float, Callable[[int], Condition]]]
        parts = [(each, 0, lambda place: book.condition("=", values[place]))]
        if self._negates:
            present = cells.sum(axis=1, keepdims=True) - cells[:, [MISSING]]
            parts.append((present - each, 0, lambda place: book.condition("!=", values[place])))
        if self._has_sets and current and current[0].op in ("=", "in"):
            members = set(current[0].values)
            changes = np.array([-1 if value in members else 1 for value in values])
            toggled = np.flatnonzero((len(members) + changes >= 2) & (len(members) + changes < len(values)))
            inside = each[:, changes < 0].sum(axis=1, keepdims=True)
            tolls = (len(members) + changes[toggled] - 1) * toll(2, len(values))
            parts.append(
                (
                    inside + (changes * each)[:, toggled],
                    tolls,
                    lambda place: book.condition("in", in_order(members ^ {values[toggled[place]]})),
                )
            )
        parts.append((cells[:, [MISSING]], 0, lambda place: book.condition("is missing")))
        starts = np.cumsum([0, *(counts.shape[1] for counts, _, _ in parts)])

        def at(place: int) -> Setting:
            part = int(np.searchsorted(starts, place, side="right")) - 1
            return (parts[part][2](place - starts[part]),)

        return Settings(
            np.ascontiguousarray(np.hstack([counts for counts, _, _ in parts])),
            np.ones(starts[-1], int),
            np.concatenate([np.full(counts.shape[1], self._price) + tolls for counts, tolls, _ in parts]),
            at,
        )


class StretchDial(Dial):
    """A setting is one value or a stretch of them: of ordered labels, or of a part of a time, which may wrap around."""

    def __init__(self, book: Codebook, is_priced: bool) -> None:
        super().__init__(book, is_priced)
        size = len(book.column.sequence)
        self._singles = [book.condition("=", value) for value in in_order(book.codes)]
        if book.column.cycle:
            stretches = book.arcs(product(range(size), range(2, size)))
        else:
            stretches = [*book.stretches(has_inner=size <= _MOST_LABELS_FOR_RUNS), book.missing]
        self._conditions = [*self._singles, *stretches]
        self._members = np.zeros((book.column.codes, len(self._conditions)), np.int64)
        for place, one in enumerate(self._conditions):
            self._members[[book.codes[value] for value in one.values if value in book.codes], place] = 1
            self._members[MISSING, place] = one.op == "is missing"
        self._tolls = np.array(list(map(self.toll, self._conditions)))

    def toll(self, condition: Condition) -> float:
        """Single values share one half of the column's chance, and stretches the other."""
        rivals = len(self._singles) if condition.op == "=" else len(self._conditions)
        return 2 * math.log(2 * rivals) * self._is_priced

    def near(self, current: Setting, cells: np.ndarray) -> Settings:
        lengths = np.ones(len(self._conditions), int)
        return Settings(cells @ self._members, lengths, self._tolls, lambda place: (self._conditions[place],))


def dial_for(place: int, column: Column, query: Query, is_priced: bool) -> Dial:
    book = Codebook(place, column)
    if column.sequence and book.codes:
        return StretchDial(book, is_priced)
    return LabelDial(book, query, is_priced) if column.cuts is None else OrderedDial(book, is_priced)


def priced(space: Space, dials: Mapping[str, Dial]) -> Space:
    """With the tolls of priced dials. A test is then corrected only for the choice of columns besides."""
    tolls = np.array([dials[one.column].toll(one) for one in space.conditions])
    return replace(space, tolls=tolls, choices=[(1, min(ranges, 1)) for _, ranges in space.choices])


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
