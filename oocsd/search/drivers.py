"""`--keep drivers`: a list in which each finding is the best among the rows that the earlier ones left."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.options.query import Query
from oocsd.qualities.evidence import AmountEvidence
from oocsd.results.findings import Ending, Figures
from oocsd.search.plan import is_provable
from oocsd.search.problem import Problem
from oocsd.search.rounds import Driver, Round, Rounds
from oocsd.search.scoring import DriverScoring, OwnDriverScoring
from oocsd.search.scouting import Place, Samples, ScoutedRound
from oocsd.search.tuning import Description
from oocsd.targets.target import StatsTest
from oocsd.tree.schema import Item
from oocsd.tree.selection import All, Not, Selection

MOST_NESTED = 3
MOST_SET_ASIDE = 3
MOST_TRIMS = 2
LEAST_SHARE_OF_FIRST = 0.01

_SMALL_POCKET = 0.25
_NEARLY_ALL = 0.95


@dataclass
class DriverList:
    drivers: list[Driver] = field(default_factory=list)
    ending: Ending = "k"
    runner_up: Driver | None = None  # the best of the last round, if that could be chance
    set_aside: dict[Description, Figures] = field(default_factory=dict)  # pockets at the other extreme


@dataclass(frozen=True)
class Scope:
    """The rows that a round searches."""

    parts: tuple[Selection, ...] = ()
    tests: tuple[StatsTest, ...] = ()  # against outliers
    pockets: tuple[Selection, ...] = ()  # left out of the search, though the figures count them
    place: Place = "first"

    def of(self, counter: Counter) -> Counter | None:
        """None if the rows have no rate or mean."""
        if self.parts or self.pockets or self.tests:
            counter = counter.narrowed(All((*self.parts, *map(Not, self.pockets))), self.tests)
        return counter if counter.forest.schema.target.has_level(counter.forest.totals) else None

    def without(self, box: tuple[Item, ...]) -> "Scope":
        return replace(
            self, parts=(*self.parts, Not(All(box))), place="inside" if self.place == "inside" else "later"
        )


class DriverSearch:
    """`problem` is for all rows. Each round poses it again for the rows that are left."""

    def __init__(self, problem: Problem, query: Query, alpha: float, seed: int) -> None:
        self._problem, self._alpha = problem, alpha
        is_own = query.quality is not None or query.size_exponent is not None
        self._query = query if is_own else replace(query, size_exponent=AmountEvidence.EXPONENT)
        self._rounds = Rounds(problem, query, alpha, OwnDriverScoring if is_own else DriverScoring)
        self._books, self.record = self._rounds.books, self._rounds.record
        self._least_excess, self._samples = 0.0, Samples(problem, seed)

    def run(self) -> DriverList:
        depth = self._problem.query.depth
        found = self._list(Scope(), depth, self._query.k, "Searching for finding {}")
        boxes = [All(self._books.box(driver.conditions)) for driver in found.drivers]
        for place, driver in enumerate(found.drivers):
            if room := depth - len(driver.conditions):
                # Rows that another finding covers are left out, or its cause would come back under this one.
                scope = Scope(
                    tuple(box if box is boxes[place] else Not(box) for box in boxes), place="inside"
                )
                nested = self._list(scope, room, MOST_NESTED, f"Looking inside finding {place + 1}")
                found.drivers[place] = replace(driver, within=tuple(nested.drivers))
        return found

    def _list(self, scope: Scope, depth: int, most: int, label: str) -> DriverList:
        found, is_outermost = DriverList(), not scope.parts
        while len(found.drivers) < most:
            if self._rounds.is_stopped:
                return replace(found, ending="stopped")
            round, own_label = self._pose(scope, depth), label.format(len(found.drivers) + 1)
            if not round or not (best := round.best(own_label)):
                return self._ended(found, "alike")
            if not best.passes(self._alpha):
                may_trim = (
                    is_outermost and len(scope.tests) < MOST_TRIMS and self.record.unexplored_bound is None
                )
                if not may_trim or not (test := round.objective.without_outliers()):
                    return self._ended(replace(found, runner_up=best), "chance")
                scope = replace(scope, tests=(*scope.tests, test))
                continue
            if len(found.set_aside) < MOST_SET_ASIDE and (pocket := self._low_pocket(round, best)):
                count = partial(round.problem.steady_counter.count_boxes, [self._books.box(pocket)])
                found.set_aside[pocket] = self._problem.objective.assess(count)[0].figures
                scope = replace(scope, pockets=(*scope.pockets, All(self._books.box(pocket))))
                continue
            if scope.pockets and not self._is_ordinary(round, best):
                if not (settled := self._beside_pockets(round, best, scope, depth, own_label)):
                    return self._ended(found, "aside")
                round, best = settled
            if self._is_ordinary(round, best):
                return self._ended(found, "ordinary")
            if best.excess < self._least_excess:
                return self._ended(found, "small")
            self._least_excess = self._least_excess or LEAST_SHARE_OF_FIRST * best.excess
            found.drivers.append(replace(best, is_past_outliers=bool(scope.tests)))
            scope = scope.without(self._books.box(best.conditions))
        return found

    def _low_pocket(self, round: Round, best: Driver) -> Description | None:
        """A subgroup at the other extreme, if the winner may stand out only against that."""
        objective = round.objective
        if objective.claims_offered > 1 or not (found := round.opposite_peak(best)):
            return None
        tuner, peak = found
        counts = peak.counts[:, None]
        is_small = objective.sizes(counts)[0] <= _SMALL_POCKET * objective.all_rows
        own, winners = objective.evidence.score(np.hstack([objective.whole - counts, best.counts]))
        overshadows = is_small and own >= 2 * winners
        return tuner.rounded(peak, 0).conditions if overshadows or self._is_ordinary(round, best) else None

    def _beside_pockets(
        self, without: Round, best: Driver, scope: Scope, depth: int, label: str
    ) -> tuple[Round, Driver] | None:
        """A finding must stand out both with the pockets' rows and `without` them. It comes with its round."""
        if not (counted := self._pose(replace(scope, pockets=()), depth)):
            return None
        if self._holds(best, counted):
            return without, best
        other = counted.best(label)
        return (
            (counted, other) if other and other.passes(self._alpha) and self._holds(other, without) else None
        )

    def _holds(self, driver: Driver, round: Round) -> bool:
        return replace(driver, log_p=round.log_p_of(driver)).passes(self._alpha)

    def _ended(self, found: DriverList, ending: Ending) -> DriverList:
        return replace(found, ending=ending if self.record.unexplored_bound is None else "stopped")

    def _pose(self, scope: Scope, depth: int) -> Round | None:
        steady = scope.of(self._problem.steady_counter)
        if not steady or steady.forest.totals.rows <= self._problem.min_size:
            return None
        problem = self._rounds.problem_on(steady, steady.forest.objective(self._query), depth)
        if self._query.exact or not problem.objective.evidence.has_bound or is_provable(problem):
            return Round(self._rounds, problem)
        return ScoutedRound(self._rounds, problem, self._query, self._samples, scope.of, scope.place)

    def _is_ordinary(self, round: Round, driver: Driver) -> bool:
        """Whether it is nearly all of the rows left, or most of them at a level no better than the table's.

        Such a subgroup only says that the few rows outside it lie at the other extreme.
        """
        objective, whole, claim = round.objective, self._problem.objective, driver.claim
        share = objective.sizes(driver.counts)[0] / objective.all_rows
        if not 0.5 < share < _NEARLY_ALL:
            return bool(share >= _NEARLY_ALL)
        label, is_low = (claim.label, claim.is_low) if claim else (None, self._query.sign < 0)
        [level], [usual] = (
            objective.plain_levels(driver.counts, label),
            whole.plain_levels(whole.whole, label),
        )
        return bool(level >= usual if is_low else level <= usual)
