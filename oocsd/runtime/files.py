"""Temporary files that do not outlive their use, and output files that appear whole."""

import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import xxhash

from oocsd.errors import UsageError

_SCRATCH_PREFIX = "oocsd-scratch-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder under TMPDIR. Any that a killed process left there are removed first."""
    import filelock

    for lock in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*/in-use"):
        with suppress(OSError), filelock.FileLock(lock.with_name("lock"), blocking=False):
            shutil.rmtree(lock.parent)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        with filelock.FileLock(folder / "lock"):
            (folder / "in-use").touch()  # only now may others judge the folder by its lock
            yield folder


def checksum(path: Any) -> str:
    """Of a local or a remote file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


@dataclass(frozen=True)
class Place:
    """Where a new file would join a source: a folder, and patterns for the file's name."""

    folder: Path
    names: tuple[str, ...]
    is_deep: bool

    def would_take(self, path: Path) -> bool:
        parent = path.parent.resolve()
        is_here = parent.is_relative_to(self.folder) if self.is_deep else parent == self.folder
        return is_here and any(fnmatchcase(path.name.lower(), name.lower()) for name in self.names)


@dataclass(frozen=True)
class Inputs:
    """What an output must keep clear of."""

    files: tuple[Path, ...] = ()
    places: tuple[Place, ...] = ()


def check_output(path: Path, suffixes: Iterable[str], inputs: Inputs) -> None:
    """Refuse an output that could not be written, or that is a source or would become part of one."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs.files):
        raise UsageError(f"will not write over {path}: it is a source")
    if any(place.would_take(one) for place in inputs.places for one in (path, path.resolve())):
        raise UsageError(f"will not write {path}: there it would be read as data next time")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yields a draft to write, which takes the place of `path` only if all goes well."""
    path = path.resolve()
    draft = path.with_name(f".oocsd-{uuid.uuid4().hex[:8]}{path.suffix.lower()}")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)
