"""How the rounds of drivers search. It follows from the size of the work, never from the clock or the machine."""

import math
from dataclasses import dataclass

from oocsd.counting.cubes import LONGEST_AXIS
from oocsd.counting.survey import bytes_per_leaf
from oocsd.kernels import VECTOR_LANES
from oocsd.search.problem import Problem
from oocsd.targets.lanes import ByClass, Measure
from oocsd.tree.forest import Forest
from oocsd.tree.sampling import KEPT_SHARE

# Work is in nanoseconds on two cores, roughly.
PROOF_WORK = 150e6  # the most for a round that is proved unasked, so that a list takes a second or two
PART_PROOF_SHARE = 1 / 8  # of that for a round of a list that is not proved anyway: about what a beam takes
PAIR_WORK = 3e6  # for the pairs of a beam, which is about what the rest of it takes
LAST_PAIR_WORK = 25e6  # the same before the outermost list may end, since that happens once
FIRST_SAMPLE = 1 << 17  # leaves; with fewer, a round's time goes to Python
LAST_SAMPLE = 1 << 20  # leaves; a lead of a few points in 1% of the rows shows in so many

_FIRST_SAMPLE_CELLS = 3_000_000  # so that a wide table's first sample costs no more
_MOST_SAMPLE_BYTES = 40e6  # which the least budget has room for
_ROUGHENING_BYTES = 60  # for each leaf, while its class is worked out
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


def work(problem: Problem, candidates: float, column_sets: float, measure: Measure | None = None) -> float:
    """To count and score some candidates. Sums are counted a set of columns at a time."""
    measure, leaves = measure or problem.objective.bounding_measure, problem.counter.forest.most_leaves
    scoring = candidates * _PER_CANDIDATE * max(1, measure.lanes / 2)
    if isinstance(measure, ByClass):
        return scoring + candidates * _PER_POPCOUNTED_LEAF * leaves
    return scoring + column_sets * _PER_SUMMED_LEAF * leaves * math.ceil(measure.lanes / VECTOR_LANES)


def is_provable(problem: Problem, most_work: float) -> bool:
    """Even if nothing can be pruned, as in noise, and with the climbs over all columns that go with a proof."""
    forest, places, depth = problem.counter.forest, problem.places, problem.query.depth
    candidates = min(sum(problem.space.count_searched(depth)), 10**30)
    column_sets = sum(math.comb(len(places), length) for length in range(1, depth + 1))
    fine = sum(bool(forest.schema.columns[place].fine_bits) for place in places)
    per_step = _PER_SWEEP * len(places) + _PER_SUMMED_LEAF * fine * forest.most_leaves
    total = work(problem, candidates, column_sets) + _CLIMBING_STEPS * per_step
    if forest.schema.target.has_sums and any(
        forest.schema.columns[one].codes > LONGEST_AXIS for one in places
    ):
        total += candidates * _PER_POPCOUNTED_LEAF * forest.most_leaves  # no cube holds so many labels
    return total <= most_work


def fits_a_sample(forest: Forest) -> bool:
    """Whether a copy of its plain codes takes no more room than one."""
    bits = sum(column.codes.bit_length() for column in forest.schema.columns)
    return forest.most_leaves * (bits / 8 + _ROUGHENING_BYTES) <= 2 * _MOST_SAMPLE_BYTES


def sample_sizes(forest: Forest) -> list[SampleSize]:
    """The smallest first. Each is at most half of the table."""
    most, leaves = int(_MOST_SAMPLE_BYTES / bytes_per_leaf(forest.schema)), forest.most_leaves
    first = max(FIRST_SAMPLE // 8, min(FIRST_SAMPLE, _FIRST_SAMPLE_CELLS // len(forest.schema.columns)))
    kept = KEPT_SHARE * sum(one.leaves for one in forest.segments if one.kept_sample)
    enough = LAST_SAMPLE // 3  # where more would not fit, or would take a pass over a whole store
    last = min(most, max(int(KEPT_SHARE * leaves), 0 if kept >= enough else LAST_SAMPLE))
    sizes = [SampleSize(first, first / leaves, is_last=False)] * (first <= most)
    sizes += [SampleSize(min(last, LAST_SAMPLE), last / leaves, is_last=True)] * (last >= enough)
    return [one for one in sizes if one.share <= 0.5]
