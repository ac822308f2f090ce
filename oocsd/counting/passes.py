"""One pass: counts summed over some segments, on threads or as Dask's tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from oocsd.counting.items import Batch, ItemTable
from oocsd.counting.meter import Reads
from oocsd.runtime.dask import Workers
from oocsd.targets.lanes import PassMeasure
from oocsd.tree.loading import Loaded
from oocsd.tree.segment import Segment

_JOBS_PER_THREAD = 4  # so that threads finish at about the same time
_LEAST_JOB_WORK = 30_000_000  # candidates times leaves; less than this is not worth a thread's time
_CANDIDATES_PER_BITMAP = 100  # which repay making an item's bitmap once more
_LEAST_CANDIDATES = 64  # reading a segment costs about as much
_LEAVES_PER_LANE = 2000  # a lane's runs cost about as much as so many more leaves in each segment

Done = Callable[[float], None]  # is told each further share of a pass
# Takes what `Pass.prepare` gave, the first and the end of some parts, and the counts to add to.
CountSegment = Callable[[Any, np.ndarray, np.ndarray], None]


@dataclass(frozen=True)
class Pass(ABC):
    """What is to be counted, and how. It travels to Dask's workers."""

    items: ItemTable
    measure: PassMeasure

    @property
    @abstractmethod
    def offsets(self) -> np.ndarray:
        """Where the counts of each part begin, and where the last ends. Threads share out the parts."""

    @abstractmethod
    def prepare(self, loaded: Loaded) -> Any:
        """A segment, as the kernel reads it."""

    @abstractmethod
    def for_thread(self, leaves: int, stop: np.ndarray) -> CountSegment:
        """The kernel, with room of its own for segments of up to so many leaves."""

    def zeros(self) -> np.ndarray:
        return np.zeros((self.measure.lanes, self.offsets[-1]), np.int64)


@dataclass(frozen=True)
class BatchPass(Pass):
    """Its parts are the nodes of a batch."""

    batch: Batch

    @property
    def offsets(self) -> np.ndarray:
        return self.batch.offsets


def count_on_threads(
    work: Pass, segments: Sequence[Segment], threads: int, stop: np.ndarray, done: Done = lambda share: None
) -> tuple[np.ndarray, Reads, int]:
    """Returns the counts, what was read, and the threads that were used."""
    size, parts = int(work.offsets[-1]), len(work.offsets) - 1
    leaves = sum(one.leaves + _LEAVES_PER_LANE * work.measure.lanes for one in segments)
    worthwhile = max(size, _LEAST_CANDIDATES) * leaves // _LEAST_JOB_WORK
    wanted = min(_JOBS_PER_THREAD * threads, worthwhile) if threads > 1 else 1
    # With too few segments to go round, each is read once and its parts are shared out.
    # Each slice makes the items' bitmaps anew, so there are more than threads only for many candidates an item.
    most = max(threads, size // (_CANDIDATES_PER_BITMAP * len(work.items.column)))
    slices = max(1, min(min(wanted, most) // len(segments), parts))
    edges, reads = np.arange(slices + 1) * parts // slices, Reads()
    columns = np.flatnonzero(np.bincount(work.items.column)).tolist()
    apart = -(-len(segments) // threads)
    jobs: SimpleQueue[tuple[Segment, Any, np.ndarray]] = SimpleQueue()
    # Neighbours share a file, which only one thread can read at a time.
    for segment in (one for start in range(apart) for one in segments[start::apart]):
        shared = work.prepare(segment.load(reads.load, columns)) if slices > 1 else None
        for place in range(slices):
            jobs.put((segment, shared, edges[place : place + 2]))
    share = 1 / jobs.qsize()

    def work_through() -> tuple[np.ndarray, Reads]:
        count = work.for_thread(max(one.leaves for one in segments), stop)
        counts, own_reads = work.zeros(), Reads()
        try:
            while not stop[0]:
                segment, shared, chosen = jobs.get_nowait()
                count(shared or work.prepare(segment.load(own_reads.load, columns)), chosen, counts)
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
    work: Pass, segments: Sequence[Segment], workers: Workers, stop: np.ndarray, done: Done
) -> tuple[np.ndarray, Reads, int]:
    threads = min(workers.threads, len(segments))
    groups = min(2 * threads, len(segments))
    counts, reads = work.zeros(), Reads()
    tasks = [(work, segments[group::groups], 1, np.zeros(1, np.uint8)) for group in range(groups)]
    for task_counts, task_reads, _ in workers.map(count_on_threads, tasks, stopped=lambda: bool(stop[0])):
        counts += task_counts
        reads.add(task_reads)
        done(1 / groups)
    return counts, reads, threads
