"""Rounds that are too large to prove. A beam proposes descriptions, perhaps on a sample, and all rows judge them."""

import math
from collections.abc import Iterable

import numpy as np

from oocsd.search import plan
from oocsd.search.candidates import Candidate, Driver, columns_of
from oocsd.search.problem import Problem
from oocsd.search.rounds import FINALISTS, Round, real_peak

_CLIMBING_COLUMNS = 12  # each costs a histogram at every step
_PROMISING_COLUMNS = 4  # of those, which are chosen on the fine cuts, for pockets that the beam cannot see
_FURTHER_COLUMNS = 2  # tried on all rows, where a condition may earn the place that it lacked in a sample
_CLEAR_EVIDENCE = 200  # in a sample. A broad rival of a winner so clear would have shown there too


class BeamRound(Round):
    """It looks at ever more rows until a look settles it."""

    def __init__(
        self,
        problem: Problem,
        samples: Iterable[tuple[plan.SampleSize, Problem]] = (),
        is_first: bool = False,
        is_nested: bool = False,
    ) -> None:
        """`samples` are of its rows, the smallest first."""
        super().__init__(problem)
        self._samples, self._is_first = samples, is_first
        self._last_pair_work = plan.PAIR_WORK if is_nested else plan.LAST_PAIR_WORK
        self._settled_by: BeamRound | None = None  # the round on a sample, if all rows were not searched

    def best(self, label: str) -> Driver | None:
        last_pair_work = self._last_pair_work
        for size, problem in self._samples:
            sample, log = BeamRound(problem), problem.log
            log.sample_rows = max(log.sample_rows, problem.counter.forest.leaves)
            plain, climbed = sample._proposals(label, last_pair_work if size.is_last else plan.PAIR_WORK)
            is_worth_judging = size.is_last or any(one.score > 0 for one in [*plain, *climbed])
            winner = self._judged(sample, plain, climbed) if is_worth_judging else None
            if log.should_stop() or self._is_settled(winner, size, sample, [*plain, *climbed]):
                self._settled_by = sample
                return winner
            if winner and winner.passes(self._alpha):  # so the list does not end here
                last_pair_work = plan.PAIR_WORK
        plain, climbed = self._proposals(label, last_pair_work)
        return self._winner([*plain, *climbed], plain[0].score if plain else -math.inf)

    def opposite_peak(self, best: Driver) -> Candidate | None:
        """After a sample, all rows are asked only about one that could rival the winner."""
        tuner, sample = self.opposite_tuner, self._settled_by
        if not sample:
            return real_peak(
                tuner.among(tuner.promising(self._nothing, _CLIMBING_COLUMNS // 2)), [self._nothing]
            )
        if not (peak := sample.opposite_peak(best)):
            return None
        evidence = sample.objective.evidence.score(sample.objective.whole - peak.counts[:, None])[0]
        is_broad = 2 * self.objective.sizes(best.counts)[0] > self.objective.all_rows
        if evidence < self.objective.evidence.score(best.counts)[0] and not is_broad:
            return None
        return real_peak(tuner.among(columns_of([peak])), tuner.counted([peak.conditions]))

    def _proposals(self, label: str, pair_work: float) -> tuple[list[Candidate], list[Candidate]]:
        """The best on the plain cuts, and what they and the best single conditions climb to."""
        plain = self.shortlist(FINALISTS, label, pair_work)
        names = dict.fromkeys([*self.tuner.promising(self._nothing, _PROMISING_COLUMNS), *columns_of(plain)])
        # The plain cuts blur a small pocket until shorter noise outranks it, so each length has a start.
        leaders = {len(one.conditions): one for one in reversed(plain)}
        starts = list(dict.fromkeys([*plain[: FINALISTS - 1], *leaders.values()]))
        tuner = self.tuner.among(list(names)[:_CLIMBING_COLUMNS] + columns_of(starts))
        return plain, tuner.climb([self._nothing, *starts])

    def _judged(self, sample: Round, plain: list[Candidate], climbed: list[Candidate]) -> Driver | None:
        """A sample's proposals are counted on all rows, where the best climbs again."""
        proposed = {one: one for one in [*plain, *climbed]}
        if not (found := self.tuner.counted(one.conditions for one in proposed)):
            return None
        floor = max((one.score for one in found if one in plain), default=-math.inf)
        # What chance made in a sample falls back among all rows, and has nowhere to climb.
        if self.scoring.evidence(found[0].counts[:, None])[0] < -found[0].score:
            return self._winner(found, floor, sample)
        further = sample.tuner.sharpening(proposed[found[0]])[:_FURTHER_COLUMNS]
        if further or self.problem.space.can_tune:
            found += self.tuner.among(columns_of(found[:1]) + further).climb(found[:1])
        return self._winner(found, floor, sample)

    def _is_settled(
        self, winner: Driver | None, size: plan.SampleSize, sample: Round, proposals: list[Candidate]
    ) -> bool:
        if not winner or not winner.passes(self._alpha):
            return size.is_last and not self._is_first  # a list is only empty after a look at all rows
        # Even where units judge, it is the rows that propose. More of them would propose the same.
        [leader, *_] = self.tuner.counted(one.conditions for one in proposals)
        evidence = self.scoring.evidence(np.column_stack([leader.counts, winner.counts])).max()
        return size.is_last or evidence >= _CLEAR_EVIDENCE * sample.problem.inflation
