"""What the formats of text share: unpacking, decoding, and a copy that DuckDB can read."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from oocsd.errors import DataError, UsageError
from oocsd.options.groups import MAX_LINE_BYTES
from oocsd.readers.database import QueryError, path_literal
from oocsd.readers.doubts import Unreadable
from oocsd.readers.formats.reader import ReadRequest
from oocsd.readers.remote import Location
from oocsd.sql import constant

_TOO_LONG = f"longer than the limit of {MAX_LINE_BYTES:,} bytes"


@contextmanager
def rewriting(request: ReadRequest) -> Iterator[tuple[TextIO, TextIO]]:
    """Yields the text of the source, and a temporary file in which to write it as UTF-8 for DuckDB."""
    plain, encoding = request.database.scratch_file(".txt"), request.reading.encoding or "utf-8"
    try:
        "".encode(encoding)
    except LookupError:
        raise UsageError(f"no encoding {encoding!r}; try cp1252, latin-1 or utf-16") from None
    try:
        with (
            open_unpacked(request.path, encoding) as text,
            open(plain, "w", encoding="utf-8", newline="") as out,
        ):
            yield text, out
    except UnicodeError:
        raise _not_text(request.path, encoding) from None
    except QueryError as error:
        raise Unreadable(_csv_fault(error).replace(str(plain), str(request.path))) from error
    finally:
        plain.unlink(missing_ok=True)


@contextmanager
def open_unpacked(path: Location, encoding: str) -> Iterator[TextIO]:
    with path.open("rb") as packed:
        file: Any = gzip.GzipFile(fileobj=packed) if path.suffix.lower() == ".gz" else packed
        yield io.TextIOWrapper(file, encoding)


def first_lines(text: TextIO, count: int) -> list[str]:
    head = list(islice(lines(text), count))
    check_text("".join(head))
    return [head[0].removeprefix("\ufeff"), *head[1:]]


def check_text(start: str) -> None:
    if not start.strip("\ufeff \n"):
        raise Unreadable("it is empty")
    if "\0" in start.partition("\n")[0]:
        raise UnicodeError


def lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise Unreadable(f"a line is {_TOO_LONG}")
        yield line


def mean_length(head: list[str]) -> float:
    return sum(map(len, head)) / len(head)


def csv_scan(out: TextIO, names: list[str], delimiter: str) -> str:
    """SQL that reads what has been written."""
    out.flush()
    return read_csv_sql(Path(out.name), dict.fromkeys(names, "VARCHAR"), delimiter, '"', "\\n", 0)


def read_csv_sql(
    path: Path, types: dict[str, str], delimiter: str, quote: str, line_end: str, skip: int
) -> str:
    """Nothing is left to DuckDB's sniffer, which can be silently wrong."""
    columns = ", ".join(f"{constant(name)}: '{type}'" for name, type in types.items())
    return (
        f"read_csv({path_literal(path)}, columns={{{columns}}}, delim={constant(delimiter)}, quote='{quote}', "
        f"escape='{quote}', new_line='{line_end}', skip={skip}, header=false, auto_detect=false, compression='none', "
        f"hive_partitioning=false, max_line_size={MAX_LINE_BYTES}, buffer_size={4 * MAX_LINE_BYTES})"
    )


def _not_text(path: Location, encoding: str) -> DataError:
    with open_unpacked(path, "latin-1") as text:  # which passes every byte on
        start = text.read(4096)
    # Text in any encoding is nearly free of these bytes, and UTF-16 of Latin letters has no two NULs in a row.
    controls = len(re.findall(r"[\x01-\x03\x0e-\x1a\x1c-\x1f]|\x00{4}", start))
    if 50 * controls > len(start) and not start.startswith(("\xff\xfe", "\xfe\xff")):
        return DataError(f"{path} is a binary file in no format that oocsd reads; save it as CSV or Parquet")
    with open_unpacked(path, "latin-1") as text:
        faults = ((n, line) for n, line in enumerate(lines(text), 1) if not _decodes(line, encoding))
        number, line = next(faults, (1, ""))
        is_windows = _decodes(line, "cp1252") and all(_decodes(line, "cp1252") for _, line in faults)
    likeliest = "utf-16" if "\0" in start else "cp1252" if is_windows else "latin-1"
    advice = f"name its encoding, as in --encoding {likeliest}"
    return DataError(f"{path} is not {encoding} text at line {number:,}; {advice}")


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
        return f"line {line[1]} is {_TOO_LONG}, or a quote is never closed"
    return f"line {line[1]} has a quote that is not closed where its field ends"
