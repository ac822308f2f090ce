"""Looking through one column to decide its codes."""

import heapq
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

from oocsd.column_types import CONVERSIONS, Kind
from oocsd.encoding.ordered import with_cuts
from oocsd.errors import TooLittleMemory
from oocsd.readers.database import Database, explained
from oocsd.readers.keys import is_named_as_key
from oocsd.readers.view import View
from oocsd.schema import FIRST_VALUE, Column
from oocsd.sql import identifier
from oocsd.stats.sketch import Sketch
from oocsd.text import composed

IDENTIFIER, FREE_TEXT = "an identifier", "free text"

_LABEL_PARTS = (1, 8, 64)
_LEAST_IDENTIFIER_VALUES = 10
_FREE_TEXT_LENGTH = 50
_FIRST_ROWS = 100_000
_LONG_ROWS = 1_000_000


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


@dataclass(frozen=True)
class ColumnPlan:
    """One column to look through. It may already have labels, from the store that it is appended to."""

    column: Column
    bins: int | None  # None for a categorical column
    max_values: int
    rows: int = 0  # in the view, if the column may be skipped
    may_skip: bool = False
    is_tuned: bool = True  # whether it gets fine cuts


def label_sql(cell: str, kind: Kind, is_composed: bool = False) -> str:
    text = f"({cell} + 0)::VARCHAR" if kind == "float" else f"{cell}::VARCHAR"  # -0.0 + 0 is 0.0
    return CONVERSIONS["composed"].format(text) if is_composed else text


def profile_column(
    database: Database, view: View, plan: ColumnPlan, sketch: Sketch | None = None
) -> Column | Skipped:
    """`sketch` is that of an ordered column, if it has been made."""
    name = plan.column.name
    with explained(f"cannot read column {name!r}", "leave it out with --exclude"):
        if plan.bins is None:
            return _with_labels(database, view, plan)
        reason = plan.may_skip and _reason_to_skip(database, view, name)
        return (
            Skipped(name, reason)
            if reason
            else with_cuts(database, view, plan.column, plan.bins, plan.is_tuned, sketch)
        )


def commonest_labels(
    database: Database, view: View, label: str, names: Sequence[str], most: int
) -> dict[str, int]:
    """DuckDB can run out of memory as it groups millions of strings, and then gets a part of them at a time."""

    def among(parts: int) -> list[tuple[str, int]]:
        tests = [f"hash({label}) % {parts} = {part}" for part in range(parts)] if parts > 1 else ["true"]
        counts = f"SELECT {label}, {view.size_sql} {view.rows(names)} AND {label} IS NOT NULL"
        found = (
            database.run(f"{counts} AND {test} GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {most}") for test in tests
        )
        return heapq.nsmallest(most, chain.from_iterable(found), key=lambda entry: (-entry[1], entry[0]))

    for parts in _LABEL_PARTS[:-1]:
        with suppress(TooLittleMemory):
            return dict(among(parts))
    return dict(among(_LABEL_PARTS[-1]))


def _with_labels(database: Database, view: View, plan: ColumnPlan) -> Column | Skipped:
    column, cell, rows = plan.column, identifier(plan.column.name), view.rows([plan.column.name])
    is_bulky = view.table.fields[column.name].is_bulky
    if plan.may_skip and is_bulky and (reason := _reason_to_skip(database, view, column.name)):
        return Skipped(column.name, reason)
    most = plan.max_values + len(column.labels) + 1
    is_key = plan.may_skip and is_named_as_key(column.name, surely=True) and column.kind != "text"
    first_values = f"SELECT count(DISTINCT cell) FROM (SELECT {cell} AS cell {rows} LIMIT {_FIRST_ROWS})"
    if is_key and database.run(first_values)[0][0] >= most:  # that spares grouping all of them
        return Skipped(column.name, IDENTIFIER)
    found = commonest_labels(
        database, view, label_sql(cell, column.kind, column.is_composed), [column.name], most
    )
    if is_key and len(found) == most:
        return Skipped(column.name, IDENTIFIER)
    could_skip = plan.may_skip and not is_bulky and len(found) >= min(_LEAST_IDENTIFIER_VALUES, most)
    hardly_repeats = could_skip and max(found.values()) <= max(5, plan.rows // 1000)
    if hardly_repeats and (reason := _reason_to_skip(database, view, column.name)):
        return Skipped(column.name, reason)
    if not column.is_composed and _has_loose_accents(database, rows, column, found, is_all=len(found) < most):
        column = replace(column, is_composed=True)
        found = commonest_labels(
            database, view, label_sql(cell, column.kind, is_composed=True), [column.name], most
        )
    known = set(column.labels)
    new = [label for label in found if label not in known]
    # A value that was once counted as "other" cannot be told apart later, so a full column stays closed.
    room = 0 if column.largest_other else plan.max_values - len(known)
    largest_dropped = found[new[room]] if len(new) > room else 0
    # One that is not among the commonest may be back too, unless those are all that there is.
    absent = tuple(
        code for code in column.absent if column.labels[code - FIRST_VALUE] not in found and len(found) < most
    )
    labels = (*column.labels, *new[:room])
    return replace(column, labels=labels, largest_other=column.largest_other + largest_dropped, absent=absent)


def _has_loose_accents(
    database: Database, rows: str, column: Column, found: dict[str, int], is_all: bool
) -> bool:
    """Whether composing the cells would change any. A store's labels that are not composed stay as they are."""
    if all(map(str.isascii, (*found, *column.labels))) or any(
        composed(label) != label for label in column.labels
    ):
        return False
    if is_all:
        return any(composed(label) != label for label in found)
    plain, whole = (
        label_sql(identifier(column.name), column.kind, is_composed) for is_composed in (False, True)
    )
    return bool(database.run(f"SELECT 1 {rows} AND {plain} <> {whole} LIMIT 1"))


def _reason_to_skip(database: Database, view: View, name: str) -> str | None:
    """Hashes stand in for the values, which could be too long to hold."""
    cell = identifier(name)

    def figures(parts: int) -> tuple:
        """Of the values whose hashes are in one of so many parts."""
        groups = (
            f"SELECT {view.size_sql} AS n, min(length({cell}::VARCHAR)) AS length {view.rows([name])} "
            f"AND {cell} IS NOT NULL AND hash({cell}) % {parts} = 0 GROUP BY hash({cell})"
        )
        return database.run(f"SELECT count(*), sum(n), max(n), avg(length) FROM ({groups})")[0]

    if (
        view.table.rows >= _LONG_ROWS
    ):  # a part of the values mostly shows that it is neither, by a wide margin
        values, rows, _, length = figures(parts=16)
        if values > _LONG_ROWS / 1000 and values < (0.4 if length > 0.8 * _FREE_TEXT_LENGTH else 0.8) * rows:
            return None
    values, rows, top_rows, length = figures(parts=1)
    if values < _LEAST_IDENTIFIER_VALUES or top_rows > max(5, rows // 1000):
        return None
    if values > 0.5 * rows and length >= _FREE_TEXT_LENGTH:
        return FREE_TEXT
    return IDENTIFIER if values > 0.9 * rows else None
