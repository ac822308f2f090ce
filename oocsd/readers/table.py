"""A typed table over Parquet files, as the SQL that reads it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from oocsd.conditions import Kind, identifier, literal, without_nan
from oocsd.readers.database import path_literal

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
}


def kind_of(type: str) -> Kind | None:
    """None for nested, binary and other types on which there are no conditions."""
    return next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, type)), None)


@dataclass(frozen=True)
class DataFile:
    path: Path
    rows: int
    partition: dict[str, str | None]  # by names in lower case


@dataclass(frozen=True)
class Field:
    type: str
    sql: str | None  # how to get it from a file's columns; None if it comes from the folder's name
    style: str | None = None  # these two are as in ColumnType
    retyped: bool = False

    @property
    def kind(self) -> Kind | None:
        return kind_of(self.type)


@dataclass(frozen=True)
class Table:
    files: tuple[DataFile, ...]
    fields: Mapping[str, Field]
    span: tuple[int, int] | None = None  # a range of the rows of a single file
    row_labels: tuple[str, ...] = ()

    @property
    def rows(self) -> int:
        return self.span[1] - self.span[0] if self.span else sum(file.rows for file in self.files)

    @property
    def scan(self) -> str:
        paths = ", ".join(path_literal(file.path) for file in self.files)
        options = f"union_by_name={len(self.files) > 1}, hive_partitioning=false, can_have_nan=true"
        return f"read_parquet([{paths}], {options})"

    def select(self, names: Iterable[str]) -> str:
        """A subquery of these columns, typed, in which NaN is NULL."""
        cells = ", ".join(f"{self.cell(name)} AS {identifier(name)}" for name in dict.fromkeys(names))
        span = " WHERE file_row_number >= {} AND file_row_number < {}".format(*self.span) if self.span else ""
        return f"(SELECT {cells or 1} FROM {self.scan}{span})"

    def cell(self, name: str) -> str:
        field = self.fields[name]
        cell = self.stored_cell(name) if field.sql is None else field.sql
        return without_nan(cell) if field.kind == "float" else cell

    def stored_cell(self, name: str) -> str:
        """The cell as the file has it."""
        if self.fields[name].sql is not None:
            return identifier(name)
        values = (
            "NULL" if (value := file.partition[name.casefold()]) is None else literal(value)
            for file in self.files
        )
        return f"([{', '.join(values)}][file_index::BIGINT + 1])::{self.fields[name].type}"

    def parts(self, least_rows: int, most_rows: int) -> list["Table"]:
        """Units of work, in order: small files together, and large ones in ranges."""
        parts: list[Table] = []
        can_split = "file_row_number" not in map(str.lower, self.fields)
        for file in self.files:
            if file.rows > most_rows and can_split:
                starts = range(0, file.rows, most_rows)
                parts += [
                    replace(self, files=(file,), span=(s, min(s + most_rows, file.rows))) for s in starts
                ]
            elif parts and not parts[-1].span and parts[-1].rows < least_rows:
                parts[-1] = replace(self, files=(*parts[-1].files, file))
            else:
                parts.append(replace(self, files=(file,)))
        return parts
