"""Building a store, and appending to one."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from oocsd.encoding.extension import as_in_store, extend_schema, with_other_rows
from oocsd.encoding.profile import Profiler
from oocsd.errors import UsageError
from oocsd.options.groups import Reading, Shape, StoreOptions, UnitOptions
from oocsd.options.query import Query
from oocsd.readers.database import Engine
from oocsd.readers.dataset import Earlier, open_dataset, options_for
from oocsd.readers.query import find_queried
from oocsd.readers.units import coding_units, with_units
from oocsd.readers.view import View
from oocsd.runtime import Runtime
from oocsd.store.admission import Admission
from oocsd.store.job import Job
from oocsd.store.locking import changing, writing
from oocsd.store.manifest import Manifest
from oocsd.store.records import SourceRecord
from oocsd.targets.totals import Totals
from oocsd.tree.forest import Forest
from oocsd.tree.schema import Schema
from oocsd_storage import Folder


def build_store(
    source: Any, path: Path, query: Query, kept: StoreOptions, force: bool, runtime: Runtime
) -> list[str]:
    """Returns the notes."""
    reading, folder = query.part(Reading), Folder(path)
    sources = find_queried(source, reading.sql)
    options = (
        reading.non_defaults() | query.part(Shape).non_defaults() | query.part(UnitOptions).non_defaults()
    )
    options |= {"sql": True} if reading.sql is not None else {}  # its text is never kept
    if path.exists() and not folder.is_store() and (not path.is_dir() or any(path.iterdir())):
        raise UsageError(f"{path} exists and is not an oocsd store, so even --force will not replace it")
    with writing(folder) as scratch:
        if folder.manifest.exists() and not force:
            raise UsageError(f"the store {path} exists; `oocsd append` adds to it, and --force replaces it")
        engine = Engine.within(runtime, scratch)
        with open_dataset(sources, reading, query, engine, measures=kept.measure) as dataset:
            measures = [*kept.measure, *(dataset.amounts if kept.all_measures else ())]
            view = dataset.view_for_store(measures)
            files = zip(dataset.sources, view.table.files)
            records = _numbered(
                [SourceRecord.of(one, reading.table, file.path) for one, file in files], view, ()
            )
            profiler = Profiler(dataset.database, runtime, view, replace(query, is_tuned=True))

            def profile() -> tuple[Manifest, Schema, list[str]]:
                schema = with_other_rows(profiler, profiler.new_schema(dataset.notes, is_open=True))
                schema = with_units(dataset.database, view, schema, query)
                return Manifest(Forest(schema, Totals(), ()), (), records, options), schema, []

            job = Job.begin(folder, ("build", options, measures, records), profile)
        view = coding_units(view, job.manifest.forest.schema)
        built = job.finish(dataset.database.engine, view, runtime, profiler.coded)
        return [*built.forest.schema.all_notes, *job.notes]


def append_to_store(path: Path, source: Any, given: Reading, is_fresh: bool, runtime: Runtime) -> list[str]:
    """Returns the notes."""
    with changing(path) as (old, scratch):
        schema = old.forest.schema
        sources = find_queried(source, given.sql, schema.partitions)
        if old.options.get("sql") and given.sql is None:
            raise UsageError("this store was built from a query, which it does not keep; give --sql again")
        built_with = _options_of(old)
        reading = replace(options_for(sources.files, built_with.part(Reading)), **given.non_defaults())
        admission = Admission(old, sources, reading)
        if not admission.sources.files:
            return admission.notes
        shape = replace(built_with, columns=(), exclude=schema.left_out, numeric=())
        earlier = Earlier(schema.types, schema.target.classes, schema.target.blanks)
        measures = [name for name in schema.measures if name not in schema.target.measures.values()]
        engine = Engine.within(runtime, scratch)
        with open_dataset(admission.sources, reading, shape, engine, earlier, measures) as dataset:
            table, admitted = admission.admitted(dataset)
            if not admitted:
                return admission.notes
            view = replace(dataset, table=as_in_store(table, schema)).view_for_store(measures)
            view = coding_units(view, schema)
            records = _numbered(admitted, view, old.sources)
            if not is_fresh:
                admission.refuse_stored_rows(dataset.database, view, records)
            profiler = Profiler(
                dataset.database, runtime, view, built_with, records[0].number or 0, old.forest.stored_rows
            )
            job = Job.begin(
                Folder(path),
                ("append", reading.non_defaults(), old.shards, records),
                lambda: (replace(old, sources=old.sources + records), *extend_schema(profiler, schema)),
            )
        job.finish(dataset.database.engine, view, runtime, profiler.coded)
    return [*admission.notes, *dataset.notes, *job.notes]


def _numbered(
    records: Sequence[SourceRecord], view: View, stored: Sequence[SourceRecord]
) -> tuple[SourceRecord, ...]:
    first = max((record.number or 0 for record in stored), default=-1) + 1
    return tuple(
        replace(one, number=first + n, rows=view.table.files[n].rows) for n, one in enumerate(records)
    )


def _options_of(store: Manifest) -> Query:
    """Those that say how its sources are read and coded. Its cuts can change only if it is open."""
    names, schema = {field.name for group in (Reading, Shape) for field in fields(group)}, store.forest.schema
    saved = {name: value for name, value in store.options.items() if name in names}
    return replace(Query(**saved), target=schema.target.name or None, is_tuned=schema.is_open)
