"""Rounds that are too large to prove. A beam or a sample proposes descriptions, and all rows judge them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.qualities.evidence import ClassEvidence, SampledEvidence
from oocsd.qualities.quality import keys
from oocsd.search import plan
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.problem import Problem
from oocsd.search.rounds import FINALISTS, Driver, Round, Rounds
from oocsd.search.scoring import DriverScoring, SampledScoring
from oocsd.search.tuning import Candidate, Description, Tuner, columns_of, in_rank_order
from oocsd.targets.target import Goal

MISS_CHANCE = 1e-6  # for a whole list
MOST_SURVIVORS = 1024

_ROUNDS_FOR_EACH_FINDING = 16  # at most, with those inside it and those that are repeated
_CLIMBING_COLUMNS = 12
_PROMISING_COLUMNS = 4
_NEARLY = 15  # a description this far short of the critical value may pass once it is tuned
_CLEAR_EVIDENCE = 200  # in a sample. Any rival of a winner so clear would have shown there too

Narrowing = Callable[[Counter], Counter | None]  # to a round's rows; None if too few are left


class Samples:
    """Of the whole table. Each is drawn when it is first needed."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self._counter, self._seed = problem.steady_counter, seed
        self._shares = plan.sample_shares(problem)

    @cached_property
    def _drawn(self) -> list[tuple[float, Counter]]:
        drawn = [(1.0, self._counter)]
        for number, share in enumerate(self._shares):
            before, counter = drawn[-1]
            drawn.append((share, counter.sampled(share / before, [self._seed, number])))
        return drawn[:0:-1]

    def is_last(self, share: float) -> bool:
        return len(self._shares) > 1 and share == self._shares[0]

    def for_round(self, leaves: int) -> Iterator[tuple[float, Counter]]:
        """The smallest first, each with its share, as far as they save work and could show something."""
        for place, size in enumerate((plan.FIRST_SAMPLE, plan.LAST_SAMPLE)[: len(self._shares)]):
            if leaves >= 2 * size and self._shares[-1 - place] * leaves >= size / 16:
                yield self._drawn[place]


class Scout(Round):
    """A round by beam, on all of its rows or on a sample."""

    def proposals(self, label: str) -> tuple[list[Candidate], list[Candidate]]:
        """The best on the plain cuts, and what they and the best single conditions climb to."""
        plain = self.shortlist(FINALISTS, label, is_light=True)
        names = [*self._tuner.promising(self.nothing, _PROMISING_COLUMNS), *columns_of(plain)]
        tuner = self._tuner.among(
            list(dict.fromkeys(names))[:_CLIMBING_COLUMNS] + columns_of(plain[:FINALISTS])
        )
        return plain, tuner.climb([self.nothing, *plain[:FINALISTS]])

    def opposite_peak(self, best: Driver) -> tuple[Tuner, Candidate] | None:
        tuner = self._opposite_tuner()
        tuner = tuner.among(tuner.promising(self.nothing, _CLIMBING_COLUMNS // 2))
        peaks = tuner.climb([self.nothing])
        return (tuner, peaks[0]) if peaks and peaks[0].score > 0 else None

    def counted(self, descriptions: Sequence[Description]) -> list[Candidate]:
        """With their counts and scores here, the best first. Those that could be no finding are left out."""
        if not (descriptions := list(dict.fromkeys(descriptions))):
            return []
        boxes = list(map(self._rounds.books.box, descriptions))
        counts = self.problem.steady_counter.count_boxes(boxes, self.objective.measure)
        lengths, tolls = (
            np.array(list(map(len, descriptions))),
            np.array(list(map(self._tuner.toll, descriptions))),
        )
        scores = keys(self._tuner.raw_scores(counts, lengths, tolls, -math.inf))
        return in_rank_order(
            Candidate(*one) for one in zip(descriptions, scores, counts.T) if one[1] > -math.inf
        )


class ScoutedRound(Scout):
    """It looks at ever larger samples until one settles it. A short table's last look is at all of its rows."""

    def __init__(
        self,
        rounds: Rounds,
        problem: Problem,
        goal: Goal,
        samples: Samples,
        narrowing: Narrowing,
        is_first: bool,
    ) -> None:
        super().__init__(rounds, problem)
        self._goal, self._samples, self._narrowing, self._is_first = goal, samples, narrowing, is_first
        self._scout: Scout = self  # the one that settled it

    def best(self, label: str) -> Driver | None:
        winner, bound, is_long = None, None, False
        for share, scout, is_last in self._scouts():
            self._record.sample_rows = max(self._record.sample_rows, scout.objective.all_rows)
            plain, climbed = scout.proposals(label)
            if not is_last and max((one.score for one in [*plain, *climbed]), default=0) <= 0:
                continue
            (winner, bound), self._scout, is_long = (
                self._judged(share, scout, plain, climbed, label),
                scout,
                is_last,
            )
            if self._rounds.is_stopped or (
                self._passes(winner) and (is_last or self._is_settled(winner, share, bound))
            ):
                break
        else:
            if not is_long or self._is_first:  # an empty list is only given after a look at all rows
                plain, climbed = self.proposals(label)
                self._scout = self
                winner, bound = self._winner([*plain, *climbed], plain[0].score if plain else -math.inf), None
        self._note(winner, bound)
        return winner

    def opposite_peak(self, best: Driver) -> tuple[Tuner, Candidate] | None:
        """All rows are asked only about one that could rival the winner."""
        scout = self._scout
        if scout is self:
            return super().opposite_peak(best)
        if not (found := scout.opposite_peak(best)):
            return None
        peak, share = found[1], scout.objective.all_rows / self.objective.all_rows
        evidence = scout.objective.evidence.score(scout.objective.whole - peak.counts[:, None])[0]
        is_broad = 2 * self.objective.sizes(best.counts)[0] > self.objective.all_rows
        if evidence < share * best.evidence and not is_broad:
            return None
        tuner = self._opposite_tuner().among(columns_of([peak]))
        peaks = tuner.climb([replace(peak, score=-math.inf)])
        return (tuner, peaks[0]) if peaks and peaks[0].score > 0 else None

    def _scouts(self) -> Iterator[tuple[float, Scout, bool]]:
        """Each with its share of the rows, and whether it is the last sample, beyond which a round need not look."""
        leaves = self.problem.steady_counter.forest.leaves
        for share, sample in self._samples.for_round(leaves):
            if part := self._narrowing(sample):
                problem = self._rounds.problem_on(part, part.forest.objective(self._goal), self.scoring.depth)
                problem = replace(problem, min_size=max(1, int(share * self.problem.min_size)))
                yield share, Scout(self._rounds, problem), self._samples.is_last(share)

    def _judged(
        self, share: float, scout: Scout, plain: list[Candidate], climbed: list[Candidate], label: str
    ) -> tuple[Driver | None, float | None]:
        """The winner on all rows, and the most that a description which was not counted there could score."""
        found = self.counted([one.conditions for one in [*plain, *climbed]])
        floor = max((one.score for one in found if one in plain), default=-math.inf)
        mark = max(0, floor, *(one.score / 2 for one in found[:1]))
        survivors, bound = self._survivors(share, scout, mark, label)
        more = self.counted([one.conditions for one in survivors if one not in found])
        found, floor = in_rank_order([*found, *more]), max([floor, *(one.score for one in more[:1])])
        if found and self._rounds.can_tune and found[0].score > -_NEARLY:
            found += self._tuner.among(columns_of(found[:1])).climb(found[:1])
        return self._winner(in_rank_order(found)[: 4 * FINALISTS], max(floor, bound or floor)), bound

    def _survivors(
        self, share: float, scout: Scout, mark: float, label: str
    ) -> tuple[list[Candidate], float | None]:
        """Those that the sample cannot show to score under `mark`. If they are too many, the mark rises."""
        evidence, counter = self.objective.evidence, scout.problem.counter
        is_bounded = isinstance(evidence, ClassEvidence) and type(self.scoring) is DriverScoring
        if not is_bounded or plan.proof_work(self.problem, counter.forest.leaves) > plan.SAMPLE_WORK:
            return [], None
        assert isinstance(evidence, ClassEvidence)
        # Only the best description has to survive. It has two bounds, in each of two samples.
        risk = MISS_CHANCE / (4 * _ROUNDS_FOR_EACH_FINDING * self._rounds.question.k)
        scoring = SampledScoring(self.scoring, SampledEvidence(evidence, share, risk), mark)
        search = BranchAndBound(replace(self.problem, scoring=scoring, counter=counter, min_size=0))
        ranking = search.run(MOST_SURVIVORS, improving=False, label=label)
        self._record.note_search(search.effort(), ranking.unexplored_bound)
        kept = np.flatnonzero(ranking.qualities >= mark).tolist()
        bound = float(ranking.qualities[-1]) if len(kept) == MOST_SURVIVORS else mark
        return self._candidates(ranking.take(kept)), bound

    def _passes(self, winner: Driver | None) -> bool:
        return winner is not None and winner.passes(self._alpha)

    def _is_settled(self, winner: Driver | None, share: float, bound: float | None) -> bool:
        if winner is None:
            return False
        return share * winner.evidence >= _CLEAR_EVIDENCE if bound is None else self._score(winner) >= bound

    def _score(self, winner: Driver) -> float:
        tolls = self._tuner.toll(winner.conditions)
        return float(keys(self.scoring.scores(winner.counts, len(winner.conditions), tolls, -math.inf))[0])

    def _note(self, winner: Driver | None, bound: float | None) -> None:
        record = self._record
        is_backed = winner is not None and bound is not None and self._score(winner) >= bound
        record.has_bounded_sample |= bound is not None
        record.is_unsure |= self._passes(winner) and not is_backed
        if bound is not None and not is_backed:
            record.sample_bound = max(bound, record.sample_bound or 0)
