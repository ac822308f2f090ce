"""A store's folder: shards, the manifest that makes them a store, and the journal of unfinished work."""

import json
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from oocsd_storage.errors import StorageError, damage
from oocsd_storage.shards import SHARD_PATTERN


@dataclass(frozen=True)
class Document:
    """A JSON file behind a checksum line, replaced by atomic rename.

    It stays outside LMDB, where a flipped bit can silently bring back an earlier transaction.
    """

    path: Path

    @property
    def draft(self) -> Path:
        return self.path.with_name("draft.oocsd")

    def exists(self) -> bool:
        return self.path.is_file()

    def read(self) -> dict[str, Any]:
        checksum, _, body = self.path.read_bytes().partition(b"\n")
        if checksum != xxhash.xxh3_64_hexdigest(body).encode():
            raise damage(self.path, "fails its checksum")
        return json.loads(body)

    def write(self, content: dict[str, Any]) -> None:
        body = json.dumps(content, separators=(",", ":")).encode()
        self.draft.unlink(missing_ok=True)  # in a store from elsewhere, it may be a link to any file
        with open(self.draft, "xb") as file:
            file.write(xxhash.xxh3_64_hexdigest(body).encode() + b"\n" + body)
            file.flush()
            os.fsync(file.fileno())
        self._sync_folder()  # the shards that the content names must be there before it is
        os.replace(self.draft, self.path)
        self._sync_folder()

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)

    def _sync_folder(self) -> None:
        descriptor = os.open(self.path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest = Document(path / "manifest.oocsd")
        self.journal = Document(path / "journal.oocsd")
        self.scratch = path / "scratch.oocsd"
        self.lock = path / "lock.oocsd"

    def is_store(self) -> bool:
        """True for a finished store, and for one that a writer began."""
        return self.manifest.exists() or self.lock.exists() or any(self.path.glob(SHARD_PATTERN))

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the one writer's lock. The system frees it if the process dies."""
        import filelock

        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.lock).acquire(blocking=False)
        except filelock.Timeout:
            raise StorageError(f"another process is writing to {self.path}; wait until it ends") from None
        with held:
            yield

    def sweep(self, keep: Collection[str]) -> None:
        """Remove every shard but those named. Only the writer may call this."""
        self.manifest.draft.unlink(missing_ok=True)
        for path in self.path.glob(SHARD_PATTERN):
            if path.name not in keep:
                path.unlink()
