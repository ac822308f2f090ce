"""Temporary files that do not outlive their use, and output files that appear whole."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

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


def check_output(path: Path, suffixes: Iterable[str], sources: Collection[Path]) -> None:
    """Refuse an output that could not be written, or that is a source or would become part of one."""
    if path.suffix.lower() not in suffixes:
        raise UsageError(f"cannot write {path}: its name must end in {' or '.join(suffixes)}")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise UsageError(f"will not write over {path}: it is a source")
    is_inside = any(source.is_dir() and path.resolve().is_relative_to(source.resolve()) for source in sources)
    if is_inside and path.suffix.lower() in {source.suffix.lower() for source in sources}:
        raise UsageError(f"will not write {path}: in that folder it would be read as data next time")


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
