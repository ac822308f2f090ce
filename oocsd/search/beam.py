"""A search for scores without a bound, or with too many descriptions: of each length, only the best are refined."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oocsd.counting.counter import Stopped
from oocsd.counting.cubes import Cubes
from oocsd.counting.items import Batch
from oocsd.kernels import VECTOR_LANES
from oocsd.qualities.quality import keys
from oocsd.runtime.progress import progress
from oocsd.search.plan import Work, leaves_in
from oocsd.search.problem import Effort, Level, Problem, Ranking
from oocsd.targets.lanes import ByClass

MOST_CANDIDATES = 50_000  # of one length, as far as the least width allows
LEAST_WIDTH = 16

_MOST_ADDITIONS = 1e9  # for one length, likewise
_ROWS_PER_ADDITION = 256  # for popcounts
_LIGHTNESS = 3
_LIGHT_ITEMS = 800  # tuning finds the cuts between these
_PER_CANDIDATE = 30.0  # nanoseconds, beyond what branch and bound takes
_TURN = 3  # descriptions on the same columns, before those on others have their turn
_SPARES = 12  # times the width; many of the best are the same description, reached from another parent


@dataclass(frozen=True)
class _Found:
    """Descriptions of one length."""

    descriptions: np.ndarray  # rows of items, in rising order
    scores: np.ndarray
    floors: np.ndarray  # the best known score of a part of each
    counts: np.ndarray

    def take(self, places: np.ndarray) -> "_Found":
        return _Found(
            self.descriptions[places], self.scores[places], self.floors[places], self.counts[:, places]
        )

    def __add__(self, other: "_Found") -> "_Found":
        return _Found(
            np.vstack([self.descriptions, other.descriptions]),
            np.append(self.scores, other.scores),
            np.append(self.floors, other.floors),
            np.hstack([self.counts, other.counts]),
        )


class Beam:
    """Its width follows from the size of the work alone, so a run repeats exactly."""

    _singles: _Found
    _least: float  # what a description of the length at hand must score

    def __init__(self, problem: Problem, pair_work: float = 0) -> None:
        """With `pair_work` to spend on all pairs of as many conditions as that allows, it needs less width."""
        self._pair_work = pair_work
        self._problem, self._space, self._objective = problem, problem.space, problem.objective
        self._levels = [Level(depth + 1) for depth in range(problem.query.depth)]
        self._items = np.arange(len(self._space.conditions), dtype=np.int32)
        self._item_scores = np.full(len(self._items), -np.inf)
        self._width, self._cubes = (
            len(self._items),
            Cubes(problem.counter, problem.space.items, self._objective.measure),
        )
        self.is_complete = True  # no description was passed over

    def run(self, k: int, label: str) -> Ranking:
        """Of each length, the best that beat their parts."""
        depth, lowest = len(self._levels), np.array([-np.inf])
        parents, best = (
            _Found(np.empty((1, 0), np.int32), lowest, lowest, self._objective.whole),
            list[_Found](),
        )
        unexplored_bound = None
        with progress(label, depth) as advance:
            try:
                while len(best) < depth and len(parents.scores):
                    found = self._refined(parents, is_last=len(best) + 1 == depth)
                    if not best and depth > 1:
                        self._learn_items(found)
                    best.append(
                        found.take(self._by_turns(found, np.flatnonzero(found.scores > found.floors))[:k])
                    )
                    parents = found.take(self._by_turns(found, np.arange(len(found.scores)))[: self._width])
                    self.is_complete &= len(best) == depth or len(found.scores) <= self._width
                    self._levels[len(best) - 1].kept += len(parents.scores)
                    advance(1)
            except Stopped:
                unexplored_bound = np.inf
        return self._ranking(best, unexplored_bound)

    def effort(self) -> Effort:
        return Effort(self._levels, self._width, "none", False, [])

    def _learn_items(self, singles: _Found) -> None:
        """Settle which items to add further, and to how many descriptions."""
        items, scoring = singles.descriptions[:, 0], self._problem.scoring
        self._item_scores[items], self._singles = singles.scores, singles
        if len(items) ** 2 > MOST_CANDIDATES:
            # A row hardly ever brings more than 1 to the evidence, so the rarest values can be in no finding.
            items = items[
                self._objective.sizes(singles.counts)
                >= scoring.quality_needed(0, 2) + self._space.tolls[items]
            ]
            self.is_complete = False
        if self._pair_work and len(items) > (most := max(_LIGHT_ITEMS, 3 * len(self._problem.places))):
            items, self.is_complete = self._spread(most).descriptions[:, 0], False
        self._items = np.sort(items)
        measure, rows = self._objective.measure, self._problem.counter.forest.totals.rows
        by_sums = len(self._problem.places) * measure.lanes / VECTOR_LANES
        additions = rows * (
            len(self._items) / _ROWS_PER_ADDITION if isinstance(measure, ByClass) else by_sums / 2
        )
        affordable = min(MOST_CANDIDATES / max(1, len(self._items)), _MOST_ADDITIONS / max(1, additions))
        self._width = max(LEAST_WIDTH, int(affordable / (_LIGHTNESS if self._pair_work else 1)))

    def _refined(self, parents: _Found, is_last: bool) -> _Found:
        """The best, each once and the best first."""
        found, most = parents.take(np.arange(0)), _SPARES * max(self._width, LEAST_WIDTH)
        self._least = -np.inf
        for number, part in enumerate(self._extensions(parents)):
            found = part + found if number else part
            if len(found.scores) > most:
                self.is_complete &= is_last
                self._least = np.partition(found.scores, -most)[-most]
                found = found.take(np.flatnonzero(found.scores >= self._least))
        found = _Found(found.descriptions, keys(found.scores), found.floors, found.counts)
        found = found.take(np.lexsort((-found.floors, *found.descriptions.T[::-1], -found.scores)))
        return found.take(np.flatnonzero(np.diff(found.descriptions, axis=0, prepend=-1).any(axis=1)))

    def _extensions(self, parents: _Found) -> Iterator[_Found]:
        if self._pair_work and parents.descriptions.shape[1] == 1:
            paired = self._paired()
            yield from self._counted(paired, paired.descriptions[:, 0], once=True)
            if len(paired.scores) == len(self._singles.scores):
                return
        yield from self._counted(parents, self._items)

    def _paired(self) -> _Found:
        """Single conditions, as many as can all be paired."""
        work = Work.of(self._problem, leaves_in(self._problem.counter.forest))
        per_pair = _PER_CANDIDATE + work(
            1, (len(self._problem.places) / max(1, len(self._singles.scores))) ** 2
        )
        return self._spread(int(math.sqrt(2 * self._pair_work / per_pair)))

    def _spread(self, most: int) -> _Found:
        """Some single conditions: the strongest, and then each column's in turn, the most even splits first."""
        singles, objective = self._singles, self._objective
        items = singles.descriptions[:, 0]
        columns, shares = (
            self._space.items.column[items],
            objective.sizes(singles.counts) / objective.all_rows,
        )
        order = np.lexsort((items, np.abs(shares - 0.5), columns))
        turns = (np.arange(len(order)) - np.searchsorted(columns[order], columns[order])) // 2
        turns[np.isin(order, self._by_turns(singles, np.arange(len(items)))[: most // 8])] = -1
        chosen = order[np.lexsort((-singles.scores[order], turns))][:most]
        return singles.take(chosen[np.argsort(items[chosen])])

    def _counted(self, parents: _Found, added: np.ndarray, once: bool = False) -> Iterator[_Found]:
        """Each parent with each of the `added` items. `once`, that is only those after its own."""
        problem, objective, meter = self._problem, self._objective, self._problem.counter.meter
        length = parents.descriptions.shape[1] + 1
        room = min(MOST_CANDIDATES, problem.counter.capacity(2 * objective.measure.lanes, len(added), length))
        step = max(1, room // max(1, len(added)))
        for start in range(0, len(parents.scores), step):
            own = parents.take(np.arange(start, min(start + step, len(parents.scores))))
            owners, places = np.nonzero(
                self._can_add(own.descriptions, added) & (added > own.descriptions if once else True)
            )
            batch = Batch(
                own.descriptions, np.searchsorted(owners, np.arange(len(own.scores) + 1)), added[places]
            )
            if (counts := self._cubes.count(batch, lambda share: None)) is None:
                counts = problem.counter.count(self._space.items, batch, objective.measure)
            meter.nodes, meter.expanded = meter.nodes + len(places), meter.expanded + len(own.scores)
            self._levels[length - 1].counted += len(places)
            self._levels[length - 2].expanded += len(own.scores) * (length > 1)
            sizes = objective.sizes(counts)
            is_kept = (sizes >= problem.min_size) & (sizes < objective.sizes(own.counts)[owners])
            tolls = self._space.tolls[own.descriptions].sum(axis=1)[owners] + self._space.tolls[batch.items]
            scores = problem.scoring.scores(counts, length, tolls, self._least)
            kept = np.flatnonzero(is_kept & (scores >= self._least))
            owners, items, scores = owners[kept], batch.items[kept], scores[kept]
            descriptions = np.sort(np.column_stack([own.descriptions[owners], items]), axis=1)
            floors = np.maximum(np.maximum(own.scores, own.floors)[owners], self._item_scores[items])
            yield _Found(descriptions, scores, floors, counts.take(kept, axis=1))

    def _can_add(self, descriptions: np.ndarray, added: np.ndarray) -> np.ndarray:
        """`[description, item]`. A second condition on a column must close a range."""
        columns, ends = self._space.items.column, self._space.ends
        own = descriptions[:, :, None]
        is_range = (ends[own] * ends[added] < 0) & (ends[own] + ends[added] > 0)
        return ((columns[own] != columns[added]) | is_range).all(axis=1)

    def _by_turns(self, found: _Found, places: np.ndarray) -> np.ndarray:
        """So that the many thresholds on a few columns do not crowd out all others."""
        turns, seen = [], dict[bytes, int]()
        for columns in self._space.items.column[found.descriptions[places]]:
            name = columns.tobytes()
            seen[name] = seen.get(name, -1) + 1
            turns.append(seen[name] // _TURN)
        return places[np.argsort(turns, kind="stable")]

    def _ranking(self, best: list[_Found], unexplored_bound: float | None) -> Ranking:
        depth = len(self._levels)
        padded = [
            np.pad(one.descriptions, ((0, 0), (0, depth - 1 - n)), constant_values=-1)
            for n, one in enumerate(best)
        ]
        scores = np.concatenate([[], *(one.scores for one in best)])
        everything = Ranking(
            np.vstack([np.empty((0, depth), np.int32), *padded]),
            scores,
            np.hstack([self._objective.whole[:, :0], *(one.counts for one in best)]),
            unexplored_bound,
        )
        return everything.take(np.argsort(-scores, kind="stable").tolist())
