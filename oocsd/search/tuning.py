"""Polishing descriptions on the fine cuts, one column at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from oocsd.conditions import Condition
from oocsd.counting.histograms import histograms
from oocsd.qualities.quality import just_under, keys
from oocsd.search.dials import Dial, OrderedDial, Setting, Settings
from oocsd.search.problem import Problem
from oocsd.search.scoring import DriverScoring

Description = tuple[Condition, ...]  # values before thresholds, each by column name; a range starts low


@dataclass(frozen=True)
class Candidate:
    conditions: Description
    score: float = field(compare=False)
    counts: np.ndarray = field(compare=False)


def in_rank_order(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Each once. Among equals, the order stays."""
    return sorted(dict.fromkeys(candidates), key=lambda one: (-one.score, len(one.conditions)))


def as_description(conditions: Iterable[Condition]) -> Description:
    return tuple(sorted(conditions, key=lambda one: (one.op in ("<=", ">"), one.column, one.op != ">")))


class Tuner:
    def __init__(self, problem: Problem, scoring: DriverScoring, dials: dict[str, Dial]) -> None:
        """`dials` are in the order of their names."""
        self._problem, self._scoring, self._dials = problem, scoring, dials

    def climb(self, starts: Sequence[Candidate]) -> list[Candidate]:
        """From each start, make the best change to any one column until none helps. A step of all takes one pass."""
        peaks, seen, climbing = list[Candidate](), set(starts), list(starts)
        while climbing:
            moves = [(one, name) for one in climbing for name in self._columns_to_try(one)]
            best = {one: one for one in climbing}
            for (one, name), cells in zip(moves, self._sweep(moves)):
                best[one] = in_rank_order([best[one], self._settled(one, name, cells)])[0]
            peaks += [one for one in climbing if best[one] is one and one.conditions]
            climbing = [one for one in dict.fromkeys(best.values()) if one not in seen]
            seen.update(climbing)
        return peaks

    def neighbours(self, one: Candidate) -> list[Candidate]:
        """The best change to each column, and what is left without each of its own."""
        moves, found = [(one, name) for name in self._columns_to_try(one)], []
        for (_, name), cells in zip(moves, self._sweep(moves)):
            current, others = _split(one.conditions, name)
            found += [
                self._settled(one, name, cells),
                *([self._without(others, cells)] if current and others else []),
            ]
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
        items = {
            one: self._dials[one.column].book.item(one) for start, _ in moves for one in start.conditions
        }
        sweeps = (
            (tuple(items[one] for one in _split(start.conditions, name)[1]), self._dials[name].book.place)
            for start, name in moves
        )
        return histograms(self._problem.steady_counter, self._problem.objective.measure, sweeps)

    def _settled(self, start: Candidate, name: str, cells: np.ndarray) -> Candidate:
        """The best that changing this column alone comes to. Dropping it is a change too."""
        best, (current, others) = start, _split(start.conditions, name)
        while True:
            settings = self._dials[name].near(current, cells)
            scores = self._scores(settings, others, best.score)
            place = int(np.lexsort((settings.lengths, -scores))[0])
            if scores[place] <= best.score:
                break
            current = settings.at(place)
            best = Candidate(as_description(others + current), scores[place], settings.counts[:, place])
        if others and len(others) < len(start.conditions):
            shorter = self._without(others, cells)
            if shorter.score > start.score and shorter.score >= best.score:
                return shorter
        return best

    def _without(self, others: Description, cells: np.ndarray) -> Candidate:
        """With no condition on the column whose `cells` these are."""
        none = Settings(cells.sum(axis=1, keepdims=True), np.zeros(1, int), np.zeros(1), lambda place: ())
        return Candidate(others, self._scores(none, others, -np.inf)[0], none.counts[:, 0])

    def _scores(self, settings: Settings, others: Description, least: float) -> np.ndarray:
        scores, lengths = np.full(len(settings.lengths), -np.inf), settings.lengths + len(others)
        is_large = self._problem.objective.sizes(settings.counts) >= self._problem.min_size
        tolls = settings.tolls + self.toll(others)
        for length in range(lengths.min(), min(lengths.max(), self._scoring.depth) + 1):
            places = np.flatnonzero(is_large & (lengths == length))
            counts = settings.counts.take(places, axis=1)
            scores[places] = self._scoring.scores(counts, length, tolls[places], just_under(least))
        is_close = scores >= just_under(least)
        scores[is_close] = keys(scores[is_close])
        return scores


def _split(conditions: Description, name: str) -> tuple[Setting, Description]:
    """Those on the column, and the others."""
    return tuple(one for one in conditions if one.column == name), tuple(
        one for one in conditions if one.column != name
    )
