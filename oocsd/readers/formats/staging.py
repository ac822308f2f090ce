"""Copying a source to temporary Parquet, so that later passes have one fast format."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import pyarrow as pa

from oocsd.errors import DataError
from oocsd.options.groups import MAX_COLUMNS
from oocsd.readers.database import Database
from oocsd.readers.formats.orders import is_labels, orders_in
from oocsd.readers.formats.reader import Staged
from oocsd.sql import constant, identifier

# The writer holds a row group for each thread, several times over.
_ROW_GROUP_CELLS = 500_000
_ROW_GROUP_BYTES = 4_000_000
_COPIES_WHILE_WRITING = 5
_VECTOR_ROWS = 2048  # no row group is smaller


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")


def make_room_for_rows(database: Database, row_bytes: float, columns: int) -> None:
    """Long cells make even the smallest row group large."""
    check_width(columns)
    if _VECTOR_ROWS * row_bytes > _ROW_GROUP_BYTES and row_bytes > 20 * columns:
        database.make_room(int(_COPIES_WHILE_WRITING * _VECTOR_ROWS * row_bytes), "for such long rows")


def write_parquet(database: Database, scan: str, row_bytes: float) -> Path:
    """Copy the rows of `scan`, which take about `row_bytes` each."""
    types, path = database.types(f"FROM {scan}"), database.scratch_file(".parquet")
    make_room_for_rows(database, row_bytes, len(types))
    rows = int(min(122_880, _ROW_GROUP_CELLS // len(types), _ROW_GROUP_BYTES // max(1, row_bytes)))
    options = f"FORMAT parquet, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE {max(_VECTOR_ROWS, rows)}"
    # DuckDB would write these, which are what sums of whole numbers come as, as floats.
    long = [identifier(name) for name, type in types.items() if type.endswith("HUGEINT")]
    cells = f"* REPLACE ({', '.join(f'{one}::DECIMAL(38, 0) AS {one}' for one in long)})" if long else "*"
    database.run(f"COPY (SELECT {cells} FROM {scan}) TO {constant(str(path))} ({options})")
    return path


def stage_query(database: Database, scan: str) -> Staged:
    """For rows that are typed already. Enums stay labels."""
    types = database.types(f"FROM {scan}")
    enums = [name for name, type in types.items() if type.startswith("ENUM")]
    return replace(_typed_copy(database, scan, 16 * len(types)), declared=dict.fromkeys(enums, "labels"))


def _typed_copy(database: Database, scan: str, row_bytes: float) -> Staged:
    """Parquet's own intervals cannot be negative, so durations are written as microseconds."""
    names = [name for name, type in database.types(f"FROM {scan}").items() if type == "INTERVAL"]
    cells = ", ".join(f"epoch_us({one}) AS {one}" for one in map(identifier, names))
    path = write_parquet(database, f"(SELECT * REPLACE ({cells}) FROM {scan})" if names else scan, row_bytes)
    return Staged(path, conversions=dict.fromkeys(names, "duration in us"))


def stage_arrow(database: Database, stream: pa.RecordBatchReader) -> Staged:
    """Copy anything that Arrow can read."""
    widened = pa.schema(
        field.with_type(pa.float32()) if field.type == pa.float16() else field for field in stream.schema
    )
    stream = stream if widened == stream.schema else stream.cast(widened)
    first = next(stream, None)
    row_bytes = pa.ipc.get_record_batch_size(first) / len(first) if first else 1
    whole = pa.RecordBatchReader.from_batches(stream.schema, chain([first] if first else [], stream))
    database.call(lambda: database.connection.register("frame", whole))
    staged = _typed_copy(database, "frame", row_bytes)
    database.call(lambda: database.connection.unregister("frame"))
    pa.default_memory_pool().release_unused()
    labels = [field.name for field in stream.schema if is_labels(field.type)]
    return replace(staged, declared=dict.fromkeys(labels, "labels"), orders=orders_in(first) if first else {})
