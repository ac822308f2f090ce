"""The miners' one way to ask for counts."""

import copy
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from oocsd.counting.cubes import cubes_if_cheaper
from oocsd.counting.items import Batch, ItemTable, batch_of, padded, tabulate
from oocsd.counting.meter import Meter
from oocsd.counting.narrowing import narrow
from oocsd.counting.passes import COUNTERS, Done, Request, count_on_threads, count_on_workers
from oocsd.measures import VECTOR_LANES, LaneVector, Measure, PassMeasure, Sums
from oocsd.runtime import Runtime
from oocsd.runtime.memory import MB
from oocsd.schema import Item
from oocsd.tree.forest import Forest
from oocsd.tree.selection import Selection
from oocsd_storage import MemoryBlock

_BYTES_PER_THREAD = 30 * MB  # a segment's blocks, and the kernel's scratch
_BYTES_PER_CANDIDATE = 80  # what the search holds besides the counts
_MOST_CANDIDATES = 1 << 21
_TRIAL_AFTER_SECONDS = 8.0  # a trial may have to compile the other counter, so only a long search repays it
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
        self._threads = max(1, min(runtime.threads, runtime.budget.stage // 2 // _BYTES_PER_THREAD))

    def on(self, forest: Forest) -> "Counter":
        """For another forest, with the same meter, stop and choice."""
        other = copy.copy(self)
        other.forest = forest
        return other

    def narrowed(self, selection: Selection) -> "Counter":
        """For the selected rows alone. It takes the RAM that the trees leave, so keep only one at a time."""
        blocks = (block for segment in self.forest.segments for block in segment.blocks.values())
        room = self._runtime.room_for_trees - sum(
            block.size for block in blocks if isinstance(block, MemoryBlock)
        )
        started = time.perf_counter()
        forest, reads = narrow(self.forest, selection, room, self._threads, self._runtime.workers)
        self.meter.charge_pass(time.perf_counter() - started, reads, self._threads)
        return self.on(forest)

    def capacity(self, lanes: int, least: int = 1, depth: int = 1) -> int:
        """The candidates that one pass may hold."""
        each = 8 * lanes * (self._threads + 1) + _BYTES_PER_CANDIDATE + 8 * depth * (depth + 5)
        self._runtime.budget.require(3 * each * least, f"for {least:,} conditions and {lanes:,} classes")
        return min(_MOST_CANDIDATES, self._runtime.budget.stage // 3 // each)

    def count(
        self, items: ItemTable, batch: Batch, measure: Measure, done: Done = lambda share: None
    ) -> np.ndarray:
        """`[lane, candidate]`, summed over the whole forest."""
        if not isinstance(measure, Sums):
            return self._pass(items, batch, measure, done)
        vectors = [LaneVector(measure, first) for first in range(0, measure.lanes, VECTOR_LANES)]
        parts = [
            self._pass(items, batch, vector, lambda share: done(share / len(vectors))) for vector in vectors
        ]
        return (parts[0] if len(parts) == 1 else np.vstack(parts))[: measure.lanes]

    def _pass(self, items: ItemTable, batch: Batch, measure: PassMeasure, done: Done) -> np.ndarray:
        request, segments = Request(self.choice.name, items, batch, measure), self.forest.segments
        if not len(batch.items) or not segments:
            return request.zeros()
        if self.meter.count_seconds > self.choice.next_race:
            request = self._race(request)
        started = time.perf_counter()
        if request.counter == "bitmap" and isinstance(measure, LaneVector):
            request = replace(request, cubes=cubes_if_cheaper(items, batch, [one.leaves for one in segments]))
        if self._runtime.workers:
            counts, reads, threads = count_on_workers(
                request, segments, self._runtime.workers, self.stop, done
            )
        else:
            counts, reads, threads = count_on_threads(request, segments, self._threads, self.stop, done)
        self.meter.charge_pass(time.perf_counter() - started, reads, threads)
        if self.stop[0]:
            raise Stopped
        return counts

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

    def _race(self, request: Request) -> Request:
        """Give both counters the same slice of the work. The second is stopped once it has taken longer."""
        segments, candidates = self.forest.segments, len(request.batch.items)
        size = max(1, min(candidates, candidates * len(segments) // _TRIAL_FRACTION))
        trial = replace(request, batch=request.batch.only(np.arange(size) + (candidates - size) // 2))
        one_candidate = request.batch.only(np.arange(1))
        seconds: dict[str, float] = {}
        for name in COUNTERS:
            stop = np.zeros(1, np.uint8)
            count_on_threads(
                replace(request, counter=name, batch=one_candidate), segments[:1], 1, stop
            )  # compiles
            timer = threading.Timer(1.2 * min(seconds.values(), default=1e6), stop.fill, [1])
            started = time.perf_counter()
            timer.start()
            try:
                count_on_threads(
                    replace(trial, counter=name), segments[:1], 1, stop if seconds else self.stop
                )
            finally:
                timer.cancel()
            seconds[name] = time.perf_counter() - started
        self.choice.name = winner = min(seconds, key=lambda name: seconds[name])
        self.choice.race_seconds = seconds[winner]
        # Conditional trees can cost far more on the next batch, so they must win each time.
        self.choice.next_race = 4 * self.meter.count_seconds if winner == "bitmap" else 0.0
        return replace(request, counter=winner)
