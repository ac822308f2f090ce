"""Deciding which columns of text hold numbers, dates or times, from every one of their values."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from oocsd.columns.types import CLOCK_KINDS, NUMBER_KINDS, TIME_KINDS, TRIMMED
from oocsd.notes import Note
from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.doubts import Doubt
from oocsd.readers.roles import Role
from oocsd.readers.table import Field, Table, Typing
from oocsd.readers.text.cells import Cells, values_of
from oocsd.readers.text.clocks import read_clocks
from oocsd.readers.text.column import Dialect, Labels, Parsed, TextColumn
from oocsd.readers.text.dates import ORDERS, read_dates, shown_orders
from oocsd.readers.text.numbers import read_numbers, shown_marks
from oocsd.readers.text.patterns import MARKS

_MOST_CODES = 10  # as many as there are digits
_RIVAL_STYLES = (frozenset(MARKS), frozenset(ORDERS))


def type_text(
    database: Database, table: Table, reading: Reading, roles: Mapping[str, Role], typing: Typing
) -> tuple[Table, list[str], list[Doubt]]:
    """The table with its strings typed, the notes and the doubts."""
    strings = {
        name: field for name, field in table.fields.items() if _may_be_typed(field, roles[name], typing)
    }
    if typing != "text":  # whose cells are trimmed already
        strings = {name: field.through(TRIMMED, "VARCHAR") for name, field in strings.items()}
    trimmed = table.with_fields(strings)
    candidates = [
        cells
        for cells in (Cells(database, trimmed, name) for name in strings)
        if roles[cells.name].is_numeric or roles[cells.name].earlier or not cells.is_plainly_labels()
    ]
    fields, notes, doubts = dict[str, Field](), list[str](), list[Doubt]()
    for cells, *dialects in zip(candidates, *_dialects(trimmed, candidates)):
        column = TextColumn(**vars(roles[cells.name]), cells=cells, dialects=dialects, reading=reading)
        verdict = Labels() if typing == "loose" and _are_codes(column) else _read_past_doubts(column, doubts)
        notes += verdict.notes
        if isinstance(verdict, Parsed):
            fields[cells.name] = verdict.field(column)
    return table.with_fields(fields), notes, doubts


def _may_be_typed(field: Field, role: Role, typing: Typing) -> bool:
    """A Parquet string is retyped only if the user asks, or asked for the earlier data."""
    earlier = role.earlier
    if field.type != "VARCHAR" or field.sql is None:
        return False
    if role.is_numeric or (earlier and (earlier.retyped or earlier.has_words)) or field.declared == "words":
        return True
    if earlier:
        return typing != "typed" and earlier.kind in NUMBER_KINDS + TIME_KINDS
    return typing != "typed" and not role.is_categorical and not field.is_categorical


def _are_codes(column: TextColumn) -> bool:
    """A frame holds a few whole numbers as strings only because someone meant them as labels."""
    cells = column.cells
    is_digits = all(shape.text.isdigit() for shape in cells.shapes)
    if column.is_numeric or column.earlier or not is_digits or values_of(cells.shapes) > _MOST_CODES:
        return False
    return cells.count(cells.table.stored_cell(cells.name)) == cells.rows  # a blank would explain it too


def _read_past_doubts(column: TextColumn, doubts: list[Doubt]) -> Parsed | Labels:
    try:
        return _read(column)
    except Doubt as doubt:
        if not column.is_used:
            return Labels()
        if not (doubt.assumed or column.needs_one_type or column.earlier):  # labels lose nothing
            return Labels((Note.of(f"{column.name!r} is read as labels", str(doubt)),))
        doubts.append(doubt)
        if not doubt.assumed:
            return Labels()
        return _read_past_doubts(replace(column, reading=replace(column.reading, **doubt.assumed)), doubts)


def _read(column: TextColumn) -> Parsed | Labels:
    kind = column.earlier and column.earlier.kind
    if (
        column.is_numeric
        or kind in NUMBER_KINDS
        or column.cells.table.fields[column.name].declared == "numbers"
    ):
        return read_numbers(column, is_asked=True)
    dates = None if kind in CLOCK_KINDS else read_dates(column)
    return dates or read_clocks(column) or read_numbers(column, is_asked=False)


def _dialects(table: Table, columns: list[Cells]) -> Iterator[list[Dialect]]:
    """Files with one delimiter are taken to be written alike, unless their cells show that they are not.

    Yields the columns of each such group of files.
    """
    by_delimiter = defaultdict(list)
    for file in table.files:
        by_delimiter[file.delimiter].append(file)

    def within(files: list) -> tuple[list[Cells], frozenset[str]]:
        part = replace(table, files=tuple(files))
        own = columns if len(files) == len(table.files) else [replace(cells, table=part) for cells in columns]
        return own, frozenset(style for cells in own for style in shown_marks(cells) | shown_orders(cells))

    for files in by_delimiter.values():
        groups = [(_, shown_by_all)] = [within(files)]
        if any(rivals <= shown_by_all for rivals in _RIVAL_STYLES):
            groups = [within([file]) for file in files]
        for own, shown in groups:
            unsettled = (rivals & shown_by_all for rivals in _RIVAL_STYLES if not rivals & shown)
            shown = shown.union(*unsettled)
            yield [Dialect(cells, shown) for cells in own]
