"""The search itself: depth first, best estimate first, a batch of nodes for each pass."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oocsd.counting.counter import Counter, Stopped
from oocsd.counting.items import root_batch
from oocsd.counting.measures import Classes
from oocsd.options import Search
from oocsd.runtime.progress import Advance, progress
from oocsd.search.formula import MEAN, PS, TIGHT, bounds, keys, scores, sizes
from oocsd.search.frontier import Frontier, Nodes, Step
from oocsd.search.goal import Goal
from oocsd.search.selector import Estimator
from oocsd.search.space import Space
from oocsd.search.top_k import TopK

_SMALL_FOREST_CELLS = 1 << 23
_FIRST_CANDIDATES = {"small": 1 << 10, "large": 1 << 18}
_SCREEN_WORK = 1 << 31  # candidates times leaves, from which on a second pass can pay


@dataclass
class Level:
    """What happened to the descriptions of one length."""

    depth: int
    counted: int = 0
    kept: int = 0  # not pruned when they were counted
    expanded: int = 0  # still not pruned when their turn came


class BranchAndBound:
    _top: TopK
    _advance: Advance
    _item_bounds: np.ndarray

    def __init__(self, space: Space, goal: Goal, counter: Counter, options: Search, min_size: int) -> None:
        self.space, self.counter = space, counter
        self.formula, self.measure = goal.formula(counter.forest), goal.measure(counter.forest)
        self.depth, self.min_size, self.meter = options.depth, min_size, counter.meter
        self.estimator = Estimator(options.estimate, self.formula, self.meter, counter.stop)
        self.levels = [Level(depth + 1) for depth in range(options.depth)]
        self.unexplored_bound: float | None = None  # set if the search is stopped
        self._asked_batch_size = options.batch_size
        self._capacity = counter.capacity(self.measure.lanes, len(space.conditions), options.depth)

    @property
    def batch_size(self) -> int:
        """The nodes that one pass has room for."""
        fitting = max(1, self._capacity * max(1, self.meter.expanded) // max(1, self.meter.nodes))
        return min(fitting, self._asked_batch_size or fitting)

    def run(self, k: int, improving: bool) -> TopK:
        self._top = TopK(k, self.depth, self.measure.lanes, improving)
        stack: list[Frontier] = []
        with progress("Searching", 1) as self._advance:
            try:
                root = Step(root_batch(len(self.space.conditions)), np.zeros(1, np.int64), np.empty(0), 1.0)
                stack += self._expand(root, None)
                rooms = self._rooms()
                while stack:
                    frontier = stack[-1]
                    cutoff = self._top.cutoff(frontier.paths.shape[1] + 1)
                    step, cursor = frontier.next_step(
                        self.space, cutoff, self._asked_batch_size or 1 << 31, next(rooms)
                    )
                    children = self._expand(step, frontier)
                    frontier.cursor = cursor
                    stack[-1:] = [frontier] * (not frontier.is_done) + children
            except Stopped:
                waiting = max((frontier.best_bound() for frontier in stack), default=np.inf)
                self.unexplored_bound = min(waiting, self._bound_of_all())
        return self._top

    def _rooms(self) -> Iterator[int]:
        """Candidates for each batch. The threshold rises only between batches, so they start small."""
        forest = self.counter.forest
        is_small = forest.leaves * len(forest.schema.columns) < _SMALL_FOREST_CELLS
        # Sums cost by the scan more than by the candidate, so small batches save nothing.
        room = _FIRST_CANDIDATES["small" if is_small and isinstance(self.measure, Classes) else "large"]
        most = self._capacity if self._asked_batch_size else min(self._capacity, 64 * room)
        while True:
            yield most if self._asked_batch_size else min(room, most)
            room = min(room + room // 2, most)

    def _expand(self, step: Step, frontier: Frontier | None) -> list[Frontier]:
        """Count a batch, offer its candidates to the top k, and return those that may be worth refining."""
        length = step.batch.paths.shape[1] + 1
        own_share = step.share * (1 if length == self.depth else 0.05)
        counted, expanded = len(step.batch.items), len(step.parents)
        step, counts = self._count(step, frontier, lambda share: self._advance(share * own_share))
        self.meter.nodes += counted
        self.meter.expanded += expanded
        self.levels[length - 1].counted += counted
        if frontier:
            self.levels[length - 2].expanded += expanded
        size, quality = sizes(self.formula, counts), scores(self.formula, counts)
        is_wanted = size >= self.min_size
        if length == self.depth:
            is_wanted &= self._top.contenders(quality, length)
        chosen = np.flatnonzero(is_wanted)
        chosen, floors = self._without_padding(step, frontier, chosen, size)
        quality = keys(quality[chosen])
        is_in = (quality > floors) & (quality >= self._top.cutoff(length))
        if is_in.any():
            self._top.offer(step.descriptions(chosen[is_in]), quality[is_in], counts[:, chosen[is_in]])
        children = []
        if length < self.depth:
            floors = np.maximum(floors, quality) if self._top.improving else floors
            children = self._survivors(step, chosen, counts, floors, step.share - own_share)
        self._advance(0 if children else step.share - own_share)
        return children

    def _without_padding(
        self, step: Step, frontier: Frontier | None, chosen: np.ndarray, size: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The candidates that stay, and the best known quality of their sub-descriptions.

        A condition that removes no row is padding here and in every refinement.
        """
        if not self._top.improving:
            return chosen, np.full(len(chosen), -np.inf)
        if frontier is None:
            chosen = chosen[size[chosen] < self.formula.rows]
            return chosen, np.zeros(len(chosen))
        nodes, parents, siblings = frontier.nodes, step.parents[step.owners(chosen)], step.siblings[chosen]
        is_smaller = size[chosen] < np.minimum(nodes.sizes[parents], nodes.sizes[siblings])
        return chosen[is_smaller], np.maximum(nodes.floors[parents], nodes.floors[siblings])[is_smaller]

    def _survivors(
        self, step: Step, chosen: np.ndarray, counts: np.ndarray, floors: np.ndarray, share: float
    ) -> list[Frontier]:
        length = step.batch.paths.shape[1] + 1
        cutoff, counts = self._top.cutoff(length + 1), counts.take(chosen, axis=1)
        bound = self.estimator.bound(counts, cutoff, length, self._expansion_seconds(step))
        if self.counter.stop[0]:
            raise Stopped
        kept = np.flatnonzero((bound >= cutoff) & (bound > floors))
        self.levels[length - 1].kept += len(kept)
        if length == 1:
            self._item_bounds = np.zeros(len(self.space.conditions))
            self._item_bounds[chosen] = bound
        if not len(kept):
            return []
        owners = step.owners(chosen[kept])
        kept = kept[np.lexsort((-bound[kept], owners))]
        size = sizes(self.formula, counts)[kept]
        nodes = Nodes(
            step.batch.items[chosen[kept]], np.searchsorted(owners, owners), bound[kept], floors[kept], size
        )
        return [Frontier(step.descriptions(chosen[kept]), nodes, share)]

    def _expansion_seconds(self, step: Step) -> float:
        """What a node of this batch costs if it is not pruned: itself, and the nodes expected below it.

        It counts twice, since a node that stays is also a candidate for its later siblings.
        """
        length = step.batch.paths.shape[1] + 1
        level = self.levels[length - 1]
        survival = (level.kept + 1) / (level.counted - len(step.batch.items) + 1)
        children = max(1, min(1, survival) * len(step.batch.items) / max(1, len(step.parents)) / 4)
        nodes = sum(children**below for below in range(self.depth - length))
        return 2 * nodes * self.meter.node_charge(self.batch_size)

    def _count(self, step: Step, frontier: Frontier | None, done: Advance) -> tuple[Step, np.ndarray]:
        """The bound of ps needs only the positives. Where it should rule out most candidates, they go first."""
        items, batch, measure = self.space.items, step.batch, self.measure
        cutoff = self._top.cutoff(batch.paths.shape[1] + 1)
        if not (frontier and isinstance(measure, Classes) and self._should_screen(step, frontier, cutoff)):
            return step, self.counter.count(items, batch, measure, done)
        positives = self.counter.count(items, batch, measure.only(0), lambda share: done(0.7 * share))
        bound = self.estimator.bound(np.vstack([positives, 0 * positives]), cutoff, 0, 0)
        chosen = np.flatnonzero(bound >= cutoff)
        parents = step.parents[np.unique(step.owners(chosen))]
        step = Step(batch.only(chosen), parents, step.siblings[chosen], step.share)
        negatives = self.counter.count(items, step.batch, measure.only(1), lambda share: done(0.3 * share))
        return step, np.vstack([positives[:, chosen], negatives])

    def _should_screen(self, step: Step, frontier: Frontier, cutoff: float) -> bool:
        work = len(step.batch.items) * self.counter.forest.leaves
        if self.formula.kind != PS or self.estimator.level < TIGHT or work < _SCREEN_WORK:
            return False
        sample = np.arange(0, len(step.batch.items), 1 + len(step.batch.items) // 500)
        parent_bounds = frontier.nodes.bounds[step.parents[step.owners(sample)]]
        if_independent = parent_bounds * self._item_bounds[step.batch.items[sample]] / self._bound_of_all()
        return bool(np.mean(if_independent < cutoff) > 0.4)

    def _bound_of_all(self) -> float:
        formula = self.formula
        totals = [0, 0, 0, formula.rows * formula.scale] if formula.kind == MEAN else formula.totals
        return float(bounds(formula, np.array(totals, np.int64)[:, None], TIGHT)[0][0])
