"""Building a store, and appending to one."""

from collections.abc import Iterable, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from oocsd.encoding.extension import as_in_store, extend_schema, with_other_rows
from oocsd.encoding.profile import Profiler
from oocsd.errors import DataError, UsageError
from oocsd.notes import Note
from oocsd.options.groups import Reading, Shape, UnitOptions
from oocsd.options.query import Query
from oocsd.readers.database import Database, Engine
from oocsd.readers.dataset import Earlier, open_dataset, options_for
from oocsd.readers.query import find_queried
from oocsd.readers.sources import Sources
from oocsd.readers.units import named_unit, with_hashes_of, with_units
from oocsd.readers.view import View
from oocsd.readers.witnessing import holds_rows_again, share_found
from oocsd.runtime import Runtime
from oocsd.store.job import Job
from oocsd.store.locking import writing
from oocsd.store.manifest import Manifest, open_store
from oocsd.store.records import SourceRecord, gone_sources, repeated_in, rewritten, source_notes
from oocsd.store.rewriting import with_schema
from oocsd.targets.totals import Totals
from oocsd.text import counted, listing
from oocsd.tree.forest import Forest
from oocsd_storage import Folder


def build_store(
    source: Any,
    path: Path,
    query: Query,
    measures: Sequence[str],
    force: bool,
    runtime: Runtime,
) -> list[str]:
    """Returns the notes."""
    reading, shape = query.part(Reading), query.part(Shape)
    sources, folder = find_queried(source, reading.sql), Folder(path)
    if path.exists() and not folder.is_store() and (not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} exists and is not an oocsd store, so even --force will not replace it")
    with writing(folder) as scratch:
        if folder.manifest.exists() and not force:
            raise UsageError(f"the store {path} exists; `oocsd append` adds to it, and --force replaces it")
        options = reading.given() | shape.given() | query.part(UnitOptions).given()
        options |= {"sql": True} if reading.sql is not None else {}  # its text is never kept
        with open_dataset(
            sources, reading, shape, Engine.within(runtime, scratch), measures=measures
        ) as dataset:
            view = with_units(dataset.database, dataset.view_for_store(measures), query)
            records = _numbered(
                (
                    SourceRecord.of(one, reading.table, file.path)
                    for one, file in zip(dataset.sources, view.table.files)
                ),
                view,
                (),
            )
            job = Job.resume(folder, ("build", options, measures, records))
            if job.manifest is None:
                profiler = Profiler(dataset.database, runtime, view)
                schema = with_other_rows(
                    profiler,
                    profiler.new_schema(shape, Query(is_tuned=True), dataset.notes, is_open=True),
                    shape,
                )
                schema = replace(schema, unit=named_unit(view, query))
                job.start(lambda: Manifest(Forest(schema, Totals(), ()), (), records, options))
        manifest = job.finish(dataset.database.engine, view, runtime)
    return [*manifest.forest.schema.all_notes, *job.notes]


def append_to_store(path: Path, source: Any, given: Reading, is_fresh: bool, runtime: Runtime) -> list[str]:
    """Returns the notes."""
    # The store is opened first, as the lock would leave a file in a folder that is none.
    sources = find_queried(source, given.sql, open_store(path).forest.schema.partitions)
    with writing(Folder(path)) as scratch:
        old = open_store(path)
        schema = old.forest.schema
        shape = replace(Shape(**_options_for(Shape, old)), target=schema.target.name or None)
        if old.options.get("sql") and given.sql is None:
            raise UsageError("this store was built from a query, which it does not keep; give --sql again")
        reading = replace(options_for(sources.files, Reading(**_options_for(Reading, old))), **given.given())
        reading = replace(reading, copies="each") if sources.logged else reading
        # Files are judged before they are read. A frame has no checksum until it has been copied.
        records = {
            one.path: SourceRecord.of(one, reading.table) for one in sources.files if one.frame is None
        }
        _refuse_withdrawn(old.sources, records.values(), sources)
        repeated = repeated_in(old.sources, list(records.values()), reading.copies)
        gone = gone_sources(old.sources, list(records.values()))
        sources = replace(
            sources, files=tuple(one for one in sources.files if records.get(one.path) not in repeated)
        )
        if not sources.files:
            return _passing_notes(repeated, gone)
        earlier = Earlier(schema.types, schema.target.classes, schema.target.blanks)
        new_shape = replace(shape, columns=(), exclude=schema.left_out, numeric=())
        measures = [name for name in schema.measures if name not in schema.target.measures.values()]
        with open_dataset(
            sources, reading, new_shape, Engine.within(runtime, scratch), earlier, measures
        ) as dataset:
            files = {
                file.path: records.get(one.path) or SourceRecord.of(one, None, file.path)
                for one, file in zip(dataset.sources, dataset.table.files)
            }
            repeated |= repeated_in(old.sources, list(files.values()), reading.copies)
            table = replace(
                dataset.table,
                files=tuple(one for one in dataset.table.files if files[one.path] not in repeated),
            )
            if not table.files:
                return _passing_notes(repeated, gone)
            view = replace(dataset, table=as_in_store(table, schema)).view_for_store(measures)
            view = with_hashes_of(view, (column.unit_of for column in schema.columns if column.unit_of))
            new_records = _numbered((files[file.path] for file in table.files), view, old.sources)
            if gone and not is_fresh:
                _refuse_rewrites(dataset.database, view, old, gone, new_records)
            if (
                not is_fresh
                and reading.copies != "each"
                and holds_rows_again(dataset.database, view, schema.witnesses)
            ):
                raise DataError(
                    "the new files seem to hold rows that the store has, which would count them twice; "
                    "append only the new rows, or give --fresh if these are other rows"
                )
            job = Job.resume(Folder(path), ("append", reading.given(), old.shards, new_records))
            notes = [*_passing_notes(repeated, gone), *dataset.notes]
            if job.manifest is None:
                profiler = Profiler(
                    dataset.database,
                    runtime,
                    view,
                    schema.is_open,
                    new_records[0].number or 0,
                    old.forest.stored_rows,
                )
                extended, changes = extend_schema(profiler, schema, shape)
                notes += changes
                job.start(
                    lambda: replace(with_schema(old, extended, path), sources=old.sources + new_records)
                )
        job.finish(dataset.database.engine, view, runtime)
    return [*notes, *job.notes]


def _numbered(
    records: Iterable[SourceRecord], view: View, stored: Sequence[SourceRecord]
) -> tuple[SourceRecord, ...]:
    first = max((record.number or 0 for record in stored), default=-1) + 1
    return tuple(
        replace(one, number=first + n, rows=view.table.files[n].rows) for n, one in enumerate(records)
    )


def _passing_notes(repeated: dict[SourceRecord, str], gone: Sequence[SourceRecord]) -> list[str]:
    statement = f"Passed over {counted(len(repeated), 'file')} already in the store"
    return [*([Note.of(statement, listing(repeated.values()))] if repeated else []), *source_notes(gone)]


def _refuse_withdrawn(
    stored: Sequence[SourceRecord], offered: Iterable[SourceRecord], sources: Sources
) -> None:
    """A Delta table's log says which files hold its rows today."""
    current = {record.path for record in offered}
    if withdrawn := [one.path for one in stored if sources.is_logged(one.path) and one.path not in current]:
        raise DataError(
            f"the Delta table has taken out {counted(len(withdrawn), 'file')} that the store holds, such as "
            f"{withdrawn[0]}; `oocsd remove` those, or the table's whole folder, and append again"
        )


def _refuse_rewrites(
    database: Database, view: View, store: Manifest, gone: Sequence[SourceRecord], new: Sequence[SourceRecord]
) -> None:
    """The new files may hold the rows of those that are gone, by their place or by their rows."""
    replaced, witnesses = rewritten(gone, new), store.forest.schema.witnesses
    if not replaced and witnesses and not witnesses.repeat:
        smallest = min(record.size for record in gone) / sum(record.size for record in store.sources)
        replaced = gone[0] if (share_found(database, view, witnesses) or 0) > smallest / 2 else None
    if replaced:
        raise DataError(
            f"{replaced.path} is in the store but gone from disk, and the new files seem to replace it, which "
            "would count its rows twice; `oocsd remove` it first, or give --fresh if they hold other rows"
        )


def _options_for(group: type, manifest: Manifest) -> dict[str, Any]:
    names = {field.name for field in fields(group)}
    return {name: value for name, value in manifest.options.items() if name in names}
