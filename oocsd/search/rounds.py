"""One round of a list: the best description among some rows, tuned, rounded and tested."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.counting.units import Units
from oocsd.options.query import Query
from oocsd.results.findings import Figures
from oocsd.search.beam import Beam
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.dials import Dial, dial_for, priced
from oocsd.search.dropped_values import bound_dropped_values
from oocsd.search.problem import Effort, Problem, Ranking
from oocsd.search.scoring import DriverScoring, OppositeScoring
from oocsd.search.tuning import (
    Candidate,
    Description,
    Swept,
    Tuner,
    as_description,
    columns_of,
    in_rank_order,
)
from oocsd.search.value_sets import space_for
from oocsd.stats.corrections import bonferroni
from oocsd.targets.target import Objective

FINALISTS = 4


@dataclass(frozen=True)
class Driver:
    conditions: Description  # for a nested one, just those that it adds
    counts: np.ndarray  # `[lane, 1]`, in its round
    claim: Figures | None  # its class and direction, where the goal leaves those open
    evidence: float
    excess: float
    hypotheses: int  # what its test is corrected for
    log_p: float  # not yet corrected
    is_past_outliers: bool = False  # it was found without the most extreme rows
    within: tuple["Driver", ...] = ()

    def passes(self, alpha: float) -> bool:
        return bonferroni(self.log_p, self.hypotheses) <= alpha


@dataclass
class Record:
    """What the rounds of a list have cost, and what keeps them from being proved."""

    effort: Effort | None = None
    unexplored_bound: float | None = None  # after a stop
    dropped_values: dict[str, float] = field(
        default_factory=dict
    )  # by column: what one that would have won could score
    is_beam: bool = False
    is_narrowed: bool = False  # the beam passed over some descriptions
    sample_rows: int = 0  # of the largest sample that was searched
    has_bounded_sample: bool = False  # some round ruled descriptions out by their counts in a sample
    is_unsure: bool = False  # some finding was neither proved nor backed by such a bound
    sample_bound: float | None = None  # the most that what a sample did not settle could score

    def note_search(self, effort: Effort, unexplored_bound: float | None) -> None:
        self.effort = self.effort + effort if self.effort else effort
        self.note_stop(unexplored_bound)

    def note_stop(self, bound: float | None) -> None:
        self.unexplored_bound = bound if self.unexplored_bound is None else self.unexplored_bound


def real_peak(tuner: Tuner, starts: Sequence[Candidate]) -> tuple[Tuner, Candidate] | None:
    peaks = tuner.climb(starts)
    return (tuner, peaks[0]) if peaks and peaks[0].score > 0 else None


class Rounds:
    """What the rounds of one list share. `problem` is for all rows."""

    def __init__(
        self,
        problem: Problem,
        query: Query,
        alpha: float,
        scoring: type[DriverScoring] = DriverScoring,
        is_priced: bool = False,
    ) -> None:
        self.query, self.alpha, self.record = query, alpha, Record()
        self._problem, self._scoring, self._is_priced = problem, scoring, is_priced
        columns = problem.counter.forest.schema.columns
        self.books = Codebooks(columns)
        self.dials: dict[str, Dial] = {
            columns[place].name: dial_for(place, columns[place], query, is_priced)
            for place in sorted(problem.places, key=lambda place: columns[place].name)
        }
        self._space = priced(problem.space, self.dials) if is_priced else problem.space
        used = (columns[place] for place in problem.places)
        self.can_tune = query.value_sets or any(
            one.order or len(one.all_cuts) > len(one.kept_cuts(problem.bins)) for one in used
        )

    @property
    def is_stopped(self) -> bool:
        if self._problem.counter.stop[0]:
            self.record.note_stop(math.inf)
        return self.record.unexplored_bound is not None

    def pose(self, steady: Counter, objective: Objective, depth: int) -> "Round":
        """On the rows of that counter."""
        return Round(self, self.problem_on(steady, objective, depth))

    def problem_on(self, steady: Counter, objective: Objective, depth: int) -> Problem:
        whole, space = self._problem, self._space
        if self.query.value_sets:
            space = space_for(steady, objective, self.query, whole.places, whole.bins)
            space = priced(space, self.dials) if self._is_priced else space
        scoring = self._scoring(objective, space.count_by_length(depth), self.alpha)
        query, counter = replace(whole.query, depth=scoring.depth), whole.counter.like(steady)
        return replace(
            whole, space=space, scoring=scoring, query=query, counter=counter, steady_counter=steady
        )


class Round:
    def __init__(self, rounds: Rounds, problem: Problem) -> None:
        assert isinstance(problem.scoring, DriverScoring)
        self.problem, self.scoring, self.objective = problem, problem.scoring, problem.objective
        self._rounds, self._alpha, self._record = rounds, rounds.alpha, rounds.record
        self._swept: Swept = {}
        self._tuner = Tuner(problem, self.scoring, rounds.dials, self._swept)
        self._drivers: dict[Candidate, Driver] = {}

    @property
    def nothing(self) -> Candidate:
        return Candidate((), -math.inf, self.objective.whole[:, 0])

    def best(self, label: str) -> Driver | None:
        """The best candidate that passes the test, or else the best of all."""
        if not self.objective.evidence.has_bound:
            finalists = self.shortlist(FINALISTS, label)
            return self._winner([*finalists, *self._tuner.climb([self.nothing, *finalists[:1]])])
        # A climb from nothing finds the pockets that the plain cuts blur, and gives the search a mark to beat.
        climbed = self._tuner.climb([self.nothing])
        is_real = any(one.passes(self._alpha) for one in self.tested(climbed))
        least = climbed[0].score / 2 if is_real and climbed[0].score > 0 else -math.inf
        finalists = self.shortlist(FINALISTS, label, least)
        candidates = [*finalists, *climbed, *(self._tuner.climb(finalists) if self._rounds.can_tune else ())]
        passing = [
            one.score
            for one, driver in zip(candidates, self.tested(candidates))
            if driver.passes(self._alpha)
        ]
        self._note_dropped_values(max(passing, default=0))
        # It stays at least as good as the best on the plain cuts, which is what the search has proved.
        return self._winner(candidates, finalists[0].score if finalists else least)

    def opposite_peak(self, best: Driver) -> tuple[Tuner, Candidate] | None:
        """The subgroup that stands out most at the other extreme from `best`, if it is more than chance."""
        return real_peak(self._opposite_tuner(), [self.nothing])

    def shortlist(
        self, k: int, label: str, least: float = -math.inf, pair_work: float = 0
    ) -> list[Candidate]:
        """The best on the plain cuts, among those that beat their own parts.

        A beam, which `pair_work` asks for, gives `k` of each length.
        """
        search: Beam | BranchAndBound
        if self.objective.evidence.has_bound and not pair_work:
            ranking = (search := BranchAndBound(self.problem)).run(
                k, improving=True, label=label, least=least
            )
        else:
            ranking = (search := Beam(self.problem, pair_work)).run(k, label)
            columns = self.problem.counter.forest.schema.columns
            has_rare_values = any(columns[place].hides_values for place in self.problem.places)
            self._record.is_beam = True
            self._record.is_narrowed |= has_rare_values or not search.is_complete
        self._record.note_search(search.effort(), ranking.unexplored_bound)
        return self._candidates(ranking)

    def _opposite_tuner(self) -> Tuner:
        opposite = OppositeScoring(
            self.objective, self.problem.space.count_by_length(self.scoring.depth), self._alpha
        )
        return Tuner(replace(self.problem, min_size=1), opposite, self._rounds.dials, self._swept)

    def _candidates(self, ranking: Ranking) -> list[Candidate]:
        conditions = self.problem.space.conditions
        return [
            Candidate(as_description(conditions[item] for item in items if item >= 0), score, counts)
            for items, score, counts in zip(ranking.descriptions, ranking.qualities, ranking.counts.T)
        ]

    def polished(self, one: Candidate) -> Candidate:
        """One from another round, with its thresholds tuned and rounded by this one's score."""
        tuner = self._tuner.among(columns_of([one]))
        peaks = tuner.climb([replace(one, score=-math.inf)])
        return tuner.rounded(peaks[0], -math.inf) if peaks else one

    def tested(self, candidates: Sequence[Candidate]) -> list[Driver]:
        if new := [one for one in dict.fromkeys(candidates) if one not in self._drivers]:
            self._drivers.update(zip(new, self._test(new)))
        return [self._drivers[one] for one in candidates]

    def log_p_of(self, driver: Driver) -> float:
        """Of one from another round, for what it claimed there."""
        box, claims = self._rounds.books.box(driver.conditions), [driver.claim] if driver.claim else []
        count = partial(self.problem.steady_counter.count_boxes, [box])
        [test] = self.objective.assess(count, claims=claims, hypotheses=[driver.hypotheses])
        return self._units.tested(test, next(self._units.within([box]))).log_p if self._units else test.log_p

    def _in_order(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """By the evidence that stands, which is less than the search saw if rows are not independent."""
        ranked = in_rank_order(candidates)
        if self._units is None:
            return ranked
        scores = {
            one: self.scoring.by_evidence(
                driver.evidence - self._tuner.toll(one.conditions), len(one.conditions), one.score
            )
            for one, driver in zip(ranked, self.tested(ranked))
        }
        return sorted(ranked, key=lambda one: -scores[one])

    @cached_property
    def _units(self) -> Units | None:
        return Units.of(self.problem.steady_counter, self.objective)

    def _winner(self, candidates: list[Candidate], floor: float = -math.inf) -> Driver | None:
        if self._units and candidates:
            return self._first_to_pass(self._climbed_by_units(candidates), -math.inf)
        return self._first_to_pass(in_rank_order(candidates), floor) if candidates else None

    def _first_to_pass(self, ranked: list[Candidate], floor: float) -> Driver:
        """With round thresholds, as far as its score stays above the `floor`. If none passes, the first."""
        tested = self.tested(ranked)
        for best, driver in zip(ranked, tested):
            if driver.passes(self._alpha):
                effect = (
                    self.objective.evidence.score(driver.counts)[0] / driver.evidence if self._units else 1.0
                )
                [rounded] = self.tested([self._tuner.rounded(best, min(best.score, floor), effect)])
                return rounded if rounded.passes(self._alpha) else driver
        return tested[0]

    def _climbed_by_units(self, candidates: list[Candidate]) -> list[Candidate]:
        """The rows' evidence favours conditions that pick out a few lucky units. So it only proposes the moves."""
        found = list(candidates)
        for start in (self.nothing, self._in_order(candidates)[0]):
            seen = {start}
            for _ in range(self.scoring.depth):
                moves = [one for one in self._tuner.neighbours(start) if one not in seen]
                if not moves:
                    break
                start, found = self._in_order(moves)[0], found + moves
                seen.add(start)
        return self._in_order(found)

    def _test(self, candidates: Sequence[Candidate]) -> list[Driver]:
        objective, counts = self.objective, np.column_stack([one.counts for one in candidates])
        boxes = [self._rounds.books.box(one.conditions) for one in candidates]
        tolls = [min(self._tuner.toll(one.conditions) / 2, 450) for one in candidates]
        hypotheses = [
            math.ceil(self.scoring.hypotheses[len(one.conditions)] * math.exp(toll))
            for one, toll in zip(candidates, tolls)
        ]
        claims, excesses = objective.claims(counts), objective.evidence.excess(counts).tolist()
        evidence = objective.evidence.score(counts).tolist()
        tests = objective.assess(
            partial(self.problem.steady_counter.count_boxes, boxes), counts, claims, hypotheses
        )
        if units := self._units:
            for place, inside in enumerate(units.within(boxes)):
                evidence[place] = units.evidence(inside, tests[place].figures.label)
                tests[place] = tests[place].at_most(evidence[place])
        return [
            Driver(
                one.conditions,
                counts[:, [place]],
                claims[place] if claims else None,
                evidence[place],
                excesses[place],
                hypotheses[place],
                tests[place].log_p if self.scoring.allows(one.score) else 0.0,
            )
            for place, one in enumerate(candidates)
        ]

    def _note_dropped_values(self, best_score: float) -> None:
        dropped = self._record.dropped_values
        for name, bound in bound_dropped_values(self.problem, self._rounds.query).items():
            if bound > max(best_score, dropped.get(name, 0)):
                dropped[name] = bound
