"""The miners' one way to ask for counts."""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from oocsd.counting.bitmap import BitmapPass
from oocsd.counting.fptree import FpTreePass
from oocsd.counting.items import Batch, ItemTable, batch_of, padded, tabulate
from oocsd.counting.memo import Memo, Question
from oocsd.counting.meter import Meter
from oocsd.counting.passes import BatchPass, Done, Pass, count_on_threads, count_on_workers
from oocsd.counting.survey import held, is_worth_holding, sample, survey, unshared
from oocsd.kernels import VECTOR_LANES
from oocsd.runtime import Cancelled, Runtime
from oocsd.runtime.memory import MB
from oocsd.targets.chances import Chances
from oocsd.targets.lanes import ByClass, KeptLanes, LaneVector, Measure, PassMeasure, Sums
from oocsd.targets.target import StatsTest
from oocsd.tree import holding
from oocsd.tree.forest import Forest
from oocsd.tree.loading import Read
from oocsd.tree.schema import Item
from oocsd.tree.segment import Segment
from oocsd.tree.selection import Selection, conjuncts

# By the name that `--counter` takes.
PASSES: dict[str, type[BatchPass]] = {"auto": BitmapPass, "bitmap": BitmapPass, "fptree": FpTreePass}

_BYTES_PER_THREAD = 30 * MB  # a segment's blocks, and the kernel's scratch
_LANE_BYTES_PER_THREAD = 30 * MB  # for sums
_BYTES_PER_CANDIDATE = 80  # what the search holds besides the counts
_MOST_CANDIDATES = 1 << 21  # larger passes are no quicker, and a stop would throw more away
_MOST_CUBE_BYTES = 300 * MB  # beyond this, adding up the cells outweighs the scans
_MOST_PART_BYTES = 30 * MB  # of narrowed forests that are kept; a mask takes a bit a leaf
_MOST_BOXES_KNOWN = 64  # more are a long list, whose counts are not asked for again


class Stopped(Exception):
    """The pass was cut short, so its counts are not whole."""


@dataclass
class _Known:
    """Of one forest."""

    forest: Forest
    parts: dict[tuple, "_Known"] = field(default_factory=dict)
    part_bytes: int = 0
    sample: tuple[float, Forest] | None = None  # the largest that has been drawn, and its share
    name: object = field(default_factory=object)  # in the memo, which must not keep the forest alive


class Counter:
    def __init__(self, forest: Forest, runtime: Runtime, meter: Meter | None = None) -> None:
        self.forest = forest
        self.meter = meter or Meter()
        self.stop = np.zeros(1, np.uint8)  # kernels watch this
        self._kind: type[BatchPass] = BitmapPass
        self._runtime = runtime
        self._kept: KeptLanes | None = None
        self._known, self._memo = _Known(forest), Memo()
        self._thread_bytes = _BYTES_PER_THREAD + (
            0 if forest.schema.target.is_by_class else _LANE_BYTES_PER_THREAD
        )
        self.threads = max(1, min(runtime.threads, runtime.budget.stage // 2 // self._thread_bytes))

    @property
    def uses_bitmaps(self) -> bool:
        return self._kind is BitmapPass

    @property
    def threads_now(self) -> int:
        return self._runtime.budget.threads_for(self.threads, self._thread_bytes)

    def on(self, forest: Forest) -> "Counter":
        """For another forest, with the same meter and stop."""
        return self._knowing(_Known(forest))

    def _knowing(self, known: _Known) -> "Counter":
        other = copy.copy(self)
        other.forest, other._known, other._kept = known.forest, known, None
        return other

    def keeping(self, measure: Measure) -> "Counter":
        """For many passes with this measure, whose lanes are then worked out once."""
        other = copy.copy(self)
        if (
            isinstance(measure, Sums)
            and self._free_room > 0
            and not (self._kept and self._kept.sums is measure)
        ):
            other._kept = KeptLanes(measure, self._free_room // 2)
        return other

    def charging(self, meter: Meter) -> "Counter":
        other = copy.copy(self)
        other.meter = meter
        return other

    def for_search(self, name: str, stop: np.ndarray) -> "Counter":
        """With the `--counter` of that name, and a stop of its own. The answer's few other counts go on after that."""
        other = copy.copy(self)
        other._kind, other.stop = PASSES[name], stop
        return other

    def narrowed(self, selection: Selection, tests: tuple[StatsTest, ...] = ()) -> "Counter":
        """For the selected rows alone."""
        known, key = self._known, (frozenset(conjuncts(selection)), tests)
        if not (part := known.parts.get(key)):
            part = _Known(self._surveyed(self.forest.only(selection, tests)).as_part_of(self.forest))
            size = known.part_bytes + part.forest.bytes_beyond(self.forest)
            if size <= min(_MOST_PART_BYTES, self._free_room // 4):
                known.parts[key], known.part_bytes = part, size
        return self._knowing(part)

    def sampled(self, share: float, chances: Chances, seed: list[int]) -> "Counter":
        """Of about that `share` of the leaves, and drawn from an earlier one if that is ample.

        Its counts are estimates of those of all rows.
        """
        started, (largest, earlier) = time.perf_counter(), self._known.sample or (0.0, self.forest)
        source = self.held(earlier) if 2 * share <= largest else self
        part, reads = sample(source.forest, share, chances, seed, self.threads_now, source._runtime.workers)
        if share > largest:
            self._known.sample = share, part
        self.meter.charge_pass(time.perf_counter() - started, reads, self.threads)
        return self.held(part)

    def held(self, forest: Forest) -> "Counter":
        """For one in RAM, which is counted here even if there are workers."""
        other = self.on(forest)
        other._runtime = replace(self._runtime, workers=None)
        return other

    def grouped(self, groups: tuple[Selection, ...]) -> "Counter":
        """For a measure that tells these apart."""
        return self.on(self._surveyed(self.forest.grouped(groups)))

    def surveyed(self) -> "Counter":
        """For a forest whose totals are still to be found."""
        return self.on(self._surveyed(self.forest))

    def made_ready(self) -> "Counter":
        """With headers in RAM, where that saves each pass some work."""
        if not self._runtime.room_for_trees or self.forest.packed is not None:
            return self
        if is_worth_holding(self.forest):
            return self.on(replace(self._surveyed(self.forest), totals=self.forest.totals))
        return self.on(unshared(self.forest, self._free_room, self.threads_now))

    def filtered(self) -> Forest:
        """With the leaves of a store's filter in RAM, so that no later pass has to find them."""
        return replace(self.forest, segments=self._held(self.forest.segments, holding.filtered))

    def resolved(self) -> Forest:
        """With headers in RAM that can still take tests of the store's measures."""
        return replace(self.forest, packed=self._held(self.forest.for_counting, holding.resolved))

    def _held(
        self, segments: Sequence[Segment], hold: Callable[[Segment, Read], Segment]
    ) -> tuple[Segment, ...]:
        found, reads = held(segments, hold, self._free_room, self.threads_now)
        self.meter.bytes_read += reads.bytes_read
        return found

    @property
    def _free_room(self) -> int:
        """Half of it, which leaves enough for a part of what is held."""
        return (self._runtime.room_for_trees - self.forest.resident_bytes) // 2

    def _surveyed(self, forest: Forest) -> Forest:
        started = time.perf_counter()
        forest, reads = survey(forest, self._free_room, self.threads_now, self._runtime.workers)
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
        self, items: ItemTable, batch: Batch, measure: Measure, done: Done = lambda share: None
    ) -> np.ndarray:
        """`[lane, candidate]`, summed over the whole forest."""
        return self.run(lambda lanes: self._kind(items, lanes, batch), measure, done)

    def run(
        self, pass_for: Callable[[PassMeasure], Pass], measure: Measure, done: Done = lambda share: None
    ) -> np.ndarray:
        """Sums take a pass for each vector of lanes."""
        if not isinstance(measure, Sums):
            return self._pass(pass_for(measure), done)
        kept = self._kept if self._kept and self._kept.sums is measure else None
        vectors = [LaneVector(measure, first, kept) for first in range(0, measure.lanes, VECTOR_LANES)]
        parts = [self._pass(pass_for(one), lambda share: done(share / len(vectors))) for one in vectors]
        return (parts[0] if len(parts) == 1 else np.vstack(parts))[: measure.lanes]

    def _pass(self, work: Pass, done: Done) -> np.ndarray:
        if self._runtime.cancel and self._runtime.cancel.is_set():
            raise Cancelled
        segments = self.forest.for_counting if self.uses_bitmaps else self.forest.segments
        if not work.offsets[-1] or not segments:
            return work.zeros()
        started = time.perf_counter()
        if workers := self._runtime.workers:
            counts, reads, threads = count_on_workers(work, segments, workers, self.stop, done)
        else:
            counts, reads, threads = count_on_threads(work, segments, self.threads_now, self.stop, done)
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
        if not 0 < len(boxes) <= _MOST_BOXES_KNOWN:
            return self._count_boxes(boxes, measure)
        # The counts of all classes serve any measure of them, and those of all rows give a subgroup's rest.
        each = ByClass(np.arange(len(measure.lane_of_class))) if isinstance(measure, ByClass) else measure
        keys = [*map(frozenset, boxes), frozenset()]
        found = self.remembered(
            each, keys, lambda new: list(self._count_boxes(list(map(tuple, new)), each).T)
        )
        if not isinstance(measure, ByClass):
            return np.column_stack(found[:-1])
        counts = np.zeros((measure.lanes + 1, len(boxes)), np.int64)
        np.add.at(counts, measure.lane_of_class, np.column_stack(found[:-1]))
        return counts[:-1]

    def remembered(
        self,
        measure: Measure,
        questions: Sequence[Question],
        count: Callable[[list[Question]], Sequence[np.ndarray]],
    ) -> list[np.ndarray]:
        """As `Memo.answers`."""
        return self._memo.answers(self._known.name, measure, questions, count)

    def _count_boxes(self, boxes: Sequence[Sequence[Item]], measure: Measure) -> np.ndarray:
        schema, numbers = self.forest.schema, dict[Item, int]()
        every_row = [Item(0, ((0, schema.columns[0].codes),))]
        rows = [[numbers.setdefault(item, len(numbers)) for item in box or every_row] for box in boxes]
        return self.count_each(tabulate(list(numbers), schema.columns), padded(rows), measure)
