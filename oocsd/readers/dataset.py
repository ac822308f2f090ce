"""Putting any set of sources together as one table."""

import re
from collections.abc import Iterable, Mapping

from oocsd.conditions import ColumnType, Kind, can_share_column, identifier
from oocsd.errors import DataError, UsageError
from oocsd.options import MAX_ROWS, Reading, Shape, flag
from oocsd.readers.database import Database, explained, path_literal
from oocsd.readers.retyping import conform, type_text
from oocsd.readers.sources import Source
from oocsd.readers.staging import Staged, check_width, stage
from oocsd.readers.table import DataFile, Field, Table, kind_of
from oocsd.runtime.progress import progress
from oocsd.text import listing

_MOST_FILE_NOTES = 10


def open_table(
    database: Database,
    sources: list[Source],
    reading: Reading,
    shape: Shape,
    notes: list[str],
    earlier: Mapping[str, ColumnType] | None = None,
) -> Table:
    """`earlier` is how the columns were read for the store or the result that this data must match."""
    _check_reading(sources, reading)
    known = {name.casefold(): type for name, type in (earlier or {}).items()}
    staged = []
    with progress("Reading", len(sources)) as advance:
        for source in sources:
            staged.append(stage(database, source, reading, shape.target))
            advance(1)
    file_notes = [note for copy in staged for note in copy.notes]
    notes += file_notes[:_MOST_FILE_NOTES]
    if len(file_notes) > _MOST_FILE_NOTES:
        notes.append(f"And {len(file_notes) - _MOST_FILE_NOTES:,} more such notes on other files.")
    files, types = _inspect(database, sources, staged)
    check_width(len(types))
    if sum(file.rows for file in files) > MAX_ROWS:
        raise DataError(f"the table has more rows than the limit of {MAX_ROWS:,}")
    # A part of the files may have narrower types than all of them together.
    fields = {
        name: Field(type, identifier(name) + f"::{type}" * (len(files) > 1)) for name, type in types.items()
    }
    stored = {name.casefold() for name in types}
    for name in sources[0].partition:
        if (key := name.casefold()) not in stored:
            is_text = key in known and known[key].kind == "text"
            fields[name] = Field(
                "VARCHAR" if is_text else _partition_type([file.partition[key] for file in files]), None
            )
    table = type_text(database, Table(files, fields), staged[0], reading, shape, known, notes)
    return conform(database, table, known)


def describe_difference(expected: Iterable[str], found: Iterable[str]) -> str:
    """How two sets of column names differ, or nothing."""
    wanted, present = ({name.casefold(): name for name in names} for names in (expected, found))
    changes = {
        "lacks": [name for key, name in wanted.items() if key not in present],
        "adds": [name for key, name in present.items() if key not in wanted],
    }
    return " and ".join(f"{verb} {listing(names)}" for verb, names in changes.items() if names)


def _check_reading(sources: list[Source], reading: Reading) -> None:
    formats = {source.format for source in sources}
    for name in reading.given():
        is_for_csv = name in ("delimiter", "no_header", "skip_rows")
        if not sources[0].is_text or (is_for_csv and "csv" not in formats):
            meant = "CSV" if is_for_csv else "text"
            raise UsageError(f"{flag(name)} is for {meant} files, and {sources[0].path} is not one")


def _inspect(
    database: Database, sources: list[Source], staged: list[Staged]
) -> tuple[tuple[DataFile, ...], dict[str, str]]:
    """The files and their common types. Files may differ in column order and in width of type only."""
    files: list[DataFile] = []
    kinds: dict[str, Kind | None] = {}
    first, first_names = sources[0], list[str]()
    for source, copy in zip(sources, staged):
        with explained(f"cannot read {source.path}"):
            [(rows,)] = database.run(f"SELECT num_rows FROM parquet_file_metadata({path_literal(copy.path)})")
            files.append(
                DataFile(copy.path, rows, {key.casefold(): value for key, value in source.partition.items()})
            )
            types = database.types(f"FROM {Table((files[-1],), {}).scan}")
        first_names = first_names or [*types, *source.partition]
        difference = describe_difference(first_names, [*types, *source.partition])
        if difference := difference or describe_difference(first.partition, source.partition):
            raise DataError(
                f"the files differ in their columns: beside {first.path}, {source.path} {difference}"
            )
        for name, type in types.items():
            usual = kind_of(type) if "NULL" in type else kinds.setdefault(name.casefold(), kind_of(type))
            if not can_share_column(usual, kind_of(type)):
                raise DataError(f"column {name!r} is {type} in {source.path}, but {usual} in other files")
    return tuple(files), types if len(files) == 1 else database.types(f"FROM {Table(tuple(files), {}).scan}")


def _partition_type(values: list[str | None]) -> str:
    for type, pattern in (("BIGINT", r"0|-?[1-9]\d{0,17}"), ("DATE", r"\d{4}-\d\d-\d\d")):
        if all(value is None or re.fullmatch(pattern, value) for value in values):
            return type
    return "VARCHAR"
