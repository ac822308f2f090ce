"""`--keep drivers`: what a round's winner must be to become a finding, and what happens if it is not."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np

from oocsd.results.findings import Ending, Figures
from oocsd.search.candidates import Description, Driver
from oocsd.search.covering import DriverList, Winners, make_list
from oocsd.search.problem import Problem
from oocsd.search.rounds import Round
from oocsd.search.scopes import Scope, Scopes
from oocsd.search.standing import Standing
from oocsd.search.stopping import until_stopped

# So that a list stays short enough to read, and its rounds few.
MOST_NESTED = 3
MOST_SET_ASIDE = 3
MOST_TRIMS = 2
LEAST_SHARE_OF_FIRST = 0.01  # of its excess; a long table makes even a trifle significant

_PAGE = 10  # a nested finding is checked against the rest of its parent's ten, however many of them -k shows
_SMALL_POCKET = 0.25  # of the rows; a larger one is just the low end of the table
_NEARLY_ALL = 0.95  # such a subgroup only says that the few rows outside it lie at the other extreme
_WIDENED = 0.8  # of an earlier finding's rows; hardly any other cause is so broad as to hold that many


def find_drivers(problem: Problem) -> DriverList:
    return until_stopped(problem, partial(_listed, problem))


def _listed(problem: Problem) -> DriverList:
    scopes = Scopes(problem)
    outer = _Lister(scopes, Scope(), "Searching for finding {}")
    winners = outer.winners()
    found = make_list(problem, winners, problem.query.k)
    found.set_aside = dict(outer.set_aside)

    def after(place: int) -> list[Standing]:
        end = (place // _PAGE + 1) * _PAGE
        make_list(problem, winners, end - len(outer.found))
        return outer.found[place + 1 : end]

    for place, driver in enumerate(found.drivers):
        if len(driver.conditions) < problem.query.depth:
            scope = Scope(driver.conditions, tuple(one.conditions for one in found.drivers[:place]))
            inner = _Lister(
                scopes, scope, f"Looking inside finding {place + 1}", outer.least, partial(after, place)
            )
            nested = make_list(problem, inner.winners(), MOST_NESTED)
            found.drivers[place] = replace(driver, within=tuple(nested.drivers))
    return found


class _Lister:
    """Runs the rounds of one list. `later` gives the findings after its parent."""

    def __init__(
        self,
        scopes: Scopes,
        scope: Scope,
        labels: str,
        least: float = 0.0,
        later: Callable[[], list[Standing]] = list,
    ) -> None:
        self._scopes, self._whole, self._scope, self._labels, self._later = (
            scopes,
            scopes.whole,
            scope,
            labels,
            later,
        )
        self.found, self.set_aside, self.least = list[Standing](), dict[Description, Figures](), least
        self._classes = list(self._whole.objective.evidence.class_rows)  # that may still get a finding
        self._levels, self._ranks_by_level = self._levels_of(self._whole), False

    def winners(self) -> Winners:
        """The classes with the fewest findings have their turn, so that a common one cannot crowd out a rare one."""
        while not self._whole.log.should_stop():
            taken = {claim: sum(one.claim == claim for one in self.found) for claim in self._classes}
            turn = tuple(claim for claim in taken if taken[claim] == min(taken.values()))
            self._scope = replace(self._scope, classes=turn)
            problem = self._scopes.problem(self._scope)
            if not problem or problem.counter.forest.totals.rows <= problem.min_size:
                return
            round, best, one = self._winner(problem)
            outcome = self._judged(one, round) if one else self._without_winner(best, problem)
            del problem, round  # the next list needs their room
            if isinstance(outcome, Standing):
                self.found.append(outcome)
                self._scope = replace(self._scope, listed=(*self._scope.listed, outcome.driver.conditions))
                yield replace(outcome.driver, is_past_outliers=bool(self._scope.tests))
            elif isinstance(outcome, Scope):
                self._scope = outcome
            else:
                self._classes = [
                    claim for claim in self._classes if claim not in ((one.claim,) if one else turn)
                ]
                if not self._classes:
                    yield outcome
                    return

    def _winner(self, problem: Problem) -> tuple[Round, Driver | None, Standing | None]:
        """The best against the other rows left, unless it takes in rows near the level. Its standing, if it is real."""
        round, best, one = self._searched(problem, self._ranks_by_level)
        if not one or self._ranks_by_level:
            return round, best, one
        level = self._levels[one.claim]
        # The rows left only get lower, so the rounds after a failure do not try this way again.
        self._ranks_by_level = not one.is_beyond(level, problem)
        if self._ranks_by_level or one.is_diluted(level):
            again = self._searched(problem, True)
            return again if again[2] or self._ranks_by_level else (round, best, one)
        return round, best, one

    def _searched(self, problem: Problem, by_level: bool) -> tuple[Round, Driver | None, Standing | None]:
        round = self._scopes.round(self._scope, problem, self._levels if by_level else None)
        best = round.best(self._labels.format(len(self.found) + 1))
        return round, best, Standing.of(best, problem) if best and best.passes(problem.query.alpha) else None

    def _without_winner(self, best: Driver | None, problem: Problem) -> Scope | Driver | Ending:
        """Outliers may have blunted the tests. Before any finding, they may also have made the table's level."""
        scope = self._scope
        if self._ranks_by_level or not best:
            return "level" if self._ranks_by_level else "alike"
        may_trim = not scope.parent and len(scope.tests) < MOST_TRIMS and problem.log.unexplored_bound is None
        if not may_trim or not (test := problem.objective.without_outliers()):
            return best
        tests = (*scope.tests, test)
        if not self.found and (table := self._scopes.problem(Scope(tests=tests))):
            self._levels = self._levels_of(table)
        return replace(scope, tests=tests)

    def _judged(self, one: Standing, round: Round) -> Standing | Scope | Ending:
        """A finding, or the rows to search in place of those that misled this round, or why there is no more."""
        problem, level = round.problem, self._levels[one.claim]
        if not one.is_beyond(level, problem):
            return "level"
        if pocket := self._low_pocket(one, round):
            count = partial(problem.counter.count_boxes, [problem.space.box(pocket)])
            self.set_aside[pocket] = self._whole.objective.assess(count)[0].figures
            return self._scope.skipping(pocket)
        if one.share >= _NEARLY_ALL:
            return "level"
        # A class's excess is a share of its rows, so that a rare class counts as much as a common one.
        class_rows = self._whole.objective.evidence.class_rows
        excess = one.excess_over(level) / class_rows.get(one.claim, 1)
        if excess < self.least:
            return "small"
        later = [other for other in self._later() if other.claim == one.claim]
        later = [other for other in later if other.driver.conditions not in self._scope.skipped]
        if later and one.is_only(later, problem):
            return self._scope.skipping(*(other.driver.conditions for other in later))
        if not self._is_true_as_read(one, level):
            # With several classes, its rows may hold the findings of the others.
            return "level" if len(class_rows) > 1 else self._scope.skipping(one.driver.conditions)
        self.least = self.least or LEAST_SHARE_OF_FIRST * excess
        return one

    def _levels_of(self, table: Problem) -> np.ndarray:
        """By claim: the table's, or where it is higher that of all the rows that match the parent."""
        objective, counts = table.objective, [table.objective.whole]
        if parent := self._scope.parent:
            counts.append(table.counter.count_boxes([table.space.box(parent)], objective.measure))
        return objective.evidence.heights(np.hstack(counts)).max(axis=1)

    def _is_true_as_read(self, one: Standing, level: float) -> bool:
        """Whether it widens no earlier finding, and keeps its lead with the rows that its round did not see."""
        scope, objective, box = self._scope, self._whole.objective, self._whole.space.box
        if not (earlier := scope.before + scope.listed) and not scope.skipped and not scope.tests:
            return True
        own = box(scope.parent + one.driver.conditions)
        alike = (other.driver.conditions for other in self.found if other.claim == one.claim)
        pairs = ((box(scope.parent + other), own + box(other)) for other in alike)
        counts = self._whole.counter.count_boxes(
            [own, *(part for pair in pairs for part in pair)], objective.measure
        )
        if ((sizes := objective.sizes(counts))[2::2] >= _WIDENED * sizes[1::2]).any():
            return False
        # All its rows, those that no earlier one of its list has, and its new ones, unless the round saw just these.
        others = {scope.listed, earlier} - {(), () if scope.skipped or scope.tests else earlier}
        shown = (
            self._scopes.counter(Scope(listed=part)).count_boxes([own], objective.measure) for part in others
        )
        counts = np.hstack([counts[:, :1], *shown])
        times = objective.sizes(counts) / objective.sizes(one.driver.counts)
        return all(map(one.keeps_lead, objective.evidence.heights(counts)[one.claim], repeat(level), times))

    def _low_pocket(self, one: Standing, round: Round) -> Description | None:
        """A subgroup at the other extreme, if the winner stands out mostly against that."""
        objective, halfway, is_bulk = round.objective, (one.own + one.left) / 2, one.share >= _NEARLY_ALL
        if self._ranks_by_level or objective.claims_offered > 1 or len(self.set_aside) == MOST_SET_ASIDE:
            return None
        # No rate is under 0, which limits how far a small pocket can pull the others down.
        is_too_high = objective.evidence.class_rows and halfway > one.left / (1 - _SMALL_POCKET)
        if is_too_high or not (peak := round.opposite_peak(one.driver)):
            return None
        others = objective.whole - peak.counts[:, None]
        own, winners = objective.evidence.score(np.hstack([others, one.driver.counts]))
        is_small = objective.sizes(peak.counts[:, None])[0] <= _SMALL_POCKET * objective.all_rows
        explains = (
            is_small and own >= 2 * winners and objective.evidence.heights(others)[one.claim, 0] >= halfway
        )
        return round.opposite_tuner.rounded(peak, 0).conditions if explains or is_bulk else None
