"""Writing to a store such that a crash at any moment leaves the old store or the new one.

New shards get new names, so they harm nothing. The journal lists the parts that are done. Replacing the
manifest is the one step that changes what readers see.
"""

import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import xxhash

from oocsd.errors import StoreError
from oocsd.readers.database import Engine
from oocsd.readers.view import View
from oocsd.runtime import Runtime
from oocsd.store.building import ForestBuilder
from oocsd.store.manifest import FORMAT, Manifest
from oocsd.text import counted
from oocsd_storage import DamageError, Folder

_SLOW_JOURNAL_SECONDS = 1.0


@dataclass
class Job:
    folder: Folder
    name: str  # the same command on the same data has the same name
    manifest: Manifest | None = None  # None until the job is started or resumed
    parts_done: int = 0
    notes: tuple[str, ...] = ()

    @classmethod
    def resume(cls, folder: Folder, recipe: tuple) -> "Job":
        """The interrupted run of the same recipe, or else a job that has yet to start."""
        name = xxhash.xxh3_128_hexdigest(ascii((FORMAT, recipe)).encode())
        with suppress(FileNotFoundError, DamageError):  # then there is nothing to go on from
            journal = folder.journal.read()
            if journal["job"] == name:
                manifest = Manifest.from_dict(journal["manifest"], folder.path)
                for shard in manifest.shards:
                    shard.check_size(folder.path)
                note = f"Resumed an interrupted run, with {counted(manifest.forest.totals.rows, 'row')} already stored."
                return cls(folder, name, manifest, journal["parts_done"], (note,))
        return cls(folder, name)

    def start(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.folder.journal.remove()
        _sweep(self.folder)

    def finish(self, engine: Engine, view: View, runtime: Runtime) -> Manifest:
        assert self.manifest is not None
        manifest, schema = self.manifest, self.manifest.forest.schema
        builder = ForestBuilder(engine, view, schema, self.folder.path.absolute(), durable=True)
        next_entry = 0.0
        for done, part in enumerate(builder.build_parts(runtime, self.parts_done), self.parts_done + 1):
            forest = part.added_to(manifest.forest)
            schema.target.check_totals(forest.totals)
            manifest = replace(manifest, forest=forest, shards=(*manifest.shards, *part.shards))
            if (started := time.monotonic()) >= next_entry:
                self.folder.journal.write(
                    {"job": self.name, "parts_done": done, "manifest": manifest.to_dict()}
                )
                # The journal of a huge store is slow to write, and must not come to dominate.
                if (seconds := time.monotonic() - started) > _SLOW_JOURNAL_SECONDS:
                    next_entry = started + 10 * seconds
        self.folder.manifest.write(manifest.to_dict())
        self.folder.journal.remove()
        return manifest


@contextmanager
def writing(folder: Folder, runtime: Runtime) -> Iterator[Engine]:
    """Hold the lock, and clear away what this writer or a dead one leaves behind."""
    existed = folder.path.exists()
    with folder.writing():
        shutil.rmtree(folder.scratch, ignore_errors=True)
        _sweep(folder)
        folder.scratch.mkdir()
        try:
            yield Engine.within(runtime, folder.scratch.absolute())
        finally:
            shutil.rmtree(folder.scratch, ignore_errors=True)
            _sweep(folder)
            if not folder.manifest.exists() and not folder.journal.exists():
                folder.lock.unlink(missing_ok=True)
                if not existed and not any(folder.path.iterdir()):
                    folder.path.rmdir()


def _sweep(folder: Folder) -> None:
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
