"""How the rounds of drivers search. It follows from the size of the work, and never from the clock or the machine."""

import math
from dataclasses import dataclass

from oocsd.counting.survey import bytes_per_leaf
from oocsd.measures import VECTOR_LANES, ByClass
from oocsd.search.problem import Problem

# Work is in nanoseconds on two cores, roughly.
PROOF_WORK = 150e6  # the most for a round that is proved unasked
SAMPLE_WORK = 300e6  # for the search of a sample that bounds what it misses
PAIR_WORK = 25e6  # for the pairs of a beam
FIRST_SAMPLE = 1 << 17  # leaves
LAST_SAMPLE = 1 << 20  # leaves, or a share of the table if that is more
_LAST_SAMPLE_SHARE = 1 / 32
_MOST_SAMPLE_BYTES = 40e6

_CLIMBING_STEPS = 8
_PER_TURN = 80e3  # for one column in one step
_PER_CANDIDATE = 20.0  # to list and score it
_PER_POPCOUNTED_LEAF = 0.0003
_PER_SUMMED_LEAF = 0.6  # in one histogram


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


def proof_work(problem: Problem, leaves: float) -> float:
    """If nothing can be pruned, as in noise."""
    lengths = range(1, problem.options.depth + 1)
    candidates = min(sum(problem.space.count_searched(problem.options.depth)), 10**30)
    column_sets = sum(math.comb(len(problem.places), length) for length in lengths)
    return Work.of(problem, leaves)(candidates, column_sets)


def is_provable(problem: Problem) -> bool:
    """With the climbs over all columns that go with a proof."""
    forest = problem.steady_counter.forest
    fine = sum(bool(forest.schema.columns[place].fine_bits) for place in problem.places)
    per_step = _PER_TURN * len(problem.places) + _PER_SUMMED_LEAF * fine * forest.leaves
    return proof_work(problem, forest.leaves) + _CLIMBING_STEPS * per_step <= PROOF_WORK


def sample_shares(problem: Problem) -> list[float]:
    """Of the table's samples, the largest first. Each is drawn from the one before, and is at most half of it."""
    forest, shares = problem.steady_counter.forest, [1.0]
    leaves, most = forest.leaves, _MOST_SAMPLE_BYTES / bytes_per_leaf(forest.schema)
    if (
        forest.schema.target.has_sums and leaves < forest.totals.rows
    ):  # a leaf could outweigh the whole sample
        return []
    last = max(LAST_SAMPLE, min(most, _LAST_SAMPLE_SHARE * leaves))
    for size in (last, FIRST_SAMPLE):
        if size <= most and 2 * size <= shares[-1] * leaves:
            shares.append(size / leaves)
    return shares[1:]
