"""How the rounds of drivers search. It follows from the size of the work, never from the clock or the machine."""

import math
from dataclasses import dataclass

from oocsd.counting.survey import bytes_per_leaf
from oocsd.kernels import VECTOR_LANES
from oocsd.search.problem import Problem
from oocsd.targets.lanes import ByClass
from oocsd.tree.forest import Forest

# Work is in nanoseconds on two cores, roughly.
PROOF_WORK = 150e6  # the most for a round that is proved unasked, so that a list takes a second or two
PAIR_WORK = 3e6  # for the pairs of a beam, which is about what the rest of it takes
LAST_PAIR_WORK = 25e6  # the same before the outermost list may end, since that happens once
FIRST_SAMPLE = 1 << 17  # leaves; with fewer, a round's time goes to Python
LAST_SAMPLE = 1 << 20  # leaves; a lead of a few points in 1% of the rows shows in so many

_FIRST_SAMPLE_CELLS = 3_000_000  # so that a wide table's first sample costs no more
_LAST_SAMPLE_SHARE = 1 / 32  # a round on so many costs about one pass over all rows
_MOST_SAMPLE_BYTES = 40e6  # which the least budget has room for
_CLIMBING_STEPS = 8  # of a usual round
# Measured work.
_PER_SWEEP = 80e3  # for one column in one step of a climb
_PER_CANDIDATE = 20.0  # to list and score it
_PER_POPCOUNTED_LEAF = 0.0003
_PER_SUMMED_LEAF = 0.6  # in one histogram


@dataclass(frozen=True)
class SampleSize:
    least: int  # leaves. A round that has under twice as many does without it
    share: float
    is_last: bool  # a list may end without a look beyond it


def work(problem: Problem, candidates: float, column_sets: float) -> float:
    """To count and score some candidates. Sums are counted a set of columns at a time."""
    measure, leaves = problem.objective.measure, problem.counter.forest.most_leaves
    scoring = candidates * _PER_CANDIDATE * max(1, measure.lanes / 2)
    if isinstance(measure, ByClass):
        return scoring + candidates * _PER_POPCOUNTED_LEAF * leaves
    return scoring + column_sets * _PER_SUMMED_LEAF * leaves * math.ceil(measure.lanes / VECTOR_LANES)


def is_provable(problem: Problem) -> bool:
    """Even if nothing can be pruned, as in noise, and with the climbs over all columns that go with a proof."""
    forest, places, depth = problem.counter.forest, problem.places, problem.query.depth
    candidates = min(sum(problem.space.count_searched(depth)), 10**30)
    column_sets = sum(math.comb(len(places), length) for length in range(1, depth + 1))
    fine = sum(bool(forest.schema.columns[place].fine_bits) for place in places)
    per_step = _PER_SWEEP * len(places) + _PER_SUMMED_LEAF * fine * forest.most_leaves
    return work(problem, candidates, column_sets) + _CLIMBING_STEPS * per_step <= PROOF_WORK


def sample_sizes(forest: Forest) -> list[SampleSize]:
    """The smallest first. Each is at most half of the next, and of the table."""
    has_sums = forest.schema.target.has_sums
    if has_sums and forest.leaves < forest.totals.rows:  # a leaf could outweigh a sample
        return []
    most = int(_MOST_SAMPLE_BYTES / bytes_per_leaf(forest.schema))
    first = max(FIRST_SAMPLE // 8, min(FIRST_SAMPLE, _FIRST_SAMPLE_CELLS // len(forest.schema.columns)))
    last = max(LAST_SAMPLE, min(most, int(_LAST_SAMPLE_SHARE * forest.leaves)))
    sizes = [SampleSize(first, first / forest.leaves, is_last=False)]
    if (
        not has_sums
    ):  # a few rows of large amounts can make a strong finding, so no such list ends at a sample
        sizes.append(SampleSize(LAST_SAMPLE, last / forest.leaves, is_last=True))
    return [one for one in sizes if one.share <= 0.5 and one.least <= most]
