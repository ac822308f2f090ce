"""`--keep drivers`: what each round of the list searches, and when its winner is no finding."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from oocsd.counting.counter import Counter
from oocsd.qualities.evidence import AmountEvidence
from oocsd.results.findings import Ending, Figures
from oocsd.search import plan
from oocsd.search.beam_rounds import BeamRound
from oocsd.search.candidates import Description, Driver
from oocsd.search.covering import DriverList, Winners, make_list
from oocsd.search.problem import Problem
from oocsd.search.rounds import Round
from oocsd.search.scoring import has_own_quality
from oocsd.search.stopping import until_stopped
from oocsd.targets.target import StatsTest
from oocsd.tree.selection import All, Not, Selection

# So that a list stays short enough to read, and its rounds few.
MOST_NESTED = 3
MOST_SET_ASIDE = 3
MOST_TRIMS = 2
LEAST_SHARE_OF_FIRST = 0.01  # of its excess; a long table makes even a trifle significant

_SMALL_POCKET = 0.25  # of the rows; a larger one is just the low end of the table
_NEARLY_ALL = 0.95  # such a subgroup only says that the few rows outside it lie at the other extreme


@dataclass(frozen=True)
class Scope:
    """The rows that a round searches, and the conditions that it may use."""

    depth: int
    parts: tuple[Selection, ...] = ()
    tests: tuple[StatsTest, ...] = ()  # against outliers
    pockets: tuple[Selection, ...] = ()  # left out of the search, though the figures count them
    is_nested: bool = False


def find_drivers(problem: Problem) -> DriverList:
    return until_stopped(problem, _DriverSearch(problem).run)


class _DriverSearch:
    """`problem` is for all rows. Each round poses it again for the rows that are left."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._alpha, query = problem, problem.query.alpha, problem.query
        self._query = (
            query if has_own_quality(query) else replace(query, size_exponent=AmountEvidence.EXPONENT)
        )

    def run(self) -> DriverList:
        problem, depth, set_aside = self._problem, self._query.depth, dict[Description, Figures]()
        winners = self._winners(Scope(depth), "Searching for finding {}", set_aside)
        found = make_list(problem, winners, self._query.k, LEAST_SHARE_OF_FIRST)
        boxes = [self._rows_of(driver.conditions) for driver in found.drivers]
        for place, driver in enumerate(found.drivers):
            if room := depth - len(driver.conditions):
                # Rows that another finding covers are left out, or its cause would come back under this one.
                alone = tuple(box if box is boxes[place] else Not(box) for box in boxes)
                scope = Scope(room, alone, is_nested=True)
                winners = self._winners(scope, f"Looking inside finding {place + 1}", {})
                nested = make_list(problem, winners, MOST_NESTED, LEAST_SHARE_OF_FIRST, found.drivers[0])
                found.drivers[place] = replace(driver, within=tuple(nested.drivers))
        return replace(found, set_aside=set_aside)

    def _winners(self, scope: Scope, labels: str, set_aside: dict[Description, Figures]) -> Winners:
        """A round that outliers or a pocket have misled is repeated without them."""
        rank = 1
        while not self._problem.log.should_stop():
            round, label = self._round(scope), labels.format(rank)
            if not round or not (best := round.best(label)):
                return
            if not best.passes(self._alpha):
                is_whole = self._problem.log.unexplored_bound is None
                may_trim = is_whole and not scope.is_nested and len(scope.tests) < MOST_TRIMS
                if may_trim and (test := round.objective.without_outliers()):
                    scope = replace(scope, tests=(*scope.tests, test))
                else:
                    yield best
            elif len(scope.pockets) < MOST_SET_ASIDE and (pocket := self._low_pocket(round, best)):
                count = partial(round.problem.counter.count_boxes, [self._problem.space.box(pocket)])
                set_aside[pocket] = self._problem.objective.assess(count)[0].figures
                scope = replace(scope, pockets=(*scope.pockets, self._rows_of(pocket)))
            elif isinstance(finding := self._finding(round, best, scope, label), Driver):
                yield replace(finding, is_past_outliers=bool(scope.tests))
                scope = replace(scope, parts=(*scope.parts, Not(self._rows_of(finding.conditions))))
                rank += 1
            else:
                yield finding

    def _finding(self, round: Round, best: Driver, scope: Scope, label: str) -> Driver | Ending:
        """It must stand out both without the pockets' rows, as in its `round`, and with them."""
        if self._is_ordinary(round, best):
            return "ordinary"
        with_them = self._round(replace(scope, pockets=())) if scope.pockets else None
        if not with_them or _holds(best, with_them):
            return best
        other = with_them.best(label)
        if not other or not other.passes(self._alpha) or not _holds(other, round):
            return "aside"
        return "ordinary" if self._is_ordinary(with_them, other) else other

    def _low_pocket(self, round: Round, best: Driver) -> Description | None:
        """A subgroup at the other extreme, if the winner may stand out only against that."""
        objective = round.objective
        if objective.claims_offered > 1 or not (peak := round.opposite_peak(best)):
            return None
        counts = peak.counts[:, None]
        is_small = objective.sizes(counts)[0] <= _SMALL_POCKET * objective.all_rows
        [own], [winners] = map(objective.evidence.score, (objective.whole - counts, best.counts))
        is_misleading = (is_small and own >= 2 * winners) or self._is_ordinary(round, best)
        return round.opposite_tuner.rounded(peak, 0).conditions if is_misleading else None

    def _is_ordinary(self, round: Round, driver: Driver) -> bool:
        """Whether it is nearly all of the rows left, or most of them at a level no better than the table's."""
        objective, whole, claim = round.objective, self._problem.objective, driver.claim
        share = objective.sizes(driver.counts)[0] / objective.all_rows
        if not 0.5 < share < _NEARLY_ALL:
            return bool(share >= _NEARLY_ALL)
        label, is_low = (claim.label, claim.is_low) if claim else (None, self._query.sign < 0)
        [level] = objective.plain_levels(driver.counts, label)
        [usual] = whole.plain_levels(whole.whole, label)
        return bool(level >= usual if is_low else level <= usual)

    def _rows_of(self, conditions: Description) -> All:
        return All(self._problem.space.box(conditions))

    def _round(self, scope: Scope) -> Round | None:
        problem = self._problem_on(self._problem.counter, scope)
        if not problem or problem.counter.forest.totals.rows <= problem.min_size:
            return None
        if self._query.exact or not problem.objective.evidence.has_bound or plan.is_provable(problem):
            return Round(problem)
        samples = self._samples_of(scope, plan.leaves_in(problem.counter.forest))
        return BeamRound(problem, samples, is_first=not scope.parts, is_nested=scope.is_nested)

    def _problem_on(self, counter: Counter, scope: Scope) -> Problem | None:
        """None if the scope's rows have no rate or mean."""
        if scope.parts or scope.pockets or scope.tests:
            counter = counter.narrowed(All((*scope.parts, *map(Not, scope.pockets))), scope.tests)
        if not counter.forest.schema.target.has_level(counter.forest.totals):
            return None
        return self._problem.on(counter, counter.forest.objective(self._query), scope.depth)

    def _samples_of(self, scope: Scope, leaves: int) -> Iterator[tuple[plan.SampleSize, Problem]]:
        """The smallest first, as far as they save work and could show something."""
        for size in plan.sample_sizes(self._problem.counter.forest):
            is_useful = leaves >= 2 * size.least and size.share * leaves >= size.least / 16
            if is_useful and (problem := self._problem_on(self._samples[size], scope)):
                yield size, replace(problem, min_size=max(1, int(size.share * problem.min_size)))

    @cached_property
    def _samples(self) -> dict[plan.SampleSize, Counter]:
        """Of the whole table, each drawn from the next larger."""
        drawn, share, counter = {}, 1.0, self._problem.counter
        for number, size in enumerate(reversed(plan.sample_sizes(counter.forest))):
            drawn[size] = counter = counter.sampled(size.share / share, [self._query.seed, number])
            share = size.share
        return drawn


def _holds(driver: Driver, other: Round) -> bool:
    return bool(other.passing(other.tuner.counted([driver.conditions])))
