"""Columns whose codes tell apart just what some saved rules need."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from oocsd.columns.conditions import Condition, Value, label_literal, literal
from oocsd.columns.labels import label_key
from oocsd.columns.types import Kind
from oocsd.encoding.labels import label_sql
from oocsd.errors import find_name
from oocsd.readers.database import Database
from oocsd.readers.membership import column_for
from oocsd.readers.table import Table, kind_of
from oocsd.text import composed, folded
from oocsd.tree.schema import Column


def columns_for(
    database: Database, table: Table, conditions: Iterable[Condition]
) -> list[tuple[Column, Column]]:
    """Each column as the rules know it, and as it is coded from this table, which may spell its values another way.

    One that has both thresholds and single values is coded twice.
    """
    by_column, tags = defaultdict(list), defaultdict[str, set[str]](set)
    with_words = {folded(name) for name, field in table.fields.items() if field.text_sql}
    for one in conditions:
        if one.is_on_tag:
            tags[one.column].add(str(one.value))
            continue
        has_words = one.is_mixed or folded(one.column) in with_words
        by_column[one.column, one.is_cut or (has_words and (one.is_on_words or not one.values))].append(one)
    pairs = (
        _as_bins(database, table, same) if is_binned else _as_labels(database, table, same)
        for (_, is_binned), same in by_column.items()
    )
    of_tags = (pair for name, own in tags.items() for pair in _as_tags(database, table, name, own))
    return [*pairs, *of_tags] or [_any_column(table)]


def _as_tags(
    database: Database, table: Table, saved_name: str, tags: set[str]
) -> list[tuple[Column, Column]]:
    name = column_for(database, table, saved_name, "text") or find_name(saved_name, table.fields)
    return [(Column.of_tag(saved_name, tag), Column.of_tag(name, tag)) for tag in sorted(tags)]


def _as_bins(database: Database, table: Table, conditions: Sequence[Condition]) -> tuple[Column, Column]:
    """With the words among them."""
    saved_name = conditions[0].column
    kind = next((one.kind for one in conditions if not one.is_on_words), None)
    name = column_for(database, table, saved_name, kind)
    kind = kind or table.fields[str(name)].kind or "text"
    cuts = _in_order(database, list({one.value for one in conditions if one.is_cut}), kind)
    known = Column(saved_name, kind, cuts=cuts)
    if name is None:  # it is blank, and so has no type to compare in
        return known, Column(next(iter(table.fields)), kind)
    if table.fields[name].text_sql:
        words = (str(value) for one in conditions if one.is_on_words for value in one.values)
        known = _with_labels(replace(known, has_words=True), words, table.fields[name].spelling.is_folded)
    return known, replace(known, name=name)


def _with_labels(column: Column, labels: Iterable[str], is_folded: bool) -> Column:
    own = tuple({label_key(label) if is_folded else label: label for label in labels}.values())
    return replace(column, labels=own, largest_other=1, spellings=own * is_folded)


def _as_labels(database: Database, table: Table, conditions: Sequence[Condition]) -> tuple[Column, Column]:
    saved_name, kind = conditions[0].column, conditions[0].kind
    values = list({value: None for one in conditions for value in one.values})
    name = column_for(database, table, saved_name, kind)
    is_composed = kind == "text" and not all(str(value).isascii() for value in values)
    labels = (composed(str(value)) if is_composed else _label(value) for value in values)
    is_folded = name is not None and kind == "text" and table.fields[name].spelling.is_folded
    known = _with_labels(Column(saved_name, kind, is_composed=is_composed), labels, is_folded)
    if name is None:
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
