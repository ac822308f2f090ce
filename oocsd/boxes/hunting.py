"""For each pureness or budget: the hold-outs, then the search on all of the sample, and the three curves."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import TypeVar

import numpy as np

from oocsd.boxes.box_counter import BoxCounter, ListedBoxes
from oocsd.boxes.evolution_arrays import Demand
from oocsd.boxes.gumbel import ceiling
from oocsd.boxes.holdout import Halving, Outlook, halve
from oocsd.boxes.polish import Polished
from oocsd.boxes.sample import HuntSample
from oocsd.boxes.search import BoxSearch
from oocsd.boxes.trees import take_leaves
from oocsd.errors import UsageError
from oocsd.options.groups import Hunt, least_rows, most_rows
from oocsd.results.plans import CurvePoint
from oocsd.runtime import Runtime
from oocsd.runtime.memory import MB
from oocsd.runtime.progress import Advance
from oocsd.text import counted
from oocsd.tree.forest import Forest

Done = TypeVar("Done")

_USUAL_PURENESS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_SMALLER_PLANS = (1 / 8, 1 / 4, 1 / 2, 3 / 4)  # of the most rows that could pay
_CAUTIONS = 1.0, 4.0  # near break-even, chance alone earns a condition several times its usual cost
_THREAD_BYTES = 40 * MB  # the rows of a halving, and the scratch of the kernels
_REFITS = 4  # each takes a pass over all rows


@dataclass(frozen=True)
class Ask:
    """One point of the curve. It has a pureness or a budget."""

    pureness: float | None = None
    budget: int | None = None
    toll: float = 0.0  # these two are as in `Demand`
    caution: float = 1.0

    def demand(self, share: float = 1) -> Demand:
        """On this share of the rows."""
        if self.budget:
            return Demand.budget(share * self.budget, self.toll)._replace(caution=self.caution)
        return Demand.pureness(self.pureness or 0, self.toll)

    @property
    def seed(self) -> int:
        return self.budget or round((self.pureness or 0) * 1e9)


class Hunter:
    def __init__(self, forest: Forest, sample: HuntSample, hunt: Hunt, runtime: Runtime) -> None:
        self._sample, self._hunt, self._rows = sample, hunt, forest.totals.rows
        self._threads = max(1, min(runtime.threads, runtime.budget.stage // _THREAD_BYTES))
        self._counter = BoxCounter(forest, sample, runtime)
        self._base_rate = sample.all_positives / self._rows
        self._budget = most_rows(hunt.budget, self._rows) if hunt.budget else None
        self._search = BoxSearch.on(sample.rows, hunt, self._min_size() * sample.positive_share)

    def curve(self, advance: Advance) -> list[CurvePoint]:
        """`advance` is called with amounts that add up to 1."""
        hunt, search, asks = self._hunt, self._search, self._asks()
        halvings = self._each(self._halving, list(product(asks, range(1, hunt.halvings + 1))), advance, 0.5)
        outlooks = [Outlook(own, self._base_rate) for own in _parts(halvings, len(asks))]
        aims = [
            replace(ask, pureness=outlook.aim(ask.pureness)) if ask.pureness else ask
            for ask, outlook in zip(asks, outlooks)
        ]
        demands = [aim.demand(self._sample.positive_share) for aim in aims]
        seeded = [
            (demand, [hunt.seed, 0, ask.seed, restart])
            for ask, demand in zip(asks, demands)
            for restart in range(hunt.restarts)
        ]
        restarts = _parts(self._each(search.restart, seeded, advance, 0.4), len(asks))
        found = self._each(self._best, list(zip(asks, aims, restarts)), advance, 0.1)
        listings = list(map(self._listed, asks, aims, found))
        for place in reversed(range(len(asks) - 1)):  # what is purer serves too, so the curve never rises
            own, purer = (demands[place].profit(one.counts) for one in listings[place : place + 2])
            if asks[place].pureness and purer > own:
                listings[place] = listings[place + 1]
        return list(map(self._point, asks, aims, outlooks, restarts, listings))

    def _asks(self) -> list[Ask]:
        """For a profit, the last plans seek that. The others fill budgets, as a smaller plan may hold up better."""
        hunt = self._hunt
        toll = hunt.cost / hunt.gain if hunt.gain and hunt.cost else 0.0
        if hunt.pureness or not (toll or self._budget):
            return [
                Ask(level, toll=toll)
                for level in sorted(set(hunt.pureness)) or _usual_levels(self._base_rate)
            ]
        if not toll:
            return [Ask(budget=self._budget)]
        most = round(min(self._budget or self._rows, self._rows, self._sample.all_positives / toll))
        budgets = sorted({round(part * most) for part in _SMALLER_PLANS})
        smaller = [Ask(budget=one) for one in budgets if one >= self._min_size()]
        return smaller + [Ask(budget=most, toll=toll, caution=one) for one in _CAUTIONS]

    def _min_size(self) -> int:
        if self._hunt.min_size:
            least, budget = least_rows(self._hunt.min_size, self._rows), self._budget
            if budget and least > budget:
                raise UsageError(f"--min-size {least:,} exceeds the --budget of {counted(budget, 'row')}")
            return least
        usual = max(min(10, self._rows // 20), min(self._rows // 200, self._sample.all_positives // 20))
        return max(1, min(usual, (self._budget or self._rows) // 10))

    def _each(
        self, work: Callable[..., Done], tasks: list[tuple], advance: Advance, share: float
    ) -> list[Done]:
        """In threads. Together they are this `share` of the progress."""
        outcomes = []
        with ThreadPoolExecutor(self._threads) as pool:
            for outcome in pool.map(work, *zip(*tasks)):
                outcomes.append(outcome)
                advance(share / len(tasks))
        return outcomes

    def _halving(self, ask: Ask, number: int) -> Halving:
        hunt, random = self._hunt, np.random.default_rng([self._hunt.seed, number, 1])
        train, test = self._sample.rows.halves(random)
        search = BoxSearch.on(train, hunt, self._search.limits.min_size / 2)
        demand = ask.demand(train.size / self._rows)
        return halve(search, test.halves(random), demand, ask.pureness, [hunt.seed, number, ask.seed])

    def _best(self, ask: Ask, aim: Ask, restarts: list[Polished]) -> Polished:
        best = self._search.best_of(restarts, aim.demand(self._sample.positive_share))
        if best.is_met or aim == ask:
            return best
        assert ask.pureness and aim.pureness
        lower = self._search.best_of(
            [self._search.aimed(one, ask.demand()) for one in restarts], ask.demand()
        )
        return self._search.towards(lower, ask.pureness, aim.pureness, ask.toll)

    def _listed(self, ask: Ask, aim: Ask, found: Polished) -> ListedBoxes:
        if not found.is_met:
            return ListedBoxes(found.union.only([]), np.zeros((2, 0)))
        if self._counter.is_sampled and not self._hunt.per_box:
            found = self._refitted(ask, aim, found)
        return self._counter.listed(found.union, ask.demand(), self._hunt.per_box)

    def _refitted(self, ask: Ask, aim: Ask, found: Polished) -> Polished:
        """Thresholds shift until the demand is just met on all rows. Only the sample's rows need the higher aim."""
        share = self._sample.positive_share
        if ask.pureness and aim.pureness:
            aim = replace(ask, pureness=ask.pureness + share * (aim.pureness - ask.pureness))
        tried, own = [], aim.demand(share)
        for attempt in range(_REFITS + 1):
            counts = self._counter.together(found.union)
            slack = float(aim.demand().slack(counts))
            tried.append((slack >= 0, float(own.profit(counts)) if slack >= 0 else slack, found))
            if attempt == _REFITS or 0 <= slack <= 0.001 * counts.sum():
                break
            shift = share * (slack - 0.0005 * (1 + attempt) * counts.sum()) - float(own.slack(found.counts))
            found = self._search.fitted(found, own._replace(allowance=own.allowance + shift))
        return max(tried, key=lambda one: one[:2])[2]

    def _point(
        self, ask: Ask, aim: Ask, outlook: Outlook, restarts: list[Polished], listing: ListedBoxes
    ) -> CurvePoint:
        counter, sample = self._counter, self._sample
        boxes, train, expected = counter.boxes(listing), counter.reach(listing.counts), listing.counts.copy()
        if train.pureness:
            optimism = sample.positive_share * (train.pureness - outlook.expected(train.pureness))
            expected += np.array([-1, 1]) * optimism * train.size
        maxima = [round(one.counts[0]) if one.is_met else 0 for one in restarts]
        weight = (
            train.positives / max(1, int(listing.union.counts(sample.rows)[0])) or 1 / sample.positive_share
        )
        taken = take_leaves(self._greedy_leaves, ask.demand(), self._hunt.per_box)
        return CurvePoint(
            pureness=ask.pureness,
            budget=ask.budget,
            aim=aim.pureness,
            reachable=bool(boxes),
            sql=counter.sql([box.conditions for box in boxes]),
            boxes=boxes,
            expected=counter.reach(expected),
            train=train,
            greedy=counter.reach(self._greedy_leaves[:, taken].sum(axis=1)),
            holdout=outlook.test,
            greedy_holdout=outlook.greedy_test,
            ceiling=ceiling(maxima, self._hunt.trials, train.positives, sample.all_positives, weight),
        )

    @cached_property
    def _greedy_leaves(self) -> np.ndarray:
        """The counts, on all rows, of those that hold a positive."""
        tree = self._search.greedy
        return self._counter.each(tree.boxes(np.flatnonzero(tree.counts[0])))


def _parts(whole: list[Done], count: int) -> list[list[Done]]:
    size = len(whole) // count
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _usual_levels(base_rate: float) -> list[float]:
    levels = [level for level in _USUAL_PURENESS if level >= 1.1 * base_rate]
    if len(levels) > 2:
        return levels
    return [round(base_rate + (1 - base_rate) * step / 4, 6) for step in (1, 2, 3)]
