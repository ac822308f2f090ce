"""The cost meter: every count and every estimate is charged here."""

import time
from dataclasses import dataclass

from oocsd_storage import Arrays, Block


@dataclass
class Reads:
    bytes_scanned: int = 0  # in RAM or on disk
    bytes_read: int = 0  # from disk
    seconds: float = 0.0  # summed over threads

    def load(self, block: Block) -> Arrays:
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
class Meter:
    declared_io_cost: float = 0.0  # seconds per MB; it steers choices and is never added to a measured time
    nodes: int = 0  # descriptions counted
    expanded: int = 0  # descriptions whose refinements were counted
    passes: int = 0
    bytes_scanned: int = 0
    bytes_read: int = 0
    count_seconds: float = 0.0
    io_seconds: float = 0.0
    estimates: int = 0
    estimate_seconds: float = 0.0
    popcounts: float = (
        2e10  # candidates times leaves. It starts with a guess, which the first large pass outweighs
    )
    popcount_seconds: float = 0.014  # summed over threads

    def charge_pass(self, seconds: float, reads: Reads, threads: int) -> None:
        io_seconds = min(seconds, reads.seconds / threads)
        self.passes += 1
        self.bytes_scanned += reads.bytes_scanned
        self.bytes_read += reads.bytes_read
        self.io_seconds += io_seconds
        self.count_seconds += seconds - io_seconds

    def charge_popcounts(self, count: int, seconds: float) -> None:
        self.popcounts += count
        self.popcount_seconds += seconds

    @property
    def seconds_per_popcount(self) -> float:
        return self.popcount_seconds / self.popcounts

    def charge_estimates(self, count: int, seconds: float) -> None:
        self.estimates += count
        self.estimate_seconds += seconds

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
