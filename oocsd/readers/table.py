"""A typed table over Parquet files, as the SQL that reads it."""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal

from oocsd.columns.tags import Split, tags_sql
from oocsd.columns.types import CONVERSIONS, NUMBER_KINDS, TRIMMED, ColumnType, Kind, Spelling
from oocsd.readers.database import parquet_scan
from oocsd.readers.remote import Location
from oocsd.sql import constant, identifier, member, quoted, without_nan

_KINDS: dict[str, Kind] = {
    r"VARCHAR|UUID|ENUM\(.*\)|\"?NULL\"?": "text",
    r"BOOLEAN": "boolean",
    r"U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)|DECIMAL\(\d+, ?0\)": "integer",
    r"FLOAT|DOUBLE": "float",
    r"DECIMAL\(\d+, ?\d+\)": "decimal",
    r"DATE": "date",
    r"TIMESTAMP(_S|_MS|_NS)?": "timestamp",
    r"TIMESTAMP WITH TIME ZONE|TIMESTAMPTZ(_NS)?": "timestamptz",
    r"TIME": "time",
    r"INTERVAL": "duration",
}

# DuckDB adds these to a scan, unless the file has columns of the same names.
VIRTUAL_COLUMNS = {"file_index", "file_row_number"}
_MOST_FILES_IN_PART = 60_000  # a row's file is coded in 16 bits

# Of a source. "text": the types of its strings are all to be found, as in a CSV. "typed": its types stand.
# "loose": they stand, but strings may turn out to be numbers or dates.
Typing = Literal["text", "typed", "loose"]
Declared = Literal["labels", "numbers", "words"]  # the last for numbers or dates with words among them


@cache
def kind_of(type: str) -> Kind | None:
    """None for nested, binary and other types on which there are no conditions."""
    return next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, type)), None)


@dataclass(frozen=True)
class DataFile:
    path: Location
    rows: int
    partition: dict[str, str | None]  # by names in lower case
    delimiter: str = ","
    is_sheet: bool = False
    number: int = 0  # its `file_index` in the table's `merged` copy


@dataclass(frozen=True)
class Field:
    type: str
    sql: str | None  # how to get it from a file's columns; None if it comes from the folder's name
    sql_by_file: Mapping[Location, str] = field(default_factory=dict)  # for files that spell it another way
    spelling: Spelling = field(default_factory=Spelling)
    text_sql: str | None = None  # for the text of a column that has words among its numbers or dates
    declared: Declared | None = None  # what the source says that it holds
    is_padded: bool = False  # a text file has spaces around some of its cells
    is_row_label: bool = False  # an index that pandas or R wrote
    page_bytes: int = 0  # what one thread holds while it reads this column
    is_bulky: bool = False  # its text is long and hardly repeats

    @property
    def kind(self) -> Kind | None:
        return kind_of(self.type)

    @property
    def is_categorical(self) -> bool:
        return self.declared == "labels"

    def respelled(self, **changes: Any) -> "Field":
        return replace(self, spelling=replace(self.spelling, **changes))

    def through(self, form: str, type: str) -> "Field":
        """The field with each cell put in the place of {} in the SQL `form`."""
        assert self.sql is not None
        others = {path: form.replace("{}", f"({sql})") for path, sql in self.sql_by_file.items()}
        return replace(self, type=type, sql=form.replace("{}", f"({self.sql})"), sql_by_file=others)


@dataclass(frozen=True)
class Table:
    files: tuple[DataFile, ...]
    fields: Mapping[str, Field]
    span: tuple[int, int] | None = None  # a range of the rows of a single file
    # The types in which to read the files, if they differ or have a column with a virtual one's name.
    schema: Mapping[str, str] = field(default_factory=dict)
    merged: Path | None = None  # a copy of many small files as one, with their virtual columns
    zone: str | None = None  # in which the user wants its times

    @property
    def rows(self) -> int:
        return self.span[1] - self.span[0] if self.span else sum(file.rows for file in self.files)

    @property
    def paths(self) -> list[Location]:
        """The files that `scan` reads."""
        return [self.merged] if self.merged else [file.path for file in self.files]

    @cached_property
    def scan(self) -> str:
        """In it, `file_index` is the place of a row's file among this table's own."""
        if self.merged:
            places = {file.number: place for place, file in enumerate(self.files)}
            numbers = range(min(places), max(places) + 1)
            listed = ", ".join(str(places.get(number, "NULL")) for number in numbers)
            place = f"[{listed}][file_index - {numbers[0] - 1}]::UBIGINT"
            return (
                f"(SELECT * REPLACE ({place} AS file_index) FROM {parquet_scan(self.paths)} "
                f"WHERE file_index BETWEEN {numbers[0]} AND {numbers[-1]} AND {place} IS NOT NULL)"
            )
        columns = ", ".join(
            f"{constant(name)}: {{name: {constant(self._prefix + name)}, type: {constant(type)}, default_value: NULL}}"
            for name, type in self.schema.items()
        )
        return parquet_scan(self.paths, f", schema=MAP {{{columns}}}" if columns else "")

    def in_file(self, name: str) -> str:
        """What `scan` calls a column of the files."""
        return identifier(self._prefix + name)

    @cached_property
    def _prefix(self) -> str:
        return "stored " if VIRTUAL_COLUMNS & set(map(str.lower, self.schema)) else ""

    def select(self, names: Iterable[str], one_in: int = 1, with_nan: Container[str] = ()) -> str:
        """A subquery of these columns, typed, in which NaN is NULL but for those `with_nan`.

        `one_in` thins its rows evenly.
        """
        cells = self.named_cells(names, with_nan)
        tests = ["file_row_number >= {} AND file_row_number < {}".format(*self.span)] if self.span else []
        if one_in > 1 and self.rows >= 8 * one_in * len(self.files):
            # DuckDB skips whole vectors by a test of one column, and more of them if the rows come in fours.
            tests.append(f"file_row_number % {4 * one_in} < 4")
        elif one_in > 1:  # small files each start elsewhere, or only their first rows would be taken
            tests.append(f"(file_row_number + hash(file_index) % {one_in}) % {one_in} = 0")
        return f"(SELECT {cells or 1} FROM {self.scan}{' WHERE ' * bool(tests)}{' AND '.join(tests)})"

    def named_cells(self, names: Iterable[str], with_nan: Container[str] = ()) -> str:
        """A column that has words brings its text along."""
        cells = {}
        for name in names:
            cells[name] = self.typed_cell(name) if name in with_nan else self.cell(name)
            if text := self.fields[name].text_sql:
                cells[self.text_name(name)] = text
        return ", ".join(f"{cell} AS {identifier(name)}" for name, cell in cells.items())

    def text_name(self, name: str) -> str:
        """What `select` calls the text of a column. Unless it has words, that is the column itself."""
        return self.free_name(f"text of {name}") if self.fields[name].text_sql else name

    def word_cell(self, name: str) -> str:
        """SQL on `select` for a cell's word, which is NULL where it has a number or a date."""
        if not self.fields[name].text_sql:
            return "NULL::VARCHAR"
        return f"if({identifier(name)} IS NULL, {identifier(self.text_name(name))}, NULL)"

    def whole_cell(self, name: str) -> str:
        """Typed, unless that would lose its words."""
        return self.fields[name].text_sql or self.typed_cell(name)

    def labels_of(self, name: str) -> str:
        """A subquery that has every spelling in a column of labels, or of words, as `cell`."""
        return f"(SELECT {self.whole_cell(name)}::VARCHAR AS cell FROM {self.scan})"

    def tags_of(self, name: str, split: Split) -> str:
        """The same for its tags, as they are compared."""
        return f"(SELECT unnest({tags_sql(f'({self.cell(name)})', split)})::VARCHAR AS cell FROM {self.scan})"

    def cell(self, name: str) -> str:
        return (
            without_nan(self.typed_cell(name)) if self.fields[name].kind == "float" else self.typed_cell(name)
        )

    def typed_cell(self, name: str) -> str:
        field = self.fields[name]
        if part := field.spelling.time_part:
            origin = next(own for own in self.fields if own.casefold() == part.column.casefold())
            return part.sql(self.cell(origin), is_shown=False)
        if field.sql is None:
            cell, conversion = self.stored_cell(name), field.spelling.conversion
            return f"({CONVERSIONS[conversion].format(cell) if conversion else cell})::{field.type}"
        if not field.sql_by_file:
            return field.sql
        return by_file([field.sql_by_file.get(file.path, field.sql) for file in self.files])

    def stored_cell(self, name: str) -> str:
        """The cell as the file, or the name of its folder, has it."""
        field = self.fields[name]
        if field.sql is None:
            values = (file.partition[name.casefold()] for file in self.files)
            return _for_each_file("NULL::VARCHAR" if value is None else quoted(value) for value in values)
        column, *path = field.spelling.path or [name]
        cell = member(self.in_file(column), path)
        return TRIMMED.format(cell) if field.is_padded else cell

    def column_type(self, name: str) -> ColumnType:
        field = self.fields[name]
        bits = (32 if field.type == "FLOAT" else 64) if field.kind in NUMBER_KINDS else None
        return ColumnType(
            **vars(field.spelling), kind=field.kind or "text", bits=bits, in_path=field.sql is None
        )

    def with_origins(self) -> tuple["Table", str]:
        """With a further column, and its name, that has the place of each row's file among the table's."""
        return self.with_field("origin", Field("INTEGER", "file_index::INTEGER"))

    def with_field(self, wanted_name: str, field: Field) -> tuple["Table", str]:
        name = self.free_name(wanted_name)
        return self.with_fields({name: field}), name

    def with_fields(self, changed: Mapping[str, Field]) -> "Table":
        return replace(self, fields={**self.fields, **changed})

    def free_name(self, name: str) -> str:
        while any(name.casefold() == known.casefold() for known in self.fields):
            name += "_"
        return name

    @property
    def spellings(self) -> dict[str, Spelling]:
        return {name: field.spelling for name, field in self.fields.items()}

    def page_bytes(self, names: Iterable[str]) -> int:
        return sum(self.fields[name].page_bytes for name in set(names))

    def parts(self, least_rows: int, most_rows: int) -> list["Table"]:
        """Units of work, in order: small files together, and large ones in ranges."""
        parts, waiting, rows = list[Table](), list[DataFile](), 0
        for file in self.files:
            if waiting and (
                file.rows > most_rows or rows >= least_rows or len(waiting) == _MOST_FILES_IN_PART
            ):
                parts.append(replace(self, files=tuple(waiting)))
                waiting, rows = [], 0
            if file.rows > most_rows:
                starts = range(0, file.rows, most_rows)
                parts += [
                    replace(self, files=(file,), span=(s, min(s + most_rows, file.rows))) for s in starts
                ]
            else:
                waiting.append(file)
                rows += file.rows
        return [*parts, replace(self, files=tuple(waiting))] if waiting else parts


@dataclass(frozen=True)
class NoRows(Table):
    """Just the names, types and labels of some columns, to check expressions against."""

    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def labels_of(self, name: str) -> str:
        return f"(SELECT unnest([{', '.join(map(quoted, self.labels.get(name, ())))}]::VARCHAR[]) AS cell)"

    def tags_of(self, name: str, split: Split) -> str:
        return self.labels_of(name)

    @cached_property
    def scan(self) -> str:
        cells = ", ".join(f"NULL::{field.type} AS {identifier(name)}" for name, field in self.fields.items())
        return f"(SELECT {cells} LIMIT 0)"

    def typed_cell(self, name: str) -> str:
        return identifier(name)


def by_file(cells: Sequence[str]) -> str:
    """One expression, from one for each of a table's files."""
    ways = list(dict.fromkeys(cells))
    if len(ways) == 1:
        return ways[0]
    cases = " ".join(f"WHEN {place} THEN {sql}" for place, sql in enumerate(ways))
    return f"CASE {_for_each_file(str(ways.index(sql)) for sql in cells)} {cases} END"


def _for_each_file(values: Iterable[str]) -> str:
    return f"([{', '.join(values)}][file_index::BIGINT + 1])"
