"""Building a store, and appending to one."""

from collections import defaultdict
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from oocsd.encoding.extension import as_in_store, extend_schema
from oocsd.encoding.profile import Profiler
from oocsd.errors import DataError, UsageError
from oocsd.options import Reading, Shape
from oocsd.readers.dataset import open_table
from oocsd.readers.sources import find_sources
from oocsd.readers.view import open_view
from oocsd.runtime import Runtime
from oocsd.store.job import Job, writing
from oocsd.store.manifest import Manifest, SourceRecord, open_store
from oocsd.text import counted, listing
from oocsd.tree.forest import Forest
from oocsd.tree.totals import Totals
from oocsd_storage import Folder


def build_store(
    source: Any, path: Path, reading: Reading, shape: Shape, force: bool, runtime: Runtime
) -> list[str]:
    """Returns the notes."""
    notes: list[str] = []
    sources, folder = find_sources(source, notes), Folder(path)
    if path.exists() and not folder.is_store() and (not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} exists and is not an oocsd store, so even --force will not replace it")
    with writing(folder, runtime) as engine:
        if folder.manifest.exists() and not force:
            raise UsageError(f"the store {path} exists; `oocsd append` adds to it, and --force replaces it")
        options = reading.given() | shape.given()
        with engine.connect() as database:
            table = open_table(database, sources, reading, shape, notes)
            view = open_view(database, table, shape.target, shape.where)
            records = tuple(SourceRecord.of(one, file.path) for one, file in zip(sources, table.files))

            def start() -> Manifest:
                schema = Profiler(database, runtime, view).new_schema(shape, None, notes)
                return Manifest(Forest(schema, Totals(), ()), (), records, options)

            job = Job.resume_or(folder, ("build", options, records), start)
        manifest = job.finish(engine, view, runtime)
    return [*manifest.forest.schema.all_notes, *_twin_notes(records), *job.notes]


def append_to_store(path: Path, source: Any, reading: Reading, runtime: Runtime) -> list[str]:
    """Returns the notes."""
    notes: list[str] = []
    # The store is opened first, as the lock would leave a file in a folder that is none.
    sources = find_sources(source, notes, open_store(path).forest.schema.types)
    with writing(Folder(path), runtime) as engine:
        old = open_store(path)
        schema = old.forest.schema
        shape = replace(Shape(**_options_for(Shape, old)), target=schema.target.name)
        if sources[0].is_text:
            reading = replace(Reading(**_options_for(Reading, old)), **reading.given())
        # Files are judged before they are read. A frame has no checksum until it has been copied.
        records = {one.path: SourceRecord.of(one) for one in sources if one.format != "frame"}
        repeated = _already_in(old, list(records.values()), notes)
        sources = [one for one in sources if records.get(one.path) not in repeated]
        if not sources:
            return notes
        with engine.connect() as database:
            table = open_table(
                database, sources, reading, replace(shape, exclude=schema.left_out), notes, schema.types
            )
            added = [
                records.get(one.path) or SourceRecord.of(one, file.path)
                for one, file in zip(sources, table.files)
            ]
            repeated = _already_in(old, added, notes)
            new_records = tuple(record for record in added if record not in repeated)
            if not new_records:
                return notes
            files = tuple(file for file, record in zip(table.files, added) if record not in repeated)
            table = as_in_store(replace(table, files=files), schema)
            view = open_view(database, table, shape.target, shape.where)

            def start() -> Manifest:
                extended = extend_schema(Profiler(database, runtime, view), schema, shape, notes)
                return replace(
                    old, forest=replace(old.forest, schema=extended), sources=old.sources + new_records
                )

            job = Job.resume_or(Folder(path), ("append", reading.given(), old.shards, new_records), start)
        job.finish(engine, view, runtime)
    return [*notes, *_twin_notes(new_records), *job.notes]


def _already_in(store: Manifest, records: list[SourceRecord], notes: list[str]) -> set[SourceRecord]:
    """A file is known by its content and partition, so that a moved or copied one is not counted twice."""
    known = {record.identity: Path(record.path).name for record in store.sources}
    paths = {record.path for record in store.sources if record.modified}
    repeated = {}
    for record in records:
        if earlier := known.get(record.identity):
            name = Path(record.path).name
            repeated[record] = name if name == earlier else f"{name}, the same as {earlier}"
        elif record.path in paths:
            raise DataError(
                f"{record.path} is already in the store but has changed since; rebuild the store, "
                "or append the new rows under another name"
            )
    if repeated:
        files = counted(len(repeated), "file")
        notes.append(f"Passed over {files} already in the store: {listing(repeated.values())}.")
    return set(repeated)


def _twin_notes(records: tuple[SourceRecord, ...]) -> list[str]:
    names = defaultdict(list)
    for record in records:
        names[record.identity].append(Path(record.path).name)
    twins = [name for group in names.values() if len(group) > 1 for name in group]
    return [f"Some files have the same content, and each was counted: {listing(twins)}."] if twins else []


def _options_for(group: type, manifest: Manifest) -> dict[str, Any]:
    names = {field.name for field in fields(group)}
    return {name: value for name, value in manifest.options.items() if name in names}
