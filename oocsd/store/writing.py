"""Building and appending, such that a crash at any moment leaves the old store or the new one.

New shards get new names, so they harm nothing. The journal lists the parts that are done. Replacing the
manifest is the one step that changes what readers see.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import xxhash

from oocsd.conditions import NUMBER_KINDS
from oocsd.errors import DataError, OocsdError, UsageError
from oocsd.ingest.database import Engine
from oocsd.ingest.profile import Profiler, as_in_store
from oocsd.ingest.sources import Source, find_sources
from oocsd.ingest.table import Table, open_table
from oocsd.ingest.view import View, open_view
from oocsd.options import Reading, Shape
from oocsd.runtime import Runtime
from oocsd.store.manifest import Manifest, SourceRecord, open_store
from oocsd.store.opening import schema_notes
from oocsd.store.planting import Planter
from oocsd.text import counted, listing
from oocsd.tree.fixed_point import SUM_LIMIT, out_of_range
from oocsd.tree.forest import Forest
from oocsd.tree.totals import Totals
from oocsd_storage import DamageError, Folder


def build_store(
    source: Any, path: Path, reading: Reading, shape: Shape, force: bool, runtime: Runtime
) -> list[str]:
    """Returns the notes."""
    notes: list[str] = []
    sources = find_sources(source, notes)
    folder = Folder(path)
    if path.exists() and not folder.is_store() and (not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} exists and is not an oocsd store, so even --force will not replace it")
    with _writing(folder, runtime) as engine:
        if folder.manifest.exists() and not force:
            raise UsageError(
                f"the store {path} exists; add to it with `oocsd append`, or replace it with --force"
            )
        options = reading.given() | shape.given()
        with engine.connect() as database:
            table = open_table(database, sources, reading, shape, engine.scratch, notes)
            view = open_view(database, table, shape.target, shape.where)
            records = _records(sources, table)

            def start() -> Manifest:
                schema = Profiler(database, engine, runtime, view).new_schema(shape, None, notes)
                return Manifest(Forest(schema, Totals(), ()), (), records, options)

            job = _Job.resume_or(folder, ("build", options, records), start)
        manifest = job.finish(engine, view, runtime)
    return [*schema_notes(manifest.forest.schema), *job.notes]


def append_to_store(path: Path, source: Any, reading: Reading, runtime: Runtime) -> list[str]:
    """Returns the notes."""
    notes: list[str] = []
    sources = find_sources(source, notes)
    open_store(path)  # before the lock leaves a file in a folder that is no store
    with _writing(Folder(path), runtime) as engine:
        old = open_store(path)
        known = {record.checksum for record in old.sources}
        records = {id(one): SourceRecord.of(one, one.path) for one in sources if one.format != "frame"}
        sources = _only_new(sources, records, old, notes)
        if not sources:
            return notes
        shape = _shape_of(old, sources[0].is_text)
        if sources[0].is_text:
            reading = replace(Reading(**_options_for(Reading, old)), **reading.given())
        with engine.connect() as database:
            table = open_table(database, sources, reading, shape, engine.scratch, notes)
            added = [
                records.get(id(one)) or SourceRecord.of(one, file.path)
                for one, file in zip(sources, table.files)
            ]
            files = tuple(file for file, record in zip(table.files, added) if record.checksum not in known)
            if len(files) < len(added):
                notes.append("Passed over a frame that is already in the store.")
            if not files:
                return notes
            new_records = tuple(record for record in added if record.checksum not in known)
            table = as_in_store(replace(table, files=files), old.forest.schema)
            view = open_view(database, table, shape.target, shape.where)

            def start() -> Manifest:
                schema = Profiler(database, engine, runtime, view).extended_schema(
                    old.forest.schema, shape.max_values
                )
                return replace(
                    old, forest=replace(old.forest, schema=schema), sources=old.sources + new_records
                )

            job = _Job.resume_or(Folder(path), ("append", reading.given(), old.shards, new_records), start)
        missing = (
            job.finish(engine, view, runtime).forest.schema.missing_targets
            - old.forest.schema.missing_targets
        )
    return notes + [f"Left out {counted(missing, 'row')} with a missing target."] * bool(missing) + job.notes


@dataclass
class _Job:
    folder: Folder
    name: str  # the same command on the same data has the same name
    manifest: Manifest
    parts_done: int
    notes: list[str]

    @classmethod
    def resume_or(cls, folder: Folder, recipe: tuple, start: Callable[[], Manifest]) -> "_Job":
        name = xxhash.xxh3_128_hexdigest(ascii(recipe).encode())
        with suppress(FileNotFoundError, DamageError):  # then there is nothing to go on from
            journal = folder.journal.read()
            if journal["job"] == name:
                manifest = Manifest.from_dict(journal["manifest"], folder.path)
                for shard in manifest.shards:
                    shard.check_size(folder.path)
                note = f"Resumed an interrupted run, with {counted(manifest.forest.totals.rows, 'row')} already stored."
                return cls(folder, name, manifest, journal["parts_done"], [note])
        manifest = start()
        folder.journal.remove()
        _tidy(folder)
        return cls(folder, name, manifest, 0, [])

    def finish(self, engine: Engine, view: View, runtime: Runtime) -> Manifest:
        manifest, schema = self.manifest, self.manifest.forest.schema
        planter = Planter(engine, view, schema, self.folder.path.absolute(), durable=True)
        for done, planted in enumerate(planter.plant(runtime, self.parts_done), self.parts_done + 1):
            manifest = replace(
                manifest, forest=planted.added_to(manifest.forest), shards=(*manifest.shards, *planted.shards)
            )
            if max(map(abs, manifest.forest.totals.sums), default=0) >= SUM_LIMIT:
                raise out_of_range(schema.target)
            self.folder.journal.write({"job": self.name, "parts_done": done, "manifest": manifest.to_dict()})
        self.folder.manifest.write(manifest.to_dict())
        self.folder.journal.remove()
        return manifest


@contextmanager
def _writing(folder: Folder, runtime: Runtime) -> Iterator[Engine]:
    existed = folder.path.exists()
    with folder.writing():
        shutil.rmtree(folder.scratch, ignore_errors=True)
        _tidy(folder)
        folder.scratch.mkdir()
        try:
            yield Engine.within(runtime, folder.scratch.absolute())
        finally:
            shutil.rmtree(folder.scratch, ignore_errors=True)
            _tidy(folder)
            if not folder.manifest.exists() and not folder.journal.exists():
                folder.lock.unlink(missing_ok=True)
                with suppress(OSError):  # it is not empty
                    if not existed:
                        folder.path.rmdir()


def _tidy(folder: Folder) -> None:
    """Remove the shards that neither the manifest nor the journal lists."""
    keep = set()
    try:
        if folder.manifest.exists():
            keep |= {shard.name for shard in Manifest.from_dict(folder.manifest.read(), folder.path).shards}
    except (DamageError, OocsdError):
        return  # what it lists is unknown, so everything stays until a new manifest replaces it
    with suppress(FileNotFoundError, DamageError):
        keep |= {shard["name"] for shard in folder.journal.read()["manifest"]["shards"]}
    folder.sweep(keep)


def _records(sources: list[Source], table: Table) -> tuple[SourceRecord, ...]:
    contents = (
        file.path if source.format == "frame" else source.path for source, file in zip(sources, table.files)
    )
    return tuple(SourceRecord.of(source, content) for source, content in zip(sources, contents))


def _only_new(
    sources: list[Source], records: dict[int, SourceRecord], old: Manifest, notes: list[str]
) -> list[Source]:
    known, paths = {record.checksum for record in old.sources}, {record.path for record in old.sources}
    new, repeated = [], []
    for source in sources:
        record = records.get(id(source))
        if record and record.checksum in known:
            repeated.append(source.path.name)
        elif record and record.path in paths:
            raise DataError(
                f"{source.path} is already in the store but has changed since; rebuild the store, "
                "or append the new rows under another name"
            )
        else:
            new.append(source)
    if repeated:
        notes.append(
            f"Passed over {counted(len(repeated), 'file')} already in the store: {listing(repeated)}."
        )
    return new


def _options_for(group: type, manifest: Manifest) -> dict[str, Any]:
    return {
        field.name: manifest.options[field.name] for field in fields(group) if field.name in manifest.options
    }


def _shape_of(manifest: Manifest, is_text: bool) -> Shape:
    """The store's own options. New text is read in the store's types, whatever it looks like."""
    schema = manifest.forest.schema
    shape = replace(
        Shape(**_options_for(Shape, manifest)), target=schema.target.name, exclude=schema.left_out
    )
    if not is_text:
        return shape
    kinds = {column.name: column.kind for column in schema.columns}
    if schema.target.name in schema.left_out:
        kinds[schema.target.name] = schema.target.kind
    labels = tuple(name for name, kind in kinds.items() if kind == "text")
    return replace(
        shape, categorical=labels, numeric=tuple(name for name in kinds if kinds[name] in NUMBER_KINDS)
    )
