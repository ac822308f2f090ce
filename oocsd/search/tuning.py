"""Polishing descriptions on the fine cuts, one column at a time."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, islice, pairwise

import numpy as np

from oocsd.columns.conditions import Condition
from oocsd.counting.histograms import histograms
from oocsd.qualities.quality import just_under, keys
from oocsd.search.dials import Dial, OrderedDial, Setting, Settings
from oocsd.search.problem import Problem
from oocsd.search.scoring import DriverScoring

Description = tuple[Condition, ...]  # values before thresholds, each by column name; a range starts low
Swept = dict[tuple[Description, str], np.ndarray]  # by the conditions on other columns, and the column's name

_MOST_LANES_KEPT = 8
_MOST_SWEPT = 2000
_TURN_LANES = 128
_LEAST_PROMISE = 4.0  # in evidence


@dataclass(frozen=True)
class Candidate:
    conditions: Description
    score: float = field(compare=False)
    counts: np.ndarray = field(compare=False)


def in_rank_order(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Each once. Among equals, the order stays."""
    return sorted(dict.fromkeys(candidates), key=lambda one: (-one.score, len(one.conditions)))


def columns_of(candidates: Iterable[Candidate]) -> list[str]:
    return list(dict.fromkeys(condition.column for one in candidates for condition in one.conditions))


def as_description(conditions: Iterable[Condition]) -> Description:
    return tuple(sorted(conditions, key=lambda one: (one.op in ("<=", ">"), one.column, one.op != ">")))


@dataclass
class _Turn:
    """The changes to one column of one candidate."""

    start: Candidate
    name: str
    cells: np.ndarray
    best: Candidate
    current: Setting
    others: Description

    @property
    def can_drop(self) -> bool:
        return 0 < len(self.others) < len(self.start.conditions)

    def take_best(self, settings: Settings, scores: np.ndarray) -> bool:
        """If it is better than the best so far. Of equals, it is the shortest and then the first."""
        if (score := scores.max()) <= self.best.score:
            return False
        tied = np.flatnonzero(scores == score)
        place = int(tied[settings.lengths[tied].argmin()])
        self.current = settings.at(place)
        self.best = Candidate(as_description(self.others + self.current), score, settings.counts[:, place])
        return True


class Tuner:
    def __init__(
        self, problem: Problem, scoring: DriverScoring, dials: dict[str, Dial], swept: Swept
    ) -> None:
        """`dials` are in the order of their names. Tuners of the same rows share what has been `swept`."""
        self._problem, self._scoring, self._dials, self._swept = problem, scoring, dials, swept

    def among(self, names: Collection[str]) -> "Tuner":
        """One that uses just these columns."""
        return Tuner(
            self._problem,
            self._scoring,
            {name: self._dials[name] for name in sorted(set(names))},
            self._swept,
        )

    def climb(self, starts: Sequence[Candidate]) -> list[Candidate]:
        """From each start, make the best change to any one column until none helps. A step of all takes one pass."""
        peaks, seen, climbing = list[Candidate](), set(starts), list(starts)
        while climbing:
            moves = [(one, name) for one in climbing for name in self._columns_to_try(one)]
            best = {one: one for one in climbing}
            for turn, settled in self._settled(moves):
                one = best[turn.start]
                if (settled.score, -len(settled.conditions)) > (one.score, -len(one.conditions)):
                    best[turn.start] = settled
            peaks += [one for one in climbing if best[one] is one and one.conditions]
            climbing = [one for one in dict.fromkeys(best.values()) if one not in seen]
            seen.update(climbing)
        return peaks

    def counted(self, descriptions: Iterable[Description]) -> list[Candidate]:
        """With their counts and scores, the best first. Those that could be no finding are left out."""
        if not (distinct := list(dict.fromkeys(descriptions))):
            return []
        boxes = [[self._dials[one.column].book.item(one) for one in own] for own in distinct]
        counts = self._problem.steady_counter.count_boxes(boxes, self._problem.objective.measure)
        lengths, tolls = np.array(list(map(len, distinct))), np.array(list(map(self.toll, distinct)))
        scores = keys(self._raw_scores(counts, lengths, tolls, -np.inf))
        return in_rank_order(Candidate(*one) for one in zip(distinct, scores, counts.T) if one[1] > -np.inf)

    def promising(self, start: Candidate, most: int) -> list[str]:
        """The columns on which one further condition scores highest."""
        if len(self._dials) <= most:
            return list(self._dials)
        scores = dict[str, float]()
        for turns in self._turns([(start, name) for name in self._dials]):
            settings = [self._dials[one.name].near(one.current, one.cells) for one in turns]
            found = self._scores_of_each(
                settings, turns, self._scoring.by_evidence(_LEAST_PROMISE, 1, -np.inf)
            )
            scores.update((turn.name, own.max()) for turn, own in zip(turns, found))
        return sorted(scores, key=lambda name: -scores[name])[:most]

    def neighbours(self, one: Candidate) -> list[Candidate]:
        """The best change to each column, and what is left without each of its own."""
        found = []
        for turn, settled in self._settled([(one, name) for name in self._columns_to_try(one)]):
            found += [settled, *([self._without(turn.others, turn.cells)] if turn.can_drop else [])]
        return [other for other in found if other != one]

    def rounded(self, best: Candidate, floor: float, design_effect: float = 1.0) -> Candidate:
        """Each threshold in turn goes to the roundest cut that the data cannot tell from the best, down to `floor`."""
        slack = design_effect * self._scoring.slack(best.counts, len(best.conditions), best.score)
        one, least = best, max(floor, best.score - slack)
        for threshold in best.conditions:
            name, dial = threshold.column, self._dials[threshold.column]
            current, others = _split(one.conditions, name)
            if isinstance(dial, OrderedDial) and threshold in current and threshold.op in ("<=", ">"):
                [cells] = self._sweep([(one, name)])
                settings, digits = dial.with_cut_moved(current, threshold.op, cells)
                scores = self._scores(settings, others, least)
                is_out = (scores < least) | (settings.lengths != len(current))
                place = int(np.lexsort((-scores, digits, is_out))[0])
                if not is_out[place]:
                    one = Candidate(
                        as_description(others + settings.at(place)), scores[place], settings.counts[:, place]
                    )
        return one

    def toll(self, conditions: Description) -> float:
        return sum(self._dials[one.column].toll(one) for one in conditions)

    def _columns_to_try(self, one: Candidate) -> list[str]:
        """Its own first, and then those that it could add, which share one subgroup."""
        own = dict.fromkeys(condition.column for condition in one.conditions)
        return list(own | self._dials if len(one.conditions) < self._scoring.depth else own)

    def _sweep(self, moves: Sequence[tuple[Candidate, str]]) -> Iterator[np.ndarray]:
        """Each column's histogram among the rows that meet the candidate's conditions on other columns."""
        if len(self._swept) > _MOST_SWEPT + len(self._dials):
            self._swept.clear()
        wanted = [(_split(start.conditions, name)[1], name) for start, name in moves]
        measure, new = self._problem.objective.measure, [one for one in wanted if one not in self._swept]
        is_kept = measure.lanes <= _MOST_LANES_KEPT
        new = list(dict.fromkeys(new)) if is_kept else new
        items = {one: self._dials[one.column].book.item(one) for others, _ in new for one in others}
        sweeps = (
            (tuple(map(items.__getitem__, others)), self._dials[name].book.place) for others, name in new
        )
        found = histograms(self._problem.steady_counter, measure, sweeps)
        if not is_kept:
            return found
        self._swept.update(zip(new, found))
        return map(self._swept.__getitem__, wanted)

    def _turns(self, moves: Sequence[tuple[Candidate, str]]) -> Iterator[list[_Turn]]:
        """A few at a time, as many as are worth scoring together."""
        turns = (
            _Turn(start, name, cells, start, *_split(start.conditions, name))
            for (start, name), cells in zip(moves, self._sweep(moves))
        )
        size = max(1, _TURN_LANES // self._problem.objective.measure.lanes)
        return iter(lambda: list(islice(turns, size)), [])

    def _settled(self, moves: Sequence[tuple[Candidate, str]]) -> Iterator[tuple[_Turn, Candidate]]:
        """For each, the best that changing its column alone comes to. Dropping it is a change too."""
        for turns in self._turns(moves):
            moving = turns
            while moving:
                settings = [self._dials[one.name].near(one.current, one.cells) for one in moving]
                scores = self._scores_of_each(settings, moving, min(one.best.score for one in moving))
                moving = list(compress(moving, map(_Turn.take_best, moving, settings, scores)))
            for turn in turns:
                shorter = self._without(turn.others, turn.cells) if turn.can_drop else turn.start
                is_dropped = shorter.score > turn.start.score and shorter.score >= turn.best.score
                yield turn, shorter if is_dropped else turn.best

    def _scores_of_each(self, settings: list[Settings], turns: list[_Turn], least: float) -> list[np.ndarray]:
        """Only the best of each are rounded to keys."""
        sizes = [len(one.lengths) for one in settings]
        scores = self._raw_scores(
            np.hstack([one.counts for one in settings]),
            np.concatenate([one.lengths + len(turn.others) for one, turn in zip(settings, turns)]),
            np.concatenate([one.tolls + self.toll(turn.others) for one, turn in zip(settings, turns)]),
            least,
        )
        starts = np.cumsum([0, *sizes])
        highest = np.maximum.reduceat(scores, starts[:-1])
        is_close = scores >= (highest - 1e-10 * np.abs(highest)).repeat(sizes)
        scores[is_close] = keys(scores[is_close])
        return [scores[start:end] for start, end in pairwise(starts.tolist())]

    def _without(self, others: Description, cells: np.ndarray) -> Candidate:
        """With no condition on the column whose `cells` these are."""
        none = Settings(cells.sum(axis=1, keepdims=True), np.zeros(1, int), np.zeros(1), lambda place: ())
        return Candidate(others, self._scores(none, others, -np.inf)[0], none.counts[:, 0])

    def _scores(self, settings: Settings, others: Description, least: float) -> np.ndarray:
        lengths, tolls = settings.lengths + len(others), settings.tolls + self.toll(others)
        scores = self._raw_scores(settings.counts, lengths, tolls, least)
        is_close = scores >= just_under(least)
        scores[is_close] = keys(scores[is_close])
        return scores

    def _raw_scores(
        self, counts: np.ndarray, lengths: np.ndarray, tolls: np.ndarray, least: float
    ) -> np.ndarray:
        scores = np.full(len(lengths), -np.inf)
        is_large = self._problem.objective.sizes(counts) >= self._problem.min_size
        for length in range(lengths.min(), min(lengths.max(), self._scoring.depth) + 1):
            places = np.flatnonzero(is_large & (lengths == length))
            scores[places] = self._scoring.scores(
                counts.take(places, axis=1), length, tolls[places], just_under(least)
            )
        return scores


def _split(conditions: Description, name: str) -> tuple[Setting, Description]:
    """Those on the column, and the others."""
    return tuple(one for one in conditions if one.column == name), tuple(
        one for one in conditions if one.column != name
    )
