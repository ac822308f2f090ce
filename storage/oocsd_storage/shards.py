"""Shards: LMDB files that one writer fills in one transaction, and that never change again."""

import hashlib
import threading
import uuid
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import lmdb
import numpy as np
import xxhash

from oocsd_storage.blocks import DataBlock
from oocsd_storage.errors import StorageError, damage

# LMDB keeps a transaction's pages in RAM until it commits, so this is also a writer's memory.
SHARD_BYTES = 8 << 20
SHARD_PATTERN = "shard-" + "[0-9a-f]" * 32 + ".mdb"

# Engine 1 raises on a truncated file, where 0.9 dies of SIGBUS. Write-once files need no locks.
_ENGINE: dict[str, Any] = {"lib_version": 1, "subdir": False, "lock": False}

# LMDB lets a process open a file only once at a time.
_open_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


@dataclass(frozen=True)
class Shard:
    name: str
    size: int
    checksum: str

    def check_size(self, folder: Path) -> None:
        path = folder / self.name
        if not path.exists():
            raise damage(path, "is missing")
        if path.stat().st_size != self.size:
            raise damage(path, f"has {path.stat().st_size:,} bytes where {self.size:,} were written")

    def verify(self, folder: Path) -> None:
        """Check every byte of the file, LMDB's own pages included."""
        self.check_size(folder)
        if _file_checksum(folder / self.name) != self.checksum:
            raise damage(folder / self.name, "fails its checksum")


@dataclass(frozen=True)
class ShardBlock(DataBlock):
    is_in_memory: ClassVar[bool] = False

    path: Path
    key: int
    checksum: str

    def read(self) -> memoryview:
        """Copy the block out and close the file, since mapped pages count as resident memory."""
        try:
            with (
                _open_locks[self.path.name],
                lmdb.open(str(self.path), readonly=True, **_ENGINE) as environment,
                environment.begin(buffers=True) as transaction,
            ):
                # numpy copies without holding the interpreter's lock, so threads read side by side.
                data = np.frombuffer(transaction.get(_key(self.key), b""), np.uint8).copy().data.toreadonly()
        except lmdb.Error as error:
            if not self.path.exists():
                raise StorageError(
                    f"the store {self.path.parent} was changed or removed while in use; run this again"
                ) from error
            raise damage(self.path, f"cannot be read ({str(error).rpartition(': ')[2]})") from error
        if xxhash.xxh3_64_hexdigest(data) != self.checksum:
            raise damage(self.path, "fails its checksum")
        return data


class ShardWriter:
    """Gathers blocks into new shards. They can be read once `flush` has returned."""

    def __init__(self, folder: Path, durable: bool = True) -> None:
        self.shards: list[Shard] = []
        self._folder = folder
        self._durable = durable
        self._start_shard()

    def add(self, data: bytes) -> ShardBlock:
        block = ShardBlock(len(data), self._path, len(self._waiting), xxhash.xxh3_64_hexdigest(data))
        self._waiting.append(data)
        self._waiting_bytes += len(data)
        if self._waiting_bytes >= SHARD_BYTES:
            self.flush()
        return block

    def flush(self) -> None:
        if not self._waiting:
            return
        room = self._waiting_bytes + (len(self._waiting) + 16) * (128 << 10)
        try:
            with (
                lmdb.open(str(self._path), map_size=room, sync=self._durable, mode=0o666, **_ENGINE) as file,
                file.begin(write=True) as transaction,
            ):
                for key, data in enumerate(self._waiting):
                    transaction.put(_key(key), data)
        except lmdb.Error as error:
            cause = str(error).rpartition(": ")[2]
            raise StorageError(f"cannot write to {self._folder}: {cause}; is the disk full?") from error
        self.shards.append(Shard(self._path.name, self._path.stat().st_size, _file_checksum(self._path)))
        self._start_shard()

    def _start_shard(self) -> None:
        self._path = self._folder / f"shard-{uuid.uuid4().hex}.mdb"
        self._waiting: list[bytes] = []
        self._waiting_bytes = 0


def _key(number: int) -> bytes:
    return number.to_bytes(4, "big")


def _file_checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
