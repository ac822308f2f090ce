"""Any set of sources as one typed table over Parquet files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from oocsd.conditions import NUMBER_KINDS, Kind, identifier, literal, without_nan
from oocsd.errors import DataError, UsageError
from oocsd.ingest.database import Database, explained, path_literal
from oocsd.ingest.sources import Source
from oocsd.ingest.staging import Staged, check_width, stage
from oocsd.ingest.text_types import TextTyper, Wishes
from oocsd.options import Reading, Shape, flag
from oocsd.runtime.progress import progress
from oocsd.text import listing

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


def can_share_column(first: Kind | None, second: Kind | None) -> bool:
    return first == second or any(
        {first, second} <= set(family) for family in (NUMBER_KINDS, ("date", "timestamp"))
    )


@dataclass(frozen=True)
class DataFile:
    path: Path
    rows: int
    partition: dict[str, str | None]


@dataclass(frozen=True)
class Field:
    type: str
    sql: str | None  # how to get it from a file's columns; None if it comes from the folder's name

    @property
    def kind(self) -> Kind | None:
        return kind_of(self.type)


@dataclass(frozen=True)
class Table:
    files: tuple[DataFile, ...]
    fields: Mapping[str, Field]
    span: tuple[int, int] | None = None  # a range of the rows of a single file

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
        span = (
            f" WHERE file_row_number >= {self.span[0]} AND file_row_number < {self.span[1]}"
            if self.span
            else ""
        )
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
            "NULL" if (value := file.partition[name]) is None else literal(value) for file in self.files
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


def open_table(
    database: Database, sources: list[Source], reading: Reading, shape: Shape, scratch: Path, notes: list[str]
) -> Table:
    _check_reading(sources, reading)
    staged = []
    with progress("Reading", len(sources)) as advance:
        for source in sources:
            staged.append(stage(database, source, reading, shape.target, scratch))
            advance(1)
    copy_notes = [note for copy in staged for note in copy.notes]
    notes += copy_notes[:10] + [f"And {len(copy_notes) - 10:,} more such notes on other files."] * (
        len(copy_notes) > 10
    )
    files, types = _inspect(database, sources, staged)
    check_width(len(types))
    fields = {
        name: Field(type, f"{identifier(name)}::{type}" if len(files) > 1 else identifier(name))
        for name, type in types.items()
    }
    stored = {name.casefold() for name in types}
    for name in sources[0].partition:
        if name.casefold() not in stored:
            fields[name] = Field(_partition_type([file.partition[name] for file in files]), None)
    return _with_types(database, Table(files, fields), sources[0].is_text, staged, reading, shape, notes)


def describe_difference(expected: Iterable[str], found: Iterable[str]) -> str:
    """How two sets of column names differ, or nothing."""
    wanted, present = ({name.casefold(): name for name in names} for names in (expected, found))
    lacking = [name for key, name in wanted.items() if key not in present]
    extra = [name for key, name in present.items() if key not in wanted]
    return " and ".join(
        [f"lacks {listing(lacking)}"] * bool(lacking) + [f"adds {listing(extra)}"] * bool(extra)
    )


def _check_reading(sources: list[Source], reading: Reading) -> None:
    formats = {source.format for source in sources}
    for name in reading.given():
        is_for_csv = name in ("delimiter", "no_header", "skip_rows")
        if not sources[0].is_text or (is_for_csv and "csv" not in formats):
            raise UsageError(
                f"{flag(name)} is for {'CSV' if is_for_csv else 'text'} files, and {sources[0].path} is not one"
            )


def _inspect(
    database: Database, sources: list[Source], staged: list[Staged]
) -> tuple[tuple[DataFile, ...], dict[str, str]]:
    """The files and their common types. Files may differ in column order and in width of type only."""
    files, kinds = [], dict[str, Kind | None]()
    first_names: list[str] = []
    for source, copy in zip(sources, staged):
        with explained(f"cannot read {source.path}"):
            types = database.types(f"FROM {Table((DataFile(copy.path, 0, {}),), {}).scan}")
            [(rows,)] = database.run(f"SELECT num_rows FROM parquet_file_metadata({path_literal(copy.path)})")
        first_names = first_names or [*types, *source.partition]
        difference = describe_difference(first_names, [*types, *source.partition])
        if difference := difference or describe_difference(sources[0].partition, source.partition):
            raise DataError(
                f"the files differ in their columns: beside {sources[0].path}, {source.path} {difference}"
            )
        for name, type in types.items():
            if "NULL" not in type and not can_share_column(
                kinds.setdefault(name.casefold(), kind_of(type)), kind_of(type)
            ):
                raise DataError(
                    f"column {name!r} is {type} in {source.path}, but {kinds[name.casefold()]} in other files"
                )
        files.append(DataFile(copy.path, rows, source.partition))
    return tuple(files), types if len(files) == 1 else database.types(f"FROM {Table(tuple(files), {}).scan}")


def _partition_type(values: list[str | None]) -> str:
    for type, pattern in (("BIGINT", r"0|-?[1-9]\d{0,17}"), ("DATE", r"\d{4}-\d\d-\d\d")):
        if all(value is None or re.fullmatch(pattern, value) for value in values):
            return type
    return "VARCHAR"


def _with_types(
    database: Database,
    table: Table,
    is_text: bool,
    staged: list[Staged],
    reading: Reading,
    shape: Shape,
    notes: list[str],
) -> Table:
    """Read numbers and dates out of text. A Parquet string is retyped only if the user asks."""
    fields = dict(table.fields)
    numbers = {name.strip().casefold() for name in shape.numeric}
    labels = {name.strip().casefold() for name in (*shape.categorical, *staged[0].labels)} - numbers
    for name in staged[0].unnamed:
        if not database.run(f"SELECT count({identifier(name)}) FROM {table.scan}")[0][0]:
            del fields[name]
    names = [
        name
        for name, field in fields.items()
        if field.type == "VARCHAR" and (is_text or name.casefold() in numbers)
    ]
    in_sql = f"{shape.target} {shape.where}".casefold()
    unused = {key for name in shape.exclude if (key := name.casefold()) not in in_sql}
    wishes = Wishes(labels, numbers, unused, (shape.target or "").strip().casefold())
    typer = TextTyper(database, table.select(names), reading, wishes, notes)
    for name, parsed in typer.type_columns(names, staged[0].delimiter).items():
        fields[name] = Field(parsed.type, None if fields[name].sql is None else parsed.sql)
    return replace(table, fields=fields)
