"""`diff` on individual rows: the changes of rate or of a total, among the rows that earlier findings left."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from oocsd.counting.codebook import Codebooks
from oocsd.counting.items import root_batch
from oocsd.options.groups import Scale
from oocsd.search.balance import Balance
from oocsd.search.candidates import Candidate, Driver
from oocsd.search.change_rounds import ChangeRound
from oocsd.search.covering import Winners, make_list
from oocsd.search.leads import LEAST_OF_FIRST, Lead, Leads
from oocsd.search.mixes import CLEARLY_APART, log_p_on
from oocsd.search.problem import Problem
from oocsd.search.rounds import Round
from oocsd.search.space import Space
from oocsd.stats.corrections import bonferroni
from oocsd.targets.changes import LevelGap, RateChange, ShareChange, Sided

# By so much, the rows that a condition leaves out must be more like the rest than like the finding.
_NEARER = 4.0
_CLEAR_MISFIT = 10.0  # a scale that fits worse by this much evidence is ruled out


def find_changes(problem: Problem, balance: Balance, scales: Sequence[Scale]) -> Leads:
    """Each must stand out on every one of the `scales` on which the rows could have moved alike."""
    is_total, fitting = problem.query.total, list[tuple[Scale, ...]]()

    def winners(left: Balance) -> Winners:
        while left.has_both_sides:
            fitting.append(() if is_total else _fitting_scales(left, problem.space, scales))
            round = ChangeRound(problem, left, partial(_change_of, scales=fitting[-1]))
            if not (best := round.best(f"Searching for finding {len(fitting)}")):
                return
            best = (
                _widened(round, _change_of(left, fitting[-1]), best)
                if best.passes(problem.query.alpha)
                else best
            )
            yield best
            left = left.without(problem.space.box(best.conditions))

    found = make_list(
        problem, winners(balance.of_totals if is_total else balance.of_rates), problem.query.k, LEAST_OF_FIRST
    )
    leads = [Lead.of(one, "rate" if own else None, own) for one, own in zip(found.drivers, fitting)]
    return Leads(leads, found.ending, next(iter(fitting[-1]), None) if fitting else None)


def retested(leads: Sequence[Lead], balance: Balance, is_total: bool, balances: bool) -> list[float]:
    """Their log p on other rows, each for what it claimed. If it `balances`, rates are tested for the same mix."""
    books, tested = Codebooks(balance.counter.forest.schema.columns), dict.fromkeys(leads, 0.0)
    balance = balance.of_totals if is_total else balance
    for one in sorted(leads, key=lambda one: one.kind != "mix"):
        box = books.box(one.conditions)
        if not balance.has_both_sides:
            break
        if one.kind == "mix":
            share = log_p_on(balance.counter, ShareChange(balance.lanes, balance.whole), box, one.is_down)
            tested[one] = max(
                share, log_p_on(balance.counter, LevelGap(balance.lanes, balance.whole), box, None)
            )
            balance = balance.split_by(box) if balances else balance
        else:
            tested[one] = log_p_on(
                balance.counter, _change_of(balance.of_rates, one.scales), box, one.is_down
            )
            balance = balance.without(box)
    return [tested[one] for one in leads]


def _widened(round: Round, objective: Sided, core: Driver) -> Driver:
    """Without the conditions that only leave out noisy rows, and so add evidence though those moved likewise.

    It keeps the verdict of its core, unless its own is better.
    """
    best = core
    while len(best.conditions) > 1:
        shorter = [tuple(other for other in best.conditions if other is not one) for one in best.conditions]
        counts = round.problem.counter.count_boxes(
            list(map(round.problem.space.box, shorter)), objective.measure
        )
        # With units, every z^2 of rows is about so many times too large.
        effect = objective.evidence.score(best.counts).item() / best.evidence
        apart = {}
        for conditions, own in zip(shorter, np.hsplit(counts, len(shorter))):
            from_finding, from_rest = (
                objective.between(own - best.counts, other) / effect
                for other in (best.counts, objective.whole - own)
            )
            if from_finding < min(CLEARLY_APART, from_rest + _NEARER):
                apart[Candidate(conditions, -math.inf, own[:, 0])] = from_finding
        if not apart:
            break
        [wider] = round.tested([round.polished(min(apart, key=apart.__getitem__))])
        if (
            wider.evidence < CLEARLY_APART
            or wider.claim != core.claim
            or len(wider.conditions) >= len(best.conditions)
        ):
            break
        best = wider
    if bonferroni(best.log_p, best.hypotheses) <= bonferroni(core.log_p, core.hypotheses):
        return best
    return replace(best, log_p=core.log_p, hypotheses=core.hypotheses)


def _change_of(balance: Balance, scales: Sequence[Scale]) -> Sided:
    """A total has no scales."""
    if scales:
        return RateChange(balance.lanes, balance.whole, balance.metric, scales)
    return ShareChange(balance.lanes, balance.whole, is_total=True)


def _fitting_scales(balance: Balance, space: Space, scales: Sequence[Scale]) -> tuple[Scale, ...]:
    """Those on which single conditions stand out little more than on the best, the plainest first."""
    if len(scales) == 1:
        return tuple(scales)
    sums = dict[Scale, float]()
    counts = balance.counter.count(space.items, root_batch(len(space.conditions)), balance.lanes.measure)
    for scale in balance.metric.possible_scales(balance.lanes, balance.whole):
        by_column = np.zeros(len(space.items.fine_bits))
        np.maximum.at(by_column, space.items.column, _change_of(balance, [scale]).evidence.score(counts))
        sums[scale] = by_column.sum()
    return tuple(scale for scale, own in sums.items() if own - min(sums.values()) <= _CLEAR_MISFIT)
