"""CSV and its kin."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TextIO

from oocsd.options import MAX_LINE_BYTES, Reading
from oocsd.readers.database import Database
from oocsd.readers.reader import Reader, Source, Staged
from oocsd.readers.staging import (
    as_csv,
    check_width,
    csv_scan,
    first_lines,
    lines,
    make_room_for_rows,
    mean_length,
    rewriting,
    stage_text,
)
from oocsd.readers.text.aligned import aligned_rows, column_spans
from oocsd.readers.text.footer import (
    SUBTOTAL_SUFFIX,
    footer_note,
    is_data,
    possible_footer,
    refuse_leading_total,
    subtotal_column,
)
from oocsd.readers.text.layout import Layout, find_layout, is_aligned
from oocsd.sql import identifier, quoted
from oocsd.text import composed, counted

_HEAD_LINES = 200
_LONG_BYTES = 20_000_000
_BLOCK_CHARACTERS = 1 << 20
_TAIL_CHARACTERS = 1 << 16


def stage_delimited(
    database: Database, source: Source, reading: Reading, target: str | None, copy: Path | None = None
) -> Staged:
    """From the source's own text, or from a `copy` that another reader has made of it."""
    with rewriting(database, source, reading, copy) as (text, out), ExitStack() as files:
        head = first_lines(text, _HEAD_LINES + (reading.skip_rows or 0))
        head = [_as_it_prints(line) for line in head]
        if is_aligned(head, reading):
            titles, spans = head[: reading.skip_rows or 0], column_spans(head[reading.skip_rows or 0 :])
            rows = aligned_rows(chain([""] * len(titles), head[len(titles) :], lines(text)), spans)
            copy = files.enter_context(as_csv(database, rows))
            text, reading = files.enter_context(open(copy, encoding="utf-8")), replace(reading, delimiter=",")
            head = first_lines(text, len(head))
        layout = find_layout(head, reading, target)
        check_width(len(layout.names))
        if reading.header_rows is None and not reading.no_header:
            refuse_leading_total(head, layout)
        make_room_for_rows(database, mean_length(head), len(layout.names))
        tail, blanked = _copy_rows(head, text, out, layout)
        notes = list(layout.notes)
        if blanked:
            notes.append(f"Skipped {counted(blanked, 'row')} that held nothing, or the header again.")
        if footer := _cut_footer(database, tail, out, layout, reading.skip_footer):
            notes.append(footer_note(footer))
        scan = csv_scan(out, layout.names, layout.delimiter)
        if name := subtotal_column([f"{line}\n" for line in tail[-_HEAD_LINES:]], layout):
            is_subtotal = f"ends_with(trim({identifier(name)}), {quoted(SUBTOTAL_SUFFIX)})"
            [(subtotals,)] = database.run(f"SELECT count(*) FROM {scan} WHERE {is_subtotal}")
            notes.append(f"Skipped {counted(subtotals, 'row')} of subtotals.")
            scan = f"(FROM {scan} WHERE {is_subtotal} IS NOT TRUE)"
        staged = stage_text(database, scan, mean_length(head), is_long=out.tell() > _LONG_BYTES)
    return replace(staged, delimiter=layout.delimiter, unnamed=layout.unnamed, notes=tuple(notes))


def _as_it_prints(text: str) -> str:
    """Without the differences that nobody can see: hard spaces, spaces of no width, and loose accents."""
    if text.isascii():
        return text
    return composed(text.replace("\u00a0", " ").replace("\u200b", "").replace("\ufeff", ""))


def _copy_rows(head: list[str], rest: TextIO, out: TextIO, layout: Layout) -> tuple[list[str], int]:
    """Returns the last lines, and how many lines held no data.

    Those are blanked, not removed, so that errors keep their line numbers.
    """
    header = "".join(head[layout.header_line : layout.data_line]).strip("\n")
    no_data = re.compile(
        rf'\n(?:(?:[ \t{re.escape(layout.delimiter)}]|"")+|{re.escape(header) or "(?!)"})(?=\n)'
    )
    whole_cells = _whole_cells(layout.delimiter)
    out.write("\n" * layout.data_line)
    blanked, last = 0, ""
    for block in _blocks("".join(head[layout.data_line :]), rest, whole_cells):
        pieces, copied, checked = [], 1, 0
        for match in no_data.finditer(block):
            checked = _end_of(whole_cells, block, checked, match.start())
            if checked == match.start():  # otherwise the line lies within a quoted cell
                pieces += [block[copied : match.start() + 1], "\n" * (match[0].count("\n") - 1)]
                copied, blanked = match.end(), blanked + 1
        cleaned = "".join([*pieces, block[copied:]])
        out.write(cleaned)
        last = (last + cleaned)[-_TAIL_CHARACTERS:]
    return last.split("\n")[len(last) == _TAIL_CHARACTERS : -1], blanked


def _whole_cells(delimiter: str) -> re.Pattern:
    """Matches up to the first quoted cell that is not closed. A quote opens a cell only at the cell's start."""
    at_start = rf"(?:(?<=[\n{re.escape(delimiter)}])|(?<=[\n{re.escape(delimiter)}] ))"
    return re.compile(rf'(?:[^"]++|{at_start}"(?:[^"]++|"")*+"|(?!{at_start})")*+')


def _end_of(whole_cells: re.Pattern, block: str, start: int, end: int) -> int:
    match = whole_cells.match(block, start, end)
    return match.end() if match else start


def _blocks(first: str, rest: TextIO, whole_cells: re.Pattern) -> Iterator[str]:
    """Whole rows, with a line end before the first and after the last."""

    def more() -> str:
        return _as_it_prints(rest.read(_BLOCK_CHARACTERS) + next(lines(rest), ""))

    while block := first or more():
        first, block, checked = "", "\n" + block, 0
        while '"' in block and (checked := _end_of(whole_cells, block, checked, len(block))) < len(block):
            if len(block) - checked > MAX_LINE_BYTES or not (added := more()):
                break  # DuckDB will name the line
            block += added
        yield block.removesuffix("\n") + "\n"


def _cut_footer(
    database: Database, tail: list[str], out: TextIO, layout: Layout, asked: int | None
) -> list[str]:
    """Take the lines under the table off the copy. Returns those that held anything."""
    footer = possible_footer(tail, layout, asked)
    out.flush()
    out.seek(out.tell() - sum(len(line.encode()) + 1 for line in footer))
    os.truncate(out.name, out.tell())
    while asked is None and footer:
        if not is_data(database, csv_scan(out, layout.names, layout.delimiter), footer, layout):
            break
        while not (line := footer.pop(0)):
            pass
        out.write(line + "\n")
    return [line.strip() for line in footer if line.strip()]


READER = Reader(
    "CSV",
    stage_delimited,
    cells="text",
    suffixes=(".csv", ".tsv"),
    options=("encoding", "delimiter", "no_header", "skip_rows", "header_rows", "skip_footer"),
)
