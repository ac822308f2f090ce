"""A forest on which saved rules can be counted, from new data or from a store."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from oocsd.conditions import Condition
from oocsd.encoding.targets import count_targets, profile_target
from oocsd.errors import DataError, UsageError
from oocsd.options import Reading, Shape
from oocsd.readers.database import Database, Engine
from oocsd.readers.dataset import open_table
from oocsd.readers.membership import with_memberships, write_rows
from oocsd.readers.retyping import ALL_OTHERS
from oocsd.readers.sources import find_sources
from oocsd.readers.table import Table
from oocsd.readers.view import Expression, View, resolve, resolve_filter
from oocsd.runtime import Runtime
from oocsd.runtime.files import whole_file
from oocsd.saved import Saved
from oocsd.schema import Column, Schema
from oocsd.store.opening import Data, open_data, source_name, store_path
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
    shape, rules = Shape(saved.target, saved.where), [rule.boxes for rule in saved.rules]
    if store_path(source):
        if output:
            raise UsageError("a store keeps no rows to write; give -o the source files instead")
        return RuleData(open_data(source, reading, shape, runtime), rules, has_target=True)
    notes: list[str] = []
    sources, engine = find_sources(source, notes, saved.types), Engine.within(runtime)
    with engine.connect() as database:
        table = open_table(database, sources, reading, replace(shape, exclude=ALL_OTHERS), notes, saved.types)
        view, missing = _view(database, table, saved)
        has_target = view.target is not _NO_TARGET
        target = profile_target(database, view, saved.is_numeric and has_target, notes)
        table, names = with_memberships(database, table, rules)
        if output:
            with whole_file(output) as draft:
                write_rows(database, table, names, view.where, draft)
    columns = tuple(Column(name, "boolean", labels=("true",)) for name in names)
    schema = Schema(columns, target, saved.where, view.scope(missing > 0), missing, notes=tuple(notes))
    planter = Planter(engine, replace(view, table=table), schema, engine.scratch, durable=False)
    forest = planter.plant_all(runtime, runtime.room_for_trees)
    data = Data(forest, tuple(range(len(names))), None, schema.all_notes, source_name(source))
    return RuleData(data, [((Condition(name, "=", True, "boolean"),),) for name in names], has_target)


def _view(database: Database, table: Table, saved: Saved) -> tuple[View, int]:
    """The rows to score, and how many were left out for want of a target."""
    where = None if saved.where is None else resolve_filter(database, table, saved.where)
    try:
        view = View(table, resolve(database, table, saved.target, "--target"), where)
    except UsageError:  # new data often has no outcome yet
        view = View(table, _NO_TARGET, where)
    present, missing = count_targets(database, view)
    if not present and not missing:
        raise DataError(
            f"no row passes the saved filter {saved.where!r}" if table.rows else "the table is empty"
        )
    return (view, missing) if present else (replace(view, target=_NO_TARGET), 0)
