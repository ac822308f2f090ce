"""Picking subgroups that are not the same rows under another name."""

import numpy as np

from oocsd.search.problem import Problem
from oocsd.search.top_k import Ranking

_WINDOW = 32  # subgroups whose overlaps are all counted in one pass, in place of a pass for each pick


class Overlaps:
    """Jaccard overlaps. Two subgroups share the rows of their conjunction, so an overlap is one more count."""

    def __init__(self, problem: Problem, ranking: Ranking) -> None:
        self._counter, self._items = problem.counter, problem.space.items
        self._descriptions, self._sizes = ranking.descriptions, problem.objective.sizes(ranking.counts)
        self._measure = problem.counter.forest.schema.target.row_measure

    def between(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        both = np.hstack([self._descriptions[first], self._descriptions[second]])
        shared = self._counter.count_each(self._items, both, self._measure)[0]
        return shared / np.maximum(1, self._sizes[first] + self._sizes[second] - shared)

    def matrix(self, count: int) -> np.ndarray:
        first, second = np.triu_indices(count, 1)
        overlaps = np.eye(count)
        overlaps[first, second] = overlaps[second, first] = self.between(first, second)
        return overlaps

    def exceed(self, first: np.ndarray, second: np.ndarray, limit: float) -> np.ndarray:
        """Whether each pair overlaps by more than `limit`. Pairs of very unequal size need no count."""
        sizes = np.sort([self._sizes[first], self._sizes[second]], axis=0)
        may = sizes[0] / sizes[1] > limit
        may[may] = self.between(first[may], second[may]) > limit
        return may

    def pick(self, taken: list[int], start: int, k: int, limit: float) -> list[int]:
        """Go on down the list from `start`, taking each subgroup that overlaps none already taken."""
        taken, unseen = list(taken), np.arange(start, len(self._sizes))
        waiting, checked, lookahead = unseen[:0], 0, _WINDOW
        while len(taken) < k and (len(waiting) or len(unseen)):
            waiting = self._apart_from(taken[checked:], waiting, limit)
            checked = len(taken)
            if len(waiting) < _WINDOW:
                waiting = np.append(waiting, self._apart_from(taken, unseen[:lookahead], limit))
                unseen, lookahead = unseen[lookahead:], 4 * lookahead
            window, waiting = waiting[:_WINDOW], waiting[_WINDOW:]
            earlier, later = np.triu_indices(len(window), 1)
            clashes = np.zeros((len(window), len(window)), bool)
            clashes[earlier, later] = self.exceed(window[earlier], window[later], limit)
            is_out = np.zeros(len(window), bool)
            for place in range(len(window)):
                if not is_out[place] and len(taken) < k:
                    taken.append(int(window[place]))
                    is_out |= clashes[place]
        return taken

    def _apart_from(self, taken: list[int], others: np.ndarray, limit: float) -> np.ndarray:
        # With many to check, each subgroup thins them for the next.
        step = max(1, 100_000 // max(1, len(others)))
        for start in range(0, len(taken), step):
            some = np.array(taken[start : start + step])
            clashes = self.exceed(np.repeat(some, len(others)), np.tile(others, len(some)), limit)
            others = others[~clashes.reshape(len(some), len(others)).any(axis=0)]
        return others
