"""Extending a store's schema to take in new data. Every code that the store has used keeps its meaning."""

from collections.abc import Sequence
from dataclasses import replace

from oocsd.columns.types import NUMBER_KINDS, Spelling, can_share_column
from oocsd.encoding.column_notes import case_notes
from oocsd.encoding.plans import ColumnPlan
from oocsd.encoding.probe import TableProbe
from oocsd.encoding.profile import Profiler
from oocsd.encoding.tags import with_tag_columns, without_tag_columns
from oocsd.errors import DataError
from oocsd.notes import shareable
from oocsd.options.query import Query
from oocsd.readers.table import Field, Table
from oocsd.readers.union.files import describe_difference
from oocsd.sql import identifier
from oocsd.text import counted, folded, listing
from oocsd.tree.schema import Column, Schema, outgrown_note

_WIDTHS = {"decimal": 1, "float": 2, "timestamp": 1}  # of the kinds that can share a column


def as_in_store(table: Table, schema: Schema) -> Table:
    """The table with the store's spelling of the column names, which must be the same ones."""
    names = [*(column.name for column in schema.own_columns if not column.tag_of), *schema.left_out]
    fields = {name.casefold(): field for name, field in table.fields.items()}
    known = {name.casefold() for name in names}
    # The members of a struct come and go with the data, so the store takes just those that it has.
    offered = [
        name for name, field in table.fields.items() if not field.spelling.origin or name.casefold() in known
    ]
    structs = tuple(f"{name}." for name, field in fields.items() if field.type.startswith("STRUCT"))
    lacking = [
        name for name in names if name.casefold() not in fields and name.casefold().startswith(structs)
    ]
    if difference := describe_difference(names, [*offered, *lacking]):
        raise DataError(f"the new data's columns differ from the store's: it {difference}")
    for name in lacking:
        fields[name.casefold()] = Field(
            "VARCHAR",
            "NULL::VARCHAR",
            spelling=Spelling(path=schema.types[name].path if name in schema.types else ()),
        )
    return replace(table, fields={name: _as_wide(name, fields[name.casefold()], schema) for name in names})


def _as_wide(name: str, field: Field, schema: Schema) -> Field:
    """Beside wider numbers, single precision is compared as DuckDB would compare it in all the files together."""
    bits = schema.types[name].bits if name in schema.types else None
    if bits == 64 and field.type == "FLOAT":
        return field.through("{}::DOUBLE", "DOUBLE")
    is_compared = name in schema.inputs and (
        name not in (schema.target.name, *schema.measures) or name in (schema.where or "")
    )
    if bits == 32 and field.kind in NUMBER_KINDS and field.type != "FLOAT" and is_compared:
        raise DataError(
            f"the store's filter or target compared {name!r} in single precision, and the new data has "
            f"{field.type}; build it again from all the files"
        )
    return field


def extend_schema(profiler: Profiler, schema: Schema) -> tuple[Schema, list[str]]:
    """The new schema, and notes on what changed. The profiler has the options that the store was built with."""
    view, columns = profiler.view, _extended(profiler, schema.columns)
    probe = TableProbe(profiler.database, view, Query(amounts=not schema.target.classes))
    columns = _for_other_rows(profiler, probe, columns) if schema.is_open else columns
    pairs = [
        (schema.columns[place], columns[place])
        for place in schema.predictors
        if not schema.columns[place].tag_of
    ]
    target = schema.target.extended(probe)
    notes = probe.notes(target.classes)
    if new_classes := target.classes[len(schema.target.classes) :]:
        notes.append(f"The target has new classes: {listing(new_classes)}.")
    present, missing = probe.present, probe.missing
    if missing:
        notes.append(f"Left out {counted(missing, 'row')} with a missing target.")
    lasting = [
        note for note in case_notes(new for _, new in pairs) if shareable([note])[0] not in schema.notes
    ]
    if full := [new.name for old, new in pairs if new.hides_values and new.largest_other > old.largest_other]:
        notes.append(
            f"Some values of {listing(full)} are lumped together in the store, so no finding can name them. "
            "A rebuild, with a higher --max-values if need be, would tell them apart."
        )
    if outgrown := [new.name for old, new in pairs if new.is_outgrown > old.is_outgrown]:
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


def with_other_rows(profiler: Profiler, schema: Schema) -> Schema:
    """A new store's cuts are those of the rows that have its target, but its codes must cover the others too."""
    columns = _for_other_rows(profiler, TableProbe(profiler.database, profiler.view), schema.columns)
    if columns is schema.columns:
        return schema
    old = {one.name: one for one in schema.columns if one.name not in schema.target_inputs}
    settled = (_with_same_plain_cuts(old[new.name], new) if new.name in old else new for new in columns)
    return profiler.with_types(replace(schema, columns=tuple(settled)))


def _with_same_plain_cuts(old: Column, new: Column) -> Column:
    if old.span is None or not set(old.cuts or ()) <= set(new.all_cuts):
        return new
    return replace(new.cut_at(new.all_cuts, old.cuts or ()), is_outgrown=False)


def _for_other_rows(profiler: Profiler, probe: TableProbe, columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """Those that lack the target, or stand for no row. They count as appended after the rest."""
    if not probe.missing and not profiler.view.is_grouped:
        return columns
    stored_rows = profiler.stored_rows + probe.present
    return _extended(replace(profiler, view=profiler.view.of_other_rows(), stored_rows=stored_rows), columns)


def _extended(profiler: Profiler, columns: Sequence[Column]) -> tuple[Column, ...]:
    own = without_tag_columns(one for one in columns if not one.is_helper)
    profiles = profiler.profile(_plan(profiler, column) for column in own)
    extended = with_tag_columns([one for one in profiles if isinstance(one, Column)])
    return (*extended, *(one for one in columns if one.is_helper))


def _plan(profiler: Profiler, column: Column) -> ColumnPlan:
    name, found = column.name, profiler.view.table.fields[column.name]
    if column.is_empty:  # only now can its type be known
        plan = profiler.plan(name, is_categorical=folded(name) in map(folded, profiler.query.categorical))
        if isinstance(plan, ColumnPlan):
            return replace(plan, may_skip=False, stored_rows=0)
    is_widened = column.cuts is not None and can_share_column(column.kind, found.kind)
    if found.spelling.split != column.split or not (column.split or found.kind == column.kind or is_widened):
        query = f"SELECT count({identifier(name)}) FROM {profiler.view.table.select([name])}"
        if profiler.database.run(query)[0][0]:
            kind = "a list" if column.split == "list" else column.kind
            raise DataError(f"column {name!r} is {kind} in the store, but {found.type} in the new data")
    if is_widened and found.kind and _WIDTHS.get(found.kind, 0) > _WIDTHS.get(column.kind, 0):
        column = replace(column, kind=found.kind, is_daily=False)
    if found.text_sql and column.cuts is None:
        raise DataError(
            f"the store has the numbers of {name!r} as labels, and the new data has words among them; "
            f"name those with --missing, or build it again from all the files"
        )
    return profiler.plan_for(column, is_ordered=column.cuts is not None)
