"""The miners' one way to ask for counts."""

import copy
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oocsd.counting.cube_passes import CubePlan
from oocsd.counting.items import Batch, ItemTable, batch_of, padded, tabulate
from oocsd.counting.meter import Meter
from oocsd.counting.passes import COUNTERS, Done, Request, count_on_threads, count_on_workers
from oocsd.counting.survey import is_worth_holding, sample, survey
from oocsd.kernels import VECTOR_LANES
from oocsd.runtime import Runtime
from oocsd.runtime.memory import MB
from oocsd.targets.lanes import ByClass, LaneVector, Measure, PassMeasure, Sums
from oocsd.targets.target import StatsTest
from oocsd.tree.forest import Forest
from oocsd.tree.schema import Item
from oocsd.tree.segment import Segment
from oocsd.tree.selection import Selection

_BYTES_PER_THREAD = 30 * MB  # a segment's blocks, and the kernel's scratch
_LANE_BYTES_PER_THREAD = 30 * MB  # for sums
_BYTES_PER_CANDIDATE = 80  # what the search holds besides the counts
_MOST_CANDIDATES = 1 << 21
_MANY_CANDIDATES = 10_000  # fewer say little of what one costs
_MOST_CUBE_BYTES = 300 * MB
_TRIAL_AFTER_SECONDS = 8.0  # a trial may have to compile the other counter, so only a long search repays it
_RACE_BYTES = 100 * MB  # to compile the other counter, and for its trees
_TRIAL_FRACTION = 32  # a trial is at most this small a part of a pass


class Stopped(Exception):
    """The pass was cut short, so its counts are not whole."""


@dataclass
class Choice:
    """Which counter is used."""

    name: str
    next_race: float  # in seconds of counting
    race_seconds: float | None = None  # the winner's time, if the counters have raced


class Counter:
    def __init__(
        self, forest: Forest, runtime: Runtime, choice: str = "bitmap", meter: Meter | None = None
    ) -> None:
        self.forest = forest
        self.meter = meter or Meter()
        self.stop = np.zeros(1, np.uint8)  # kernels watch this
        self.choice = (
            Choice("bitmap", _TRIAL_AFTER_SECONDS) if choice == "auto" else Choice(choice, float("inf"))
        )
        self._runtime = runtime
        self._thread_bytes = _BYTES_PER_THREAD + (
            0 if forest.schema.target.is_by_class else _LANE_BYTES_PER_THREAD
        )
        self.threads = max(1, min(runtime.threads, runtime.budget.stage // 2 // self._thread_bytes))

    @property
    def _threads_now(self) -> int:
        return self._runtime.budget.threads_for(self.threads, self._thread_bytes)

    def on(self, forest: Forest) -> "Counter":
        """For another forest, with the same meter, stop and choice."""
        other = copy.copy(self)
        other.forest = forest
        return other

    def like(self, other: "Counter") -> "Counter":
        """For the other's forest, wherever that one counts it."""
        own = self.on(other.forest)
        own._runtime = other._runtime
        return own

    def narrowed(self, selection: Selection, tests: tuple[StatsTest, ...] = ()) -> "Counter":
        """For the selected rows alone."""
        return self.on(self._surveyed(self.forest.only(selection, tests)).as_part_of(self.forest))

    def sampled(self, share: float, seed: list[int]) -> "Counter":
        """For each row with the chance `share`. The sample is counted here, even if there are workers."""
        started, whole = time.perf_counter(), self.forest
        part, reads = sample(whole, share, seed, self._threads_now, self._runtime.workers)
        self.meter.charge_pass(time.perf_counter() - started, reads, self.threads)
        drawn = self.on(part.as_part_of(whole))
        drawn._runtime = replace(self._runtime, workers=None)
        return drawn

    def grouped(self, groups: tuple[Selection, ...]) -> "Counter":
        """For a measure that tells these apart."""
        return self.on(self._surveyed(self.forest.grouped(groups)))

    def surveyed(self) -> "Counter":
        """For a forest whose totals are still to be found."""
        return self.on(self._surveyed(self.forest))

    def made_ready(self) -> "Counter":
        """With headers in RAM, where that saves each pass some work."""
        if (
            not self._runtime.room_for_trees
            or self.forest.packed is not None
            or not is_worth_holding(self.forest)
        ):
            return self
        return self.on(replace(self._surveyed(self.forest), totals=self.forest.totals))

    def _surveyed(self, forest: Forest) -> Forest:
        """It takes half of the free room, which leaves enough for a part of it."""
        started, room = time.perf_counter(), (self._runtime.room_for_trees - self.forest.resident_bytes) // 2
        forest, reads = survey(forest, room, self._threads_now, self._runtime.workers)
        self.meter.charge_pass(time.perf_counter() - started, reads, self.threads)
        return forest

    def capacity(self, lanes: int, least: int = 1, depth: int = 1) -> int:
        """The candidates that one pass may hold."""
        each = 8 * lanes * (self.threads + 1) + _BYTES_PER_CANDIDATE + 8 * depth * (depth + 5)
        self._runtime.budget.require(3 * each * least, f"for {least:,} conditions and {lanes:,} classes")
        return min(_MOST_CANDIDATES, self._runtime.budget.stage // 3 // each)

    def room_for_cells(self, lanes: int) -> int:
        """Of cubes, which each thread fills on its own."""
        return min(_MOST_CUBE_BYTES, self._runtime.budget.stage // 3 // (self.threads + 2)) // (8 * lanes)

    def count(
        self, items: ItemTable, batch: Batch | CubePlan, measure: Measure, done: Done = lambda share: None
    ) -> np.ndarray:
        """`[lane, candidate]`, summed over the whole forest."""
        if not isinstance(measure, Sums):
            return self._pass(items, batch, measure, done)
        vectors = [LaneVector(measure, first) for first in range(0, measure.lanes, VECTOR_LANES)]
        parts = [
            self._pass(items, batch, vector, lambda share: done(share / len(vectors))) for vector in vectors
        ]
        return (parts[0] if len(parts) == 1 else np.vstack(parts))[: measure.lanes]

    def _pass(
        self, items: ItemTable, batch: Batch | CubePlan, measure: PassMeasure, done: Done
    ) -> np.ndarray:
        request = Request(self.choice.name, items, batch, measure)
        if not request.size or not (segments := self._segments_for(request.counter)):
            return request.zeros()
        started = time.perf_counter()
        if self._runtime.workers:
            counts, reads, threads = count_on_workers(
                request, segments, self._runtime.workers, self.stop, done
            )
        else:
            counts, reads, threads = count_on_threads(request, segments, self._threads_now, self.stop, done)
        seconds = time.perf_counter() - started
        self.meter.charge_pass(seconds, reads, threads)
        if self.stop[0]:
            raise Stopped
        if isinstance(batch, Batch):
            if isinstance(measure, ByClass) and measure.lanes > 1 and request.size >= _MANY_CANDIDATES:
                self.meter.charge_popcounts(
                    request.size * sum(one.leaves for one in segments), seconds * threads
                )
            if self.meter.count_seconds > self.choice.next_race and self._has_room_to_race():
                self._race(request, batch, seconds * threads)
        return counts

    def _segments_for(self, name: str) -> Sequence[Segment]:
        return self.forest.segments if name == "fptree" else self.forest.for_counting

    def count_each(self, items: ItemTable, descriptions: np.ndarray, measure: Measure) -> np.ndarray:
        """Count given descriptions, which are rows of items padded with -1."""
        step = self.capacity(measure.lanes)
        starts = range(0, max(1, len(descriptions)), step)
        return np.hstack(
            [self.count(items, batch_of(descriptions[start : start + step]), measure) for start in starts]
        )

    def count_boxes(self, boxes: Sequence[Sequence[Item]], measure: Measure) -> np.ndarray:
        """Count conjunctions of any items. One without items holds every row."""
        schema, numbers = self.forest.schema, dict[Item, int]()
        every_row = [Item(0, ((0, schema.columns[0].codes),))]
        rows = [[numbers.setdefault(item, len(numbers)) for item in box or every_row] for box in boxes]
        return self.count_each(tabulate(list(numbers), schema.columns), padded(rows), measure)

    def _has_room_to_race(self) -> bool:
        return self.choice.race_seconds is not None or self._runtime.budget.free >= _RACE_BYTES

    def _race(self, done: Request, whole: Batch, seconds: float) -> None:
        """Give the other counter a slice of the pass that is `done`, and stop it once it has taken longer."""
        [other], candidates = COUNTERS.keys() - {done.counter}, len(whole.items)
        size = max(1, min(candidates, candidates * len(self.forest.segments) // _TRIAL_FRACTION))
        batch = whole.only(np.arange(size) + (candidates - size) // 2)
        trial, segments = Request(other, done.items, batch, done.measure), self._segments_for(other)
        allowed = seconds * size / candidates * segments[0].leaves / sum(one.leaves for one in segments)
        stop = np.zeros(1, np.uint8)
        count_on_threads(replace(trial, batch=batch.only(np.arange(1))), segments[:1], 1, stop)  # compiles
        timer, started = threading.Timer(allowed, stop.fill, [1]), time.perf_counter()
        timer.start()
        try:
            count_on_threads(trial, segments[:1], 1, stop)
        finally:
            timer.cancel()
        taken = time.perf_counter() - started
        self.choice.name, self.choice.race_seconds = (
            (other, taken) if taken < allowed else (done.counter, allowed)
        )
        # Conditional trees can cost far more on the next batch, so they must win each time.
        self.choice.next_race = 4 * self.meter.count_seconds if self.choice.name == "bitmap" else 0.0
