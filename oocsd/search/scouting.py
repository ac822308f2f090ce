"""Rounds that are too large to prove. A beam or a sample proposes descriptions, and all rows judge them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.options.query import Query
from oocsd.qualities.evidence import ClassEvidence, SampledEvidence
from oocsd.qualities.quality import keys
from oocsd.search import plan
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.problem import Problem
from oocsd.search.rounds import FINALISTS, Driver, Round, Rounds, real_peak
from oocsd.search.scoring import DriverScoring, SampledScoring
from oocsd.search.tuning import Candidate, Tuner, columns_of, in_rank_order

MISS_CHANCE = 1e-6  # for a whole list
MOST_SURVIVORS = 1024

_ROUNDS_FOR_EACH_FINDING = 16  # at most, with those inside it and those that are repeated
_CLIMBING_COLUMNS = 12
_PROMISING_COLUMNS = 4
_NEARLY = 15  # a description this far short of the critical value may pass once it is tuned
_CLEAR_EVIDENCE = 200  # in a sample. A broad rival of a winner so clear would have shown there too
_HIDDEN_ROWS = 20  # in a sample. A pocket with fewer may not show, however extreme it is

Narrowing = Callable[[Counter], Counter | None]  # to a round's rows; None if too few are left
Place = Literal["first", "later", "inside"]  # of a round: in the outermost list, or inside a finding


class Samples:
    """Of the whole table. Each is drawn when it is first needed."""

    def __init__(self, problem: Problem, seed: int) -> None:
        self._counter, self._seed = problem.steady_counter, seed
        self._sizes = plan.sample_sizes(self._counter.forest)

    @cached_property
    def _drawn(self) -> dict[plan.Size, Counter]:
        """Each from the next larger."""
        drawn, share, counter = {}, 1.0, self._counter
        for number, size in enumerate(reversed(self._sizes)):
            drawn[size] = counter = counter.sampled(size.share / share, [self._seed, number])
            share = size.share
        return drawn

    def for_round(self, leaves: int) -> Iterator[tuple[plan.Size, Counter]]:
        """The smallest first, as far as they save work and could show something."""
        for size in self._sizes:
            if leaves >= 2 * size.least and size.share * leaves >= size.least / 16:
                yield size, self._drawn[size]


class Scout(Round):
    """A round by beam, on all of its rows or on a sample."""

    def proposals(self, label: str, pair_work: float) -> tuple[list[Candidate], list[Candidate]]:
        """The best on the plain cuts, and what they and the best single conditions climb to."""
        plain = self.shortlist(FINALISTS, label, pair_work=pair_work)
        names = [*self._tuner.promising(self.nothing, _PROMISING_COLUMNS), *columns_of(plain)]
        tuner = self._tuner.among(
            list(dict.fromkeys(names))[:_CLIMBING_COLUMNS] + columns_of(plain[:FINALISTS])
        )
        return plain, tuner.climb([self.nothing, *plain[:FINALISTS]])

    def opposite_peak(self, best: Driver) -> tuple[Tuner, Candidate] | None:
        tuner = self._opposite_tuner()
        return real_peak(tuner.among(tuner.promising(self.nothing, _CLIMBING_COLUMNS // 2)), [self.nothing])


@dataclass(frozen=True)
class _Look:
    scout: Scout
    share: float  # of the round's rows
    pair_work: float
    is_last: bool  # of the samples


class ScoutedRound(Scout):
    """It looks at ever more rows until a look settles it."""

    def __init__(
        self,
        rounds: Rounds,
        problem: Problem,
        query: Query,
        samples: Samples,
        narrowing: Narrowing,
        place: Place,
    ) -> None:
        super().__init__(rounds, problem)
        self._query, self._samples, self._narrowing, self._place = query, samples, narrowing, place
        self._leaves = plan.leaves_in(problem.counter.forest)
        self._scout: Scout = self  # the one that settled it
        self._judged_before = list[Candidate]()

    def best(self, label: str) -> Driver | None:
        winner, bound = None, None
        for look in self._looks():
            self._scout = look.scout
            if look.scout is self:
                is_proved = self._is_worth_proving
                plain, climbed = self.proposals(label, 0 if is_proved else look.pair_work)
                winner = self._winner(
                    [*plain, *climbed, *self._judged_before], plain[0].score if plain else -math.inf
                )
                bound = -math.inf if is_proved else bound
                break
            plain, climbed = look.scout.proposals(label, look.pair_work)
            if look.is_last or any(one.score > 0 for one in [*plain, *climbed]):
                winner, bound = self._judged(look.share, look.scout, plain, climbed, label)
            if self._rounds.is_stopped or self._is_settled(winner, look, bound):
                break
            # A list is only empty after a look at all rows.
            if look.is_last and self._place != "first" and not self._passes(winner):
                break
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
        return real_peak(tuner, tuner.counted([peak.conditions]))

    def _looks(self) -> Iterator[_Look]:
        thorough = plan.PAIR_WORK if self._place == "inside" else plan.LAST_PAIR_WORK
        for size, sample in self._samples.for_round(self._leaves):
            if part := self._narrowing(sample):
                problem = self._rounds.problem_on(
                    part, part.forest.objective(self._query), self.scoring.depth
                )
                problem = replace(problem, min_size=max(1, int(size.share * self.problem.min_size)))
                self._record.sample_rows = max(self._record.sample_rows, part.forest.totals.rows)
                pair_work = thorough if size.is_last else plan.PAIR_WORK
                yield _Look(Scout(self._rounds, problem), size.share, pair_work, size.is_last)
        yield _Look(self, 1.0, thorough, is_last=True)

    @property
    def _is_worth_proving(self) -> bool:
        """A list whose samples have bounded all that they missed so far is worth some more work to stay so."""
        is_bounded = self._record.has_bounded_sample and not self._record.is_unsure
        return is_bounded and plan.proof_work(self.problem, self._leaves) <= plan.BACKING_WORK

    def _judged(
        self, share: float, scout: Scout, plain: list[Candidate], climbed: list[Candidate], label: str
    ) -> tuple[Driver | None, float | None]:
        """The winner on all rows, and the most that a description which was not counted there could score."""
        found = self._tuner.counted([one.conditions for one in [*plain, *climbed]])
        floor = max((one.score for one in found if one in plain), default=-math.inf)
        mark = max(0, floor, *(one.score / 2 for one in found[:1]))
        survivors, bound = self._survivors(share, scout, mark, label)
        more = self._tuner.counted([one.conditions for one in survivors if one not in found])
        found, floor = (
            in_rank_order([*found, *more, *self._judged_before]),
            max([floor, *(one.score for one in more[:1])]),
        )
        if found and self._rounds.can_tune and found[0].score > -_NEARLY:
            found += self._tuner.among(columns_of(found[:1])).climb(found[:1])
        self._judged_before = found = in_rank_order(found)[: 4 * FINALISTS]
        if found and bound is not None and bound <= found[0].score:  # rounding must not take it under that
            floor = max(floor, bound)
        return self._winner(found, floor), bound

    def _survivors(
        self, share: float, scout: Scout, mark: float, label: str
    ) -> tuple[list[Candidate], float | None]:
        """Those that the sample cannot show to score under `mark`. If they are too many, the mark rises."""
        evidence, counter = self.objective.evidence, scout.problem.counter
        is_bounded = isinstance(evidence, ClassEvidence) and type(self.scoring) is DriverScoring
        is_bounded &= not self._record.is_unsure  # then the list can make no such claim anyway
        if not is_bounded or plan.proof_work(self.problem, plan.leaves_in(counter.forest)) > plan.SAMPLE_WORK:
            return [], None
        assert isinstance(evidence, ClassEvidence)
        # Only the best description has to survive. It has two bounds, in each of two samples.
        risk = MISS_CHANCE / (4 * _ROUNDS_FOR_EACH_FINDING * self._rounds.query.k)
        scoring = SampledScoring(self.scoring, SampledEvidence(evidence, share, risk), mark)
        self._record.has_bounded_sample = True
        search = BranchAndBound(replace(self.problem, scoring=scoring, counter=counter, min_size=0))
        ranking = search.run(MOST_SURVIVORS, improving=False, label=label)
        self._record.note_search(search.effort(), ranking.unexplored_bound)
        kept = np.flatnonzero(ranking.qualities >= mark).tolist()
        bound = float(ranking.qualities[-1]) if len(kept) == MOST_SURVIVORS else mark
        return self._candidates(ranking.take(kept)), bound

    def _passes(self, winner: Driver | None) -> bool:
        return winner is not None and winner.passes(self._alpha)

    def _is_settled(self, winner: Driver | None, look: _Look, bound: float | None) -> bool:
        if winner is None or not self._passes(winner):
            return False
        least = max(_CLEAR_EVIDENCE / look.share, self.objective.most_evidence_in(_HIDDEN_ROWS / look.share))
        is_clear = winner.evidence >= least if bound is None else self._score(winner) >= bound
        return is_clear or (look.is_last and not self._is_worth_proving)

    def _score(self, winner: Driver) -> float:
        tolls = self._tuner.toll(winner.conditions)
        return float(keys(self.scoring.scores(winner.counts, len(winner.conditions), tolls, -math.inf))[0])

    def _note(self, winner: Driver | None, bound: float | None) -> None:
        record = self._record
        is_backed = (
            winner is not None and self._passes(winner) and bound is not None and self._score(winner) >= bound
        )
        record.is_unsure |= self._passes(winner) and not is_backed
        if winner and is_backed:
            self._note_dropped_values(self._score(winner))
        if bound is not None and bound > 0 and not is_backed:
            record.sample_bound = max(bound, record.sample_bound or 0)
