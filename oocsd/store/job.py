"""Writing to a store such that a crash at any moment leaves the old store or the new one.

New shards get new names, so they harm nothing. The journal lists the parts that are done. Replacing the
manifest is the one step that changes what readers see.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import xxhash

from oocsd.columns.types import DATE_KINDS
from oocsd.encoding.bins import Coded
from oocsd.readers.database import Engine
from oocsd.readers.view import View
from oocsd.runtime import Runtime
from oocsd.store.building import ForestBuilder
from oocsd.store.locking import sweep
from oocsd.store.manifest import FORMAT, Manifest
from oocsd.store.rewriting import with_schema
from oocsd.text import counted
from oocsd.tree.growth import LEAST_PIECE
from oocsd.tree.schema import Schema
from oocsd_storage import DamageError, Folder

_SLOW_JOURNAL_SECONDS = 1.0  # a huge store's. Then it is written seldom enough to take a tenth of the time
LONG_STORE_ROWS = 4_000_000  # it keeps samples. Those of a shorter one would be smaller than a search needs
_LEAST_SEGMENTS = 128  # so that a filter for one day or file reads about 1% of the store
_MANY_FILES = 20  # fewer are seldom filtered by


@dataclass(frozen=True)
class Job:
    """Adding the rows of the manifest's last sources to it. A build starts from one without rows."""

    folder: Folder
    name: str  # the same command on the same data has the same name
    manifest: Manifest
    notes: Sequence[str]
    parts_done: int = 0

    @classmethod
    def begin(
        cls, folder: Folder, recipe: tuple, profile: Callable[[], tuple[Manifest, Schema, list[str]]]
    ) -> "Job":
        """The interrupted run of the same recipe, or else a new one.

        `profile` gives the manifest to add to, the schema that covers the new rows too, and notes.
        """
        name = xxhash.xxh3_128_hexdigest(ascii((FORMAT, recipe)).encode())
        with suppress(FileNotFoundError, DamageError):  # then there is nothing to go on from
            journal = folder.journal.read()
            if journal["job"] == name:
                manifest = Manifest.from_dict(journal["manifest"], folder.path)
                for shard in manifest.shards:
                    shard.check_size(folder.path)
                note = f"Resumed an interrupted run, with {counted(manifest.forest.totals.rows, 'row')} already stored."
                return cls(folder, name, manifest, [note], journal["parts_done"])
        manifest, schema, notes = profile()
        folder.journal.remove()
        sweep(folder)  # before any shard is written that no journal lists yet
        return cls(folder, name, with_schema(manifest, schema, folder.path), notes)

    def finish(self, engine: Engine, view: View, runtime: Runtime, coded: Coded) -> Manifest:
        manifest, schema = self.manifest, self.manifest.forest.schema
        first_source = manifest.sources[-len(view.table.files)].number if schema.is_open else None
        builder = ForestBuilder(
            engine,
            view,
            schema,
            self.folder.path.absolute(),
            True,
            first_source,
            _piece_rows(manifest),
            coded,
            keeps_samples=sum(source.rows for source in manifest.sources) >= LONG_STORE_ROWS
            and engine.budget.has_room_for("numba"),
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
                if (seconds := time.monotonic() - started) > _SLOW_JOURNAL_SECONDS:
                    next_entry = started + 10 * seconds
        self.folder.manifest.write(manifest.to_dict())
        self.folder.journal.remove()
        return manifest


def _piece_rows(manifest: Manifest) -> float:
    """A store of dates or of many files is cut into enough segments that a filter can pass over most of them."""
    schema, sources = manifest.forest.schema, manifest.sources
    has_dates = any(column.kind in DATE_KINDS for column in schema.columns)
    if not schema.is_open or not (has_dates or len(sources) >= _MANY_FILES):
        return math.inf
    return max(LEAST_PIECE, sum(source.rows for source in sources) // _LEAST_SEGMENTS)
