"""Data frames, Arrow tables and DuckDB relations."""

import sys
from typing import Any

import pyarrow as pa

from oocsd.errors import DataError, UsageError
from oocsd.options import Reading
from oocsd.readers.database import Database
from oocsd.readers.reader import Reader, Source, Staged
from oocsd.readers.staging import stage_arrow


def _stage(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    return stage_arrow(database, arrow_stream(source.frame), source.path)


def arrow_stream(frame: Any) -> pa.RecordBatchReader:
    pandas = sys.modules.get("pandas")
    try:
        if pandas and isinstance(frame, pandas.DataFrame):
            reader = _from_pandas(frame, pandas).to_reader()
        elif hasattr(frame, "to_arrow_reader"):
            reader = frame.to_arrow_reader(1 << 16)
        elif hasattr(frame, "__arrow_c_stream__"):
            reader = pa.RecordBatchReader.from_stream(frame)
        else:
            kinds = "a path, a data frame, an Arrow table or a DuckDB relation"
            raise UsageError(f"a source is {kinds}, not {type(frame).__name__}")
    except pa.ArrowException as error:
        raise DataError(f"a column has a type that Arrow lacks ({error}); cast it or drop it") from error
    widened = pa.schema(
        field.with_type(pa.float32()) if field.type == pa.float16() else field for field in reader.schema
    )
    return reader if widened == reader.schema else reader.cast(widened)


def _from_pandas(frame: Any, pandas: Any) -> pa.Table:
    index = [
        (name, frame.index.get_level_values(name))
        for name in frame.index.names
        if name is not None and name not in frame
    ]
    columns = [*index, *frame.items()]
    return pa.table(
        [_column(pandas.Series(cells), pandas) for _, cells in columns], [str(name) for name, _ in columns]
    )


def _column(cells: Any, pandas: Any) -> pa.Array:
    if isinstance(cells.dtype, pandas.SparseDtype):
        cells = cells.sparse.to_dense()
    if isinstance(cells.dtype, pandas.PeriodDtype):
        cells = cells.dt.start_time
    is_binned = isinstance(getattr(cells.dtype, "categories", cells).dtype, pandas.IntervalDtype)
    try:
        return pa.array(cells.astype("string") if is_binned else cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, which are typed from their text
        return pa.array(cells.astype("string"), from_pandas=True)


READER = Reader("frame", _stage, cells="loose")
