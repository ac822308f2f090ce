"""Deciding which columns of text hold numbers, dates or times, from every one of their values."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from oocsd.columns.types import CLOCK_KINDS, DATE_KINDS, NUMBER_KINDS, TIME_KINDS, TRIMMED, ColumnType
from oocsd.notes import Note
from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.doubts import Doubt
from oocsd.readers.table import Table
from oocsd.readers.text.cells import Cells, Dialect, Labels, Parsed, TextColumn
from oocsd.readers.text.clocks import read_clocks
from oocsd.readers.text.dates import read_dates, shown_orders
from oocsd.readers.text.numbers import read_numbers, shown_marks
from oocsd.text import folded

_MOST_CODES = 10


@dataclass(frozen=True)
class Expectations:
    """What the user, the format and the earlier data say of the columns. Names are folded."""

    known: Mapping[str, ColumnType]
    labels: Collection[str]
    numbers: Collection[str]
    declared_numbers: Collection[str]
    with_words: Collection[str]  # as a query has passed them on
    unused: Collection[str]
    whole: Collection[str]  # as in `TextColumn`


def type_text(
    database: Database, table: Table, reading: Reading, expected: Expectations, cells: str
) -> tuple[Table, list[str], list[Doubt]]:
    """The table with its strings typed, the notes and the doubts. `cells` is as in `Reader`."""
    names = [name for name in table.fields if _may_be_typed(table, name, expected, cells)]
    strings = table
    if cells != "text":
        trimmed = {name: table.fields[name].through(TRIMMED, "VARCHAR") for name in names}
        strings = replace(table, fields={**table.fields, **trimmed})
    fields, notes, doubts = dict(table.fields), list[str](), list[Doubt]()
    for name, dialects in _find_dialects(database, strings, names, expected).items():
        key = folded(name)
        column = TextColumn(
            name,
            dialects,
            reading,
            earlier=expected.known.get(key),
            is_forced=key in expected.numbers,
            is_declared=key in expected.declared_numbers,
            is_whole=key in expected.whole,
            is_used=key not in expected.unused,
        )
        if cells == "loose" and _are_codes(column):
            continue
        verdict = _read_past_doubts(column, doubts)
        notes += verdict.notes
        if isinstance(verdict, Parsed):
            fields[name] = verdict.field(column, table.fields[name])
    return replace(table, fields=fields), notes, doubts


def _may_be_typed(table: Table, name: str, expected: Expectations, cells: str) -> bool:
    """A Parquet string is retyped only if the user asks, or asked for the earlier data."""
    field, key = table.fields[name], folded(name)
    earlier = expected.known.get(key)
    if field.type != "VARCHAR" or field.sql is None:
        return False
    if (
        key in expected.numbers
        or (earlier and (earlier.retyped or earlier.has_words))
        or key in expected.with_words
    ):
        return True
    if earlier:
        return cells != "typed" and earlier.kind in NUMBER_KINDS + TIME_KINDS
    return cells != "typed" and key not in expected.labels and not field.is_categorical


def _are_codes(column: TextColumn) -> bool:
    """A frame holds a few whole numbers as strings only because someone meant them as labels."""
    cells, is_asked = column.dialects[0].cells, column.is_forced or column.earlier
    is_digits = all(shape.text.isdigit() for shape in column.shapes)
    if is_asked or not is_digits or column.values > _MOST_CODES:
        return False
    return cells.count(cells.table.stored_cell(column.name)) == column.rows  # a blank would explain it too


def _read_past_doubts(column: TextColumn, doubts: list[Doubt]) -> Parsed | Labels:
    try:
        return _read(column)
    except Doubt as doubt:
        if not column.is_used:
            return Labels()
        if not (doubt.assumed or column.is_whole or column.earlier):  # labels lose nothing
            return Labels((Note.of(f"{column.name!r} is read as labels", str(doubt)),))
        doubts.append(doubt)
        if not doubt.assumed:
            return Labels()
        return _read_past_doubts(replace(column, reading=replace(column.reading, **doubt.assumed)), doubts)


def _read(column: TextColumn) -> Parsed | Labels:
    kind = column.earlier and column.earlier.kind
    if column.is_forced or column.is_declared or kind in NUMBER_KINDS:
        return read_numbers(column)
    dates = None if kind in CLOCK_KINDS else read_dates(column)
    return dates or (None if kind in DATE_KINDS else read_clocks(column)) or read_numbers(column)


def _find_dialects(
    database: Database, table: Table, names: list[str], expected: Expectations
) -> dict[str, list[Dialect]]:
    """Files with one delimiter are taken to be written alike, unless their cells show that they are not."""
    by_delimiter = defaultdict(list)
    for file in table.files:
        by_delimiter[file.delimiter].append(file)
    groups = [replace(table, files=tuple(files)) for files in by_delimiter.values()]
    asked = {*expected.numbers, *expected.declared_numbers, *expected.known}
    columns = {name: [Cells(database, group, name) for group in groups] for name in names}
    columns = {
        name: parts
        for name, parts in columns.items()
        if folded(name) in asked or not all(part.is_plainly_labels() for part in parts)
    }
    dialects: dict[str, list[Dialect]] = {name: [] for name in columns}
    for place, group in enumerate(groups):
        together = [parts[place] for parts in columns.values()]
        shown = _shown_by(together)
        alike = [(together, shown)]
        if len(group.files) > 1 and ({"point", "comma"} <= shown or {"dmy", "mdy"} <= shown):
            singles = (replace(group, files=(file,)) for file in group.files)
            apart = [[Cells(database, single, name) for name in columns] for single in singles]
            alike = [(parts, _shown_by(parts)) for parts in apart]
        for parts, shown_here in alike:
            for part in parts:
                dialects[part.name].append(Dialect(part, shown_here, shown))
    return dialects


def _shown_by(columns: list[Cells]) -> frozenset[str]:
    return frozenset(style for cells in columns for style in shown_marks(cells) | shown_orders(cells))
