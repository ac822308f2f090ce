"""The rows that trees evolve on, held in RAM with one byte a cell."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oocsd.columns.conditions import Value
from oocsd.options.groups import DEFAULT_BUMP_BINS
from oocsd.tree.schema import FIRST_VALUE, MISSING, OTHER, Column

MOST_GROUPS = 256  # so that a cell is one byte
_TAIL_CUTS = 10  # at each end: those of the far tails, and a few more
NEGATIVE = 1 << 32  # a tally is positives + NEGATIVE * negatives, so that one addition counts both


class Rows(NamedTuple):
    groups: np.ndarray  # [column, row]
    tallies: np.ndarray
    weights: np.ndarray  # [row]: how often its tally counts each negative that was drawn
    widths: np.ndarray  # each column's number of groups
    is_ordered: np.ndarray
    occurs: np.ndarray  # [column, group]
    negative_weight: float  # how many sampled positives one tallied negative stands for

    def counts(self, tallies: np.ndarray | int) -> np.ndarray:
        """`[positives or negatives, ...]`, where the negatives are weighted."""
        return np.array([tallies % NEGATIVE, tallies // NEGATIVE * self.negative_weight])

    @property
    def totals(self) -> np.ndarray:
        return self.counts(self.tallies.sum())

    @property
    def size(self) -> float:
        return float(self.totals.sum())

    def with_tallies(self, tallies: np.ndarray) -> "Rows":
        kept = np.flatnonzero(tallies)
        return self._replace(
            groups=self.groups.take(kept, axis=1), tallies=tallies[kept], weights=self.weights[kept]
        )

    def halves(self, random: np.random.Generator) -> tuple["Rows", "Rows"]:
        first = self._drawn(0.5, 0.5, random)
        return self.with_tallies(first), self.with_tallies(self.tallies - first)

    def thinned(self, most_rows: int, random: np.random.Generator) -> "Rows":
        if len(self.tallies) <= most_rows:
            return self
        positives, negatives = self.draws
        shares = class_shares(positives.sum(), negatives.sum(), most_rows)
        thin = self.with_tallies(self._drawn(*shares, random))
        return thin._replace(negative_weight=self.negative_weight * shares[0] / shares[1])

    def _drawn(self, positive_share: float, negative_share: float, random: np.random.Generator) -> np.ndarray:
        positives, negatives = map(random.binomial, self.draws, (positive_share, negative_share))
        return positives + NEGATIVE * self.weights * negatives

    @property
    def draws(self) -> tuple[np.ndarray, np.ndarray]:
        """The positives and negatives that were drawn. One that counts for many must not fall in both halves."""
        return self.tallies % NEGATIVE, self.tallies // NEGATIVE // self.weights


@dataclass(frozen=True)
class CodeGroups:
    """One column's codes in at most MOST_GROUPS groups, which keep the meanings of MISSING and OTHER."""

    place: int
    column: Column  # if it has cuts, then those that part the groups
    group_of_code: np.ndarray  # of fine codes
    occurs: np.ndarray  # false for a group that no row of the whole forest can be in

    @property
    def is_ordered(self) -> bool:
        """Hours are too, or each split would pick those of the 24 that chance favours."""
        return self.column.cuts is not None or bool(self.column.sequence)


@dataclass(frozen=True)
class HuntSample:
    rows: Rows
    groupings: list[CodeGroups]
    size: int
    positive: str
    all_positives: int  # in the forest
    positive_share: float  # of those


def class_shares(positives: int, negatives: int, most_rows: int) -> tuple[float, float]:
    """The classes are drawn apart, so that a rare one is not lost."""
    positive_share = min(1, max(most_rows / 2, most_rows - negatives) / max(1, positives))
    return positive_share, min(1, (most_rows - positive_share * positives + 0.5) / max(1, negatives))


def groupings_of(place: int, column: Column, bins: int | None, has_missing: bool) -> list[CodeGroups]:
    """A column with words has one for its numbers, and one for its text."""
    if not column.has_words:
        return [_grouping(place, column, bins, has_missing)]
    numbers = _grouping(place, column.as_numbers, bins, has_missing=True)
    words = _grouping(place, column.as_words, bins, has_missing)
    first_bin = column.first_bin << column.fine_bits
    of_numbers = np.append(
        np.full(first_bin, MISSING, np.uint8), numbers.group_of_code[FIRST_VALUE << column.fine_bits :]
    )
    of_words = np.full(len(of_numbers), OTHER, np.uint8)
    of_words[:first_bin] = words.group_of_code.repeat(1 << column.fine_bits)
    return [
        replace(numbers, group_of_code=of_numbers),
        *[replace(words, group_of_code=of_words)] * bool(column.labels),
    ]


def _grouping(place: int, column: Column, bins: int | None, has_missing: bool) -> CodeGroups:
    groups = np.arange(column.codes)
    if column.cuts is not None:
        stored, column = column, column.cut_at(column.all_cuts, _offered_cuts(column, bins))
        groups = np.zeros(stored.fine_edges[-1], np.int64)
        groups[stored.fine_edges[:-1]] = np.array(column.fine_edges[:-1]) >> column.fine_bits
    elif column.sequence:
        places = [column.sequence.index(column.value(code)) for code in range(FIRST_VALUE, column.codes)]
        groups[FIRST_VALUE:] = FIRST_VALUE + np.argsort(np.argsort(places))
    groups[groups >= MOST_GROUPS] = OTHER  # labels are coded in order of frequency
    occurs = np.ones(groups.max() + 1, bool)
    occurs[groups[list(column.absent)]] = False
    occurs[MISSING] = has_missing
    occurs[OTHER] = bool(column.largest_other or column.split) or column.codes > MOST_GROUPS
    return CodeGroups(place, column, groups.astype(np.uint8), occurs)


def _offered_cuts(column: Column, bins: int | None) -> set[Value]:
    """A rare class often lies far out in a tail, so the outermost fine cuts are offered too."""
    plain, fine = {(column.cuts or ())[cut] for cut in column.kept_cuts(bins)}, column.all_cuts
    if bins:
        return plain
    spread = fine[:: 1 + len(fine) // DEFAULT_BUMP_BINS] if 2 * len(plain) < DEFAULT_BUMP_BINS else ()
    return {*plain, *spread, *fine[:_TAIL_CUTS], *fine[-_TAIL_CUTS:]}
