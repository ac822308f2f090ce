"""The table on a sheet. Its header and totals are found as in a CSV, and its cells keep their types."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from oocsd.options.groups import Reading
from oocsd.readers.database import parquet_scan
from oocsd.readers.formats.reader import ReadRequest, Staged
from oocsd.readers.formats.staging import check_width, stage_arrow
from oocsd.readers.layout.delimiters import Row
from oocsd.readers.layout.top import EDGE_LINES, Layout, as_it_prints, empty_rows_note, find_layout
from oocsd.readers.layout.totals import find_summaries
from oocsd.readers.text.patterns import MISSING_WORDS

SheetRow = Sequence[Any]  # its cells as calamine gives them. A blank one is an empty string

_BATCH_ROWS = 1 << 15  # converted at a time, to bound memory


def layout_of(rows: Iterable[SheetRow], reading: Reading, target: str | None) -> Layout:
    lines = enumerate(map(_as_line, islice(rows, EDGE_LINES + (reading.skip_rows or 0))))
    return find_layout([Row(cells, number, number + 1) for number, cells in lines if cells], reading, target)


def stage_sheet(request: ReadRequest, rows: list[SheetRow], layout: Layout) -> Staged:
    database, names, header = request.database, layout.names, rows[layout.header_line : layout.data_line]
    check_width(len(names))
    lines = [row if row not in header and _is_filled(row) else () for row in rows[layout.data_line :]]

    def staged(rows: list[SheetRow], as_array: Callable[[list[Any]], pa.Array]) -> Staged:
        table = pa.table(
            [as_array([row[place] for row in rows if row]) for place in range(len(names))], names
        )
        return stage_arrow(database, table.to_reader(_BATCH_ROWS))

    texts = cache(lambda: parquet_scan([staged(lines, _as_texts).path]))

    def above(footer_lines: int) -> str:
        return f"(FROM {texts()} LIMIT {sum(map(bool, lines[: len(lines) - footer_lines]))})"

    tail = list(map(_as_line, lines[-EDGE_LINES:]))
    found = find_summaries(database, tail, names, request.reading.skip_footer, above)
    kept = lines[: len(lines) - found.footer_lines]
    notes = (*layout.notes, *empty_rows_note(kept.count(())), *found.notes)
    for name, labels in found.subtotals.items():
        kept = [row for row in kept if row and _as_text(row[names.index(name)]) not in labels]
    copy = staged(kept, partial(_as_array, decimal_mark="," if request.reading.decimal == "comma" else "."))
    doubts = (*layout.doubts, *found.doubts)
    return replace(copy, unnamed=layout.unnamed, notes=notes, doubts=doubts, is_sheet=True)


def _is_filled(row: SheetRow) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _as_line(row: SheetRow) -> list[str]:
    return list(map(_as_text, row)) if _is_filled(row) else []


def _as_array(cells: list[Any], decimal_mark: str) -> pa.Array:
    """In the one type of all its cells. A column with text in it is text, whose type is found as in a CSV."""
    types, words = set(map(type, cells)) - {str}, {cell for cell in cells if isinstance(cell, str)}
    if types and all(not word.strip() or word.strip().lower() in MISSING_WORDS for word in words):
        typed = [None if isinstance(cell, str) else cell for cell in cells] if words else cells
        if types <= {int, float}:
            numbers = np.array(typed, float)
            is_whole = not (np.abs(numbers) >= 1e18).any() and not (numbers % 1 > 0).any()
            return pa.array(numbers, from_pandas=True).cast("int64" if is_whole else "float64", safe=False)
        if types == {date, datetime}:  # calamine gives a midnight as its date
            return pa.array(np.array(typed, "datetime64[us]"), from_pandas=True)
        if len(types) == 1:
            return pa.array(typed)
    return _as_texts(cells, decimal_mark)


def _as_texts(cells: list[Any], decimal_mark: str = ".") -> pa.Array:
    return pa.array([_as_text(cell, decimal_mark) or None for cell in cells], pa.string())


def _as_text(cell: Any, decimal_mark: str = ".") -> str:
    if isinstance(cell, str):
        return as_it_prints(cell).strip()
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
        could_be_thousands = bool(re.fullmatch(r"-?\d+\.\d{3}", text))
        return text.replace(".", decimal_mark) + "0" * could_be_thousands
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        clock = f"{int(minutes // 60)}:{int(minutes % 60):02}:{seconds:06.3f}".removesuffix(".000")
        return "-" * (cell.days < 0) + clock
    return str(cell)
