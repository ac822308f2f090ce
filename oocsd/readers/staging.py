"""Copying text files and frames to temporary Parquet, so that the later passes have one fast format."""

import csv
import gzip
import os
import re
import uuid
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, product
from pathlib import Path
from typing import Any, TextIO

from oocsd.conditions import identifier, quoted
from oocsd.errors import DataError, UsageError
from oocsd.options import MAX_COLUMNS, MAX_LINE_BYTES, Reading
from oocsd.readers.arff import arff_to_csv
from oocsd.readers.database import Database, QueryError, path_literal
from oocsd.readers.frames import arrow_stream
from oocsd.readers.sources import Source
from oocsd.readers.text.layout import Layout, count_footer, find_layout
from oocsd.readers.text.numbers import styles_of
from oocsd.text import counted, listing

_HEAD_LINES = 200
_HARD_SPACE = "\u00a0"  # it looks like a space, and was meant as one
_TAIL_BYTES = 1 << 16
_ROW_GROUP_CELLS = 500_000  # the writer holds a row group for each thread


@dataclass
class Staged:
    path: Path
    is_text: bool = False
    labels: list[str] = field(default_factory=list)  # columns that the file itself declares to be labels
    unnamed: list[str] = field(default_factory=list)
    delimiter: str = ","
    notes: list[str] = field(default_factory=list)


def stage(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    """Text is staged as text, trimmed. It is typed later, when all its values can be seen."""
    if source.format == "parquet":
        return Staged(source.path)
    staged = Staged(database.engine.scratch / f"{uuid.uuid4().hex}.parquet", source.is_text)
    plain = staged.path.with_suffix(".txt")
    try:
        if source.format == "frame":
            stream = arrow_stream(source.frame)
            database.call(lambda: database.connection.register("frame", stream))
            scan = "frame"
        else:
            scan = _copy_text(database, source, reading, target, plain, staged)
        _write_parquet(database, scan, staged.path, trim=source.is_text)
    except UnicodeError:
        raise DataError(
            f"{source.path} is not {reading.encoding or 'UTF-8'} text; "
            "name its encoding with --encoding, such as cp1252 or utf-16"
        ) from None
    except QueryError as error:
        cause = _csv_fault(error).replace(str(plain), str(source.path))
        raise DataError(f"cannot read {source.path}: {cause}") from error
    except (DataError, EOFError, csv.Error, gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"cannot read {source.path}: {error}") from error
    finally:
        plain.unlink(missing_ok=True)
    staged.notes = [f"{source.path.name}: {note}" for note in staged.notes]
    return staged


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"the table has {columns:,} columns, and the limit is {MAX_COLUMNS:,}")


def _copy_text(
    database: Database, source: Source, reading: Reading, target: str | None, plain: Path, staged: Staged
) -> str:
    """Write the file again as UTF-8 with plain line ends. Returns the SQL that scans that copy."""
    opener: Any = gzip.open if source.path.suffix.lower() == ".gz" else open
    try:
        text = opener(source.path, "rt", encoding=reading.encoding or "utf-8")
    except LookupError:
        raise UsageError(f"no encoding {reading.encoding!r}; try cp1252, latin-1 or utf-16") from None
    with text, open(plain, "w", encoding="utf-8", newline="") as out:
        lines = _lines(text)
        head = list(islice(lines, _HEAD_LINES + (reading.skip_rows or 0)))
        if not "".join(head).strip("\ufeff \n"):
            raise DataError("it is empty")
        if "\0" in head[0]:
            raise UnicodeError
        head[0] = head[0].removeprefix("\ufeff")
        if source.format == "arff":
            columns = arff_to_csv(chain(head, lines), out)
            staged.labels = [name for name, holds_labels in columns.items() if holds_labels]
            return _csv_scan(plain, list(columns), ",")
        if source.format == "csv":
            layout = find_layout(
                [line.replace(_HARD_SPACE, " ") for line in head], reading, target, staged.notes
            )
            check_width(len(layout.names))
            staged.delimiter, staged.unnamed = layout.delimiter, layout.unnamed
            last_line = _copy_rows(head, text, out, layout, staged.notes)
            if _is_sum_of_the_rest(
                database, _csv_scan(plain, layout.names, layout.delimiter), last_line, layout
            ):
                os.truncate(plain, plain.stat().st_size - len(last_line.encode()) - 1)
                staged.notes.append(
                    f"Skipped the last row, which is the sum of the others: {listing([last_line])}."
                )
            return _csv_scan(plain, layout.names, layout.delimiter)
        out.writelines(chain(head, lines))
    return _json_scan(database, plain)


def _lines(text: TextIO) -> Iterator[str]:
    while line := text.readline(MAX_LINE_BYTES + 1):
        if len(line) > MAX_LINE_BYTES:
            raise DataError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        yield line


def _copy_rows(head: list[str], rest: TextIO, out: TextIO, layout: Layout, notes: list[str]) -> str:
    """Returns the last line. Those without data are blanked, not removed, so that errors keep their numbers."""
    header = "".join(head[layout.header_line : layout.data_line]).strip("\n")
    no_data = re.compile(
        rf'\n(?:(?:[ \t{re.escape(layout.delimiter)}]|"")+|\ufeff?{re.escape(header)})(?=\n)'
    )
    out.write("\n" * layout.data_line)
    blanked = 0

    def blank(match: re.Match) -> str:
        nonlocal blanked
        blanked += match[0] != "\n"
        return "\n"

    block, last = "".join(head[layout.data_line :]), ""
    while block := block or rest.read(_TAIL_BYTES * 16) + next(_lines(rest), ""):
        cleaned = no_data.sub(blank, "\n" + block.removesuffix("\n") + "\n")[1:].replace(_HARD_SPACE, " ")
        out.write(cleaned)
        block, last = "", (last + cleaned)[-_TAIL_BYTES:]
    if blanked:
        notes.append(f"Skipped {counted(blanked, 'row')} that held nothing, or the header again.")
    tail = last.split("\n")[len(last) == _TAIL_BYTES : -1]
    footer = tail[len(tail) - count_footer(tail, head[layout.data_line :], layout, notes) :]
    out.flush()
    os.truncate(out.name, out.tell() - sum(len(line.encode()) + 1 for line in footer))
    return tail[-len(footer) - 1] if len(tail) > len(footer) else ""


def _is_sum_of_the_rest(database: Database, scan: str, line: str, layout: Layout) -> bool:
    """Whether the last line is a row of totals that has no label: it starts blank and holds only numbers."""
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=layout.delimiter), [])]
    filled = {name: cell for name, cell in zip(layout.names, cells) if cell}
    if not filled or cells[0] or not all(styles_of(re.sub(r"\d", "9", cell)) for cell in filled.values()):
        return False
    tests = []
    for (name, cell), point in product(filled.items(), ".,"):
        total, each = (
            f"try_cast(replace(regexp_replace({text}, '[^0-9{point}-]', '', 'g'), ',', '.') AS DOUBLE)"
            for text in (quoted(cell), identifier(name))
        )
        tests.append(f"abs(sum({each}) / nullif({total}, 0) - 2) < 1e-6 AND count(nullif({each}, 0)) > 3")
    return any(database.run(f"SELECT {', '.join(tests)} FROM {scan}")[0])


def _csv_scan(path: Path, names: list[str], delimiter: str) -> str:
    """Nothing is left to DuckDB's sniffer, which can be wrong without a word."""
    columns = ", ".join(f"{quoted(name)}: 'VARCHAR'" for name in names)
    return (
        f"read_csv({path_literal(path)}, columns={{{columns}}}, delim={quoted(delimiter)}, quote='\"', "
        f"escape='\"', new_line='\\n', header=false, auto_detect=false, hive_partitioning=false, "
        f"max_line_size={MAX_LINE_BYTES}, buffer_size={4 * MAX_LINE_BYTES})"
    )


def _json_scan(database: Database, path: Path) -> str:
    start = f"read_json({path_literal(path)}, records=true, hive_partitioning=false"
    found = database.types(f"FROM {start}, sample_size=-1, map_inference_threshold=-1)")
    if all(type.startswith("STRUCT") for type in found.values()):
        raise DataError('it is not one object a row; from pandas, use to_json(orient="records", lines=True)')
    columns = ", ".join(
        f"{quoted(name)}: {quoted(type if type.endswith((']', ')')) else 'VARCHAR')}"
        for name, type in found.items()
    )
    return f"{start}, format='auto', columns={{{columns}}})"


def _write_parquet(database: Database, scan: str, path: Path, trim: bool) -> None:
    types = database.types(f"FROM {scan}")
    check_width(len(types))
    cells = ", ".join(
        f"nullif(trim({name}), '') AS {name}" if trim and type == "VARCHAR" else name
        for name, type in zip(map(identifier, types), types.values())
    )
    rows = min(122_880, max(2048, _ROW_GROUP_CELLS // len(types)))
    database.run(
        f"COPY (SELECT {cells} FROM {scan}) TO {quoted(str(path))} (FORMAT parquet, ROW_GROUP_SIZE {rows})"
    )


def _csv_fault(error: QueryError) -> str:
    line = re.search(r"CSV Error on Line: (\d+)", error.full_text)
    if not line:
        return str(error)
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", error.full_text):
        more = "more" if int(widths[2]) > int(widths[1]) else "fewer"
        return (
            f"line {line[1]} has {more} fields than the table's {widths[1]} columns; "
            "mend it, or set --delimiter or --skip-rows"
        )
    if "Maximum line size" in error.full_text:
        return (
            f"line {line[1]} is longer than the limit of {MAX_LINE_BYTES:,} bytes, or a quote is never closed"
        )
    return f"line {line[1]} has a quote that is not closed where its field ends"
