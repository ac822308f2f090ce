"""What readers share in copying a source to temporary Parquet, so that later passes have one fast format."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, compress
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from oocsd.columns.types import TRIMMED
from oocsd.errors import DataError, UsageError
from oocsd.options.groups import MAX_COLUMNS, MAX_LINE_BYTES, Reading
from oocsd.readers.database import Database, QueryError, explained, path_literal
from oocsd.readers.formats.orders import is_labels, orders_in
from oocsd.readers.formats.reader import Source, Staged
from oocsd.readers.remote import Location
from oocsd.sql import constant, identifier

_ROW_GROUP_CELLS = 500_000  # the writer holds a row group for each thread
_ROW_GROUP_BYTES = 4_000_000
_VECTOR_ROWS = 2048  # no row group is smaller
_COPIES_WHILE_WRITING = 5
_COLUMNS_AT_ONCE = 100
_FIRST_ROWS = 2048


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")


def make_room_for_rows(database: Database, row_bytes: float, columns: int) -> None:
    """Long cells make even the smallest row group large."""
    if _VECTOR_ROWS * row_bytes > _ROW_GROUP_BYTES and row_bytes > 20 * columns:
        database.make_room(int(_COPIES_WHILE_WRITING * _VECTOR_ROWS * row_bytes), "for such long rows")


def write_parquet(database: Database, scan: str, row_bytes: float) -> Path:
    """Copy the rows of `scan`, which take about `row_bytes` each."""
    types = database.types(f"FROM {scan}")
    check_width(len(types))
    rows = int(min(122_880, _ROW_GROUP_CELLS // len(types), _ROW_GROUP_BYTES // max(1, row_bytes)))
    path = database.scratch_file(".parquet")
    options = f"FORMAT parquet, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE {max(_VECTOR_ROWS, rows)}"
    make_room_for_rows(database, row_bytes, len(types))
    # DuckDB would write these, which are what sums of whole numbers come as, as floats.
    long = [
        f"{identifier(name)}::DECIMAL(38, 0) AS {identifier(name)}"
        for name, type in types.items()
        if type.endswith("HUGEINT")
    ]
    cells = f"* REPLACE ({', '.join(long)})" if long else "*"
    database.run(f"COPY (SELECT {cells} FROM {scan}) TO {constant(str(path))} ({options})")
    return path


def stage_query(database: Database, scan: str) -> Staged:
    """For rows that are typed already. Enums stay labels."""
    types = database.types(f"FROM {scan}")
    enums = [name for name, type in types.items() if type.startswith("ENUM")]
    return Staged(write_parquet(database, scan, 16 * len(types)), declared=dict.fromkeys(enums, "labels"))


def stage_text(database: Database, scan: str, row_bytes: float, is_long: bool = False) -> Staged:
    """As `write_parquet`. Text is trimmed, and is missing if blank; the columns in which that mattered are noted.

    If it `is_long`, those that its first rows show are trimmed on the way, which mostly spares a second copy.
    """
    padded = _padded(database, f"(FROM {scan} LIMIT {_FIRST_ROWS})") if is_long else []
    path = write_parquet(database, _trimmed(scan, padded), row_bytes)
    copy = f"read_parquet({path_literal(path)}, hive_partitioning=false)"
    if not (later := _padded(database, copy, but=padded)):
        return Staged(path, padded=tuple(padded))
    clean = write_parquet(database, _trimmed(copy, later), row_bytes)
    path.unlink()
    return Staged(clean, padded=(*padded, *later))


def _padded(database: Database, scan: str, but: Collection[str] = ()) -> list[str]:
    types, padded = database.types(f"FROM {scan}"), list[str]()
    texts = [name for name, type in types.items() if type == "VARCHAR" and name not in but]
    for start in range(0, len(texts), _COLUMNS_AT_ONCE):
        names = texts[start : start + _COLUMNS_AT_ONCE]
        tests = (
            f"bool_or({cell} IS DISTINCT FROM {TRIMMED.format(cell)})" for cell in map(identifier, names)
        )
        padded += compress(names, database.run(f"SELECT {', '.join(tests)} FROM {scan}")[0])
    return padded


def _trimmed(scan: str, names: Collection[str]) -> str:
    changes = ", ".join(f"{TRIMMED.format(cell)} AS {cell}" for cell in map(identifier, names))
    return f"(SELECT * REPLACE ({changes}) FROM {scan})" if names else scan


@contextmanager
def rewriting(database: Database, source: Source, reading: Reading) -> Iterator[tuple[TextIO, TextIO]]:
    """Yields the text of the source, and a temporary file in which to write it as UTF-8 for DuckDB."""
    plain, encoding = database.scratch_file(".txt"), reading.encoding or "utf-8"
    try:
        "".encode(encoding)
    except LookupError:
        raise UsageError(f"no encoding {reading.encoding!r}; try cp1252, latin-1 or utf-16") from None
    try:
        with (
            open_unpacked(source.path, "rt", encoding=encoding) as text,
            open(plain, "w", encoding="utf-8", newline="") as out,
        ):
            yield text, out
    except UnicodeError:
        raise _not_text(source.path, encoding) from None
    except QueryError as error:
        cause = _csv_fault(error).replace(str(plain), str(source.path))
        raise DataError(f"cannot read {source.path}: {cause}") from error
    except (DataError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise DataError(
            f"cannot read {source.path}: {str(error).removeprefix(f'cannot read {source.path}: ')}"
        ) from error
    finally:
        plain.unlink(missing_ok=True)


@contextmanager
def open_unpacked(path: Location, mode: str, **options: Any) -> Iterator[Any]:
    with path.open("rb") as packed:
        file: Any = gzip.GzipFile(fileobj=packed) if path.suffix.lower() == ".gz" else packed
        yield io.TextIOWrapper(file, **options) if mode == "rt" else file


def first_lines(text: TextIO, count: int) -> list[str]:
    head = [line for _, line in zip(range(count), lines(text))]
    check_text("".join(head))
    return [head[0].removeprefix("\ufeff"), *head[1:]]


def check_text(start: str) -> None:
    if not start.strip("\ufeff \n"):
        raise DataError("it is empty")
    if "\0" in start.partition("\n")[0]:
        raise UnicodeError


def lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise DataError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        yield line


def mean_length(head: list[str]) -> float:
    return sum(map(len, head)) / len(head)


def csv_scan(out: TextIO, names: list[str], delimiter: str) -> str:
    """SQL that reads what has been written. Nothing is left to DuckDB's sniffer, which can be silently wrong."""
    out.flush()
    columns = ", ".join(f"{constant(name)}: 'VARCHAR'" for name in names)
    return (
        f"read_csv({path_literal(Path(out.name))}, columns={{{columns}}}, delim={constant(delimiter)}, "
        "quote='\"', escape='\"', new_line='\\n', header=false, auto_detect=false, hive_partitioning=false, "
        f"max_line_size={MAX_LINE_BYTES}, buffer_size={4 * MAX_LINE_BYTES})"
    )


def _not_text(path: Location, encoding: str) -> DataError:
    with open_unpacked(path, "rb") as file:
        start = file.read(4096)
    # Text in any encoding is nearly free of these bytes, and UTF-16 of Latin letters has no two NULs in a row.
    controls = len(re.findall(rb"[\x01-\x03\x0e-\x1a\x1c-\x1f]|\0\0\0\0", start))
    if 50 * controls > len(start) and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return DataError(f"{path} is a binary file in no format that oocsd reads; save it as CSV or Parquet")
    with open_unpacked(path, "rt", encoding="latin-1") as text:  # which passes every byte on
        faults = ((n, line) for n, line in enumerate(lines(text), 1) if not _decodes(line, encoding))
        number, line = next(faults, (1, ""))
        is_windows = _decodes(line, "cp1252") and all(_decodes(line, "cp1252") for _, line in faults)
    likeliest = "utf-16" if b"\0" in start else "cp1252" if is_windows else "latin-1"
    return DataError(
        f"{path} is not {encoding} text at line {number:,}; name its encoding, as in --encoding {likeliest}"
    )


def _decodes(line: str, encoding: str) -> bool:
    return "\ufffd" not in line.encode("latin-1").decode(encoding, "replace")


def _csv_fault(error: QueryError) -> str:
    line = re.search(r"CSV Error on Line: (\d+)", error.full_text)
    if not line:
        return str(error)
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", error.full_text):
        more = "more" if int(widths[2]) > int(widths[1]) else "fewer"
        return (
            f"line {line[1]} has {more} fields than the table's {widths[1]} columns; "
            "mend it, put cells that hold the separator in quotes, or set --delimiter or --skip-rows"
        )
    if "Maximum line size" in error.full_text:
        return (
            f"line {line[1]} is longer than the limit of {MAX_LINE_BYTES:,} bytes, or a quote is never closed"
        )
    return f"line {line[1]} has a quote that is not closed where its field ends"


@contextmanager
def as_csv(database: Database, rows: Iterable[Iterable[str]]) -> Iterator[Path]:
    """Yields a temporary file of these rows."""
    path = database.scratch_file(".csv")
    try:
        with open(path, "w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows)
        yield path
    finally:
        path.unlink(missing_ok=True)


def stage_arrow(database: Database, stream: pa.RecordBatchReader, name: Location) -> Staged:
    """Copy anything that Arrow can read. `name` is for messages."""
    widened = pa.schema(
        field.with_type(pa.float32()) if field.type == pa.float16() else field for field in stream.schema
    )
    stream = stream if widened == stream.schema else stream.cast(widened)
    first = next(stream, None)
    row_bytes = pa.ipc.get_record_batch_size(first) / len(first) if first else 1
    whole = pa.RecordBatchReader.from_batches(stream.schema, chain([first] if first else [], stream))
    with explained(f"cannot read {name}"):
        database.call(lambda: database.connection.register("frame", whole))
        path = write_parquet(database, "frame", row_bytes)
        database.call(lambda: database.connection.unregister("frame"))
    pa.default_memory_pool().release_unused()
    categorical = [field.name for field in stream.schema if is_labels(field.type)]
    return Staged(
        path, declared=dict.fromkeys(categorical, "labels"), orders=orders_in(first) if first else {}
    )
