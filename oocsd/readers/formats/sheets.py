"""The table on a sheet. Its header and totals are found as in a CSV, and its cells keep their types."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import cache
from itertools import compress, islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from oocsd.options.groups import Reading
from oocsd.readers.database import parquet_scan
from oocsd.readers.formats.reader import ReadRequest, Staged
from oocsd.readers.formats.staging import BATCH_CELLS, check_width, stage_arrow
from oocsd.readers.layout.delimiters import Row
from oocsd.readers.layout.top import EDGE_LINES, Layout, as_it_prints, empty_rows_note, find_layout
from oocsd.readers.layout.totals import find_summaries
from oocsd.readers.text.patterns import MISSING_WORDS

SheetRow = Sequence[Any]  # its cells as calamine gives them. A blank one is an empty string

# A column whose cells have any other mix of types is text, whose type is found as in a CSV.
_TYPES: list[tuple[set[type], pa.DataType]] = [
    ({int}, pa.int64()),
    ({int, float}, pa.float64()),
    ({bool}, pa.bool_()),
    ({date}, pa.date32()),
    ({date, datetime}, pa.timestamp("us")),  # calamine gives a midnight as its date
    ({time}, pa.time64("us")),
    ({timedelta}, pa.duration("us")),
]


def layout_of(rows: Iterable[SheetRow], reading: Reading, target: str | None) -> Layout:
    lines = enumerate(map(_as_line, islice(rows, EDGE_LINES + (reading.skip_rows or 0))))
    return find_layout([Row(cells, number, number + 1) for number, cells in lines if cells], reading, target)


def stage_sheet(request: ReadRequest, rows: Callable[[], Iterator[SheetRow]], layout: Layout) -> Staged:
    """It goes through the `rows` several times, since they would take much more memory as Python's lists."""
    names, header = layout.names, list(islice(rows(), layout.header_line, layout.data_line))
    check_width(len(names))
    is_data, tail = list[bool](), deque[SheetRow](maxlen=EDGE_LINES)
    for row in islice(rows(), layout.data_line, None):
        is_data.append(row not in header and _is_filled(row))
        tail.append(row if is_data[-1] else ())

    def body() -> Iterator[SheetRow]:
        return compress(islice(rows(), layout.data_line, None), is_data)

    @cache
    def texts() -> str:
        return parquet_scan([_stage_rows(request, body(), pa.schema(dict.fromkeys(names, pa.string()))).path])

    def above(footer_lines: int) -> str:
        return f"(FROM {texts()} LIMIT {sum(is_data[: len(is_data) - footer_lines])})"

    found = find_summaries(
        request.database, list(map(_as_line, tail)), names, request.reading.skip_footer, above
    )
    del is_data[len(is_data) - found.footer_lines :]
    notes = (*layout.notes, *empty_rows_note(is_data.count(False)), *found.notes)
    for name, labels in found.subtotals.items():
        cells = map(itemgetter(names.index(name)), islice(rows(), layout.data_line, None))
        is_data = [is_kept and _as_text(cell) not in labels for is_kept, cell in zip(is_data, cells)]
    schema = pa.schema(zip(names, _column_types(body(), len(names))))
    staged = _stage_rows(request, body(), schema)
    return replace(
        staged, unnamed=layout.unnamed, notes=notes, doubts=(*layout.doubts, *found.doubts), is_sheet=True
    )


def _stage_rows(request: ReadRequest, rows: Iterator[SheetRow], schema: pa.Schema) -> Staged:
    mark = "," if request.reading.decimal == "comma" else "."
    batches = (
        pa.record_batch([_as_array(cells, type, mark) for cells, type in zip(batch, schema.types)], schema)
        for batch in _batches(rows, len(schema))
    )
    return stage_arrow(request.database, pa.RecordBatchReader.from_batches(schema, batches))


def _is_filled(row: SheetRow) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _as_line(row: SheetRow) -> list[str]:
    return list(map(_as_text, row)) if _is_filled(row) else []


def _batches(rows: Iterator[SheetRow], width: int) -> Iterator[list[tuple]]:
    """Each is a list of columns."""
    while batch := list(islice(rows, 1 + BATCH_CELLS // width)):
        yield list(zip(*batch))


def _column_types(rows: Iterator[SheetRow], width: int) -> list[pa.DataType]:
    """Whole floats count as integers, and words for "missing" as nothing."""
    met = [set[type]() for _ in range(width)]
    for batch in _batches(rows, width):
        for own, cells in zip(met, batch):
            own |= set(map(type, cells)) - {str, float}
            for cell in set(cells) if str not in own else ():
                if isinstance(cell, float):
                    own.add(int if cell.is_integer() and abs(cell) < 1e18 else float)
                elif isinstance(cell, str) and cell.strip() and cell.strip().lower() not in MISSING_WORDS:
                    own.add(str)
    return [next((type for fitting, type in _TYPES if own and own <= fitting), pa.string()) for own in met]


def _as_array(cells: tuple, type: pa.DataType, decimal_mark: str) -> pa.Array:
    if type == pa.string():
        return pa.array([_as_text(cell, decimal_mark) or None for cell in cells], type)
    typed = [None if isinstance(cell, str) else cell for cell in cells]
    if type in (pa.int64(), pa.float64()):
        return pa.array(np.array(typed, float), from_pandas=True).cast(type, safe=False)
    return pa.array(
        np.array(typed, "datetime64[us]") if type == pa.timestamp("us") else typed, type, from_pandas=True
    )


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
