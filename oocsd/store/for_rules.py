"""A forest on which saved rules can be counted, from new data or from a store."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from oocsd.column_types import ColumnType
from oocsd.conditions import Condition
from oocsd.encoding.targets import count_targets, profile_target
from oocsd.errors import DataError, UnknownName, UsageError
from oocsd.options import Reading, Reuse, Shape
from oocsd.readers.database import Engine
from oocsd.readers.dataset import Dataset, Earlier, open_dataset
from oocsd.readers.membership import with_memberships, write_rows
from oocsd.readers.view import NO_TARGET, View
from oocsd.readers.witnessing import share_found
from oocsd.runtime import Runtime
from oocsd.runtime.files import whole_file
from oocsd.saved import Saved
from oocsd.schema import Column, Schema
from oocsd.store.opening import Data, Origin, open_data
from oocsd.store.planting import Planter
from oocsd.text import folded


@dataclass(frozen=True)
class RuleData:
    data: Data
    rules: list[tuple[tuple[Condition, ...], ...]]  # the saved rules, in terms of this forest's columns
    has_target: bool
    types: Mapping[str, ColumnType]  # of the source, by the rules' names for its columns
    share_seen: float | None = None  # of the rows that the search saw, if that can be told


def open_for_rules(
    saved: Saved, origin: Origin, reading: Reading, reuse: Reuse, runtime: Runtime, output: Path | None
) -> RuleData:
    where = saved.where if reuse.where is None else reuse.where
    shape, rules = Shape(saved.target, where), [rule.boxes for rule in saved.rules]
    if origin.sources is None:
        if output:
            raise UsageError("a store keeps no rows to write; give -o the source files instead")
        data = open_data(origin, reading, shape, runtime)
        return RuleData(data, rules, has_target=True, types=data.forest.schema.types)
    earlier = Earlier(saved.types, saved.classes, is_all_used=True)
    with open_dataset(origin.sources, reading, shape, Engine.within(runtime), earlier) as dataset:
        database, (view, missing) = dataset.database, _view(dataset)
        has_target = view.target is not NO_TARGET
        target, notes = profile_target(database, view, saved.is_numeric if has_target else False)
        table, names = with_memberships(database, view.table, rules)
        share_seen = share_found(database, view, saved.witnesses) if has_target and not reuse.fresh else None
        if output:
            with whole_file(output) as draft:
                write_rows(database, table, names, view.where, draft)
    columns = tuple(Column(name, "boolean", labels=("true",)) for name in names)
    schema = Schema(columns, target, where, view.scope(missing > 0), missing, notes=(*dataset.notes, *notes))
    planter = Planter(database.engine, replace(view, table=table), schema, runtime.scratch, durable=False)
    forest = planter.plant_all(runtime, runtime.room_for_trees)
    data = Data(forest, tuple(range(len(names))), None, schema.all_notes, origin.name)
    here = {folded(name): view.table.column_type(name) for name in view.table.fields}
    types = {
        name: _for_sql(type, here[folded(name)]) for name, type in saved.types.items() if folded(name) in here
    }
    memberships = [((Condition(name, "=", True, "boolean"),),) for name in names]
    return RuleData(data, list(memberships), has_target, types, share_seen)


def _for_sql(saved: ColumnType, here: ColumnType) -> ColumnType:
    return replace(here, conversion="composed") if saved.conversion == "composed" else here


def _view(dataset: Dataset) -> tuple[View, int]:
    """The rows to score, and how many were left out for want of a target."""
    try:
        where = dataset.filter()
    except UnknownName as error:
        raise UsageError(f"this data does not fit the filter, which --where can replace: {error}") from error
    try:
        view = dataset.view()
    except UnknownName:  # new data often has no outcome yet
        view = View(dataset.table, NO_TARGET, where)
    present, missing = count_targets(dataset.database, view)
    if not present and not missing:
        no_match = f"no row passes the filter {dataset.shape.where!r}; --where replaces it"
        raise DataError(no_match if dataset.table.rows else "the table is empty")
    return (view, missing) if present else (replace(view, target=NO_TARGET), 0)
