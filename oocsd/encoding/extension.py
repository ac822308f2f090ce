"""Extending a store's schema to take in new data. Every code that the store has used keeps its meaning."""

from dataclasses import replace

from oocsd.conditions import NUMBER_KINDS, can_share_column, identifier
from oocsd.encoding.columns import Request, case_note
from oocsd.encoding.profile import Profiler
from oocsd.encoding.targets import count_targets, find_classes
from oocsd.errors import DataError
from oocsd.options import DEFAULT_BINS, DEFAULT_MAX_VALUES, Shape
from oocsd.readers.dataset import describe_difference
from oocsd.readers.table import Table
from oocsd.schema import Column, Schema, Target, outgrown_note
from oocsd.text import counted, listing


def as_in_store(table: Table, schema: Schema) -> Table:
    """The table with the store's spelling of the column names, which must be the same ones."""
    names = [*(column.name for column in schema.columns), *schema.left_out]
    if difference := describe_difference(names, table.fields):
        raise DataError(f"the new data's columns differ from the store's: it {difference}")
    fields = {name.casefold(): field for name, field in table.fields.items()}
    return replace(table, fields={name: fields[name.casefold()] for name in names})


def extend_schema(profiler: Profiler, schema: Schema, shape: Shape, notes: list[str]) -> Schema:
    """`shape` is what the store was built with."""
    view = profiler.view
    requests = [_request(profiler, column, shape) for column in schema.columns]
    columns = tuple(column for column in profiler.profile(requests) if isinstance(column, Column))
    target = _extend_target(profiler, schema.target)
    if new_classes := target.classes[len(schema.target.classes) :]:
        notes.append(f"The target has new classes: {listing(new_classes)}.")
    if missing := count_targets(profiler.database, view)[1]:
        notes.append(f"Left out {counted(missing, 'row')} with a missing target.")
    spellings = [(target.name, target.classes), *((column.name, column.labels) for column in columns)]
    lasting = [
        note for name, labels in spellings for note in case_note(name, labels) if note not in schema.notes
    ]
    notes += lasting
    if outgrown := [
        new.name for old, new in zip(schema.columns, columns) if new.is_outgrown and not old.is_outgrown
    ]:
        notes.append(outgrown_note(outgrown))
    missing += schema.missing_targets
    changes = {
        "columns": columns,
        "target": target,
        "scope": view.scope(missing > 0),
        "missing_targets": missing,
    }
    return profiler.with_types(replace(schema, **changes, notes=(*schema.notes, *lasting)))  # type: ignore[arg-type]


def _request(profiler: Profiler, column: Column, shape: Shape) -> Request:
    name, found = column.name, profiler.view.table.fields[column.name]
    if column.is_empty:  # only now can its type be known
        is_categorical = name.casefold() in (given.strip().casefold() for given in shape.categorical)
        if isinstance(plan := profiler.plan(name, shape, is_categorical, is_numeric=False), Request):
            return replace(plan, may_skip=False)
    is_widened = column.cuts is not None and can_share_column(column.kind, found.kind)
    if found.kind != column.kind and not is_widened:
        query = f"SELECT count({identifier(name)}) FROM {profiler.view.table.select([name])}"
        if profiler.database.run(query)[0][0]:
            raise DataError(
                f"column {name!r} is {column.kind} in the store, but {found.type} in the new data"
            )
    column = replace(column, kind="float") if found.kind == "float" and is_widened else column
    bins = None if column.cuts is None else shape.bins or DEFAULT_BINS
    return Request(column, bins, shape.max_values or DEFAULT_MAX_VALUES)


def _extend_target(profiler: Profiler, target: Target) -> Target:
    found = profiler.view.target
    if found.kind != target.kind and not (target.is_numeric and found.kind in NUMBER_KINDS):
        raise DataError(f"the target is {target.kind} in the store, but {found.type} in the new data")
    if target.is_numeric:
        return target
    return replace(target, classes=find_classes(profiler.database, profiler.view, target.classes))
