"""CSV and its kin."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TextIO

from oocsd.options.groups import MAX_LINE_BYTES
from oocsd.readers.formats.clean_lines import TAIL_CHARACTERS, stage_clean
from oocsd.readers.formats.reader import Reader, ReadRequest, Staged
from oocsd.readers.formats.staging import make_room_for_rows, write_parquet
from oocsd.readers.formats.text_files import csv_scan, first_lines, lines, mean_length, rewriting
from oocsd.readers.layout.delimiters import aligned_rows, filled_rows, find_delimiter, is_aligned
from oocsd.readers.layout.top import EDGE_LINES, Layout, as_it_prints, empty_rows_note, find_layout
from oocsd.readers.layout.totals import find_summaries

_BLOCK_CHARACTERS = 1 << 20  # copied at a time, to bound memory


def _stage(request: ReadRequest) -> Staged:
    database, reading, skipped = request.database, request.reading, request.reading.skip_rows or 0
    with rewriting(request) as (text, out):
        head = [as_it_prints(line) for line in first_lines(text, EDGE_LINES + skipped)]
        if is_aligned(head[skipped:], reading.delimiter):
            rows = aligned_rows(chain([""] * skipped, head[skipped:], lines(text)), head[skipped:])
            csv.writer(out, lineterminator="\n").writerows(rows)
            out.flush()
            as_csv = replace(reading, delimiter=",", encoding=None)
            return _stage(replace(request, path=Path(out.name), reading=as_csv))
        delimiter = find_delimiter(head[skipped:], reading.delimiter)
        layout = find_layout(filled_rows(head, delimiter, skipped), reading, request.target)
        make_room_for_rows(database, mean_length(head), len(layout.names))
        if clean := stage_clean(request, head, layout, delimiter):
            return clean
        tail, blanked = _copy_rows(head, text, out, layout, delimiter)
        tail_start = out.tell() - sum(len(line.encode()) + 1 for line in tail)

        def above(footer_lines: int) -> str:
            out.seek(tail_start)
            out.truncate()
            out.writelines(f"{line}\n" for line in tail[: len(tail) - footer_lines])
            return csv_scan(out, layout.names, delimiter)

        cells = [next((row.cells for row in filled_rows([line], delimiter)), []) for line in tail]
        summaries = find_summaries(database, cells, layout.names, reading.skip_footer, above)
        scan = f"(FROM {above(summaries.footer_lines)} WHERE NOT {summaries.subtotal_sql})"
        path = write_parquet(database, scan, mean_length(head))
    notes = (*layout.notes, *empty_rows_note(blanked), *summaries.notes)
    return Staged(
        path, delimiter, unnamed=layout.unnamed, notes=notes, doubts=(*layout.doubts, *summaries.doubts)
    )


def _copy_rows(
    head: list[str], rest: TextIO, out: TextIO, layout: Layout, delimiter: str
) -> tuple[list[str], int]:
    """Returns the last lines that are each a whole row, and how many lines held no data.

    Those are blanked, not removed, so that errors keep their line numbers.
    """
    header = "".join(head[layout.header_line : layout.data_line]).strip("\n")
    no_data = re.compile(rf'\n(?:(?:[ \t{re.escape(delimiter)}]|"")+|{re.escape(header) or "(?!)"})(?=\n)')
    whole_cells = _whole_cells(delimiter)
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
        last = (last + cleaned)[-TAIL_CHARACTERS:]
    tail = last.split("\n")[len(last) == TAIL_CHARACTERS : -1][-EDGE_LINES:]
    spanning = [place for place, line in enumerate(tail) if line.count('"') % 2]
    return tail[max(spanning, default=-1) + 1 :], blanked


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
        return as_it_prints(rest.read(_BLOCK_CHARACTERS) + next(lines(rest), ""))

    while block := first or more():
        first, block, checked = "", "\n" + block, 0
        while '"' in block and (checked := _end_of(whole_cells, block, checked, len(block))) < len(block):
            if len(block) - checked > MAX_LINE_BYTES or not (added := more()):
                break  # DuckDB will name the line
            block += added
        yield block.removesuffix("\n") + "\n"


READER = Reader(
    "CSV",
    _stage,
    cells="text",
    suffixes=(".csv", ".tsv"),
    options=("encoding", "delimiter", "no_header", "skip_rows", "header_rows", "skip_footer"),
)
