"""Extending a store's schema to take in new data. Every code that the store has used keeps its meaning."""

from dataclasses import replace

from oocsd.column_types import NUMBER_KINDS, can_share_column
from oocsd.encoding.columns import ColumnPlan
from oocsd.encoding.probe import TableProbe
from oocsd.encoding.profile import Profiler, case_notes
from oocsd.errors import DataError
from oocsd.notes import shareable
from oocsd.options import DEFAULT_BINS, DEFAULT_MAX_VALUES, Shape
from oocsd.readers.table import Field, Table
from oocsd.readers.union import describe_difference
from oocsd.schema import Column, Schema, outgrown_note
from oocsd.sql import identifier
from oocsd.text import counted, folded, listing


def as_in_store(table: Table, schema: Schema) -> Table:
    """The table with the store's spelling of the column names, which must be the same ones."""
    names = [*(column.name for column in schema.columns), *schema.left_out]
    if difference := describe_difference(names, table.fields):
        raise DataError(f"the new data's columns differ from the store's: it {difference}")
    fields = {name.casefold(): field for name, field in table.fields.items()}
    return replace(table, fields={name: _as_wide(name, fields[name.casefold()], schema) for name in names})


def _as_wide(name: str, field: Field, schema: Schema) -> Field:
    """Beside wider numbers, single precision is compared as DuckDB would compare it in all the files together."""
    bits = schema.types[name].bits if name in schema.types else None
    if bits == 64 and field.type == "FLOAT":
        return field.through("{}::DOUBLE", "DOUBLE")
    is_compared = name in schema.inputs and (name != schema.target.name or name in (schema.where or ""))
    if bits == 32 and field.kind in NUMBER_KINDS and field.type != "FLOAT" and is_compared:
        raise DataError(
            f"the store's filter or target compared {name!r} in single precision, and the new data has "
            f"{field.type}; build it again from all the files"
        )
    return field


def extend_schema(profiler: Profiler, schema: Schema, shape: Shape) -> tuple[Schema, list[str]]:
    """The new schema, and notes on what changed. `shape` is what the store was built with."""
    view = profiler.view
    plans = [_plan(profiler, column, shape) for column in schema.columns]
    columns = tuple(column for column in profiler.profile(plans) if isinstance(column, Column))
    probe = TableProbe(profiler.database, view, wants_amounts=not schema.target.classes)
    target = schema.target.extended(probe)
    notes = probe.notes(target.classes)
    if new_classes := target.classes[len(schema.target.classes) :]:
        notes.append(f"The target has new classes: {listing(new_classes)}.")
    present, missing = probe.present, probe.missing
    if missing:
        notes.append(f"Left out {counted(missing, 'row')} with a missing target.")
    lasting = [note for note in case_notes(columns) if shareable([note])[0] not in schema.notes]
    if outgrown := [
        new.name for old, new in zip(schema.columns, columns) if new.is_outgrown and not old.is_outgrown
    ]:
        notes.append(outgrown_note(outgrown))
    witnesses = schema.witnesses
    extended = replace(
        schema,
        columns=columns,
        target=target,
        scope=view.scope(missing + schema.missing_targets > 0),
        missing_targets=missing + schema.missing_targets,
        notes=(*schema.notes, *lasting),
        witnesses=witnesses and witnesses.joined(profiler.witnesses(witnesses.columns, present)),
    )
    return profiler.with_types(extended), notes + lasting


def _plan(profiler: Profiler, column: Column, shape: Shape) -> ColumnPlan:
    name, found = column.name, profiler.view.table.fields[column.name]
    if column.is_empty:  # only now can its type be known
        is_categorical = folded(name) in map(folded, shape.categorical)
        if isinstance(plan := profiler.plan(name, shape, is_categorical, is_numeric=False), ColumnPlan):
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
    return ColumnPlan(column, bins, shape.max_values or DEFAULT_MAX_VALUES)
