"""Writing to a store such that a crash at any moment leaves the old store or the new one.

New shards get new names, so they harm nothing. The journal lists the parts that are done. Replacing the
manifest is the one step that changes what readers see.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import xxhash

from oocsd.columns.types import DATE_KINDS
from oocsd.readers.database import Engine
from oocsd.readers.view import View
from oocsd.runtime import Runtime
from oocsd.store.building import ForestBuilder
from oocsd.store.locking import sweep
from oocsd.store.manifest import FORMAT, Manifest
from oocsd.text import counted
from oocsd.tree.growth import LEAST_PIECE
from oocsd_storage import DamageError, Folder

_SLOW_JOURNAL_SECONDS = 1.0
_LEAST_SEGMENTS = 128
_MANY_FILES = 20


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

    def start(self, first_manifest: Callable[[], Manifest]) -> None:
        """What an earlier job left is cleared away before the manifest is made, which may write shards."""
        self.folder.journal.remove()
        sweep(self.folder)
        self.manifest = first_manifest()

    def _piece_rows(self, view: View) -> float:
        """A store of dates or of many files is cut into enough segments that a filter can pass over most of them."""
        assert self.manifest is not None
        schema, sources = self.manifest.forest.schema, self.manifest.sources
        has_dates = any(column.kind in DATE_KINDS for column in schema.columns)
        if not schema.is_open or not (has_dates or len(sources) >= _MANY_FILES):
            return math.inf
        return max(LEAST_PIECE, sum(source.rows for source in sources) // _LEAST_SEGMENTS)

    def finish(self, engine: Engine, view: View, runtime: Runtime) -> Manifest:
        assert self.manifest is not None
        manifest, schema = self.manifest, self.manifest.forest.schema
        first_source = manifest.sources[-len(view.table.files)].number if schema.is_open else None
        builder = ForestBuilder(
            engine, view, schema, self.folder.path.absolute(), True, first_source, self._piece_rows(view)
        )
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
