"""One pass: a batch counted over some segments, on threads or as a Dask task."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from oocsd.counting.bitmap import BitmapCounter
from oocsd.counting.cube_passes import CubeCounter, CubePlan
from oocsd.counting.fptree import FpTreeCounter
from oocsd.counting.items import Batch, ItemTable
from oocsd.counting.meter import Reads
from oocsd.runtime.dask import Workers
from oocsd.targets.lanes import PassMeasure
from oocsd.tree.segment import Segment

COUNTERS: dict[str, Any] = {"bitmap": BitmapCounter, "fptree": FpTreeCounter}

_JOBS_PER_THREAD = 4
_LEAST_JOB_WORK = 30_000_000  # candidates times leaves; less than this is not worth a thread's time
_CANDIDATES_PER_BITMAP = 100
_LEAST_CANDIDATES = 64  # reading a segment costs about as much

Done = Callable[[float], None]


@dataclass(frozen=True)
class Request:
    counter: str
    items: ItemTable
    batch: Batch | CubePlan  # the cells of cubes are counted as candidates are
    measure: PassMeasure

    @property
    def parts(self) -> int:
        """The nodes or cubes, which threads can share out."""
        return len(self.batch.shapes.axes if isinstance(self.batch, CubePlan) else self.batch.paths)

    @property
    def size(self) -> int:
        return (
            int(self.batch.shapes.starts[-1]) if isinstance(self.batch, CubePlan) else len(self.batch.items)
        )

    def make_counter(self, leaves: int, stop: np.ndarray) -> Any:
        if isinstance(self.batch, CubePlan):
            return CubeCounter(self.batch.shapes, self.measure, stop)
        return COUNTERS[self.counter](self.items, self.batch, leaves, stop)

    def zeros(self) -> np.ndarray:
        return np.zeros((self.measure.lanes, self.size), np.int64)

    def load(self, segment: Segment, reads: Reads) -> Any:
        reader = self.batch if isinstance(self.batch, CubePlan) else COUNTERS[self.counter]
        return reader.prepare(segment.load(reads.load), self.items, self.measure)


def count_on_threads(
    request: Request,
    segments: Sequence[Segment],
    threads: int,
    stop: np.ndarray,
    done: Done = lambda share: None,
) -> tuple[np.ndarray, Reads, int]:
    """Returns the counts, what was read, and the threads that were used."""
    leaves = max(segment.leaves for segment in segments)
    work = max(request.size, _LEAST_CANDIDATES) * sum(
        segment.leaves + 2000 * request.measure.lanes for segment in segments
    )
    wanted = min(_JOBS_PER_THREAD * threads, work // _LEAST_JOB_WORK) if threads > 1 else 1
    # With too few segments to go round, each is read once and its nodes are shared out.
    # Each slice makes the items' bitmaps anew, so there are more than threads only for many candidates an item.
    most = max(threads, request.size // (_CANDIDATES_PER_BITMAP * len(request.items.column)))
    slices = max(1, min(min(wanted, most) // len(segments), request.parts))
    edges = np.arange(slices + 1) * request.parts // slices
    reads = Reads()
    jobs: SimpleQueue[tuple[Segment, Any, np.ndarray]] = SimpleQueue()
    for segment in segments:
        loaded = request.load(segment, reads) if slices > 1 else None
        for place in range(slices):
            jobs.put((segment, loaded, edges[place : place + 2]))
    share = 1 / jobs.qsize()

    def work_through() -> tuple[np.ndarray, Reads]:
        counter = request.make_counter(leaves, stop)
        counts, own_reads = request.zeros(), Reads()
        try:
            while not stop[0]:
                segment, loaded, parts = jobs.get_nowait()
                counter.count(loaded or request.load(segment, own_reads), parts, counts)
                done(share)
        except Empty:
            pass
        except BaseException:
            stop[0] = 1
            raise
        return counts, own_reads

    threads = max(1, min(threads, wanted, jobs.qsize()))
    with ThreadPoolExecutor(threads) as pool:
        others = [pool.submit(work_through) for _ in range(threads - 1)]
        counts, own_reads = work_through()
    reads.add(own_reads)
    for other_counts, other_reads in (other.result() for other in others):
        counts += other_counts
        reads.add(other_reads)
    return counts, reads, threads


def count_on_workers(
    request: Request, segments: Sequence[Segment], workers: Workers, stop: np.ndarray, done: Done
) -> tuple[np.ndarray, Reads, int]:
    threads = min(workers.threads, len(segments))
    groups = min(2 * threads, len(segments))
    counts, reads = request.zeros(), Reads()
    tasks = [(request, segments[group::groups]) for group in range(groups)]
    for task_counts, task_reads, _ in workers.map(_count_task, tasks, stopped=lambda: bool(stop[0])):
        counts += task_counts
        reads.add(task_reads)
        done(1 / groups)
    return counts, reads, threads


def _count_task(request: Request, segments: Sequence[Segment]) -> tuple[np.ndarray, Reads, int]:
    return count_on_threads(request, segments, 1, np.zeros(1, np.uint8))
