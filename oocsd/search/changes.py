"""`diff`: first the shifts of mix, and then, with both sides balanced for those, the changes of rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.counting.items import root_batch
from oocsd.counting.units import Units
from oocsd.results.findings import ChangeKind, Ending, Figures, Scale
from oocsd.search.balance import Balance
from oocsd.search.candidates import Candidate, Description, Driver
from oocsd.search.covering import Winners, make_list
from oocsd.search.problem import Problem
from oocsd.search.rounds import Round
from oocsd.search.scoring import DISCOUNT
from oocsd.search.space import Space
from oocsd.search.stopping import until_stopped
from oocsd.stats.corrections import bonferroni
from oocsd.targets.changes import LevelGap, MixEffect, RateChange, ShareChange, Sided
from oocsd.targets.target import Objective
from oocsd.tree.schema import Item

MOST_STRATA = 12  # no further mix is sought once there are so many
LEAST_OF_FIRST = 0.1  # a finding must explain this much of what the first of its kind does

_LEAST_OF_CHANGE = 0.02  # a shift of mix that moves the level by less is not balanced for
_MIX_CANDIDATES = 20  # of each length
_CLEARLY_APART = 12.0  # in evidence, which chance gives once in two thousand
# By so much, the rows that a condition leaves out must be more like the rest than like the finding.
_NEARER = 4.0
_MOST_FACTOR = 10  # a level that moves further came from next to nothing
_CLEAR_MISFIT = 10.0  # a scale that fits worse by this much evidence is ruled out


@dataclass(frozen=True)
class Lead:
    """A finding, as the search leaves it."""

    conditions: Description
    kind: ChangeKind | None  # None for a total, whose figures tell
    is_down: bool  # its change or its share
    hypotheses: int
    scales: tuple[Scale, ...] = ()  # for a rate: those on which it stands out
    log_p: float = 0.0  # not yet corrected
    weight: float = 0.0  # how much of the overall change it explains, without a sign


@dataclass(frozen=True)
class Leads:
    found: list[Lead]
    ending: Ending
    scale: Scale | None  # on which the last round's rows moved most alike


def find_changes(problem: Problem, balance: Balance) -> Leads:
    """Both are for all rows of both sides."""
    return until_stopped(problem, _ChangeSearch(problem, balance).run)


class _ChangeSearch:
    def __init__(self, problem: Problem, balance: Balance) -> None:
        self._problem, self._alpha, self._box = problem, problem.query.alpha, problem.space.box
        self._is_total = problem.query.total
        self._balance = replace(balance, lanes=balance.metric.lanes_of_total) if self._is_total else balance
        self._scales = list[tuple[Scale, ...]]()  # of each round of rates

    def run(self) -> Leads:
        problem, k, found = self._problem, self._problem.query.k, list[Lead]()
        for mix in make_list(problem, self._mixes(), 0 if self._is_total else MOST_STRATA).drivers:
            if len(found) < max(1, k // 2) and _is_news(lead := _lead(mix, "mix"), found):
                found.append(lead)
        rates = make_list(problem, self._rates(len(found) + 1), k - len(found), LEAST_OF_FIRST)
        found += (_lead(one, "rate" if own else None, own) for one, own in zip(rates.drivers, self._scales))
        return Leads(found, rates.ending, next(iter(self._scales[-1]), None) if self._scales else None)

    def _mixes(self) -> Winners:
        """The sides are balanced for each, whether it is listed or not."""
        before, after = (side.z[0] / side.d[0] for side in self._balance.lanes.moments(self._balance.whole))
        largest = abs(after - before)
        while len(self._balance.strata) < MOST_STRATA and self._balance.has_both_sides:
            if not (mix := self._best_mix(_LEAST_OF_CHANGE * largest)):
                return
            self._balance = self._balance.split_by(self._box(mix.conditions))
            largest = max(largest, mix.excess)
            yield mix

    def _rates(self, rank: int) -> Winners:
        """Each must stand out on every scale on which the rows could have moved alike."""
        while (balance := self._balance).has_both_sides:
            self._scales.append(() if self._is_total else _fitting_scales(balance, self._problem.space))
            round = self._round(objective := _change_of(balance, self._scales[-1]))
            if not (best := round.best(f"Searching for finding {rank + len(self._scales) - 1}")):
                return
            best = self._widened(round, objective, best) if best.passes(self._alpha) else best
            yield best
            self._balance = balance.without(self._box(best.conditions))

    def _round(self, objective: Objective) -> Round:
        counter = self._problem.counter.on(self._balance.counter.forest)
        return Round(self._problem.on(counter, objective, self._problem.query.depth))

    def _best_mix(self, least: float) -> Driver | None:
        """Among the clear shifts of share, the one that moves the level most. Its excess is by how much.

        A search for both at once would join any shift with any column that the level depends on.
        """
        lanes, whole = self._balance.lanes, self._balance.whole
        shares = self._round(ShareChange(lanes, whole))
        shortlist = shares.shortlist(_MIX_CANDIDATES, "Searching for shifts of mix")

        def weight(one: Candidate) -> float:
            return abs(MixEffect(lanes, whole).sure_z(one.counts[:, None]).item())

        def is_real(one: Candidate) -> bool:
            if weight(one) <= least or not shares.passing([one]):
                return False
            log_p = log_p_on(shares.problem.counter, LevelGap(lanes, whole), self._box(one.conditions), None)
            return bonferroni(log_p, len(shortlist)) <= self._alpha

        clear = [one for one in shortlist if one.score > 0]
        clear.sort(key=lambda one: -weight(one) * DISCOUNT ** len(one.conditions))
        if not (best := next(filter(is_real, clear), None)):
            return None
        # In this unit, the effect is as many standard errors as the shift is, which says how far a cut may be rounded.
        unit = weight(best) / math.sqrt(shares.tested([best])[0].evidence)
        tuned = self._round(MixEffect(lanes, whole, unit)).polished(best)
        best = tuned if is_real(tuned) else best
        return replace(shares.tested([best])[0], excess=weight(best))

    def _widened(self, round: Round, objective: Sided, core: Driver) -> Driver:
        """Without the conditions that only leave out noisy rows, and so add evidence though those moved likewise.

        It keeps the verdict of its core, unless its own is better.
        """
        best = core
        while len(best.conditions) > 1:
            shorter = [
                tuple(other for other in best.conditions if other is not one) for one in best.conditions
            ]
            counts = round.problem.counter.count_boxes(list(map(self._box, shorter)), objective.measure)
            # With units, every z^2 of rows is about so many times too large.
            effect = objective.evidence.score(best.counts).item() / best.evidence
            apart = {}
            for conditions, own in zip(shorter, np.hsplit(counts, len(shorter))):
                from_finding, from_rest = (
                    objective.between(own - best.counts, other) / effect
                    for other in (best.counts, objective.whole - own)
                )
                if from_finding < min(_CLEARLY_APART, from_rest + _NEARER):
                    apart[Candidate(conditions, -math.inf, own[:, 0])] = from_finding
            if not apart:
                break
            [wider] = round.tested([round.polished(min(apart, key=apart.__getitem__))])
            if (
                wider.evidence < _CLEARLY_APART
                or wider.claim != core.claim
                or len(wider.conditions) >= len(best.conditions)
            ):
                break
            best = wider
        if bonferroni(best.log_p, best.hypotheses) <= bonferroni(core.log_p, core.hypotheses):
            return best
        return replace(best, log_p=core.log_p, hypotheses=core.hypotheses)


def retested(leads: Sequence[Lead], balance: Balance, is_total: bool) -> list[Lead]:
    """On other rows, each for what it claimed."""
    books, tested = Codebooks(balance.counter.forest.schema.columns), dict[Lead, Lead]()
    balance = replace(balance, lanes=balance.metric.lanes_of_total) if is_total else balance
    for one in sorted(leads, key=lambda one: one.kind != "mix"):
        box, tested[one] = books.box(one.conditions), replace(one, log_p=0.0)
        if not balance.has_both_sides:
            continue
        if one.kind == "mix":
            share = log_p_on(balance.counter, ShareChange(balance.lanes, balance.whole), box, one.is_down)
            gap = log_p_on(balance.counter, LevelGap(balance.lanes, balance.whole), box, None)
            tested[one], balance = replace(one, log_p=max(share, gap)), balance.split_by(box)
        else:
            log_p = log_p_on(balance.counter, _change_of(balance, one.scales), box, one.is_down)
            tested[one], balance = replace(one, log_p=log_p), balance.without(box)
    return [tested[one] for one in leads]


def log_p_on(counter: Counter, objective: Sided, box: Sequence[Item], is_down: bool | None) -> float:
    """None tests both directions."""
    claims = [] if is_down is None else [Figures(size=0, share=0, mean=-1 if is_down else 1, baseline=0)]
    [test] = objective.assess(partial(counter.count_boxes, [box]), claims=claims)
    units = Units.of(counter, objective)
    return units.tested(test, box, next(units.within([box])), 2 - len(claims)).log_p if units else test.log_p


def _is_news(mix: Lead, listed: Sequence[Lead]) -> bool:
    """A part of a listed shift, or the same at another threshold, tells the same story."""

    def subject(one: Lead) -> set:
        return {own.column if own.op in ("<=", ">") else own for own in one.conditions}

    is_large = not listed or mix.weight >= LEAST_OF_FIRST * listed[0].weight
    return is_large and not any(subject(one) <= subject(mix) for one in listed)


def _change_of(balance: Balance, scales: Sequence[Scale]) -> Sided:
    """A total has no scales."""
    if scales:
        return RateChange(balance.lanes, balance.whole, balance.metric, scales)
    return ShareChange(balance.lanes, balance.whole, is_total=True)


def _fitting_scales(balance: Balance, space: Space) -> tuple[Scale, ...]:
    """Those on which single conditions stand out little more than on the best, the plainest first."""
    sums = dict[Scale, float]()
    counts = balance.counter.count(space.items, root_batch(len(space.conditions)), balance.lanes.measure)
    for scale in _possible_scales(balance):
        by_column = np.zeros(len(space.items.fine_bits))
        np.maximum.at(by_column, space.items.column, _change_of(balance, [scale]).evidence.score(counts))
        sums[scale] = by_column.sum()
    return tuple(scale for scale, own in sums.items() if own - min(sums.values()) <= _CLEAR_MISFIT)


def _possible_scales(balance: Balance) -> list[Scale]:
    """Any change from next to nothing is in proportion to it, which would then explain everything away."""
    before, after = (
        balance.lanes.centre + side.z[0] / side.d[0] for side in balance.lanes.moments(balance.whole)
    )
    pairs: dict[Scale, tuple[float, float]] = (
        {} if balance.metric.has_negatives else {"ratio": (before, after)}
    )
    if balance.metric.is_rate:
        pairs["odds"] = before * (1 - after), after * (1 - before)
    return [
        "difference",
        *(scale for scale, pair in pairs.items() if 0 < max(pair) <= _MOST_FACTOR * min(pair)),
    ]


def _lead(driver: Driver, kind: ChangeKind | None, scales: tuple[Scale, ...] = ()) -> Lead:
    assert driver.claim
    return Lead(
        driver.conditions, kind, driver.claim.is_low, driver.hypotheses, scales, driver.log_p, driver.excess
    )
