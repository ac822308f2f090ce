"""SQLite files, opened read-only. Any cell may have any type there, so a column's type comes from its cells."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import pyarrow as pa

from oocsd.readers.doubts import Unreadable
from oocsd.readers.formats.reader import Reader, ReadRequest, Staged
from oocsd.readers.formats.staging import check_width, stage_arrow
from oocsd.sql import identifier

_BATCH_CELLS = 200_000  # so many Python objects take some 10 MB
_MOST_BLOB_BYTES = 1000  # no label is longer, and a picture may be
_TYPES = (pa.null(), pa.int64(), pa.float64(), pa.string())  # each can hold the cells of those before it


def _stage(request: ReadRequest) -> Staged:
    """The copy starts again whenever a cell turns up that its column's type cannot hold."""
    query = f"SELECT * FROM {identifier(request.chosen_table(_tables(request)))}"
    with _connected(request) as connection:
        names = [column[0] for column in connection.execute(query).description]
        check_width(len(names))
        types = [pa.null()] * len(names)
        while True:
            schema = pa.schema(zip(names, types))
            batches = _batches(connection.execute(query), schema, types)
            staged = stage_arrow(request.database, pa.RecordBatchReader.from_batches(schema, batches))
            if types == schema.types:
                return staged
            os.unlink(str(staged.path))
            for place, (name, earlier) in enumerate(zip(names, schema.types)):
                if types[place] == pa.binary() != earlier and not _is_mostly_blobs(connection, query, name):
                    types[place] = pa.string()


def _is_mostly_blobs(connection: Any, query: str, name: str) -> bool:
    cell = identifier(name)
    share = f"SELECT avg(typeof({cell}) = 'blob') FROM ({query}) WHERE {cell} IS NOT NULL"
    return connection.execute(share).fetchone()[0] > 0.5


def _batches(cursor: Any, schema: pa.Schema, types: list[pa.DataType]) -> Iterator[pa.RecordBatch]:
    """They end early if `types` had to be widened."""
    while rows := cursor.fetchmany(1 + _BATCH_CELLS // len(types)):
        columns = list(map(_as_array, zip(*rows), types))
        types[:] = (column.type for column in columns)
        if types != schema.types:
            return
        yield pa.record_batch(columns, schema=schema)


def _as_array(cells: tuple, least: pa.DataType) -> pa.Array:
    """In the type `least`, or a wider one."""
    if least == pa.binary():
        return pa.nulls(len(cells), least)  # no condition could use it
    with suppress(pa.ArrowException):  # mixed, or whole numbers that no float can hold
        array = pa.array(cells)
        if array.type in (least, pa.null()):
            return array.cast(least)
        if array.type != pa.binary() and (wider := max(array.type, least, key=_TYPES.index)) != pa.string():
            return array.cast(wider)
    if least != pa.string() and bytes in map(type, cells):
        return pa.nulls(len(cells), pa.binary())
    return pa.array(list(map(_as_text, cells)), pa.string())


def _as_text(cell: Any) -> str | None:
    """A BLOB among other cells is often text that a program bound as bytes."""
    if isinstance(cell, bytes):
        return cell[:_MOST_BLOB_BYTES].decode(errors="backslashreplace")
    return None if cell is None else str(cell)


def _tables(request: ReadRequest) -> list[str]:
    listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    with _connected(request) as connection:
        return [name for (name,) in connection.execute(listing)]


@contextmanager
def _connected(request: ReadRequest) -> Iterator[Any]:
    import sqlite3

    address = f"{request.local_path().as_uri()}?mode=ro"
    try:
        with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as connection:
            yield connection
    except sqlite3.Error as error:
        is_foreign = getattr(error, "sqlite_errorname", None) in ("SQLITE_NOTADB", "SQLITE_CORRUPT")
        cause = "it is damaged, has a password, or is no SQLite or DuckDB database" if is_foreign else error
        raise Unreadable(str(cause)) from error


READER = Reader(
    "SQLite",
    _stage,
    cells="loose",
    named_suffixes=(".sqlite", ".sqlite3", ".db"),
    magic=b"SQLite format 3",
    options=("table",),
    tables=_tables,
)
