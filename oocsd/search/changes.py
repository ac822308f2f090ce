"""`diff`: first the shifts of mix, and then, with both sides balanced for those, the changes of rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.counting.items import root_batch
from oocsd.counting.units import Units
from oocsd.options.query import Query
from oocsd.results.findings import ChangeKind, Ending, Figures, Scale
from oocsd.search.balance import Balance
from oocsd.search.problem import Problem
from oocsd.search.rounds import Driver, Round, Rounds
from oocsd.search.scoring import DISCOUNT, ChangeScoring
from oocsd.search.space import Space
from oocsd.search.tuning import Candidate, Description
from oocsd.stats.corrections import bonferroni
from oocsd.targets.changes import LevelGap, MixEffect, RateChange, ShareChange, Sided
from oocsd.tree.schema import Item

MOST_STRATA = 12  # no further mix is sought once there are so many
LEAST_OF_FIRST = 0.1  # a finding must explain this much of what the first of its kind does

_LEAST_OF_CHANGE = 0.02  # a shift of mix that moves the level by less is not balanced for
_MIX_CANDIDATES = 20  # of each length
_CLEARLY_APART = 12.0  # in evidence
_NEARER = (
    4.0  # by so much, the rows that a condition leaves out must be more like the rest than like the finding
)
_MOST_FACTOR = 10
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


@dataclass
class Leads:
    found: list[Lead] = field(default_factory=list)
    ending: Ending = "k"
    scale: Scale | None = None  # on which the last round's rows moved most alike


class ChangeSearch:
    """`problem` is for all rows of both sides, as is `balance`."""

    def __init__(
        self, problem: Problem, query: Query, alpha: float, balance: Balance, is_total: bool
    ) -> None:
        self._problem, self._query, self._alpha = problem, query, alpha
        self._balance, self._is_total = balance, is_total
        self._rounds = Rounds(problem, query, alpha, ChangeScoring, is_priced=True)
        self._books, self.record = self._rounds.books, self._rounds.record

    def run(self) -> Leads:
        leads, balance = Leads(), self._balance
        before, after = (side.z[0] / side.d[0] for side in balance.lanes.moments(balance.whole))
        least, most = _LEAST_OF_CHANGE * abs(after - before), max(1, self._query.k // 2)
        for _ in range(0 if self._is_total else MOST_STRATA):
            is_done = (
                len(balance.strata) >= MOST_STRATA or not balance.has_both_sides or self._rounds.is_stopped
            )
            if is_done or not (mix := self._best_mix(balance, least)):
                break
            if len(leads.found) < most and _is_news(mix, leads.found):
                leads.found.append(mix)
            balance, least = (
                balance.parted_by(self._books.box(mix.conditions)),
                max(least, _LEAST_OF_CHANGE * mix.weight),
            )
        leads.ending = self._add_rates(leads, balance)
        return replace(leads, ending="stopped") if self.record.unexplored_bound is not None else leads

    def _best_mix(self, balance: Balance, least: float) -> Lead | None:
        """Among the clear shifts of share, the one that moves the level most.

        A search for both at once would join any shift with any column that the level depends on.
        """
        depth, counter, lanes, whole = (
            self._problem.query.depth,
            balance.counter,
            balance.lanes,
            balance.whole,
        )
        shares = self._rounds.pose(counter, ShareChange(lanes, whole), depth)
        shortlist = shares.shortlist(_MIX_CANDIDATES, "Searching for shifts of mix")

        def weight(one: Candidate) -> float:
            return abs(MixEffect(lanes, whole).sure_z(one.counts[:, None]).item())

        def is_real(one: Candidate) -> bool:
            if weight(one) <= least or not shares.tested([one])[0].passes(self._alpha):
                return False
            log_p = log_p_on(counter, LevelGap(lanes, whole), self._books.box(one.conditions), None)
            return bonferroni(log_p, len(shortlist)) <= self._alpha

        clear = (one for one in shortlist if one.score > 0)
        best = next(
            filter(is_real, sorted(clear, key=lambda one: -weight(one) * DISCOUNT ** len(one.conditions))),
            None,
        )
        if best is None:
            return None
        # In this unit, the effect is as many standard errors as the shift is, which says how far a cut may be rounded.
        unit = weight(best) / math.sqrt(shares.tested([best])[0].evidence)
        tuned = self._rounds.pose(counter, MixEffect(lanes, whole, unit), depth).polished(best)
        best = tuned if is_real(tuned) else best
        return _lead(shares.tested([best])[0], "mix", weight(best))

    def _add_rates(self, leads: Leads, balance: Balance) -> Ending:
        """Until the list ends, for the reason that is returned."""
        least = 0.0
        balance = replace(balance, lanes=balance.metric.lanes_of_total) if self._is_total else balance
        while len(leads.found) < self._query.k:
            if self._rounds.is_stopped or not balance.has_both_sides:
                return "alike"
            best, scales = self._best_change(balance, f"Searching for finding {len(leads.found) + 1}")
            leads.scale = next(iter(scales), None)
            if not best or not best.passes(self._alpha):
                return "chance" if best else "alike"
            if best.excess < least:
                return "small"
            leads.found.append(_lead(best, "rate" if scales else None, best.excess, scales))
            balance, least = (
                balance.without(self._books.box(best.conditions)),
                least or LEAST_OF_FIRST * best.excess,
            )
        return "k"

    def _best_change(self, balance: Balance, label: str) -> tuple[Driver | None, tuple[Scale, ...]]:
        """With the scales on which the rows could have moved alike. It must stand out on each of them."""
        misfits = {} if self._is_total else _misfits(balance, self._problem.space)
        scales = tuple(scale for scale, misfit in misfits.items() if misfit <= _CLEAR_MISFIT)
        while True:
            round = self._rounds.pose(
                balance.counter, objective := _change_of(balance, scales), self._problem.query.depth
            )
            if not (best := round.best(label)) or not best.passes(self._alpha):
                return best, scales
            # A scale on which the winner is ordinary would save that much evidence, which may make up for its misfit.
            evidence = objective.evidence.score(best.counts).item()
            saved = {
                scale: evidence - _change_of(balance, [scale]).evidence.score(best.counts).item()
                for scale in misfits
            }
            rivals = [scale for scale in misfits if saved[scale] > max(misfits[scale], evidence / 2)]
            if not rivals:
                return self._widened(round, objective, best), scales
            scales = tuple(scale for scale in misfits if scale in (*scales, *rivals))

    def _widened(self, round: Round, objective: Sided, core: Driver) -> Driver:
        """Without the conditions that only leave out noisy rows, and so add evidence though those moved likewise.

        It keeps the verdict of its core, unless its own is better.
        """
        best = core
        while len(best.conditions) > 1:
            shorter = [
                tuple(other for other in best.conditions if other is not one) for one in best.conditions
            ]
            counts = round.problem.steady_counter.count_boxes(
                list(map(self._books.box, shorter)), objective.measure
            )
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
            tested[one], balance = replace(one, log_p=max(share, gap)), balance.parted_by(box)
        else:
            log_p = log_p_on(balance.counter, _change_of(balance, one.scales), box, one.is_down)
            tested[one], balance = replace(one, log_p=log_p), balance.without(box)
    return [tested[one] for one in leads]


def log_p_on(counter: Counter, objective: Sided, box: Sequence[Item], is_down: bool | None) -> float:
    """None tests both directions."""
    claims = [] if is_down is None else [Figures(size=0, share=0, mean=-1 if is_down else 1, baseline=0)]
    [test] = objective.assess(partial(counter.count_boxes, [box]), claims=claims)
    units = Units.of(counter, objective)
    return units.tested(test, next(units.within([box])), 2 - len(claims)).log_p if units else test.log_p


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


def _misfits(balance: Balance, space: Space) -> dict[Scale, float]:
    """For each scale, the plainest first: by how much more evidence than on the best do single conditions stand out."""
    sums = dict[Scale, float]()
    counts = balance.counter.count(space.items, root_batch(len(space.conditions)), balance.lanes.measure)
    for scale in _possible_scales(balance):
        by_column = np.zeros(len(space.items.fine_bits))
        np.maximum.at(by_column, space.items.column, _change_of(balance, [scale]).evidence.score(counts))
        sums[scale] = by_column.sum()
    return {scale: own - min(sums.values()) for scale, own in sums.items()}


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


def _lead(driver: Driver, kind: ChangeKind | None, weight: float, scales: tuple[Scale, ...] = ()) -> Lead:
    assert driver.claim
    return Lead(driver.conditions, kind, driver.claim.is_low, driver.hypotheses, scales, driver.log_p, weight)
