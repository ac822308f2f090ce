"""The rows that trees evolve on, held in RAM with one byte a cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oocsd.cycles import CYCLES
from oocsd.options import Hunt
from oocsd.runtime.progress import progress
from oocsd.schema import FIRST_VALUE, MISSING, OTHER, Column
from oocsd.tree.forest import Forest
from oocsd.tree.leaves import concatenate
from oocsd.tree.sampling import draw, in_one_order

MOST_GROUPS = 256
MOST_CELLS = 12_000_000
NEGATIVE = 1 << 32  # a tally is positives + NEGATIVE * negatives, so that one addition counts both


class Rows(NamedTuple):
    groups: np.ndarray  # [column, row]
    tallies: np.ndarray
    widths: np.ndarray  # each column's number of groups
    is_ordered: np.ndarray
    negative_weight: float  # how many sampled positives one sampled negative stands for


@dataclass(frozen=True)
class Grouping:
    """One column's codes in at most MOST_GROUPS groups, which keep the meanings of MISSING and OTHER."""

    place: int
    column: Column
    group_of_code: np.ndarray
    occurs: np.ndarray  # false for a group that no row of the whole forest can be in

    @property
    def is_ordered(self) -> bool:
        """Hours are too, or each split would pick those of the 24 that chance favours."""
        return self.column.cuts is not None or self.column.cycle is not None


@dataclass(frozen=True)
class Sample:
    rows: Rows
    groupings: list[Grouping]
    size: int
    positive: str
    all_positives: int  # in the forest
    positive_share: float  # of those

    def halves(self, random: np.random.Generator) -> tuple[Rows, Rows]:
        positives, negatives = split_tallies(self.rows.tallies)
        first = random.binomial(positives, 0.5) + NEGATIVE * random.binomial(negatives, 0.5)
        return self._with(first), self._with(self.rows.tallies - first)

    def _with(self, tallies: np.ndarray) -> Rows:
        kept = np.flatnonzero(tallies)
        return self.rows._replace(groups=self.rows.groups.take(kept, axis=1), tallies=tallies[kept])


def split_tallies(tallies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return tallies % NEGATIVE, tallies // NEGATIVE


def take_sample(
    forest: Forest, places: Sequence[int], bins: int | None, label: str, positives: int, hunt: Hunt
) -> Sample:
    """All rows if they are few. Otherwise the classes are drawn apart, so that a rare one is not lost."""
    positive, seed = forest.schema.target.classes.index(label), hunt.seed
    most_rows = min(hunt.sample, MOST_CELLS // len(forest.schema.columns))
    negatives = forest.totals.rows - positives
    positive_share = min(1, max(most_rows / 2, most_rows - negatives) / positives)
    negative_share = min(1, (most_rows - positive_share * positives + 0.5) / negatives)
    parts, has_missing = [], np.zeros(len(forest.schema.columns), bool)
    with progress("Sampling", len(forest.segments)) as advance:
        for number, segment in enumerate(forest.segments):
            if not len(leaves := in_one_order(segment.load().leaves())):
                continue
            has_missing |= leaves.codes[1:].min(axis=1) == MISSING
            shares = np.where(leaves.codes[0] == positive, positive_share, negative_share)
            parts.append(draw(leaves, shares, np.random.default_rng([seed, number])))
            advance(1)
    leaves = concatenate(parts)
    groupings = [_grouping(place, forest.schema.columns[place], bins, has_missing[place]) for place in places]
    groupings.sort(key=lambda grouping: grouping.column.name)
    rows = Rows(
        np.array([grouping.group_of_code[leaves.codes[1 + grouping.place]] for grouping in groupings]),
        leaves.stats[0] * np.where(leaves.codes[0] == positive, 1, NEGATIVE),
        np.array([len(grouping.occurs) for grouping in groupings]),
        np.array([grouping.is_ordered for grouping in groupings]),
        float(positive_share / negative_share),
    )
    return Sample(rows, groupings, int(leaves.stats[0].sum()), label, positives, positive_share)


def _grouping(place: int, column: Column, bins: int | None, has_missing: bool) -> Grouping:
    groups = np.arange(column.codes)
    if column.cuts is not None:
        groups[FIRST_VALUE:] = FIRST_VALUE + np.searchsorted(
            column.kept_cuts(bins), np.arange(len(column.cuts) + 1)
        )
    elif column.cycle:
        places = [CYCLES[column.cycle].index(column.value(code)) for code in range(FIRST_VALUE, column.codes)]
        groups[FIRST_VALUE:] = FIRST_VALUE + np.argsort(np.argsort(places))
    groups[groups >= MOST_GROUPS] = OTHER  # labels are coded in order of frequency
    occurs = np.ones(groups.max() + 1, bool)
    occurs[groups[list(column.absent)]] = False
    occurs[MISSING], occurs[OTHER] = has_missing, column.largest_other or column.codes > MOST_GROUPS
    return Grouping(place, column, groups.astype(np.uint8), occurs)
