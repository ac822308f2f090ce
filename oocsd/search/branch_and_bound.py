"""The exact search: depth first, best estimate first, a batch of nodes for each pass."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oocsd.counting.counter import Stopped
from oocsd.counting.cubes import Cubes
from oocsd.counting.items import root_batch
from oocsd.qualities.quality import just_under, keys
from oocsd.runtime.progress import Advance, progress
from oocsd.search.estimator import Estimator
from oocsd.search.forecast import Forecast
from oocsd.search.frontier import Frontier, Step
from oocsd.search.frontier_arrays import Nodes
from oocsd.search.problem import Problem
from oocsd.search.top_k import Ranking, TopK
from oocsd.targets.lanes import ByClass

_SMALL_FOREST_CELLS = 1 << 23  # leaves times columns; so few make a pass cheap enough for small batches
_FIRST_CANDIDATES = {"small": 1 << 10, "large": 1 << 18}
_ADVICE = "A lower --depth or fewer columns shorten it, and Ctrl-C or --time-limit gives the best so far."
_SCREEN_WORK = 1 << 31  # candidates times leaves, from which on a second pass can pay


@dataclass(frozen=True)
class _Scored:
    """Those of a batch's candidates that are still in the running."""

    places: np.ndarray  # in the batch
    qualities: np.ndarray
    floors: np.ndarray  # what each must beat in order to be improving


class BranchAndBound:
    """It may be run several times, and learns the costs as it goes."""

    _top: TopK
    _forecast: Forecast
    _item_bounds: np.ndarray

    def __init__(self, problem: Problem) -> None:
        objective, query, counter = problem.objective, problem.query, problem.batch_counter
        self._problem, self._objective, self._space = problem, objective, problem.space
        self._counter, self._meter, self._depth = counter, counter.meter, query.depth
        self._scoring, self._has_penalties = problem.scoring, bool(problem.space.penalties.any())
        quality, log = problem.scoring.quality, problem.log
        if query.estimate not in ("auto", "none"):  # a wrong one is refused even if nothing needs a bound
            quality.bound_keys(query.estimate, objective.whole[:, :0])
        self._estimator = Estimator(query.estimate, quality, counter.meter, log.stop, log.choices)
        log.had_choice |= self._estimator.is_adaptive
        self._leaves = sum(segment.leaves for segment in counter.forest.for_counting)
        self._cubes = Cubes(counter, problem.space.items, objective.measure)
        self._capacity = counter.capacity(objective.measure.lanes, len(problem.space.conditions), query.depth)

    def run(self, k: int, improving: bool, label: str = "Searching", least: float = -np.inf) -> Ranking:
        """An improving description must also beat `least`."""
        whole = self._objective.whole
        floor = max(self._scoring.floor, least) if improving else None
        self._top = TopK(k, self._depth, len(whole), floor)
        stack: list[Frontier] = []
        with progress(label, 1, _ADVICE) as advance:
            self._forecast = Forecast(self._problem, advance)
            try:
                root = Step(root_batch(len(self._space.conditions)), np.zeros(1, np.int64), np.empty(0))
                stack += self._expand(root, None)
                rooms = self._rooms()
                while stack:
                    stack[-1:] = self._work_on(stack[-1], next(rooms))
            except Stopped:
                waiting = max((frontier.best_bound() for frontier in stack), default=np.inf)
                self._problem.log.note_stop(min(waiting, self._bound_of_all()))
        self._problem.log.note_means(self._estimator.name, self._batch_size)
        return Ranking(self._top.descriptions, self._top.qualities, self._top.counts)

    @property
    def _batch_size(self) -> int:
        """The nodes that one pass has room for."""
        fitting = max(1, self._capacity * max(1, self._meter.expanded) // max(1, self._meter.nodes))
        return min(fitting, self._problem.query.batch_size or fitting)

    def _rooms(self) -> Iterator[int]:
        """Candidates for each batch. The threshold rises only between batches, so they start small."""
        forest, is_asked = self._counter.forest, self._problem.query.batch_size is not None
        is_small = self._leaves * len(forest.schema.columns) < _SMALL_FOREST_CELLS
        # Sums cost by the scan more than by the candidate, so small batches save nothing.
        room = _FIRST_CANDIDATES[
            "small" if is_small and isinstance(self._objective.measure, ByClass) else "large"
        ]
        most = self._capacity if is_asked else min(self._capacity, 64 * room)
        while True:
            yield most if is_asked else min(room, most)
            room = min(room + room // 2, most)

    def _work_on(self, frontier: Frontier, room: int) -> list[Frontier]:
        """Expand a frontier's next nodes. Returns what takes its place on the stack."""
        cutoff = self._top.cutoff(frontier.paths.shape[1] + 1)
        self._forecast.revise(self._item_bounds, self._top.cutoff(self._depth), self._estimator.name)
        most_nodes = self._problem.query.batch_size or room
        step, cursor = frontier.next_step(
            self._space.items.column, self._space.ends, cutoff, most_nodes, room
        )
        children = self._expand(step, frontier)
        frontier.cursor = cursor  # only now, as a stop leaves those nodes unexplored
        return children if frontier.is_done else [frontier, *children]

    def _expand(self, step: Step, frontier: Frontier | None) -> list[Frontier]:
        """Count a batch, offer its candidates to the top k, and return those that may be worth refining."""
        counted, counts = self._count(
            step, frontier, lambda share: self._forecast.count(share * len(step.batch.items))
        )
        self._meter.charge_batch(step.batch)
        scored = self._score(counted, frontier, counts)
        self._offer(counted, counts, scored)
        return [] if step.length == self._depth else self._prune(counted, counts, scored)

    def _score(self, step: Step, frontier: Frontier | None, counts: np.ndarray) -> _Scored:
        # The longest will not be refined, so only the top k can want them.
        least = just_under(self._top.cutoff(step.length)) if step.length == self._depth else -np.inf
        penalties = (
            self._space.penalties[step.descriptions(np.arange(counts.shape[1]))].sum(axis=1)
            if self._has_penalties
            else 0.0
        )
        sizes, scores = (
            self._objective.sizes(counts),
            self._scoring.scores(counts, step.length, penalties, least),
        )
        is_wanted = (sizes >= self._problem.min_size) & (scores >= least)
        places, floors = self._without_padding(step, frontier, np.flatnonzero(is_wanted), sizes)
        return _Scored(places, keys(scores[places]), floors)

    def _without_padding(
        self, step: Step, frontier: Frontier | None, places: np.ndarray, sizes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The candidates that stay, and the best known quality of their sub-descriptions.

        A condition that removes no row is padding here and in every refinement.
        """
        if self._top.floor is None:
            return places, np.full(len(places), -np.inf)
        if frontier is None:
            places = places[sizes[places] < self._objective.all_rows]
            return places, np.full(len(places), self._top.floor)
        nodes, parents, siblings = frontier.nodes, step.parents[step.owners(places)], step.siblings[places]
        is_smaller = sizes[places] < np.minimum(nodes.sizes[parents], nodes.sizes[siblings])
        return places[is_smaller], np.maximum(nodes.floors[parents], nodes.floors[siblings])[is_smaller]

    def _offer(self, step: Step, counts: np.ndarray, scored: _Scored) -> None:
        is_in = (scored.qualities > scored.floors) & (scored.qualities >= self._top.cutoff(step.length))
        if is_in.any():
            places = scored.places[is_in]
            self._top.offer(step.descriptions(places), scored.qualities[is_in], counts[:, places])

    def _prune(self, step: Step, counts: np.ndarray, scored: _Scored) -> list[Frontier]:
        """The candidates whose refinements could still get in, as a frontier, or nothing."""
        places, counts, cutoff = (
            scored.places,
            counts.take(scored.places, axis=1),
            self._top.cutoff(step.length + 1),
        )
        floors = scored.floors if self._top.floor is None else np.maximum(scored.floors, scored.qualities)
        bounds = self._bound(counts, cutoff, step.length + 1, step.length, self._expansion_seconds(step))
        if self._counter.stop[0]:
            raise Stopped
        kept = np.flatnonzero((bounds >= cutoff) & (bounds > floors))
        self._meter.by_length[step.length].kept += len(kept)
        if step.length == 1:
            self._item_bounds = np.zeros(len(self._space.conditions))
            self._item_bounds[places] = bounds
        if not len(kept):
            return []
        owners = step.owners(places[kept])
        kept = kept[np.lexsort((-bounds[kept], owners))]
        items, first_siblings = step.batch.items[places[kept]], np.searchsorted(owners, owners)
        nodes = Nodes(items, first_siblings, bounds[kept], floors[kept], self._objective.sizes(counts)[kept])
        return [Frontier(step.descriptions(places[kept]), nodes)]

    def _bound(
        self, counts: np.ndarray, cutoff: float, length: int, depth: int, seconds: float
    ) -> np.ndarray:
        """On the scores of subsets with at least `length` conditions."""
        needed = self._scoring.quality_needed(cutoff, length)
        return self._scoring.ceilings(self._estimator.bound(counts, needed, depth, seconds), length)

    def _expansion_seconds(self, step: Step) -> float:
        """What a node of this batch costs if it is not pruned: itself, and the nodes expected below it.

        It counts twice, since a node that stays is also a candidate for its later siblings.
        """
        level = self._meter.by_length[step.length]
        survival = (level.kept + 1) / (level.counted - len(step.batch.items) + 1)
        children = max(1, min(1, survival) * len(step.batch.items) / max(1, len(step.parents)) / 4)
        nodes = sum(children**below for below in range(self._depth - step.length))
        return 2 * nodes * self._meter.node_charge(self._batch_size)

    def _count(self, step: Step, frontier: Frontier | None, done: Advance) -> tuple[Step, np.ndarray]:
        """Where a bound on the positives alone should rule out most candidates, those are counted first."""
        items, batch, measure = self._space.items, step.batch, self._objective.measure
        if (counts := self._cubes.count(batch, done)) is not None:
            return step, counts
        cutoff = self._top.cutoff(step.length)
        if not (frontier and isinstance(measure, ByClass) and self._should_screen(step, frontier, cutoff)):
            return step, self._counter.count(items, batch, measure, done)
        positives = self._counter.count(items, batch, measure.only(0), lambda share: done(0.7 * share))
        bounds = self._bound(np.vstack([positives, 0 * positives]), cutoff, step.length, 0, 0)
        places = np.flatnonzero(bounds >= cutoff)
        parents = step.parents[np.unique(step.owners(places))]
        step = Step(batch.only(places), parents, step.siblings[places])
        negatives = self._counter.count(items, step.batch, measure.only(1), lambda share: done(0.3 * share))
        return step, np.vstack([positives[:, places], negatives])

    def _should_screen(self, step: Step, frontier: Frontier, cutoff: float) -> bool:
        work = len(step.batch.items) * self._leaves
        is_loose = self._problem.query.estimate in ("none", "classic")
        if not self._scoring.quality.is_bound_by_positives or is_loose or work < _SCREEN_WORK:
            return False
        sample = np.arange(0, len(step.batch.items), 1 + len(step.batch.items) // 500)
        parent_bounds = frontier.nodes.bounds[step.parents[step.owners(sample)]]
        if_independent = parent_bounds * self._item_bounds[step.batch.items[sample]] / self._bound_of_all()
        return bool(np.mean(if_independent < cutoff) > 0.4)

    def _bound_of_all(self) -> float:
        bounds = self._scoring.quality.bound_keys("tight", self._objective.whole)
        return float(self._scoring.ceilings(bounds, 1)[0])
