"""Columns whose codes tell apart just what some saved rules need."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from oocsd.column_types import Kind
from oocsd.conditions import Condition, Value, label_literal, literal
from oocsd.encoding.columns import label_sql
from oocsd.readers.database import Database
from oocsd.readers.membership import column_for
from oocsd.readers.table import Table, kind_of
from oocsd.schema import Column
from oocsd.text import composed


def columns_for(
    database: Database, table: Table, conditions: Iterable[Condition]
) -> list[tuple[Column, Column]]:
    """Each column as the rules know it, and as it is coded from this table, which may spell its values another way.

    One that has both thresholds and single values is coded twice.
    """
    by_column = defaultdict(list)
    for condition in conditions:
        by_column[condition.column, condition.op in ("<=", ">")].append(condition)
    return [_pair(database, table, same) for same in by_column.values()] or [_any_column(table)]


def _pair(database: Database, table: Table, conditions: Sequence[Condition]) -> tuple[Column, Column]:
    saved_name, kind = conditions[0].column, conditions[0].kind
    cuts = {one.value for one in conditions if one.op in ("<=", ">")}
    values = list({value: None for one in conditions if one.op not in ("<=", ">") for value in one.values})
    name = column_for(database, table, saved_name, kind)
    if not values:
        known = Column(saved_name, kind, cuts=_in_order(database, list(cuts), kind))
    else:
        is_composed = kind == "text" and not all(str(value).isascii() for value in values)
        labels = dict.fromkeys(composed(str(value)) if is_composed else _label(value) for value in values)
        known = Column(saved_name, kind, labels=tuple(labels), largest_other=1, is_composed=is_composed)
    if name is None:  # it is blank, and so has no type to compare in
        return known, Column(next(iter(table.fields)), kind)
    if kind == "text" or not values:
        return known, replace(known, name=name)
    field = table.fields[name]
    return known, replace(
        known, name=name, kind=field.kind or kind, labels=_as_printed(database, values, known, field.type)
    )


def _any_column(table: Table) -> tuple[Column, Column]:
    """A tree needs one, even for rules without conditions."""
    column = Column(next(iter(table.fields)), "text")
    return column, column


def _label(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _in_order(database: Database, cuts: list[Value], kind: Kind) -> tuple[Value, ...]:
    """Dates, durations and long decimals are saved as text, which only DuckDB can order."""
    if not any(isinstance(cut, str) for cut in cuts):
        return tuple(sorted(cuts))
    rows = ", ".join(f"({place}, {literal(cut, kind)})" for place, cut in enumerate(cuts))
    return tuple(
        cuts[place] for (place,) in database.run(f"SELECT n FROM (VALUES {rows}) t(n, cut) ORDER BY cut")
    )


def _as_printed(database: Database, values: list[Value], known: Column, type: str) -> tuple[str, ...]:
    """How DuckDB prints each value in this type. One that the type cannot hold gets a label that no cell has."""

    def printed(place: int, value: Value) -> str:
        saved = label_literal(value, known.kind)
        cell = f"try_cast({saved} AS {type})"
        return f"if({cell} = {saved}, {label_sql(cell, kind_of(type) or 'text')}, 'absent {place}')"

    return database.run(f"SELECT {', '.join(printed(*one) for one in enumerate(values))}")[0]
