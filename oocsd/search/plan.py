"""How the rounds of drivers search. It follows from the size of the work, never from the clock or the machine."""

import math
from dataclasses import dataclass

from oocsd.counting.survey import bytes_per_leaf
from oocsd.kernels import VECTOR_LANES
from oocsd.search.problem import Problem
from oocsd.targets.lanes import ByClass
from oocsd.tree.forest import Forest

# Work is in nanoseconds on two cores, roughly.
PROOF_WORK = 150e6  # the most for a round that is proved unasked
SAMPLE_WORK = 300e6  # for the search of a sample that bounds what it misses
BACKING_WORK = 1000e6  # for a proof on all rows, where that search was not enough
PAIR_WORK = 3e6  # for the pairs of a beam
LAST_PAIR_WORK = 25e6  # the same, before the outermost list may end
FIRST_SAMPLE = 1 << 17  # leaves
LAST_SAMPLE = 1 << 20  # leaves, or a share of the table if that is more
_FIRST_SAMPLE_CELLS = 3_000_000
_LAST_SAMPLE_SHARE = 1 / 32
_MOST_SAMPLE_BYTES = 40e6

_CLIMBING_STEPS = 8
_PER_TURN = 80e3  # for one column in one step
_PER_CANDIDATE = 20.0  # to list and score it
_PER_POPCOUNTED_LEAF = 0.0003
_PER_SUMMED_LEAF = 0.6  # in one histogram


@dataclass(frozen=True)
class Size:
    """Of a sample."""

    least: int  # leaves. A round that has under twice as many does without it
    share: float
    is_last: bool  # a list may end without a look beyond it


@dataclass(frozen=True)
class Work:
    """What counting costs for one problem's conditions and lanes."""

    per_candidate: float
    per_histogram: float | None  # for sums, which are counted a set of columns at a time

    @classmethod
    def of(cls, problem: Problem, leaves: float) -> "Work":
        measure = problem.objective.measure
        scoring = _PER_CANDIDATE * max(1, measure.lanes / 2)
        if isinstance(measure, ByClass):
            return cls(scoring + _PER_POPCOUNTED_LEAF * leaves, None)
        return cls(scoring, _PER_SUMMED_LEAF * leaves * math.ceil(measure.lanes / VECTOR_LANES))

    def __call__(self, candidates: float, column_sets: float) -> float:
        return candidates * self.per_candidate + column_sets * (self.per_histogram or 0)


def leaves_in(forest: Forest) -> int:
    """A part of a forest may still have the whole's number of leaves."""
    return min(forest.leaves, forest.totals.rows)


def proof_work(problem: Problem, leaves: float) -> float:
    """If nothing can be pruned, as in noise."""
    lengths = range(1, problem.query.depth + 1)
    candidates = min(sum(problem.space.count_searched(problem.query.depth)), 10**30)
    column_sets = sum(math.comb(len(problem.places), length) for length in lengths)
    return Work.of(problem, leaves)(candidates, column_sets)


def is_provable(problem: Problem) -> bool:
    """With the climbs over all columns that go with a proof."""
    forest, leaves = problem.steady_counter.forest, leaves_in(problem.steady_counter.forest)
    fine = sum(bool(forest.schema.columns[place].fine_bits) for place in problem.places)
    per_step = _PER_TURN * len(problem.places) + _PER_SUMMED_LEAF * fine * leaves
    return proof_work(problem, leaves) + _CLIMBING_STEPS * per_step <= PROOF_WORK


def sample_sizes(forest: Forest) -> list[Size]:
    """The smallest first. Each is at most half of the next, and of the table."""
    if forest.schema.target.has_sums and forest.leaves < forest.totals.rows:  # a leaf could outweigh a sample
        return []
    most = int(_MOST_SAMPLE_BYTES / bytes_per_leaf(forest.schema))
    first = max(FIRST_SAMPLE // 8, min(FIRST_SAMPLE, _FIRST_SAMPLE_CELLS // len(forest.schema.columns)))
    last = max(LAST_SAMPLE, min(most, int(_LAST_SAMPLE_SHARE * forest.leaves)))
    sizes: tuple[Size, ...] = (
        Size(first, first / forest.leaves, is_last=False),
        Size(LAST_SAMPLE, last / forest.leaves, is_last=True),
    )
    # A few rows of large amounts can make a strong finding, so no list of those ends at a sample.
    sizes = sizes[:1] if forest.schema.target.has_sums else sizes
    return [one for one in sizes if one.share <= 0.5 and one.least <= most]
