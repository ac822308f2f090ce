"""The table on a sheet. Its header and totals are found as in a CSV, and its cells keep their types."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.formats.reader import Source, Staged
from oocsd.readers.formats.staging import check_width, stage_arrow
from oocsd.readers.layout.headers import Row
from oocsd.readers.layout.top import EDGE_LINES, Layout, as_it_prints, empty_rows_note, find_layout
from oocsd.readers.layout.totals import find_totals
from oocsd.readers.text.patterns import MISSING_WORDS

Cells = Sequence[Any]  # as calamine gives them. A blank one is an empty string


def layout_of(rows: Sequence[Cells], reading: Reading, target: str | None) -> Layout:
    lines = enumerate(map(_as_line, rows[: EDGE_LINES + (reading.skip_rows or 0)]))
    return find_layout([Row(cells, number, number + 1) for number, cells in lines if cells], reading, target)


def stage_sheet(
    database: Database, source: Source, rows: list[Cells], layout: Layout, reading: Reading
) -> Staged:
    names, header = layout.names, rows[layout.header_line : layout.data_line]
    check_width(len(names))
    body = [row if row not in header and _is_filled(row) else () for row in rows[layout.data_line :]]

    @cache
    def texts() -> str:
        columns = (pa.array(map(_as_text, cells), pa.string()) for cells in zip(*filter(None, body)))
        table = pa.table(dict.fromkeys(names, pa.array([], pa.string())) | dict(zip(names, columns)))
        database.call(lambda: database.connection.register("sheet", table))
        return "sheet"

    def above(footer_lines: int) -> str:
        return f"(FROM {texts()} LIMIT {sum(map(bool, body[: len(body) - footer_lines]))})"

    totals = find_totals(database, list(map(_as_line, body[-EDGE_LINES:])), names, reading.skip_footer, above)
    lines = body[: len(body) - totals.footer_lines]
    kept = list(filter(None, lines))
    for name, labels in totals.subtotals.items():
        place = names.index(name)
        kept = [row for row in kept if _as_text(row[place]) not in labels]
    mark = "," if reading.decimal == "comma" else "."
    table = pa.table([_as_array([row[place] for row in kept], mark) for place in range(len(names))], names)
    return replace(
        stage_arrow(database, table.to_reader(1 << 15), source.path),
        unnamed=layout.unnamed,
        notes=(*layout.notes, *empty_rows_note(lines.count(())), *totals.notes),
        doubts=(*layout.doubts, *totals.doubts),
        is_sheet=True,
    )


def _is_filled(row: Cells) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _as_line(row: Cells) -> list[str]:
    return list(map(_as_text, row)) if _is_filled(row) else []


def _as_array(cells: list[Any], decimal_mark: str) -> pa.Array:
    """In the one type of all its cells. A column with text in it is text, whose type is found as in a CSV."""
    types, words = set(map(type, cells)) - {str}, {cell for cell in cells if isinstance(cell, str)}
    if types and all(not word.strip() or word.strip().lower() in MISSING_WORDS for word in words):
        typed = [None if isinstance(cell, str) else cell for cell in cells] if words else cells
        if types <= {int, float}:
            numbers = np.array(typed, float)
            is_whole = not (np.abs(numbers) >= 1e18).any() and not (numbers % 1 > 0).any()
            return pa.array(numbers, from_pandas=True).cast(
                pa.int64() if is_whole else pa.float64(), safe=False
            )
        if types == {date, datetime}:  # calamine gives a midnight as its date
            return pa.array(
                [datetime.combine(cell, time()) if type(cell) is date else cell for cell in typed]
            )
        if len(types) == 1:
            return pa.array(typed)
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
