"""Data frames, lazy or not, Arrow tables, datasets and streams, and DuckDB relations."""

import sys
from collections.abc import Iterator
from itertools import chain
from typing import Any

import pyarrow as pa

from oocsd.errors import DataError, UsageError
from oocsd.readers.database import Database
from oocsd.readers.formats.reader import Reader, ReadRequest, Staged
from oocsd.readers.formats.staging import stage_arrow

_BATCH_ROWS = 1 << 15  # converted at a time, to bound memory


def _stage(request: ReadRequest) -> Staged:
    if (polars := sys.modules.get("polars")) and isinstance(request.frame, polars.LazyFrame):
        return _stage_lazy(request.database, request.frame, polars)
    return stage_arrow(request.database, arrow_stream(request.frame))


def arrow_stream(frame: Any) -> pa.RecordBatchReader:
    pandas, datasets = map(sys.modules.get, ("pandas", "pyarrow.dataset"))
    try:
        if pandas and isinstance(frame, pandas.DataFrame):
            return _from_pandas(frame, pandas).to_reader()
        if datasets and isinstance(frame, datasets.Dataset):
            return batches_of(frame)
        if hasattr(frame, "to_arrow_reader"):
            return frame.to_arrow_reader(_BATCH_ROWS)
        if hasattr(frame, "__arrow_c_stream__"):
            return pa.RecordBatchReader.from_stream(frame)
        if isinstance(frame, Iterator) and isinstance(first := next(frame, None), pa.RecordBatch | pa.Table):
            parts = (pa.table(part).cast(first.schema).to_batches() for part in chain([first], frame))
            return pa.RecordBatchReader.from_batches(first.schema, chain.from_iterable(parts))
    except pa.ArrowException as error:
        raise DataError(f"a column has a type that Arrow lacks ({error}); cast it or drop it") from error
    kinds = "a path, a data frame, an Arrow table, dataset or stream, or a DuckDB relation"
    raise UsageError(f"a source is {kinds}, not {type(frame).__name__}")


def batches_of(scannable: Any) -> pa.RecordBatchReader:
    """Of a pyarrow Dataset or Fragment. By default they read far ahead, whatever the memory."""
    from pyarrow.dataset import ParquetFileFormat, ParquetFragmentScanOptions

    is_parquet = isinstance(getattr(scannable, "format", None), ParquetFileFormat)
    return scannable.scanner(
        batch_size=_BATCH_ROWS,
        batch_readahead=0,
        fragment_readahead=0,
        use_threads=False,
        fragment_scan_options=ParquetFragmentScanOptions(pre_buffer=False) if is_parquet else None,
    ).to_reader()


def _stage_lazy(database: Database, frame: Any, polars: Any) -> Staged:
    path = database.scratch_file(".parquet")
    try:
        types = frame.collect_schema()
        frame.sink_parquet(path, row_group_size=_BATCH_ROWS, compression="snappy")
    except polars.exceptions.PolarsError as error:
        raise DataError(f"the LazyFrame failed: {str(error).partition(chr(10))[0]}") from error
    labels = [name for name in types if types[name] in (polars.Categorical, polars.Enum)]
    return Staged(path, declared=dict.fromkeys(labels, "labels"))


def _from_pandas(frame: Any, pandas: Any) -> pa.Table:
    named = [name for name in frame.index.names if name is not None and name not in frame]
    columns = [*((name, frame.index.get_level_values(name)) for name in named), *frame.items()]
    arrays = [_column(pandas.Series(cells), pandas) for _, cells in columns]
    return pa.table(arrays, [str(name) for name, _ in columns])


def _column(cells: Any, pandas: Any) -> pa.Array:
    if isinstance(cells.dtype, pandas.SparseDtype):
        cells = cells.sparse.to_dense()
    if isinstance(cells.dtype, pandas.PeriodDtype):
        cells = cells.dt.start_time
    if isinstance(getattr(cells.dtype, "categories", cells).dtype, pandas.IntervalDtype):
        cells = cells.astype("category").cat.rename_categories(str)
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, which are typed from their text
        return pa.array(cells.astype("string"), from_pandas=True)


READER = Reader("frame", _stage, cells="loose")
