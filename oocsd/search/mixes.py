"""`diff` on individual rows: the segments whose share of the rows changed."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.units import Units
from oocsd.results.findings import Figures
from oocsd.search.balance import Balance
from oocsd.search.candidates import Candidate, Driver
from oocsd.search.change_rounds import ChangeRound
from oocsd.search.covering import Winners, make_list
from oocsd.search.leads import LEAST_OF_CHANGE, Lead, columns_in
from oocsd.search.problem import Problem
from oocsd.search.scoring import DISCOUNT
from oocsd.stats.corrections import bonferroni
from oocsd.targets.changes import LevelGap, MixEffect, ShareChange, Sided
from oocsd.tree.schema import Item

CLEARLY_APART = 12.0  # in evidence, which chance gives once in two thousand

_MOST_STRATA = 12  # no further mix is sought once there are so many
_CANDIDATES = 20  # of each length
_LEAST_GAP = 0.25  # of a finding's gap to the other rows, which each of its conditions must make


def find_mixes(problem: Problem, balance: Balance) -> tuple[list[Lead], Balance]:
    """And the sides, weighted to the same mix of them all."""

    def winners() -> Winners:
        nonlocal balance
        before, after = (side.z[0] / side.d[0] for side in balance.lanes.moments(balance.whole))
        largest = abs(after - before)
        while len(balance.strata) < _MOST_STRATA and balance.has_both_sides:
            if not (mix := _best_mix(problem, balance, LEAST_OF_CHANGE * largest)):
                return
            balance = balance.split_by(problem.space.box(mix.conditions))
            largest = max(largest, mix.excess)
            yield mix

    found = make_list(problem, winners(), _MOST_STRATA).drivers
    return [Lead.of(one, "mix") for one in found], balance


def shifts_between_arms(
    problem: Problem, arms: Balance, mixes: Sequence[Lead]
) -> tuple[list[Lead], list[str]]:
    """The mixes that the arms show as they are, and the columns whose values are not spread alike."""

    def shares(own: Balance) -> ShareChange:
        return ShareChange(own.lanes, own.whole, is_strict=False)

    # Weighting the arms for one shift can make another, in a column that was drawn at random.
    any_length, single = ChangeRound(problem, arms, shares), ChangeRound(problem, arms, shares, depth=1)
    mixes = [one for one in mixes if any_length.passing(any_length.tuner.counted([one.conditions]))]
    found = single.tuner.neighbours(Candidate((), -math.inf, arms.whole[:, 0]))
    alone = {one.conditions[0].feature for one in single.passing([one for one in found if one.score > 0])}
    # If clicks shift, so do the clicks in one region, which says nothing against the region.
    return mixes, sorted(alone | columns_in(one for one in mixes if not columns_in([one]) & alone))


def log_p_on(counter: Counter, objective: Sided, box: Sequence[Item], is_down: bool | None) -> float:
    """None tests both directions."""
    claims = [] if is_down is None else [Figures(size=0, share=0, mean=-1 if is_down else 1, baseline=0)]
    [test] = objective.assess(partial(counter.count_boxes, [box]), claims=claims)
    units = Units.of(counter, objective)
    return units.tested(test, box, next(units.within([box])), 2 - len(claims)).log_p if units else test.log_p


def _best_mix(problem: Problem, balance: Balance, least: float) -> Driver | None:
    """Among the clear shifts of share, the one that moves the level most. Its excess is by how much.

    A search for both at once would join any shift with any column that the level depends on.
    """
    lanes, whole, box = balance.lanes, balance.whole, problem.space.box
    shares, gap = (
        ChangeRound(problem, balance, lambda own: ShareChange(own.lanes, own.whole)),
        LevelGap(lanes, whole),
    )
    counter, tried = shares.problem.counter, _CANDIDATES * problem.query.depth

    def weight(one: Candidate) -> float:
        return abs(MixEffect(lanes, whole).sure_z(one.counts[:, None]).item())

    def needs_each_condition(one: Candidate) -> bool:
        """Another column may have shifted too, and yet have no bearing on the level."""
        shorter = list(map(box, combinations(one.conditions, len(one.conditions) - 1)))
        own, wider = one.counts[:, None], counter.count_boxes(shorter, lanes.measure)
        within, overall = (
            gap.leads(own.repeat(len(shorter), axis=1), wider, None),
            gap.leads(own, whole, None),
        )
        return bool(np.all(within * np.sign(overall) >= _LEAST_GAP * np.abs(overall)))

    def is_real(one: Candidate) -> bool:
        if weight(one) <= least or not needs_each_condition(one) or not shares.passing([one]):
            return False
        return bonferroni(log_p_on(counter, gap, box(one.conditions), None), tried) <= problem.query.alpha

    def ranked(shortlist: list[Candidate]) -> list[Candidate]:
        clear = [one for one in shortlist if one.score > 0]
        return sorted(clear, key=lambda one: -weight(one) * DISCOUNT ** len(one.conditions))

    shortlists = shares.shortlists(_CANDIDATES, "Searching for shifts of mix")
    if not (best := next((one for own in shortlists for one in ranked(own) if is_real(one)), None)):
        return None
    # In this unit, the effect is as many standard errors as the shift is, which says how far a cut may be rounded.
    unit = weight(best) / math.sqrt(shares.tested([best])[0].evidence)
    tuned = ChangeRound(problem, balance, lambda own: MixEffect(own.lanes, own.whole, unit)).polished(best)
    best = tuned if is_real(tuned) else best
    return replace(shares.tested([best])[0], excess=weight(best))
