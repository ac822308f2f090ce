"""The exact search: depth first, best estimate first, a batch of nodes for each pass."""

from collections.abc import Iterator

import numpy as np

from oocsd.counting.counter import Stopped
from oocsd.counting.cubes import Cubes
from oocsd.counting.items import Batch, root_batch
from oocsd.qualities.quality import just_under, keys
from oocsd.runtime.progress import progress
from oocsd.search.estimator import Estimator
from oocsd.search.forecast import Forecast
from oocsd.search.frontier import Frontier, Step
from oocsd.search.frontier_arrays import Nodes
from oocsd.search.problem import Problem
from oocsd.search.top_k import Ranking, TopK
from oocsd.targets.lanes import ByClass

_SMALL_FOREST_CELLS = 1 << 23  # leaves times columns; so few make a pass cheap enough for small batches
_SMALL_BATCH, _LARGE_BATCH = 1 << 10, 1 << 18  # candidates that cost about as much as a pass does besides
_ADVICE = "A lower --depth or fewer columns shorten it, and Ctrl-C or --time-limit gives the best so far."
_SCREEN_WORK = 1 << 31  # candidates times leaves, from which on a second pass can pay
_LEAST_SCREENED = 0.4  # the share of a batch that must be ruled out, to repay that pass


class BranchAndBound:
    """It may be run several times, and learns the costs as it goes."""

    _top: TopK
    _forecast: Forecast
    _item_bounds: np.ndarray

    def __init__(self, problem: Problem) -> None:
        objective, query, log = problem.objective, problem.query, problem.log
        counter = problem.batch_counter.keeping(objective.bounding_measure)
        self._problem, self._objective, self._space, self._scoring = (
            problem,
            objective,
            problem.space,
            problem.scoring,
        )
        self._counter, self._meter, self._depth = counter, counter.meter, query.depth
        if query.estimate not in ("auto", "none"):  # a wrong one is refused even if nothing needs a bound
            self._scoring.quality.bound_keys(query.estimate, objective.bounding_whole[:, :0])
        self._estimator = Estimator(
            query.estimate, self._scoring.quality, counter.meter, log.stop, log.choices
        )
        log.had_choice |= self._estimator.is_adaptive
        self._leaves = sum(segment.leaves for segment in counter.forest.for_counting)
        self._cubes = Cubes(counter, problem.space.items, objective.bounding_measure)
        self._capacity = counter.capacity(
            objective.bounding_measure.lanes, len(problem.space.conditions), query.depth
        )

    def run(self, k: int, improving: bool, label: str = "Searching", least: float = -np.inf) -> Ranking:
        """An improving description must also beat `least`."""
        floor, singles = (
            max(self._scoring.floor, least) if improving else -np.inf,
            root_batch(len(self._space.conditions)),
        )
        self._top = TopK(k, self._depth, len(self._objective.whole), floor if improving else None)
        stack, rooms = list[Frontier](), self._rooms()
        with progress(label, 1, _ADVICE) as advance:
            self._forecast = Forecast(self._problem, advance)
            try:
                stack += self._expand(Step.first(singles, self._objective.all_rows, floor))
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
        is_small = self._leaves * len(self._counter.forest.schema.columns) < _SMALL_FOREST_CELLS
        # Sums cost by the scan more than by the candidate, so small batches save nothing.
        first = _SMALL_BATCH if is_small and isinstance(self._objective.measure, ByClass) else _LARGE_BATCH
        room = self._capacity if self._problem.query.batch_size else first
        most = min(self._capacity, 64 * room)
        while True:
            yield min(room, most)
            room = min(room + room // 2, most)

    def _work_on(self, frontier: Frontier, room: int) -> list[Frontier]:
        """Expand a frontier's next nodes. Returns what takes its place on the stack."""
        self._forecast.revise(self._item_bounds, self._top.cutoff(self._depth), self._estimator.name)
        cutoff, most_nodes = (
            self._top.cutoff(frontier.paths.shape[1] + 1),
            self._problem.query.batch_size or room,
        )
        step, cursor = frontier.next_step(self._space.items, self._space.ends, cutoff, most_nodes, room)
        children = self._expand(step)
        frontier.cursor = cursor  # only now, as a stop leaves those nodes unexplored
        return children if frontier.is_done else [frontier, *children]

    def _expand(self, whole: Step) -> list[Frontier]:
        """Count a batch, offer its candidates to the top k, and return those that may be worth refining."""
        step, counts = self._count(whole)
        self._meter.charge_batch(whole.batch)
        batch, top, sizes = step.batch, self._top, self._objective.sizes(counts)
        # The longest will not be refined, so only the top k can want them.
        least = just_under(top.cutoff(batch.length)) if batch.length == self._depth else -np.inf
        scored = counts[: len(top.counts)]
        scores = self._problem.scores(batch, scored, least)
        places = np.flatnonzero((sizes >= self._problem.min_size) & (scores >= least))
        floors = np.full(len(places), -np.inf)
        if (
            top.floor is not None
        ):  # a condition that removes no row improves nothing, here or in any refinement
            places = places[sizes[places] < step.nodes.sizes[step.joined(places)].min(axis=0)]
            floors = step.nodes.floors[step.joined(places)].max(axis=0)
        qualities = keys(scores[places])
        if (is_in := (qualities > floors) & (qualities >= top.cutoff(batch.length))).any():
            top.offer(batch.descriptions(places[is_in]), qualities[is_in], scored[:, places[is_in]])
        if batch.length == self._depth:
            return []
        floors = floors if top.floor is None else np.maximum(floors, qualities)
        return self._prune(batch, places, counts.take(places, axis=1), floors)

    def _prune(
        self, batch: Batch, places: np.ndarray, counts: np.ndarray, floors: np.ndarray
    ) -> list[Frontier]:
        """Of the candidates at `places`, those whose refinements could still get in, as a frontier, or nothing."""
        bounds = self._bound(counts, batch.length + 1, self._expansion_seconds(batch))
        if self._counter.stop[0]:
            raise Stopped
        kept = np.flatnonzero((bounds >= self._top.cutoff(batch.length + 1)) & (bounds > floors))
        self._meter.by_length[batch.length].kept += len(kept)
        if batch.length == 1:
            self._item_bounds = np.zeros(len(batch.items))
            self._item_bounds[places] = bounds
        owners = batch.owners(places[kept])
        kept = kept[np.lexsort((-bounds[kept], owners))]
        items, first_siblings = batch.items[places[kept]], np.searchsorted(owners, owners)
        nodes = Nodes(items, first_siblings, bounds[kept], floors[kept], self._objective.sizes(counts)[kept])
        return [Frontier(batch.descriptions(places[kept]), nodes)] if len(kept) else []

    def _bound(self, counts: np.ndarray, length: int, expansion_seconds: float) -> np.ndarray:
        """On the scores of subsets with at least `length` conditions."""
        needed = self._scoring.quality_needed(self._top.cutoff(length), length)
        return self._scoring.ceilings(
            self._estimator.bound(counts, needed, length - 1, expansion_seconds), length
        )

    def _expansion_seconds(self, batch: Batch) -> float:
        """What a node of this batch costs if it is not pruned: itself, and the nodes expected below it.

        It counts twice, since a node that stays is also a candidate for its later siblings.
        """
        level = self._meter.by_length[batch.length]
        survival = (level.kept + 1) / (level.counted - len(batch.items) + 1)
        children = max(1, min(1, survival) * len(batch.items) / max(1, len(batch.paths)) / 4)
        nodes = sum(children**below for below in range(self._depth - batch.length))
        return 2 * nodes * self._meter.node_charge(self._batch_size)

    def _count(self, step: Step) -> tuple[Step, np.ndarray]:
        """Where a bound on the positives alone should rule out most candidates, those are counted first."""
        items, batch, measure = self._space.items, step.batch, self._objective.bounding_measure

        def done(share: float) -> None:
            self._forecast.count(share * len(batch.items))

        if (counts := self._cubes.count(batch, done)) is not None:
            return step, counts
        if not (batch.length > 1 and isinstance(measure, ByClass) and self._should_screen(step)):
            return step, self._counter.count(items, batch, measure, done)
        positives = self._counter.count(items, batch, measure.only(0), done)
        bounds = self._bound(np.vstack([positives, 0 * positives]), batch.length, 0)
        step = step.only(places := np.flatnonzero(bounds >= self._top.cutoff(batch.length)))
        return step, np.vstack(
            [positives[:, places], self._counter.count(items, step.batch, measure.only(1))]
        )

    def _should_screen(self, step: Step) -> bool:
        items, is_loose = step.batch.items, self._problem.query.estimate in ("none", "classic")
        if (
            not self._scoring.quality.is_bound_by_positives
            or is_loose
            or len(items) * self._leaves < _SCREEN_WORK
        ):
            return False
        sample = np.arange(0, len(items), 1 + len(items) // 500)
        parent_bounds = step.nodes.bounds[step.joined(sample)[0]]
        if_independent = parent_bounds * self._item_bounds[items[sample]] / self._bound_of_all()
        return bool(np.mean(if_independent < self._top.cutoff(step.batch.length)) > _LEAST_SCREENED)

    def _bound_of_all(self) -> float:
        bounds = self._scoring.quality.bound_keys("tight", self._objective.bounding_whole)
        return float(self._scoring.ceilings(bounds, 1)[0])
