"""The rows that a round of drivers searches, and the kind of round that they get."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.qualities.evidence import AmountEvidence
from oocsd.search import plan
from oocsd.search.beam_rounds import BeamRound
from oocsd.search.candidates import Description
from oocsd.search.problem import Problem
from oocsd.search.rounds import Round
from oocsd.search.scoring import has_own_quality
from oocsd.targets.chances import Chances
from oocsd.targets.target import StatsTest
from oocsd.tree.selection import All, Not, Selection


@dataclass(frozen=True)
class Scope:
    parent: Description = ()  # of a nested list
    before: tuple[Description, ...] = ()  # the findings before that parent
    listed: tuple[Description, ...] = ()
    skipped: tuple[Description, ...] = ()  # left out of the search, though the figures count their rows
    tests: tuple[StatsTest, ...] = ()  # against outliers
    classes: tuple[int, ...] = ()  # whose turn it is

    def skipping(self, *descriptions: Description) -> "Scope":
        return replace(self, skipped=self.skipped + descriptions)


class Scopes:
    """Poses a problem again for the rows of each scope."""

    def __init__(self, whole: Problem) -> None:
        self.whole, query = whole, whole.query
        self._query = (
            query if has_own_quality(query) else replace(query, size_exponent=AmountEvidence.EXPONENT)
        )

    def counter(self, scope: Scope, among: Counter | None = None) -> Counter:
        box, counter = self.whole.space.box, among or self.whole.counter
        parts: tuple[Selection, ...] = (
            *box(scope.parent),
            *(Not(All(box(one))) for one in scope.before + scope.listed + scope.skipped),
        )
        return counter.narrowed(All(parts), scope.tests) if parts or scope.tests else counter

    def problem(self, scope: Scope, among: Counter | None = None) -> Problem | None:
        """None if the scope's rows have no rate or mean."""
        counter = self.counter(scope, among)
        if not counter.forest.schema.target.has_level(counter.forest.totals):
            return None
        objective = counter.forest.objective(self._query).seeking(scope.classes)
        return self.whole.on(counter, objective, self._query.depth - len(scope.parent))

    def round(self, scope: Scope, problem: Problem, levels: np.ndarray | None = None) -> Round:
        """Given `levels`, it ranks descriptions against those too."""
        problem = replace(problem, levels=levels)
        is_provable = plan.is_provable(problem, self._proof_work)
        if self._query.exact or not problem.objective.evidence.has_bound or is_provable:
            return Round(problem)
        is_first = not scope.parent and not scope.listed
        return BeamRound(problem, self._samples_of(scope, problem), is_first, is_nested=bool(scope.parent))

    def _samples_of(self, scope: Scope, full: Problem) -> Iterator[tuple[plan.SampleSize, Problem]]:
        """The smallest first, as far as they save work and could show something."""
        leaves = full.counter.forest.most_leaves
        for size in plan.sample_sizes(self.whole.counter.forest):
            is_useful = leaves >= 2 * size.least and size.share * leaves >= size.least / 16
            if not is_useful:
                continue
            chances, counter = self._samples[size]
            if problem := self.problem(scope, counter):
                yield (
                    size,
                    replace(problem, levels=full.levels, inflation=problem.objective.inflation(chances)),
                )

    @cached_property
    def _proof_work(self) -> float:
        is_proved = plan.is_provable(self.whole, plan.PROOF_WORK)
        return plan.PROOF_WORK * (1 if is_proved else plan.PART_PROOF_SHARE)

    @cached_property
    def _samples(self) -> dict[plan.SampleSize, tuple[Chances, Counter]]:
        """Of the whole table. The largest is drawn first, so that the others can come from it."""
        drawn, whole = {}, self.whole
        for number, size in enumerate(reversed(plan.sample_sizes(whole.counter.forest))):
            chances = whole.objective.chances(size.share)
            drawn[size] = chances, whole.counter.sampled(size.share, chances, [self._query.seed, number])
        return drawn
