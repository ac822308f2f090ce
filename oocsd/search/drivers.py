"""`--keep drivers`: a list in which each finding is the best among the rows that the earlier ones left."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from oocsd.counting.codebook import Codebooks
from oocsd.findings import Ending, Figures
from oocsd.options import Question
from oocsd.qualities.evidence import AmountEvidence
from oocsd.schema import Item
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.dials import dial_for
from oocsd.search.dropped_values import bound_dropped_values
from oocsd.search.problem import Effort, Problem
from oocsd.search.scoring import DriverScoring, OppositeScoring, OwnDriverScoring
from oocsd.search.tuning import Candidate, Description, Tuner, as_description, in_rank_order
from oocsd.search.value_sets import space_for
from oocsd.stats.corrections import bonferroni
from oocsd.targets.target import Goal, StatsTest
from oocsd.tree.selection import All, Not, Selection

FINALISTS = 4
MOST_NESTED = 3
MOST_SET_ASIDE = 3
MOST_TRIMS = 2
LEAST_SHARE_OF_FIRST = 0.01

_SMALL_POCKET = 0.25
_NEARLY_ALL = 0.95


@dataclass(frozen=True)
class Driver:
    conditions: Description  # for a nested one, just those that it adds
    claim: Figures | None  # its class and direction, where the goal leaves those open
    evidence: float
    excess: float
    is_ordinary: (
        bool  # it is nearly all of the rows left, or most of them at a level no better than the table's
    )
    hypotheses: int  # what its test is corrected for
    log_p: float  # not yet corrected
    is_past_outliers: bool = False  # it was found without the most extreme rows
    within: tuple["Driver", ...] = ()

    def passes(self, alpha: float) -> bool:
        return bonferroni(self.log_p, self.hypotheses) <= alpha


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

    def without(self, box: tuple[Item, ...]) -> "Scope":
        return replace(self, parts=(*self.parts, Not(All(box))))


class DriverSearch:
    """`problem` is for all rows. Each round poses it again for the rows that are left."""

    def __init__(self, problem: Problem, question: Question, goal: Goal, alpha: float) -> None:
        self._problem, self._question, self._alpha = problem, question, alpha
        is_own = question.quality is not None or question.size_exponent is not None
        self._scoring = OwnDriverScoring if is_own else DriverScoring
        self._goal = goal if is_own else replace(goal, size_exponent=AmountEvidence.EXPONENT)
        columns = problem.counter.forest.schema.columns
        self._books = Codebooks(columns)
        places = sorted(problem.places, key=lambda place: columns[place].name)
        self._dials = {columns[place].name: dial_for(place, columns[place], question) for place in places}
        has_fine_cuts = any(
            len(columns[one].all_cuts) > len(columns[one].kept_cuts(problem.bins)) for one in places
        )
        self._can_tune = has_fine_cuts or question.value_sets
        self._least_excess = 0.0
        self.effort: Effort | None = None
        self.unexplored_bound: float | None = None  # after a stop
        self.dropped_values: dict[
            str, float
        ] = {}  # by column: what one could score, where that would have won

    def run(self) -> DriverList:
        depth = self._problem.options.depth
        found = self._list(Scope(), depth, self._question.k, "Searching for finding {}")
        boxes = [All(self._books.box(driver.conditions)) for driver in found.drivers]
        for place, driver in enumerate(found.drivers):
            if room := depth - len(driver.conditions):
                # Rows that another finding covers are left out, or its cause would come back under this one.
                scope = Scope(tuple(box if box is boxes[place] else Not(box) for box in boxes))
                nested = self._list(scope, room, MOST_NESTED, f"Looking inside finding {place + 1}")
                found.drivers[place] = replace(driver, within=tuple(nested.drivers))
        return found

    def _list(self, scope: Scope, depth: int, most: int, label: str) -> DriverList:
        found, is_outermost = DriverList(), not scope.parts
        while len(found.drivers) < most:
            if self._problem.counter.stop[0]:
                self._note_stop(math.inf)
                return replace(found, ending="stopped")
            posed = self._pose(scope, depth)
            if not posed or not (best := self._best(*posed, label.format(len(found.drivers) + 1))):
                return self._ended(found, "alike")
            if not best.passes(self._alpha):
                test = (
                    posed[0].objective.without_outliers()
                    if is_outermost and len(scope.tests) < MOST_TRIMS
                    else None
                )
                if test is None or self.unexplored_bound is not None:
                    return self._ended(replace(found, runner_up=best), "chance")
                scope = replace(scope, tests=(*scope.tests, test))
            elif len(found.set_aside) < MOST_SET_ASIDE and (pocket := self._low_pocket(*posed, best)):
                count = partial(posed[0].steady_counter.count_boxes, [self._books.box(pocket)])
                found.set_aside[pocket] = self._problem.objective.assess(count)[0].figures
                scope = replace(scope, pockets=(*scope.pockets, All(self._books.box(pocket))))
            elif not (best := self._beside_pockets(best, scope, depth, label.format(len(found.drivers) + 1))):
                return self._ended(found, "aside")
            elif best.excess < self._least_excess or best.is_ordinary:
                return self._ended(found, "ordinary" if best.is_ordinary else "small")
            else:
                self._least_excess = self._least_excess or LEAST_SHARE_OF_FIRST * best.excess
                found.drivers.append(replace(best, is_past_outliers=bool(scope.tests)))
                scope = scope.without(self._books.box(best.conditions))
        return found

    def _low_pocket(self, problem: Problem, scoring: DriverScoring, best: Driver) -> Description | None:
        """A subgroup at the other extreme, if the winner may stand out only against that."""
        objective = problem.objective
        if objective.claims_offered > 1:
            return None
        opposite = OppositeScoring(objective, problem.space.count_by_length(scoring.depth), self._alpha)
        tuner = Tuner(replace(problem, min_size=1), opposite, self._dials)
        peaks = tuner.climb([_nothing(problem)])
        if not peaks or peaks[0].score <= 0:
            return None
        counts = peaks[0].counts[:, None]
        is_small = objective.sizes(counts)[0] <= _SMALL_POCKET * problem.counter.forest.totals.rows
        overshadows = is_small and objective.evidence.score(objective.whole - counts)[0] >= 2 * best.evidence
        return tuner.rounded(peaks[0], 0).conditions if overshadows or best.is_ordinary else None

    def _beside_pockets(self, best: Driver, scope: Scope, depth: int, label: str) -> Driver | None:
        """A finding must stand out both with the pockets' rows and without them."""
        counted = replace(scope, pockets=())
        if not scope.pockets or best.is_ordinary or self._holds(best, counted, depth):
            return best
        posed = self._pose(counted, depth)
        other = self._best(*posed, label) if posed else None
        return other if other and other.passes(self._alpha) and self._holds(other, scope, depth) else None

    def _holds(self, driver: Driver, scope: Scope, depth: int) -> bool:
        if not (posed := self._pose(scope, depth)):
            return False
        count = partial(posed[0].steady_counter.count_boxes, [self._books.box(driver.conditions)])
        [test] = posed[0].objective.assess(count, hypotheses=[driver.hypotheses])
        return replace(driver, log_p=test.log_p).passes(self._alpha)

    def _ended(self, found: DriverList, ending: Ending) -> DriverList:
        return replace(found, ending=ending if self.unexplored_bound is None else "stopped")

    def _best(self, problem: Problem, scoring: DriverScoring, label: str) -> Driver | None:
        """The best candidate that passes the test, or else the best of all."""
        tuner = Tuner(problem, scoring, self._dials)
        # A climb from nothing finds the pockets that the plain cuts blur, and gives the search a mark to beat.
        climbed = tuner.climb([_nothing(problem)])
        is_real = any(one.passes(self._alpha) for one in self._tested(problem, scoring, tuner, climbed))
        least = climbed[0].score / 2 if is_real and climbed[0].score > 0 else -math.inf
        finalists = self._finalists(problem, label, least)
        ranked = in_rank_order([*finalists, *climbed, *(tuner.climb(finalists) if self._can_tune else ())])
        tested = self._tested(problem, scoring, tuner, ranked)
        winner = next((place for place, one in enumerate(tested) if one.passes(self._alpha)), None)
        self._note_dropped_values(problem, 0 if winner is None else ranked[winner].score)
        if winner is None:
            return tested[0] if tested else None
        best = ranked[winner]
        # It stays at least as good as the best on the plain cuts, which is what the search has proved.
        rounded = tuner.rounded(best, min(best.score, finalists[0].score) if finalists else least)
        [driver] = self._tested(problem, scoring, tuner, [rounded]) if rounded != best else [tested[winner]]
        return driver if driver.passes(self._alpha) else tested[winner]

    def _pose(self, scope: Scope, depth: int) -> tuple[Problem, DriverScoring] | None:
        whole = self._problem
        steady = (
            whole.steady_counter
            if scope == Scope()
            else whole.steady_counter.narrowed(All((*scope.parts, *map(Not, scope.pockets))), scope.tests)
        )
        forest = steady.forest
        if forest.totals.rows <= whole.min_size or not forest.schema.target.has_level(forest.totals):
            return None
        objective = forest.objective(self._goal)
        is_same = scope == Scope() or not self._question.value_sets
        space = (
            whole.space if is_same else space_for(steady, objective, self._question, whole.places, whole.bins)
        )
        scoring = self._scoring(objective, space.count_by_length(depth), self._alpha)
        options = replace(whole.options, depth=scoring.depth)
        counter = whole.counter.on(forest)
        return replace(
            whole, space=space, scoring=scoring, options=options, counter=counter, steady_counter=steady
        ), scoring

    def _finalists(self, problem: Problem, label: str, least: float) -> list[Candidate]:
        search = BranchAndBound(problem)
        ranking = search.run(FINALISTS, improving=True, label=label, least=least)
        self.effort = self.effort + search.effort() if self.effort else search.effort()
        if ranking.unexplored_bound is not None:
            self._note_stop(ranking.unexplored_bound)
        conditions = problem.space.conditions
        return [
            Candidate(as_description(conditions[item] for item in items if item >= 0), score, counts)
            for items, score, counts in zip(ranking.descriptions, ranking.qualities, ranking.counts.T)
        ]

    def _tested(
        self, problem: Problem, scoring: DriverScoring, tuner: Tuner, candidates: Sequence[Candidate]
    ) -> list[Driver]:
        if not candidates:
            return []
        objective, counts = problem.objective, np.column_stack([one.counts for one in candidates])
        count = partial(
            problem.steady_counter.count_boxes, [self._books.box(one.conditions) for one in candidates]
        )
        hypotheses = [
            math.ceil(
                scoring.hypotheses[len(one.conditions)] * math.exp(min(tuner.toll(one.conditions) / 2, 450))
            )
            for one in candidates
        ]
        claims, excesses = objective.claims(counts), objective.evidence.excess(counts).tolist()
        evidence = objective.evidence.score(counts).tolist()
        assessed = objective.assess(count, counts, claims, hypotheses)
        return [
            Driver(
                one.conditions,
                claims[place] if claims else None,
                evidence[place],
                excesses[place],
                self._is_ordinary(problem, counts[:, [place]], claims[place] if claims else None),
                hypotheses[place],
                assessed[place].log_p if scoring.allows(one.score) else 0.0,
            )
            for place, one in enumerate(candidates)
        ]

    def _is_ordinary(self, problem: Problem, counts: np.ndarray, claim: Figures | None) -> bool:
        """Such a subgroup only says that the few rows outside it lie at the other extreme."""
        objective, whole = problem.objective, self._problem.objective
        share = objective.sizes(counts)[0] / problem.counter.forest.totals.rows
        if not 0.5 < share < _NEARLY_ALL:
            return bool(share >= _NEARLY_ALL)
        label, is_low = (claim.label, not claim.rate) if claim else (None, self._goal.sign < 0)
        [level], [usual] = objective.plain_levels(counts, label), whole.plain_levels(whole.whole, label)
        return bool(level >= usual if is_low else level <= usual)

    def _note_stop(self, bound: float) -> None:
        self.unexplored_bound = bound if self.unexplored_bound is None else self.unexplored_bound

    def _note_dropped_values(self, problem: Problem, best_score: float) -> None:
        for name, bound in bound_dropped_values(problem, self._question).items():
            if bound > max(best_score, self.dropped_values.get(name, 0)):
                self.dropped_values[name] = bound


def _nothing(problem: Problem) -> Candidate:
    return Candidate((), -math.inf, problem.objective.whole[:, 0])
