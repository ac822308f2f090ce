"""A search for scores without a bound, or with too many descriptions: of each length, only the best are refined."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oocsd.counting.counter import Stopped
from oocsd.counting.cubes import Cubes
from oocsd.counting.items import Batch
from oocsd.counting.rough import Rough
from oocsd.kernels import VECTOR_LANES
from oocsd.qualities.quality import keys
from oocsd.runtime.progress import progress
from oocsd.search.plan import fits_a_sample, work
from oocsd.search.problem import Problem
from oocsd.targets.lanes import ByClass, Sums

MOST_CANDIDATES = 50_000  # of one length, as far as the least width allows
LEAST_WIDTH = 16  # whatever that costs

_MOST_ADDITIONS = 1e9  # for one length, likewise
_ROWS_PER_ADDITION = 256  # for popcounts
_LIGHTNESS = 3  # so many times narrower is a beam that counts pairs too
_LIGHT_ITEMS = 800  # tuning finds the cuts between these
_PER_CANDIDATE = 30.0  # nanoseconds, beyond what branch and bound takes
_TURN = 3  # descriptions on the same columns, before those on others have their turn
_SPARES = 12  # times the width; many of the best are the same description, reached from another parent


@dataclass(frozen=True)
class Layer:
    """Descriptions of one length."""

    descriptions: np.ndarray  # rows of items, in rising order
    scores: np.ndarray
    floors: np.ndarray  # the best known score of a part of each
    counts: np.ndarray

    def take(self, places: np.ndarray) -> "Layer":
        return Layer(
            self.descriptions[places], self.scores[places], self.floors[places], self.counts[:, places]
        )

    def __add__(self, other: "Layer") -> "Layer":
        return Layer(
            np.vstack([self.descriptions, other.descriptions]),
            np.append(self.scores, other.scores),
            np.append(self.floors, other.floors),
            np.hstack([self.counts, other.counts]),
        )


class Beam:
    """Its width follows from the size of the work alone, so a run repeats exactly."""

    _singles: Layer
    _least: float  # what a description of the length at hand must score

    def __init__(self, problem: Problem, pair_work: float = 0) -> None:
        """With `pair_work` to spend on all pairs of as many conditions as that allows, it needs less width.

        It then only proposes, and may count sums roughly.
        """
        self._pair_work = pair_work
        self._problem, self._space, self._objective = problem, problem.space, problem.objective
        self._items = np.arange(len(self._space.conditions), dtype=np.int32)
        self._item_scores = np.full(len(self._items), -np.inf)
        self._width, self._counter, self._log = len(self._items), problem.batch_counter, problem.log
        self._measure, self.rough = self._objective.measure, None
        if (
            pair_work
            and problem.query.depth > 1
            and isinstance(self._measure, Sums)
            and fits_a_sample(self._counter.forest)
        ):
            self.rough = Rough.of(self._counter, self._measure, bool(self._space.items.fine_bits.any()))
        if self.rough:
            self._counter, self._measure, self._log.is_narrowed = self.rough.counter, self.rough.measure, True
        self._cubes = Cubes(self._counter, problem.space.items, self._measure)

    def run(self, k: int, label: str) -> list[Layer]:
        """Of each length, the best that beat their parts."""
        depth, lowest, log = self._problem.query.depth, np.array([-np.inf]), self._log
        parents = Layer(np.empty((1, 0), np.int32), lowest, lowest, self._objective.whole)
        best, log.has_beam = list[Layer](), True
        log.is_narrowed |= any(one.book.column.hides_values for one in self._space.refiners.values())
        with progress(label, depth) as advance:
            try:
                while len(best) < depth and len(parents.scores):
                    found = self._refined(parents, is_last=len(best) + 1 == depth)
                    if not best and depth > 1:
                        self._learn_items(found)
                    improving = found.take(np.flatnonzero(found.scores > found.floors))
                    best.append(improving.take(self._by_turns(improving)[:k]))
                    parents = found.take(self._by_turns(found)[: self._width])
                    log.is_narrowed |= len(best) < depth and len(found.scores) > self._width
                    self._counter.meter.by_length[len(best)].kept += len(parents.scores)
                    advance(1)
            except Stopped:
                log.note_stop()
        log.note_means("none", self._width)
        return best

    def _learn_items(self, singles: Layer) -> None:
        """Settle which items to add further, and to how many descriptions."""
        items = singles.descriptions[:, 0]
        self._item_scores[items], self._singles = singles.scores, singles
        if len(items) ** 2 > MOST_CANDIDATES:
            # A row hardly ever brings more than 1 to the evidence, so the rarest values can be in no finding.
            needed = self._problem.scoring.quality_needed(0, 2) + self._space.penalties[items]
            items, self._log.is_narrowed = items[self._objective.sizes(singles.counts) >= needed], True
        if self._pair_work and len(items) > (most := max(_LIGHT_ITEMS, 3 * len(self._problem.places))):
            items, self._log.is_narrowed = self._spread(most).descriptions[:, 0], True
        self._items = np.sort(items)
        measure, rows = self._measure, self._problem.counter.forest.most_leaves
        by_sums = len(self._problem.places) * measure.lanes / VECTOR_LANES
        additions = rows * (
            len(self._items) / _ROWS_PER_ADDITION if isinstance(measure, ByClass) else by_sums / 2
        )
        affordable = min(MOST_CANDIDATES / max(1, len(self._items)), _MOST_ADDITIONS / max(1, additions))
        self._width = max(LEAST_WIDTH, int(affordable / (_LIGHTNESS if self._pair_work else 1)))
        # With few conditions, all pairs leave work over. A pocket of three may show only faintly in its pairs.
        left = self._pair_work / self._work_per_pair() - len(self._items) ** 2 / 2
        self._width = max(self._width, int(left / max(1, len(self._items))))

    def _refined(self, parents: Layer, is_last: bool) -> Layer:
        """The best, each once and the best first."""
        found, most = parents.take(np.arange(0)), _SPARES * max(self._width, LEAST_WIDTH)
        self._least = -np.inf
        for number, part in enumerate(self._extensions(parents)):
            found = part + found if number else part
            if len(found.scores) > most:
                self._log.is_narrowed |= not is_last
                self._least = np.partition(found.scores, -most)[-most]
                found = found.take(np.flatnonzero(found.scores >= self._least))
        found = Layer(found.descriptions, keys(found.scores), found.floors, found.counts)
        found = found.take(np.lexsort((-found.floors, *found.descriptions.T[::-1], -found.scores)))
        return found.take(np.flatnonzero(np.diff(found.descriptions, axis=0, prepend=-1).any(axis=1)))

    def _extensions(self, parents: Layer) -> Iterator[Layer]:
        if self._pair_work and parents.descriptions.shape[1] == 1:
            paired = self._paired()
            yield from self._counted(paired, paired.descriptions[:, 0], once=True)
            if len(paired.scores) == len(self._singles.scores):
                return
        yield from self._counted(parents, self._items)

    def _paired(self) -> Layer:
        """Single conditions, as many as can all be paired."""
        return self._spread(int(math.sqrt(2 * self._pair_work / self._work_per_pair())))

    def _work_per_pair(self) -> float:
        column_sets = (len(self._problem.places) / max(1, len(self._singles.scores))) ** 2
        return _PER_CANDIDATE + work(self._problem, 1, column_sets, self._measure)

    def _spread(self, most: int) -> Layer:
        """Some single conditions: the strongest, and then each column's in turn, the most even splits first."""
        singles, objective = self._singles, self._objective
        items = singles.descriptions[:, 0]
        columns = self._space.items.column[items]
        shares = objective.sizes(singles.counts) / objective.all_rows
        order = np.lexsort((items, np.abs(shares - 0.5), columns))
        turns = (np.arange(len(order)) - np.searchsorted(columns[order], columns[order])) // 2
        turns[np.isin(order, self._by_turns(singles)[: most // 8])] = -1
        chosen = order[np.lexsort((-singles.scores[order], turns))][:most]
        return singles.take(chosen[np.argsort(items[chosen])])

    def _counted(self, parents: Layer, added: np.ndarray, once: bool = False) -> Iterator[Layer]:
        """Each parent with each of the `added` items. `once`, that is only those after its own."""
        problem, objective = self._problem, self._objective
        length = parents.descriptions.shape[1] + 1
        room = min(MOST_CANDIDATES, problem.counter.capacity(2 * self._measure.lanes, len(added), length))
        step = max(1, room // max(1, len(added)))
        for start in range(0, len(parents.scores), step):
            own = parents.take(np.arange(start, min(start + step, len(parents.scores))))
            owners, places = np.nonzero(
                self._can_add(own.descriptions, added) & (added > own.descriptions if once else True)
            )
            batch = Batch(
                own.descriptions, np.searchsorted(owners, np.arange(len(own.scores) + 1)), added[places]
            )
            if (counts := self._cubes.count(batch)) is None:
                counts = self._counter.count(self._space.items, batch, self._measure)
            counts = self.rough.lanes(counts) if self.rough else counts
            self._counter.meter.charge_batch(batch)
            sizes = objective.sizes(counts)
            is_kept = (sizes >= problem.min_size) & (sizes < objective.sizes(own.counts)[owners])
            scores = problem.scores(batch, counts, self._least)
            kept = np.flatnonzero(is_kept & (scores >= self._least))
            of_parents = np.maximum(own.scores, own.floors)[owners[kept]]
            floors = np.maximum(of_parents, self._item_scores[batch.items[kept]])
            yield Layer(np.sort(batch.descriptions(kept)), scores[kept], floors, counts.take(kept, axis=1))

    def _can_add(self, descriptions: np.ndarray, added: np.ndarray) -> np.ndarray:
        """`[description, item]`. A second condition on a column must close a range."""
        columns, ends = self._space.items.column, self._space.ends
        own = descriptions[:, :, None]
        is_range = (ends[own] * ends[added] < 0) & (ends[own] + ends[added] > 0)
        return ((columns[own] != columns[added]) | is_range).all(axis=1)

    def _by_turns(self, found: Layer) -> np.ndarray:
        """An order in which the many thresholds on a few columns do not crowd out all others."""
        columns = self._space.items.column[found.descriptions]
        order, turns = np.lexsort(columns.T), np.empty(len(columns), int)
        groups = np.diff(columns[order], axis=0, prepend=-1).any(axis=1).cumsum()
        turns[order] = (np.arange(len(order)) - np.searchsorted(groups, groups)) // _TURN
        return np.argsort(turns, kind="stable")
