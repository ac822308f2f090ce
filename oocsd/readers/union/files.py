"""Putting staged files together as one table, without changing a value."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from oocsd.columns.types import CONVERSIONS, TRIMMED, Kind, Spelling, can_share_column
from oocsd.errors import DataError, TooLittleMemory
from oocsd.options.groups import MAX_ROWS
from oocsd.readers.database import Database, QueryError, path_literal
from oocsd.readers.formats.orders import orders_in_parquet
from oocsd.readers.formats.reader import Source, Staged
from oocsd.readers.formats.staging import check_width, write_parquet
from oocsd.readers.remote import Location, size_of
from oocsd.readers.table import DataFile, Field, Table, kind_of
from oocsd.readers.union.footers import Footer, PageCost, read_footers, weigh_columns
from oocsd.readers.union.structs import with_members
from oocsd.sql import identifier
from oocsd.text import listing

_INDEX_NAME = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?|__null_dask_index__")
_MANY_FILES = 50
_SMALL_FILE_ROWS = 20_000


def unite(database: Database, sources: Sequence[Source], staged: Sequence[Staged]) -> Table:
    """Files may differ in the order of their columns and in the width of their types only."""
    paths = [copy.path for copy in staged]
    database.admit(paths)
    footers = read_footers(database, paths, [source.path for source in sources])
    _check_alike(sources, footers)
    if sum(footer.rows for footer in footers) > MAX_ROWS:
        raise DataError(f"the table has more rows than the limit of {MAX_ROWS:,}")
    files = tuple(
        DataFile(
            copy.path,
            footer.rows,
            tuple(footer.types),
            {key.casefold(): value for key, value in source.partition.items()},
            copy.delimiter,
            copy.is_sheet,
            number,
        )
        for number, (source, copy, footer) in enumerate(zip(sources, staged, footers))
    )
    table, types = _with_common_types(database, Table(files, {}), footers)
    if len(files) >= _MANY_FILES and max(file.rows for file in files) <= _SMALL_FILE_ROWS:
        table = _merged(database, table, paths)
    weights = weigh_columns(database, [table.merged] if table.merged else paths)
    categorical = {name for copy in staged for name, holds in copy.declared.items() if holds == "labels"}
    categorical |= {name for footer in footers for name in footer.categorical}
    longest = max(range(len(files)), key=lambda place: files[place].rows)
    ordered = footers[longest].ordered
    orders = orders_in_parquet(paths[longest], ordered) if ordered else staged[longest].orders
    padded, fields = {name for copy in staged for name in copy.padded}, {}
    for name, type in types.items():
        # A part of the files may have narrower types than all of them together.
        sql = f"CAST({table.in_file(name)} AS {type})" if len(files) > 1 else table.in_file(name)
        field = Field(
            type,
            sql,
            spelling=Spelling(parser=TRIMMED if name in padded else None, order=orders.get(name, ())),
            is_categorical=name in categorical,
            is_row_label=bool(_INDEX_NAME.fullmatch(name)),
            **vars(weights.get(name.casefold(), PageCost())),
        )
        fields[name] = _converted(field, name, files, footers)
    return with_members(database, replace(table, fields=fields), weights, sources[0].reader.cells == "text")


def describe_difference(expected: Iterable[str], found: Iterable[str]) -> str:
    """How two sets of column names differ, or nothing."""
    wanted, present = ({name.casefold(): name for name in names} for names in (expected, found))
    changes = {
        "lacks": [name for key, name in wanted.items() if key not in present],
        "adds": [name for key, name in present.items() if key not in wanted],
    }
    return " and ".join(f"{verb} {listing(names)}" for verb, names in changes.items() if names)


def _merged(database: Database, table: Table, paths: Sequence[Location]) -> Table:
    """Each of the many passes would open every file. A copy that fails, or changes a type, is done without."""
    rows = f"(SELECT *, file_index::BIGINT AS file_index, file_row_number FROM {table.scan})"
    with suppress(QueryError, TooLittleMemory):
        copy = write_parquet(database, rows, row_bytes=sum(map(size_of, paths)) / max(1, table.rows))
        if database.types(f"FROM {rows}") == database.types(
            f"FROM read_parquet({path_literal(copy)}, hive_partitioning=false)"
        ):
            return replace(table, merged=copy)
    return table


def _check_alike(sources: Sequence[Source], footers: list[Footer]) -> None:
    kinds: dict[str, Kind | None] = {}
    first, seen = sources[0], set()
    check_width(len(footers[0].types))
    for source, footer in zip(sources, footers):
        if (likeness := (id(footer.types), *source.partition, *footer.conversions)) in seen:
            continue
        seen.add(likeness)
        difference = describe_difference(
            [*footers[0].types, *first.partition], [*footer.types, *source.partition]
        )
        difference = "" if first.may_lack_columns and source.may_lack_columns else difference
        if difference := difference or describe_difference(first.partition, source.partition):
            raise DataError(
                f"the files differ in their columns: beside {first.path}, {source.path} {difference}"
            )
        for name, stored_type in footer.types.items():
            type = _type_after(footer.conversions[name]) if name in footer.conversions else stored_type
            usual = kind_of(type) if "NULL" in type else kinds.setdefault(name.casefold(), kind_of(type))
            if source.reader.cells != "text" and not can_share_column(usual, kind_of(type)):
                raise DataError(f"column {name!r} is {type} in {source.path}, but {usual} in other files")
            if (name in footer.conversions) != (name in footers[0].conversions) and name in footers[0].types:
                raise DataError(
                    f"column {name!r} is stored in one way in {first.path}, and another in {source.path}"
                )


def _with_common_types(
    database: Database, table: Table, footers: list[Footer]
) -> tuple[Table, dict[str, str]]:
    schemas = {id(footer.types): footer.types for footer in footers}.values()
    if len(schemas) == 1:
        return replace(table, is_uniform=True), footers[0].types
    names = {name.casefold(): name for schema in reversed(schemas) for name in schema}
    in_order = dict.fromkeys(name.casefold() for schema in schemas for name in schema)
    types = dict(zip(map(names.__getitem__, in_order), database.types(f"FROM {table.scan}").values()))
    by_key = [{name.casefold(): type for name, type in schema.items()} for schema in schemas]
    widened, texts = [], []
    for name, type in types.items():
        others = {schema.get(name.casefold(), type) for schema in by_key} - {type}
        exact = {other for other in others if kind_of(other) in ("integer", "decimal")}
        if not all("NULL" in other or can_share_column(kind_of(other), kind_of(type)) for other in others):
            texts.append(name)  # as when one sheet has a word among its numbers
        elif kind_of(type) == "float" and exact:
            _check_whole_numbers_fit(database, table, footers, name)
            widened.append(name)  # DuckDB would squeeze them into single precision
        elif any(_scale(other) > _scale(type) for other in exact):
            raise DataError(
                f"no type holds both {type} and {max(exact, key=_scale)}, as column {name!r} needs"
            )
    types |= dict.fromkeys(widened, "DOUBLE") | dict.fromkeys(texts, "VARCHAR")
    widened += texts
    # A part of the files may lack a column, or a member of one, that the others have.
    added = [
        name
        for name, type in types.items()
        if type.startswith("STRUCT") or any(name.casefold() not in one for one in by_key)
    ]
    if not widened and not added:
        return table, types
    path = database.scratch_file(".parquet")
    database.copy(
        f"SELECT {', '.join(f'NULL::{types[name]} AS {identifier(name)}' for name in (*widened, *added))} LIMIT 0",
        path,
    )
    return replace(table, widener=path), types


def _check_whole_numbers_fit(database: Database, table: Table, footers: list[Footer], name: str) -> None:
    files = (file for file, one in zip(table.files, footers) if kind_of(one.types.get(name, "")) == "integer")
    whole = Table(tuple(files), {})
    if whole.files and database.run(
        f"FROM {whole.scan} WHERE {too_long_for_floats(whole.in_file(name))} LIMIT 1"
    ):
        raise DataError(
            f"column {name!r} has floats in some files, and in others whole numbers that floats cannot tell "
            "apart; write it in one type, or leave it out of the files"
        )


def too_long_for_floats(cell: str) -> str:
    return f"{cell} NOT BETWEEN {-(2**53)} AND {2**53}"


def _scale(type: str) -> int:
    return int(match[1]) if (match := re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", type)) else 0


def _type_after(conversion: str) -> str:
    return {"duration": "INTERVAL", "period": "DATE", "time": "TIME"}[conversion.split()[0]]


def _converted(field: Field, name: str, files: Sequence[DataFile], footers: list[Footer]) -> Field:
    if not (conversion := footers[0].conversions.get(name)):
        return field
    by_file = {
        file.path: CONVERSIONS[footer.conversions[name]].format(field.sql)
        for file, footer in zip(files, footers)
        if footer.conversions[name] != conversion
    }
    return replace(
        field,
        type=_type_after(conversion),
        sql=CONVERSIONS[conversion].format(field.sql),
        sql_by_file=by_file,
        spelling=Spelling(conversion=conversion),
    )
