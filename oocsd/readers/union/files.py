"""Putting staged files together as one table, without changing a value."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse

from oocsd.columns.types import CONVERSIONS, Spelling
from oocsd.errors import DataError, TooLittleMemory
from oocsd.options.groups import MAX_ROWS
from oocsd.readers.database import Database, QueryError, parquet_scan
from oocsd.readers.formats.orders import orders_in_parquet
from oocsd.readers.formats.reader import Source, Staged
from oocsd.readers.formats.staging import check_width, write_parquet
from oocsd.readers.remote import size_of
from oocsd.readers.table import VIRTUAL_COLUMNS, DataFile, Declared, Field, Table
from oocsd.readers.union.footers import Footer, PageCost, read_footers, weigh_columns
from oocsd.readers.union.structs import with_members
from oocsd.readers.union.widening import common_types, converted_type
from oocsd.text import listing

_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?|__null_dask_index__")
# From so many files of at most so many rows, opening them takes longer than reading them.
_MANY_FILES = 50
_SMALL_FILE_ROWS = 20_000


def unite(database: Database, sources: Sequence[Source], staged: Sequence[Staged]) -> Table:
    """Files may differ in the order of their columns and in the width of their types only."""
    paths = [copy.path for copy in staged]
    database.admit(paths)
    footers = read_footers(database, paths, [source.path for source in sources])
    footers = [
        replace(one, conversions={**one.conversions, **copy.conversions})
        for one, copy in zip(footers, staged)
    ]
    _check_names(sources, footers)
    if sum(footer.rows for footer in footers) > MAX_ROWS:
        raise DataError(f"the table has more rows than the limit of {MAX_ROWS:,}")
    files = []
    for number, (source, copy, footer) in enumerate(zip(sources, staged, footers)):
        partition = {key.casefold(): value for key, value in source.partition.items()}
        files.append(DataFile(copy.path, footer.rows, partition, copy.delimiter, copy.is_sheet, number))
    types = common_types(database, sources, paths, footers)
    is_plain = all(one.types is footers[0].types for one in footers) and not VIRTUAL_COLUMNS & set(
        map(str.lower, types)
    )
    table = Table(tuple(files), {}, schema={} if is_plain else types)
    if len(files) >= _MANY_FILES and max(file.rows for file in files) <= _SMALL_FILE_ROWS:
        table = _merged(database, table)
    weights = weigh_columns(database, table.paths)
    declared = dict[str, Declared]()
    for copy, footer in zip(staged, footers):
        declared |= {**copy.declared, **footer.declared}
    copy, footer = max(zip(staged, footers), key=lambda both: both[1].rows)
    orders = orders_in_parquet(copy.path, footer.ordered) if footer.ordered else copy.orders
    fields = {}
    for name, type in types.items():
        field = Field(
            type,
            table.in_file(name),
            spelling=copy.parsed.get(name) or Spelling(order=orders.get(name, ())),
            declared=declared.get(name),
            is_row_label=bool(_INDEX_NAME.fullmatch(name)),
            **vars(weights.get(name.casefold(), PageCost())),
        )
        fields[name] = _converted(field, name, files, footers)
        if name in staged[0].conversions:  # so SQL for the source itself goes without
            fields[name] = fields[name].respelled(conversion=None)
    return with_members(database, table.with_fields(fields), weights)


def describe_difference(expected: Iterable[str], found: Iterable[str]) -> str:
    """How two sets of column names differ, or nothing."""
    wanted, present = ({name.casefold(): name for name in names} for names in (expected, found))
    changes = {
        "lacks": [name for key, name in wanted.items() if key not in present],
        "adds": [name for key, name in present.items() if key not in wanted],
    }
    return " and ".join(f"{verb} {listing(names)}" for verb, names in changes.items() if names)


def _check_names(sources: Sequence[Source], footers: list[Footer]) -> None:
    first, names = sources[0], footers[0].types
    check_width(len(names))
    for source, footer in zip(sources, footers):
        difference = describe_difference(first.partition, source.partition)
        if footer.types is not names and not (first.may_lack_columns and source.may_lack_columns):
            # pandas writes an index only for a frame that has lost rows.
            both = ([*names, *first.partition], [*footer.types, *source.partition])
            whole = describe_difference(*(filterfalse(_INDEX_NAME.fullmatch, one) for one in both))
            difference = whole or difference
        if difference:
            raise DataError(
                f"the files differ in their columns: beside {first.path}, {source.path} {difference}"
            )


def _merged(database: Database, table: Table) -> Table:
    """Each of the many passes would open every file. A copy that fails, or changes a type, is done without."""
    rows = f"(SELECT *, file_index::BIGINT AS file_index, file_row_number FROM {table.scan})"
    with suppress(QueryError, TooLittleMemory):
        copy = write_parquet(database, rows, row_bytes=sum(map(size_of, table.paths)) / max(1, table.rows))
        if database.types(f"FROM {rows}") == database.types(f"FROM {parquet_scan([copy])}"):
            return replace(table, merged=copy)
    return table


def _converted(field: Field, name: str, files: Sequence[DataFile], footers: list[Footer]) -> Field:
    """One file may count its durations in seconds, and another in nanoseconds."""
    if not (conversion := footers[0].conversions.get(name)):
        return field
    ways = (CONVERSIONS[footer.conversions.get(name, conversion)].format(field.sql) for footer in footers)
    by_file, spelling = dict(zip((file.path for file in files), ways)), Spelling(conversion=conversion)
    type, sql = converted_type(conversion), by_file[files[0].path]
    return replace(field, type=type, sql=sql, sql_by_file=by_file, spelling=spelling)
