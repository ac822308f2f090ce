"""From a table to segments, part by part, here or on Dask's workers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from oocsd.encoding.bins import Coded
from oocsd.encoding.encode import Chunk, RowCoder
from oocsd.readers.database import Engine, explained
from oocsd.readers.remote import Location
from oocsd.readers.table import Table
from oocsd.readers.view import View
from oocsd.runtime import Runtime
from oocsd.runtime.memory import MB, release_freed_memory
from oocsd.runtime.progress import Advance, progress
from oocsd.targets.totals import Totals
from oocsd.tree import growth
from oocsd.tree.forest import Forest, SegmentKeeper
from oocsd.tree.schema import Schema
from oocsd.tree.segment import Segment
from oocsd_storage import Shard

# A part is what one task reads, and what an interrupted build does again.
PART_ROWS = 1 << 24  # a few seconds of work
_PART_CELLS = 1 << 31  # so that a part of a wide table takes no longer

_GROWING_BYTES_PER_THREAD = 60 * MB  # a full segment's codes, and their sorted copies


@dataclass(frozen=True)
class BuiltPart:
    segments: list[Segment]
    totals: Totals
    shards: list[Shard]

    def added_to(self, forest: Forest) -> Forest:
        return Forest(forest.schema, forest.totals + self.totals, (*forest.segments, *self.segments))


@dataclass(frozen=True)
class ForestBuilder:
    """All that a worker needs in order to turn a part into segments."""

    engine: Engine
    view: View
    schema: Schema
    folder: Path
    durable: bool
    first_source: int | None = None  # the number that a store gives the table's first file
    piece_rows: float = math.inf
    coded: Coded = field(default_factory=dict)  # the parts use it up in turn
    keeps_samples: bool = False
    keeps_order: bool = True  # of the rows, on which seeded samples depend

    def build_parts(self, runtime: Runtime, first_part: int = 0, room: int = 0) -> Iterator[BuiltPart]:
        """One outcome for each part. Segments stay in RAM while `room` bytes last."""
        columns = len(self.schema.columns)
        parts = self.view.table.parts(
            growth.segment_capacity(self.schema), min(PART_ROWS, _PART_CELLS // columns)
        )[first_part:]
        threads = max(1, min(runtime.threads, runtime.budget.stage // 2 // _GROWING_BYTES_PER_THREAD))
        with progress("Building trees", sum(part.rows for part in parts)) as advance:
            if runtime.workers:
                tasks = [(self._for_part(part, threads=1),) for part in parts]
                for part, built in zip(parts, runtime.workers.map(_build_on_worker, tasks)):
                    advance(part.rows)
                    yield built
                return
            for part in parts:
                release_freed_memory()
                keeper = SegmentKeeper(self.folder, room, self.durable)
                yield self._for_part(part, self.engine.threads).grow(keeper, threads, advance)
                room = keeper.room

    def build(self, runtime: Runtime, room: int) -> Forest:
        forest = Forest(self.schema, Totals(), ())
        for part in self.build_parts(runtime, room=room):
            forest = part.added_to(forest)
        return forest

    def grow(self, keeper: SegmentKeeper, threads: int, advance: Advance) -> BuiltPart:
        capacity = growth.segment_capacity(self.schema)

        def chunks() -> Iterator[Chunk]:
            with self.engine.connect() as database, explained("cannot read the source"):
                coder = RowCoder(database, self.view, self.schema, capacity, self.coded, self.keeps_order)
                for chunk in coder.chunks():
                    advance(len(chunk[0]))
                    yield chunk

        grower = growth.Grower(self.schema, self.first_source, self.piece_rows, self.keeps_samples)
        segments, totals = grower.grow(chunks(), keeper, threads)
        return BuiltPart(segments, totals, keeper.writer.shards)

    def _for_part(self, part: Table, threads: int) -> "ForestBuilder":
        engine, view = replace(self.engine, threads=threads), replace(self.view, table=part)
        first = self.first_source
        return replace(
            self,
            engine=engine,
            view=view,
            first_source=None if first is None else first + self._places[part.files[0].path],
        )

    @cached_property
    def _places(self) -> dict[Location, int]:
        return {file.path: place for place, file in enumerate(self.view.table.files)}


def _build_on_worker(builder: ForestBuilder) -> BuiltPart:
    return builder.grow(
        SegmentKeeper(builder.folder, durable=builder.durable), threads=1, advance=lambda rows: None
    )
