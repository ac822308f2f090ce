"""The cost meter: every count and every estimate is charged here."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from oocsd.counting.items import Batch
from oocsd_storage import Arrays, DataBlock


@dataclass
class Reads:
    bytes_scanned: int = 0  # in RAM or on disk
    bytes_read: int = 0  # from disk
    seconds: float = 0.0  # summed over threads

    def load(self, block: DataBlock) -> Arrays:
        started = time.perf_counter()
        arrays = block.load()
        self.bytes_scanned += block.size
        if not block.is_in_memory:
            self.bytes_read += block.size
            self.seconds += time.perf_counter() - started
        return arrays

    def add(self, other: "Reads") -> None:
        self.bytes_scanned += other.bytes_scanned
        self.bytes_read += other.bytes_read
        self.seconds += other.seconds


@dataclass
class NodeCounts:
    """What happened to a search's descriptions of one length."""

    counted: int = 0
    kept: int = 0  # not pruned when they were counted
    expanded: int = 0  # still not pruned when their turn came, so that their refinements were counted


@dataclass
class Meter:
    declared_io_cost: float = 0.0  # seconds per MB; it steers choices and is never added to a measured time
    by_length: defaultdict[int, NodeCounts] = field(default_factory=lambda: defaultdict(NodeCounts))
    passes: int = 0
    bytes_scanned: int = 0
    bytes_read: int = 0
    count_seconds: float = 0.0
    io_seconds: float = 0.0
    estimates: int = 0
    estimate_seconds: float = 0.0

    def charge_pass(self, seconds: float, reads: Reads, threads: int) -> None:
        io_seconds = min(seconds, reads.seconds / threads)
        self.passes += 1
        self.bytes_scanned += reads.bytes_scanned
        self.bytes_read += reads.bytes_read
        self.io_seconds += io_seconds
        self.count_seconds += seconds - io_seconds

    def charge_batch(self, batch: Batch) -> None:
        self.by_length[batch.length].counted += len(batch.items)
        self.by_length[batch.length - 1].expanded += len(batch.paths)

    def charge_estimates(self, count: int, seconds: float) -> None:
        self.estimates += count
        self.estimate_seconds += seconds

    @property
    def nodes(self) -> int:
        return sum(one.counted for one in self.by_length.values())

    @property
    def expanded(self) -> int:
        return sum(one.expanded for one in self.by_length.values())

    @property
    def counting_per_node(self) -> float:
        return self.count_seconds / max(1, self.expanded)

    @property
    def io_per_pass(self) -> float:
        return max(self.io_seconds, self.declared_io_cost * self.bytes_scanned / 1e6) / max(1, self.passes)

    @property
    def charged_seconds(self) -> float:
        return self.count_seconds + self.io_per_pass * self.passes

    def node_charge(self, batch_size: int) -> float:
        """What it costs to expand one node. The nodes of a batch share its pass."""
        return self.counting_per_node + self.io_per_pass / batch_size
