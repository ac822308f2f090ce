"""Polishing descriptions on the fine cuts, one column at a time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, islice

import numpy as np

from oocsd.counting.histograms import histograms
from oocsd.qualities.quality import just_under, keys
from oocsd.search.candidates import Candidate, Description, as_description, columns_of, in_rank_order
from oocsd.search.problem import Problem
from oocsd.search.refiners import Constraint, Refinements, ThresholdRefiner
from oocsd.search.scoring import DriverScoring

_LANES_AT_ONCE = 128  # columns times lanes that are scored together, so that their arrays stay in a cache
_LEAST_PROMISE = 4.0  # in evidence; chance gives as much to one condition in twenty


@dataclass
class _Sweep:
    """The changes to one column of one candidate."""

    start: Candidate
    name: str
    cells: np.ndarray  # the column's histogram, among the rows that meet the `others`
    best: Candidate
    current: Constraint
    others: Description

    def take_best(self, near: Refinements, scores: np.ndarray) -> bool:
        """If it is better than the best so far. Of equals, it is the shortest and then the first."""
        if (score := scores.max()) <= self.best.score:
            return False
        tied = np.flatnonzero(scores == score)
        place = int(tied[near.lengths[tied].argmin()])
        self.current = near.at(place)
        self.best = Candidate(as_description(self.others + self.current), score, near.counts[:, place])
        return True


@dataclass(frozen=True)
class Tuner:
    problem: Problem
    scoring: DriverScoring
    names: Sequence[str]  # of the columns that it may use, in order

    def among(self, names: Collection[str]) -> "Tuner":
        return replace(self, names=sorted(set(names)))

    def climb(self, starts: Sequence[Candidate]) -> list[Candidate]:
        """From each start, make the best change to any one column until none helps. A step of all takes one pass."""
        peaks, seen, climbing = list[Candidate](), set(starts), list(starts)
        while climbing:
            best = {one: one for one in climbing}
            for start, *changes in self._best_changes(climbing):
                best[start] = max(best[start], *changes, key=lambda one: (one.score, -len(one.conditions)))
            peaks += [one for one in climbing if best[one] is one and one.conditions]
            climbing = [one for one in dict.fromkeys(best.values()) if one not in seen]
            seen.update(climbing)
        return peaks

    def neighbours(self, one: Candidate) -> list[Candidate]:
        """The best change to each column, and what is left without each of its own."""
        return [other for changes in self._best_changes([one]) for other in changes if other != one]

    def counted(self, descriptions: Iterable[Description]) -> list[Candidate]:
        """With their counts and scores, the best first. Those that could be no finding are left out."""
        if not (distinct := list(dict.fromkeys(descriptions))):
            return []
        boxes = list(map(self.problem.space.box, distinct))
        found = self._scored(
            distinct, self.problem.counter.count_boxes(boxes, self.problem.objective.measure)
        )
        return in_rank_order(one for one in found if one.score > -np.inf)

    def promising(self, start: Candidate, most: int) -> list[str]:
        """The columns on which one further condition scores highest."""
        if len(self.names) <= most:
            return list(self.names)
        return list(self._best_scores(start, self.scoring.by_evidence(_LEAST_PROMISE, 1, -np.inf)))[:most]

    def sharpening(self, start: Candidate) -> list[str]:
        """The other columns on which one further condition adds evidence, if too little to stay. The best first."""
        if (length := len(start.conditions) + 1) > self.problem.query.depth:
            return []
        evidence = self.problem.objective.evidence.score(start.counts[:, None])[0]
        least, others = (
            self.scoring.by_evidence(evidence, length, start.score),
            self.among({*self.names} - {*columns_of([start])}),
        )
        return [name for name, score in others._best_scores(start, least).items() if score > least]

    def rounded(self, best: Candidate, floor: float, design_effect: float = 1.0) -> Candidate:
        """Each threshold in turn goes to the roundest cut that the data cannot tell from the best, down to `floor`."""
        slack = design_effect * self.scoring.slack(best.counts, len(best.conditions), best.score)
        one, least, space = best, max(floor, best.score - slack), self.problem.space
        for threshold in best.conditions:
            refiner = space.refiners[threshold.feature]
            if (
                isinstance(refiner, ThresholdRefiner)
                and threshold in one.conditions
                and threshold.op in ("<=", ">")
            ):
                [[sweep]] = self._sweeps([(one, threshold.column)])
                moved, digits = refiner.with_cut_moved(sweep.current, threshold.op, sweep.cells)
                scores = keys(self._scores_beside([moved], [sweep], least))
                is_out = (scores < least) | (moved.lengths != len(sweep.current))
                place = int(np.lexsort((-scores, digits, is_out))[0])
                if not is_out[place]:
                    one = Candidate(
                        as_description(sweep.others + moved.at(place)), scores[place], moved.counts[:, place]
                    )
        return one

    def _best_scores(self, start: Candidate, least: float) -> dict[str, float]:
        """Of one move on each column, the best first."""
        scores = dict[str, float]()
        for sweeps in self._sweeps([(start, name) for name in self.names]):
            scores.update((sweep.name, own.max()) for sweep, own in zip(sweeps, self._near(sweeps, least)[1]))
        return dict(sorted(scores.items(), key=lambda entry: -entry[1]))

    def _best_changes(self, starts: Sequence[Candidate]) -> Iterator[list[Candidate]]:
        """For each start and column: the start, the best change to that column, and the start without it."""
        moves = []
        for start in starts:
            # Its own columns come first, and then those that it could add, which share one subgroup.
            added = self.names if len(start.conditions) < self.problem.query.depth else ()
            moves += [(start, name) for name in dict.fromkeys([*columns_of([start]), *added])]
        for sweeps in self._sweeps(moves):
            moving = sweeps
            while moving:
                near, scores = self._near(moving, min(one.best.score for one in moving))
                moving = list(compress(moving, map(_Sweep.take_best, moving, near, scores)))
            droppable = [one for one in sweeps if 0 < len(one.others) < len(one.start.conditions)]
            shorter = dict[int, list[Candidate]]()
            if droppable:
                counts = np.column_stack([one.cells.sum(axis=1) for one in droppable])
                scored = self._scored([one.others for one in droppable], counts)
                shorter = {id(one): [own] for one, own in zip(droppable, scored)}
            yield from ([one.start, one.best, *shorter.get(id(one), ())] for one in sweeps)

    def _sweeps(self, moves: Sequence[tuple[Candidate, str]]) -> Iterator[list[_Sweep]]:
        """Of these columns of these candidates, as many at a time as are worth scoring together."""
        parts = [_split(start.conditions, name) for start, name in moves]
        cells = self._histograms([(others, name) for (_, others), (_, name) in zip(parts, moves)])
        sweeps = (
            _Sweep(start, name, own, start, *part) for (start, name), own, part in zip(moves, cells, parts)
        )
        size = max(1, _LANES_AT_ONCE // self.problem.objective.measure.lanes)
        return iter(lambda: list(islice(sweeps, size)), [])

    def _histograms(self, wanted: list[tuple[Description, str]]) -> Iterator[np.ndarray]:
        space = self.problem.space
        boxes = {others: space.box(others) for others in dict.fromkeys(others for others, _ in wanted)}
        sweeps = ((boxes[others], space.refiners[name].book.place) for others, name in wanted)
        return histograms(self.problem.counter, self.problem.objective.measure, sweeps)

    def _near(self, sweeps: list[_Sweep], least: float) -> tuple[list[Refinements], list[np.ndarray]]:
        """Each one's next refinements, and their scores. Only the best of each are rounded to keys."""
        near = [self.problem.space.refiners[one.name].near(one.current, one.cells) for one in sweeps]
        scores, sizes = self._scores_beside(near, sweeps, least), [len(one.lengths) for one in near]
        starts = np.cumsum([0, *sizes[:-1]])
        highest = np.maximum.reduceat(scores, starts)
        is_close = scores >= (highest - 1e-10 * np.abs(highest)).repeat(sizes)
        scores[is_close] = keys(scores[is_close])
        return near, [scores[start : start + size] for start, size in zip(starts.tolist(), sizes)]

    def _scores_beside(self, near: list[Refinements], sweeps: list[_Sweep], least: float) -> np.ndarray:
        """Of each sweep's refinements, with its conditions on other columns."""
        pairs, penalty = list(zip(near, sweeps)), self.problem.space.penalty
        return self._scores(
            np.hstack([one.counts for one in near]),
            np.concatenate([one.lengths + len(sweep.others) for one, sweep in pairs]),
            np.concatenate([one.penalties + penalty(sweep.others) for one, sweep in pairs]),
            least,
        )

    def _scored(self, descriptions: list[Description], counts: np.ndarray) -> list[Candidate]:
        lengths, penalties = (
            np.array(list(map(of, descriptions))) for of in (len, self.problem.space.penalty)
        )
        return list(
            map(Candidate, descriptions, keys(self._scores(counts, lengths, penalties, -np.inf)), counts.T)
        )

    def _scores(
        self, counts: np.ndarray, lengths: np.ndarray, penalties: np.ndarray, least: float
    ) -> np.ndarray:
        scores = np.full(len(lengths), -np.inf)
        is_large = self.problem.objective.sizes(counts) >= self.problem.min_size
        for length in range(lengths.min(), min(lengths.max(), self.problem.query.depth) + 1):
            places = np.flatnonzero(is_large & (lengths == length))
            scores[places] = self.scoring.scores(
                counts.take(places, axis=1), length, penalties[places], just_under(least)
            )
        return scores


def _split(conditions: Description, name: str) -> tuple[Constraint, Description]:
    """Those on the column, and the others."""
    own = tuple(one for one in conditions if one.feature == name)
    return own, tuple(one for one in conditions if one.feature != name)
