"""Helper columns for the ways in which rows may belong together, where a column's own codes cannot show them."""

from collections.abc import Container, Sequence
from dataclasses import replace

from oocsd.columns.types import DATE_KINDS
from oocsd.errors import find_name
from oocsd.options.query import Query
from oocsd.readers.database import Database, explained
from oocsd.readers.view import Helper, View
from oocsd.sql import identifier
from oocsd.tree.schema import EACH_ROW, Column, Schema

# Units that share a hash are still independent of all others, and so many give a variance to within 5%.
# With the two codes that every column has, they fill ten bits.
HASHES = 1022

_CELL_HASHES = 30_000  # cells that share one are paired together, which is as sound
_MOST_KEYS = 3  # each adds a column to every leaf
_LEAST_VALUES = 30  # fewer units give no variance to go by
_LEAST_REPEATS = 1.5  # with fewer rows to a unit, rows are nearly independent anyway
_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 1_000_000  # about one row group, and a few hundredths of a second


def named_unit(view: View, query: Query) -> str | None:
    """As the table spells it."""
    return query.unit and find_name(query.unit, view.table.fields, hint=" (for --unit)")


def with_units(
    database: Database, view: View, schema: Schema, query: Query, among: Container[str] | None = None
) -> Schema:
    """With a helper for the unit that is named, or else for each (`among` some) that could turn out to be one."""
    if unit := named_unit(view, query):
        keys = [unit]
    else:
        may_have_trials = view.option == "out_of" or (schema.is_open and len(schema.measures) > 1)
        keys = [] if query.no_unit or query.over else _hidden_keys(database, view, schema, among)
        keys += [EACH_ROW] * (may_have_trials and not query.no_unit)
    steps = {key: _step_in_order(database, view, key) for key in keys if key and not unit}
    return replace(with_helpers_for(view, schema, keys, steps), unit=unit)


def with_helpers_for(
    view: View, schema: Schema, keys: list[str], steps: dict[str, int] | None = None
) -> Schema:
    """They go before any other helper."""
    labels, own = tuple(map(str, range(HASHES))), len(schema.own_columns)
    dates = {name for name, field in view.table.fields.items() if field.kind in DATE_KINDS}
    helpers = (
        Column(
            view.table.free_name(f"unit of {key}"),
            "integer",
            labels=labels,
            is_helper=True,
            unit_of=key,
            is_daily=key in dates,
            unit_step=(steps or {}).get(key, 0),
        )
        for key in keys
    )
    return replace(schema, columns=(*schema.columns[:own], *helpers, *schema.columns[own:]))


def with_cells(view: View, names: Sequence[str]) -> View:
    """With a helper that tells a cube's cells apart, by those of their columns that the table has."""
    if not (key := tuple(name for name in names if name in view.table.fields)):
        return view
    column = Column(
        view.table.free_name("cell"),
        "integer",
        labels=tuple(map(str, range(_CELL_HASHES))),
        is_helper=True,
        cell_of=key,
    )
    cells = ", ".join(f"{identifier(view.table.text_name(name))}::VARCHAR" for name in key)
    return replace(view, helpers=(*view.helpers, Helper(column, f"hash({cells}) % {_CELL_HASHES}", key)))


def coding_units(view: View, schema: Schema) -> View:
    """The view that gives the cells of those helpers."""

    def helper(column: Column, key: str) -> Helper:
        if key == EACH_ROW:
            return Helper(column, "NULL::USMALLINT", ())
        if step := 86400 if column.is_daily else column.unit_step:
            number = f"epoch({identifier(key)})" if column.is_daily else identifier(key)
            return Helper(
                column,
                f"(try(floor({number} / {int(step)})::BIGINT) % {HASHES} + {HASHES}) % {HASHES}",
                (key,),
            )
        # As text, a key has the same hash in every file, whatever the width of its type.
        cell = identifier(view.table.text_name(key))
        return Helper(column, f"if({cell} IS NULL, NULL, hash({cell}::VARCHAR) % {HASHES})", (key,))

    helpers = (helper(one, one.unit_of) for one in schema.columns if one.unit_of is not None)
    return replace(view, helpers=(*helpers, *view.helpers))


def _hidden_keys(database: Database, view: View, schema: Schema, among: Container[str] | None) -> list[str]:
    """The columns whose values repeat, though their codes do not show it. Those with most rows to a value first."""
    coded, fields = {one.name: one for one in schema.own_columns}, view.table.fields

    def is_hidden(name: str) -> bool:
        if (column := coded.get(name)) is None:
            return not fields[name].spelling.time_part and (among is not None or not fields[name].is_bulky)
        if column.cuts is None:
            return bool(column.largest_other) and not column.split
        return not column.fine_cuts and not column.points and len(column.cuts) > 2

    names = [
        name
        for name, field in fields.items()
        if field.kind in ("text", "integer", *DATE_KINDS)
        and name not in view.target_inputs
        and (among is None or name in among)
        and is_hidden(name)
    ]
    dates = [name for name in names if fields[name].kind in DATE_KINDS]
    rows = min(_SAMPLE_ROWS, _SAMPLE_CELLS // max(1, len(names)))
    repeats = {name: _rows_to_a_value(database, view, name, rows) for name in names if name not in dates}
    keys = sorted(
        (name for name in repeats if repeats[name] >= _LEAST_REPEATS), key=lambda name: -repeats[name]
    )
    return keys[:_MOST_KEYS] + dates[:1]


def _step_in_order(database: Database, view: View, name: str) -> int:
    """The width of the ranges that stand for a whole number, if it has few usual values. Otherwise 0, for hashes.

    Without its order, the smooth effect of a number such as an age or a duration would look like that of units.
    """
    cell, field = identifier(name), view.table.fields[name]
    if field.kind != "integer" or field.text_sql:
        return 0
    first = f"SELECT {cell} AS value {view.rows([name])} AND {cell} IS NOT NULL LIMIT {_SAMPLE_ROWS}"
    values = "(SELECT sum(n) ** 2 / sum(n * n) FROM (SELECT count(*) AS n FROM first GROUP BY value))"
    with explained(f"cannot read column {name!r}", "--no-unit leaves it alone"):
        [(effective, (low, high))] = database.run(
            f"WITH first AS MATERIALIZED ({first}) SELECT {values}, quantile_disc(value, [0.02, 0.98]) FROM first"
        )
    return (high - low) // HASHES + 1 if effective <= HASHES and max(-low, high) < 2**53 else 0


def _rows_to_a_value(database: Database, view: View, name: str, most_rows: int) -> float:
    """By the first rows, in which a shuffled table shows only a part of each value's. 0 for a few large segments."""
    cell = identifier(name)
    size = view.companion_sql if view.is_grouped else "1"
    first = f"SELECT hash({cell}) AS value, {size} AS size {view.rows([name])} AND {cell} IS NOT NULL LIMIT {most_rows}"
    groups = f"SELECT sum(size)::DOUBLE AS n, count(*) AS lines FROM ({first}) GROUP BY value"
    with explained(f"cannot read column {name!r}", "--no-unit leaves it alone"):
        [(values, rows, pairs, lines)] = database.run(
            f"SELECT count(*), sum(n), sum(n * n), sum(lines) FROM ({groups})"
        )
    if values < _LEAST_VALUES or rows**2 / pairs < _LEAST_VALUES / 3:
        return 0.0
    return rows / values if lines < most_rows else 1 + (rows / values - 1) * view.table.rows / lines
