"""The rows that trees evolve on, held in RAM with one byte a cell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from oocsd.columns.conditions import Value
from oocsd.options.groups import DEFAULT_BUMP_BINS, Hunt
from oocsd.runtime.progress import progress
from oocsd.tree.forest import Forest
from oocsd.tree.sampling import draw, in_one_order
from oocsd.tree.schema import FIRST_VALUE, MISSING, OTHER, Column

MOST_GROUPS = 256  # so that a cell is one byte
_MOST_CELLS = 12_000_000  # each thread copies them for its halving
_TAIL_CUTS = 10  # at each end: those of the far tails, and a few more
NEGATIVE = 1 << 32  # a tally is positives + NEGATIVE * negatives, so that one addition counts both


class Rows(NamedTuple):
    groups: np.ndarray  # [column, row]
    tallies: np.ndarray
    widths: np.ndarray  # each column's number of groups
    is_ordered: np.ndarray
    occurs: np.ndarray  # [column, group]
    negative_weight: float  # how many sampled positives one sampled negative stands for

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
        return self._replace(groups=self.groups.take(kept, axis=1), tallies=tallies[kept])

    def halves(self, random: np.random.Generator) -> tuple["Rows", "Rows"]:
        first = self._drawn(0.5, 0.5, random)
        return self.with_tallies(first), self.with_tallies(self.tallies - first)

    def thinned(self, most_rows: int, random: np.random.Generator) -> "Rows":
        if len(self.tallies) <= most_rows:
            return self
        total = self.tallies.sum()
        shares = _class_shares(total % NEGATIVE, total // NEGATIVE, most_rows)
        thin = self.with_tallies(self._drawn(*shares, random))
        return thin._replace(negative_weight=self.negative_weight * shares[0] / shares[1])

    def _drawn(self, positive_share: float, negative_share: float, random: np.random.Generator) -> np.ndarray:
        positives = random.binomial(self.tallies % NEGATIVE, positive_share)
        return positives + NEGATIVE * random.binomial(self.tallies // NEGATIVE, negative_share)


@dataclass(frozen=True)
class Grouping:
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
    groupings: list[Grouping]
    size: int
    positive: str
    all_positives: int  # in the forest
    positive_share: float  # of those


def _class_shares(positives: int, negatives: int, most_rows: int) -> tuple[float, float]:
    """The classes are drawn apart, so that a rare one is not lost."""
    positive_share = min(1, max(most_rows / 2, most_rows - negatives) / max(1, positives))
    return positive_share, min(1, (most_rows - positive_share * positives + 0.5) / max(1, negatives))


def take_sample(
    forest: Forest, places: Sequence[int], bins: int | None, label: str, positives: int, hunt: Hunt
) -> HuntSample:
    """All rows if they are few."""
    positive, seed = forest.schema.target.classes.index(label), hunt.seed
    most_rows = min(hunt.sample, _MOST_CELLS // len(forest.schema.columns))
    positive_share, negative_share = _class_shares(positives, forest.totals.rows - positives, most_rows)
    columns = forest.schema.columns
    parts, has_missing = [], np.zeros(len(forest.schema.columns), bool)
    with progress("Sampling", len(forest.segments)) as advance:
        for number, segment in enumerate(forest.segments):
            if not len(leaves := in_one_order(segment.load().leaves(with_fine=True))):
                continue
            has_missing |= leaves.codes[1 : 1 + len(columns)].min(axis=1) == MISSING
            shares = np.where(leaves.codes[0] == positive, positive_share, negative_share)
            parts.append(draw(leaves, shares, np.random.default_rng([seed, number])))
            advance(1)
    groupings = [
        one for place in places for one in _groupings(place, columns[place], bins, has_missing[place])
    ]
    groupings.sort(key=lambda grouping: grouping.column.name)
    groups = [
        np.concatenate(
            [one.group_of_code[part.fine_codes(one.place, columns[one.place].fine_bits)] for part in parts]
        )
        for one in groupings
    ]
    classes = np.concatenate([part.codes[0] for part in parts])
    sizes = np.concatenate([part.stats[0] for part in parts])
    rows = Rows(
        np.array(groups),
        sizes * np.where(classes == positive, 1, NEGATIVE),
        np.array([len(grouping.occurs) for grouping in groupings]),
        np.array([grouping.is_ordered for grouping in groupings]),
        np.array([np.pad(one.occurs, (0, MOST_GROUPS - len(one.occurs))) for one in groupings]),
        float(positive_share / negative_share),
    )
    return HuntSample(rows, groupings, int(sizes.sum()), label, positives, positive_share)


def _groupings(place: int, column: Column, bins: int | None, has_missing: bool) -> list[Grouping]:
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


def _grouping(place: int, column: Column, bins: int | None, has_missing: bool) -> Grouping:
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
    occurs[MISSING], occurs[OTHER] = has_missing, column.largest_other or column.codes > MOST_GROUPS
    return Grouping(place, column, groups.astype(np.uint8), occurs)


def _offered_cuts(column: Column, bins: int | None) -> set[Value]:
    """A rare class often lies far out in a tail, so the outermost fine cuts are offered too."""
    plain, fine = {(column.cuts or ())[cut] for cut in column.kept_cuts(bins)}, column.all_cuts
    if bins:
        return plain
    spread = fine[:: 1 + len(fine) // DEFAULT_BUMP_BINS] if 2 * len(plain) < DEFAULT_BUMP_BINS else ()
    return {*plain, *spread, *fine[:_TAIL_CUTS], *fine[-_TAIL_CUTS:]}
