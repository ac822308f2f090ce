"""The one writer of a store, and clearing up after it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from oocsd.errors import StoreError
from oocsd.store.manifest import Manifest, open_store
from oocsd_storage import DamageError, Folder


@contextmanager
def writing(folder: Folder) -> Iterator[Path]:
    """Hold the lock, and clear away what this writer or a dead one leaves behind. Yields a scratch folder."""
    existed = folder.path.exists()
    with folder.writing():
        shutil.rmtree(folder.scratch, ignore_errors=True)
        sweep(folder)
        folder.scratch.mkdir()
        try:
            yield folder.scratch.absolute()
        finally:
            shutil.rmtree(folder.scratch, ignore_errors=True)
            sweep(folder)
            if not folder.manifest.exists() and not folder.journal.exists():
                folder.lock.unlink(missing_ok=True)
                if not existed and not any(folder.path.iterdir()):
                    folder.path.rmdir()


@contextmanager
def changing(path: Path) -> Iterator[tuple[Manifest, Path]]:
    """The same for a store that exists. It also yields the manifest, as it is once the lock is held."""
    open_store(path)  # before the lock, which would leave a file in a folder that is no store
    with writing(Folder(path)) as scratch:
        yield open_store(path), scratch


def sweep(folder: Folder) -> None:
    """Remove the shards that neither the manifest nor the journal lists."""
    keep = set()
    try:
        if folder.manifest.exists():
            keep |= {shard.name for shard in Manifest.from_dict(folder.manifest.read(), folder.path).shards}
    except (DamageError, StoreError):
        return  # what it lists is unknown, so everything stays until a new manifest replaces it
    with suppress(FileNotFoundError, DamageError):
        keep |= {shard["name"] for shard in folder.journal.read()["manifest"]["shards"]}
    folder.sweep(keep)
