"""The memory and cores that this process may really use, which Linux's control groups can limit."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

# By version of control groups: the files with limits, the file with usage, and the page cache within that.
_MEMORY_FILES = {
    2: (("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file")),
    1: (("memory.limit_in_bytes",), "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
}
_QUOTA_FILES = {2: ("cpu.max",), 1: ("cpu.cfs_quota_us", "cpu.cfs_period_us")}


def available_bytes(root: Path = Path("/")) -> int:
    """The page cache counts as free, since the kernel gives it up on demand."""
    rooms = [psutil.virtual_memory().available]
    for version, folder in _groups(root, "memory"):
        limit_files, usage_file, cache_entries = _MEMORY_FILES[version]
        for limit_file in limit_files:
            with suppress(OSError, ValueError):  # no such group here, or its limit is "max"
                statistics = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
                cache = sum(int(statistics.get(entry, 0)) for entry in cache_entries)
                used = int((folder / usage_file).read_text()) - cache
                rooms.append(int((folder / limit_file).read_text()) - used)
    return min(rooms)


def available_cores(root: Path = Path("/")) -> int:
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for version, folder in _groups(root, "cpu"):
        with suppress(OSError, ValueError):
            text = " ".join((folder / name).read_text() for name in _QUOTA_FILES[version])
            quota, period = map(int, text.split())
            if quota > 0:
                cores.append(math.ceil(quota / period))
    return min(cores)


def _groups(root: Path, controller: str) -> Iterator[tuple[int, Path]]:
    """The version and folder of this process's group, and of each group above it."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            version, top = (1, controller) if controllers else (2, "")
            own = Path(group.lstrip("/"))
            yield from ((version, root / "sys/fs/cgroup" / top / folder) for folder in (own, *own.parents))
