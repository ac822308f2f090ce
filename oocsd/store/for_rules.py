"""A forest on which saved rules can be counted, from new data or from a store."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oocsd.conditions import NUMBER_KINDS, Condition
from oocsd.errors import DataError, UsageError
from oocsd.ingest.database import Database, Engine
from oocsd.ingest.membership import with_memberships, write_rows
from oocsd.ingest.profile import Profiler
from oocsd.ingest.sources import find_sources
from oocsd.ingest.table import Table, open_table
from oocsd.ingest.view import Expression, View, resolve, resolve_filter
from oocsd.options import Reading, Shape
from oocsd.runtime import Runtime
from oocsd.runtime.files import whole_file
from oocsd.saved import Saved
from oocsd.schema import Column, Schema
from oocsd.store.opening import Data, open_data, schema_notes, source_name, store_path
from oocsd.store.planting import Planter

_NO_TARGET = Expression("", "true", "BOOLEAN", ())


@dataclass(frozen=True)
class RuleData:
    data: Data
    rules: list[tuple[tuple[Condition, ...], ...]]  # the saved rules, in terms of this forest's columns
    has_target: bool


def open_for_rules(
    saved: Saved, source: Any, reading: Reading, runtime: Runtime, output: Path | None
) -> RuleData:
    if store_path(source):
        if output:
            raise UsageError("a store keeps no rows to write; give -o the source files instead")
        data = open_data(source, reading, Shape(target=saved.target, where=saved.where), runtime)
        return RuleData(data, [rule.boxes for rule in saved.rules], has_target=True)
    notes: list[str] = []
    sources, engine = find_sources(source, notes), Engine.within(runtime)
    with engine.connect() as database:
        table = open_table(
            database, sources, reading, _shape(saved, sources[0].is_text), engine.scratch, notes
        )
        where = None if saved.where is None else resolve_filter(database, table, saved.where)
        view = View(table, _target(database, table, saved), where)
        profiler = Profiler(database, engine, runtime, view)
        present, missing = profiler.count_targets()
        if not present and not missing:
            raise DataError(
                f"no row passes the saved filter {saved.where!r}" if table.rows else "the table is empty"
            )
        if not present:
            view, missing = replace(view, target=_NO_TARGET), 0
        has_target = view.target is not _NO_TARGET
        target = Profiler(database, engine, runtime, view).new_target(saved.is_numeric and has_target, notes)
        table, names = with_memberships(table, [rule.boxes for rule in saved.rules], sources[0].is_text)
        if output:
            with whole_file(output) as draft:
                write_rows(database, table, names, where, draft)
    columns = tuple(Column(name, "boolean", labels=("true",)) for name in names)
    schema = Schema(columns, target, saved.where, view.scope(missing > 0), missing, notes=tuple(notes))
    forest = Planter(engine, replace(view, table=table), schema, engine.scratch, durable=False).plant_all(
        runtime, runtime.room_for_trees
    )
    data = Data(forest, tuple(range(len(names))), None, schema_notes(schema), source_name(source))
    return RuleData(data, [((Condition(name, "=", True, "boolean"),),) for name in names], has_target)


def _shape(saved: Saved, is_text: bool) -> Shape:
    """Text is read in the types that the rules were found with."""
    labels = tuple(name for name, kind in saved.kinds.items() if kind == "text")
    numbers = tuple(name for name, kind in saved.kinds.items() if kind in NUMBER_KINDS and is_text)
    return Shape(
        saved.target, saved.where, categorical=labels, numeric=numbers + (saved.target,) * saved.is_numeric
    )


def _target(database: Database, table: Table, saved: Saved) -> Expression:
    try:
        return resolve(database, table, saved.target, "--target")
    except UsageError:  # new data often has no outcome yet
        return _NO_TARGET
