"""The memory budget: one cap on the whole process, shared out among the stages."""

import math
import re
import sys
from dataclasses import dataclass

import psutil

from oocsd.errors import TooLittleMemory, UsageError
from oocsd.runtime.container import available_bytes

MB = 1_000_000

# Resident size that a library adds once it is loaded and has done some work. numba's covers compiling.
_LIBRARY_BYTES = {"numba": 150 * MB, "duckdb": 50 * MB, "pyarrow": 40 * MB}
_LEAST_WORKING_BYTES = 110 * MB  # with the libraries, this makes about 400MB the least budget
_SLACK_BYTES = 10 * MB  # so little fits in what earlier stages have freed
_ROOM_TO_KEEP_FREED = 1000 * MB  # each thread may then keep 64 MB that it has freed
_SHARE_OF_AVAILABLE = 0.6  # the rest is for other programs and the page cache


@dataclass(frozen=True)
class Budget:
    total: int
    working: int  # what is left once the interpreter and the libraries are paid for

    @property
    def resident_trees(self) -> int:
        """For segments that stay in RAM. This is held throughout; the other shares take turns."""
        return max(0, self.working - 2 * _LEAST_WORKING_BYTES) // 3 + self.working // 20

    @property
    def stage(self) -> int:
        """For reading, and after it for the search."""
        return self.working - self.resident_trees

    @property
    def free(self) -> int:
        return self.total - psutil.Process().memory_info().rss

    def threads_for(self, wanted: int, each: int) -> int:
        """As many as have room right now. What compiling and reading leave behind cannot be foreseen."""
        if self.free >= wanted * each:
            return wanted
        release_freed_memory()
        return max(1, min(wanted, self.free // each))

    def has_room_for(self, library: str) -> bool:
        """Whether one that was not planned for can be loaded and at work beside a stage."""
        return self.stage >= 3 * _LIBRARY_BYTES[library]

    def require(self, stage_bytes: int, purpose: str) -> None:
        if stage_bytes <= self.stage:
            return
        raise _too_small(self.total, self._total_for(stage_bytes), purpose)

    def require_more(self, stage_bytes: int, purpose: str) -> None:
        """As `require`, on top of all that the process holds now, such as what compiling has left behind."""
        self.require(stage_bytes, purpose)
        least = self.total - self.free + stage_bytes
        if stage_bytes > _SLACK_BYTES and least > self.total:
            raise _too_small(self.total, least, purpose)

    def outgrown(self, purpose: str) -> UsageError:
        """For work that turned out larger than could be foreseen."""
        return _too_small(self.total, self._total_for(2 * self.stage), purpose)

    def _total_for(self, stage_bytes: int) -> int:
        working = self.working
        while Budget(self.total, working).stage < stage_bytes:
            working += 5 * MB
        return self.total - self.working + working


def make_budget(memory: str | None, libraries: tuple[str, ...]) -> Budget:
    """`libraries` are the heavy ones that this run may yet load."""
    resident = psutil.Process().memory_info().rss
    fixed = resident + sum(_LIBRARY_BYTES[name] for name in libraries if name not in sys.modules)
    least = fixed + _LEAST_WORKING_BYTES
    if memory is None:
        available = available_bytes()
        total = min(resident + available, max(least, resident + int(available * _SHARE_OF_AVAILABLE)))
    else:
        total = parse_size(memory)
    if total < least:
        raise _too_small(total, least, "to work in")
    if total - fixed >= _ROOM_TO_KEEP_FREED:
        # Once glibc has freed so large a block, it reuses smaller ones. Fresh pages cost more than the work on them.
        bytes(32 * MB)
    return Budget(total, total - fixed)


def release_freed_memory() -> None:
    """What reading and compiling have freed would stay resident, and the search's threads cannot reuse it."""
    if hasattr(psutil, "heap_trim"):  # musl has no such call
        psutil.heap_trim()


def parse_size(text: str) -> int:
    match = re.fullmatch(r"([0-9]*\.?[0-9]+) *(?:([kmgt])(i)?)?b?", text.strip().lower())
    if not match:
        raise UsageError(f"--memory must be a size such as 512MB or 4GB, not {text!r}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def _too_small(total: int, least: int, purpose: str) -> UsageError:
    enough = math.ceil(least / (10 * MB) + 0.5) * 10  # a little over, as resident size varies between runs
    return TooLittleMemory(
        f"{total / MB:,.0f}MB of memory is too little {purpose}; use --memory {enough}MB or more"
    )
