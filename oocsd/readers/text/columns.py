"""Deciding which columns of a text file hold numbers or dates, from every one of their values.

DuckDB reduces a column to its shapes: `1,234.50` has the shape `9,999.99`. There are few of them, so the
reasoning can be plain Python, and its outcome is one SQL expression.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from oocsd.conditions import identifier, quoted
from oocsd.errors import DataError
from oocsd.options import Reading
from oocsd.readers.database import Database
from oocsd.readers.text.dates import date_sql, is_date
from oocsd.readers.text.numbers import (
    Parsed,
    depends_on_style,
    is_zero_padded,
    number_sql,
    styles_of,
    symbols_in,
)
from oocsd.text import counted, listing

MISSING_WORDS = {
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "<na>",
    "nan",
    "null",
    "none",
    "?",
    "-",
    "--",
    "\u2013",
    ".",
    "\\n",
}
_MOST_STRAYS = 0.1  # the share of a number column that may be words
_MOST_SHAPES = 3000
_FEW_LABELS = 20


@dataclass(frozen=True)
class Shape:
    text: str
    rows: int
    example: str


@dataclass(frozen=True)
class Wishes:
    """What the caller already knows of the columns. Names are in lower case."""

    labels: Collection[str]
    numbers: Collection[str]
    dates: Collection[str]
    styles: Mapping[str, str]  # to fall back on, where the values themselves leave it open
    unused: Collection[str]
    target: str


@dataclass
class TextTyper:
    _database: Database
    _scan: str
    _reading: Reading
    _wishes: Wishes
    _notes: list[str]

    def type_columns(self, names: list[str], delimiter: str) -> dict[str, Parsed]:
        """The columns that are not plain text."""
        candidates = {}
        for name in names:
            if name.casefold() not in self._wishes.labels:
                shapes, rows = self._shapes(name)
                is_asked = name.casefold() in (*self._wishes.numbers, *self._wishes.dates)
                if is_asked or any(map(_could_be_typed, shapes[:50])):
                    candidates[name] = shapes, rows
        self._file_styles = {_own_style(shapes, rows) for shapes, rows in candidates.values()} - {None}
        self._delimiter = delimiter
        typed = {}
        for name, (shapes, rows) in candidates.items():
            try:
                if parsed := self._as_dates(name, shapes, rows) or self._as_numbers(name, shapes, rows):
                    typed[name] = parsed
            except Ambiguous:
                if name.casefold() not in self._wishes.unused:
                    raise
        return typed

    def _shapes(self, name: str) -> tuple[list[Shape], int]:
        """The commonest shapes, and the rows that have any. Words for "missing" are left out."""
        cell = identifier(name)
        [(values,)] = self._database.run(
            f"SELECT count(DISTINCT {cell}) FROM (SELECT {cell} FROM {self._scan} LIMIT 4000)"
        )
        # A shape takes long to make, so where values repeat, each gets only one.
        n, grouping = ("count(*)", "GROUP BY 1") if values < 1000 else ("1", "")
        found = self._database.run(
            f"SELECT {_shape_sql('cell')}, starts_with(ltrim(cell, '+-\u2212($€£'), '0'), sum(n), min(cell) "
            f"FROM (SELECT {cell} AS cell, {n} AS n FROM {self._scan} WHERE {cell} IS NOT NULL {grouping}) "
            f"GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT {_MOST_SHAPES}"
        )
        shapes = [Shape(text.replace("9", "0", zero), rows, example) for text, zero, rows, example in found]
        rows = sum(shape.rows for shape in shapes) if len(shapes) < _MOST_SHAPES else self._count(cell)
        blanks = sum(shape.rows for shape in shapes if shape.text.lower() in MISSING_WORDS)
        return [shape for shape in shapes if shape.text.lower() not in MISSING_WORDS], rows - blanks

    def _as_numbers(self, name: str, shapes: list[Shape], rows: int) -> Parsed | None:
        is_asked = name.casefold() in self._wishes.numbers
        if is_asked:
            shapes = [
                Shape(s.text.replace("0", "9"), s.rows, s.example) if is_zero_padded(s.text) else s
                for s in shapes
            ]
        numbers = [shape for shape in shapes if styles_of(shape.text)]
        symbols = symbols_in([shape.text for shape in numbers])
        are_codes = any(is_zero_padded(shape.text) for shape in shapes) or len(symbols) > 1
        if not is_asked and (are_codes or 2 * _rows(numbers) <= rows):
            return None
        if rows and not numbers:
            raise DataError(
                f"column {name!r} should hold numbers, but has {listing(s.example for s in shapes)}"
            )
        style = self._style(name, numbers, rows)
        numbers = [shape for shape in numbers if (style or "point") in styles_of(shape.text)]
        texts = [shape.text for shape in numbers]
        parsed = replace(number_sql(identifier(name), texts, style or "point"), style=style)
        if strays := rows - _rows(numbers):
            examples = [shape.example for shape in shapes if shape not in numbers]
            if not is_asked and (strays > _MOST_STRAYS * rows or self._is_class_column(name)):
                self._notes.append(
                    f"{name!r} is mostly numbers, but is read as labels because of {listing(examples)}. "
                    "--numeric reads those as missing."
                )
                return None
            self._note_strays(name, "numbers", strays, examples)
            known = ", ".join(quoted(text.replace("0", "9")) for text in texts)
            parsed = replace(
                parsed, sql=f"CASE WHEN {_shape_sql(identifier(name))} IN ({known}) THEN {parsed.sql} END"
            )
        return parsed

    def _style(self, name: str, numbers: list[Shape], rows: int) -> str | None:
        """None if nothing shows the decimal mark, and no number depends on it."""
        marked = [shape for shape in numbers if depends_on_style(shape.text)]
        if style := self._reading.decimal or _own_style(numbers, rows):
            return style
        if all(len(styles_of(shape.text)) == 2 for shape in marked):
            style = next(iter(self._file_styles)) if len(self._file_styles) == 1 else None
            if (style := style or self._wishes.styles.get(name.casefold())) or not marked:
                return style
            # Programs that write decimal commas separate their fields with something else.
            if self._delimiter == "," or (self._delimiter != ";" and not any("," in s.text for s in marked)):
                return "point"
        raise Ambiguous(
            f"cannot tell the decimal mark of column {name!r} from {listing((s.example for s in marked), 3)}; "
            "give --decimal point or --decimal comma"
        )

    def _as_dates(self, name: str, shapes: list[Shape], rows: int) -> Parsed | None:
        dates = [shape for shape in shapes if is_date(shape.text)]
        is_asked = name.casefold() in self._wishes.dates
        least = 0 if is_asked else (1 - _MOST_STRAYS) * rows
        if not dates or _rows(dates) < least or name.casefold() in self._wishes.numbers:
            return None
        best, read = self._best_date_reading(name, [shape.text for shape in dates])
        if read < rows:
            unread = self._database.run(
                f"SELECT DISTINCT {identifier(name)} FROM {self._scan} WHERE {best.sql} IS NULL "
                f"AND lower({identifier(name)}) NOT IN ({', '.join(map(quoted, MISSING_WORDS))}) ORDER BY 1 LIMIT 6"
            )
            examples = [example for (example,) in unread]
            if read < least:
                self._notes.append(
                    f"{name!r} looks like dates, but is read as labels because of {listing(examples)}."
                )
                return None
            self._note_strays(name, "dates", rows - read, examples)
        return best

    def _best_date_reading(self, name: str, shapes: list[str]) -> tuple[Parsed, int]:
        """The order of day and month that reads the most cells, and how many those are."""
        cell, orders = identifier(name), ("dmy", "mdy")
        readings = {order: replace(date_sql(cell, shapes, order), style=order) for order in orders}
        first, second = (parsed.sql for parsed in readings.values())
        if first == second:
            return replace(readings["dmy"], style=None), self._count(first)
        read = {order: self._count(parsed.sql) for order, parsed in readings.items()}
        order = self._reading.date_order or max(read, key=lambda order: read[order])
        is_mixed = self._count(f"coalesce({first}, {second})") > read[order]
        if not self._reading.date_order and (is_mixed or read["dmy"] == read["mdy"]):
            [(example,)] = self._database.run(
                f"SELECT min({cell}) FROM {self._scan} WHERE {first} IS DISTINCT FROM {second}"
            )
            earlier = None if is_mixed else self._wishes.styles.get(name.casefold())
            if example and earlier not in orders:
                raise Ambiguous(
                    f"cannot tell whether {example!r} in column {name!r} has the day or the month first; "
                    "give --date-order dmy or --date-order mdy"
                )
            return replace(readings[earlier or order], style=earlier), read[order]
        return readings[order], read[order]

    def _is_class_column(self, name: str) -> bool:
        return (
            name.casefold() == self._wishes.target
            and self._count(f"DISTINCT {identifier(name)}") <= _FEW_LABELS
        )

    def _note_strays(self, name: str, kind: str, strays: int, examples: list[str]) -> None:
        if name.casefold() not in self._wishes.unused:
            self._notes.append(
                f"{name!r} holds {kind}, except in {counted(strays, 'cell')} read as missing: {listing(examples)}. "
                "--categorical keeps them as labels."
            )

    def _count(self, expression: str) -> int:
        return self._database.run(f"SELECT count({expression}) FROM {self._scan}")[0][0]


class Ambiguous(DataError):
    """A column can be read in two ways."""


def _shape_sql(cell: str) -> str:
    return f"translate(left({cell}, 60), '012345678', '999999999')"


def _rows(shapes: list[Shape]) -> int:
    return sum(shape.rows for shape in shapes)


def _could_be_typed(shape: Shape) -> bool:
    return bool(styles_of(shape.text)) or is_date(shape.text)


def _own_style(shapes: list[Shape], rows: int) -> str | None:
    """The decimal style that a column of numbers shows beyond doubt."""
    styles = [styles_of(shape.text) for shape in shapes]
    is_numbers = 2 * _rows([shape for shape, fitting in zip(shapes, styles) if fitting]) > rows
    shown = {style for fitting in styles if len(fitting) == 1 for style in fitting}
    return shown.pop() if is_numbers and len(shown) == 1 else None
