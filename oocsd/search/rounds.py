"""One round of a list: the best description among some rows, tuned, rounded and tested."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from oocsd.counting.units import Units
from oocsd.search.beam import Beam
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.candidates import Candidate, Driver, as_description, columns_of, in_rank_order
from oocsd.search.dropped_values import note_dropped_values
from oocsd.search.problem import Problem
from oocsd.search.scoring import DriverScoring, OppositeScoring
from oocsd.search.tuning import Tuner

FINALISTS = 4  # on the plain cuts, whose order tuning may change
_BEYOND_LUCK = 100
_MOST_PENALTY = 900  # e^(p/2) must stay a float


class Round:
    """It is proved if the evidence has a bound."""

    def __init__(self, problem: Problem) -> None:
        assert isinstance(problem.scoring, DriverScoring)
        self.problem, self.scoring, self.objective = problem, problem.scoring, problem.objective
        self.tuner = Tuner(problem, self.scoring, list(problem.space.refiners))
        self._alpha, self._tested = problem.query.alpha, dict[Candidate, Driver]()
        self._nothing = Candidate((), -math.inf, self.objective.whole[:, 0])

    def best(self, label: str) -> Driver | None:
        """The best candidate that passes the test, or else the best of all."""
        if not self.objective.evidence.has_bound:
            finalists = self.shortlist(FINALISTS, label)
            return self._winner([*finalists, *self.tuner.climb([self._nothing, *finalists[:1]])])
        # A climb from nothing finds the pockets that the plain cuts blur, and gives the search a mark to beat.
        climbed = self.tuner.climb([self._nothing])
        least = climbed[0].score / 2 if self.passing(climbed) and climbed[0].score > 0 else -math.inf
        ranking = BranchAndBound(self.problem).run(FINALISTS, improving=True, label=label, least=least)
        finalists = self._candidates(ranking.descriptions, ranking.qualities, ranking.counts)
        candidates = [
            *finalists,
            *climbed,
            *(self.tuner.climb(finalists) if self.problem.space.can_tune else ()),
        ]
        to_beat = max([0, *(one.score for one in self.passing(candidates))])
        note_dropped_values(self.problem, math.nextafter(to_beat, math.inf))
        # It stays at least as good as the best on the plain cuts, which is what the search has proved.
        return self._winner(candidates, finalists[0].score if finalists else least)

    def shortlist(self, k: int, label: str, pair_work: float = 0) -> list[Candidate]:
        """By a beam: the best `k` of each length on the plain cuts, among those that beat their own parts."""
        layers = (beam := Beam(self.problem, pair_work)).run(k, label)
        found = [one for own in layers for one in self._candidates(own.descriptions, own.scores, own.counts)]
        return self.tuner.counted(one.conditions for one in found) if beam.rough else in_rank_order(found)

    def opposite_peak(self, best: Driver) -> Candidate | None:
        """The subgroup that stands out most at the other extreme from `best`, if it is more than chance."""
        return real_peak(self.opposite_tuner, [self._nothing])

    @cached_property
    def opposite_tuner(self) -> Tuner:
        problem = self.problem
        scoring = OppositeScoring(
            self.objective,
            problem.space.count_by_length(problem.query.depth),
            self._alpha,
            None,
            problem.inflation,
        )
        return replace(self.tuner, problem=replace(problem, min_size=1), scoring=scoring)

    def polished(self, one: Candidate) -> Candidate:
        """One from another round, with its thresholds tuned and rounded by this one's score."""
        tuner = self.tuner.among(columns_of([one]))
        peaks = tuner.climb([replace(one, score=-math.inf)])
        return tuner.rounded(peaks[0], -math.inf) if peaks else one

    def tested(self, candidates: Sequence[Candidate]) -> list[Driver]:
        if new := [one for one in dict.fromkeys(candidates) if one not in self._tested]:
            self._tested.update(zip(new, self._test(new)))
        return [self._tested[one] for one in candidates]

    def passing(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        return [one for one, driver in zip(candidates, self.tested(candidates)) if driver.passes(self._alpha)]

    def _candidates(
        self, descriptions: np.ndarray, scores: np.ndarray, counts: np.ndarray
    ) -> list[Candidate]:
        conditions = self.problem.space.conditions
        named = (as_description(conditions[item] for item in items if item >= 0) for items in descriptions)
        return list(map(Candidate, named, scores, counts.T))

    def _winner(
        self, candidates: list[Candidate], floor: float = -math.inf, sample: "Round | None" = None
    ) -> Driver | None:
        """With round thresholds, as far as its score stays above the `floor`. If none passes, the best."""
        if not candidates:
            return None
        ranked = self._by_units(candidates, sample) if self._units else in_rank_order(candidates)
        passing = self.passing(ranked[:1]) or self.passing(ranked)
        [driver] = self.tested((passing or ranked)[:1])
        if not passing:
            return driver
        effect = self.objective.evidence.score(driver.counts)[0] / driver.evidence if self._units else 1.0
        floor = -math.inf if self._units else min(passing[0].score, floor)
        [rounded] = self.tested([self.tuner.rounded(passing[0], floor, effect)])
        return rounded if rounded.passes(self._alpha) else driver

    @cached_property
    def _units(self) -> Units | None:
        return Units.of(self.problem.counter, self.objective)

    def _by_units(self, candidates: list[Candidate], sample: "Round | None") -> list[Candidate]:
        """Luck gives no evidence as clear as `_BEYOND_LUCK`. Each test costs a histogram, so a `sample` climbs."""
        found = in_rank_order(candidates)
        if self.tested(found[:1])[0].evidence >= _BEYOND_LUCK:
            return found[:1]
        if not sample or not (starts := sample.tuner.counted(one.conditions for one in found)):
            return self._climbed_by_units(found)
        finalists = sample._climbed_by_units(starts)[:FINALISTS]
        return self._ranked_by_units([found[0], *self.tuner.counted(one.conditions for one in finalists)])

    def _climbed_by_units(self, candidates: list[Candidate]) -> list[Candidate]:
        """The rows' evidence favours conditions that pick out a few lucky units. So it only proposes the moves."""
        found = list(candidates)
        for start in (self._nothing, self._ranked_by_units(candidates)[0]):
            seen = {start}
            for _ in range(self.problem.query.depth):
                moves = [one for one in self.tuner.neighbours(start) if one not in seen]
                if not moves:
                    break
                start, found = self._ranked_by_units(moves)[0], found + moves
                seen.add(start)
        return self._ranked_by_units(found)

    def _ranked_by_units(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """By the evidence that stands, which is less than the search saw."""
        ranked = in_rank_order(candidates)
        scores = {
            one: self._standing_score(one, driver.evidence)
            for one, driver in zip(ranked, self.tested(ranked))
        }
        return sorted(ranked, key=lambda one: -scores[one])

    def _standing_score(self, one: Candidate, evidence: float) -> float:
        """If only this much `evidence` against the other rows stands."""
        if not self._units:
            return one.score
        counts, penalty = one.counts[:, None], self.problem.space.penalty(one.conditions)
        if self.scoring.levels is not None and (by_rows := self.objective.evidence.score(counts)[0]):
            evidence *= self.scoring.evidence(counts)[0] / by_rows
        return self.scoring.by_evidence(evidence - penalty, len(one.conditions), one.score)

    def _test(self, candidates: Sequence[Candidate]) -> list[Driver]:
        objective, space = self.objective, self.problem.space
        counts, boxes = (
            np.column_stack([one.counts for one in candidates]),
            [space.box(one.conditions) for one in candidates],
        )
        penalties = [min(space.penalty(one.conditions), _MOST_PENALTY) for one in candidates]
        hypotheses = [
            math.ceil(self.scoring.hypotheses[len(one.conditions)] * math.exp(penalty / 2))
            for one, penalty in zip(candidates, penalties)
        ]
        claims, excesses = objective.claims(counts), objective.evidence.excess(counts).tolist()
        evidence = objective.evidence.score(counts).tolist()
        tests = objective.assess(partial(self.problem.counter.count_boxes, boxes), counts, claims, hypotheses)
        if units := self._units:
            for place, inside in enumerate(units.within(boxes)):
                evidence[place] = units.evidence(boxes[place], inside, tests[place].figures.label)
                tests[place] = tests[place].at_most(evidence[place])
        return [
            Driver(
                one.conditions,
                counts[:, [place]],
                claims[place] if claims else None,
                evidence[place],
                excesses[place],
                hypotheses[place],
                tests[place].log_p
                if self.scoring.allows(self._standing_score(one, evidence[place]))
                else 0.0,
            )
            for place, one in enumerate(candidates)
        ]


def real_peak(tuner: Tuner, starts: Sequence[Candidate]) -> Candidate | None:
    """Where a climb ends, if that is more than chance."""
    peaks = tuner.climb(starts)
    return peaks[0] if peaks and peaks[0].score > 0 else None
