"""Arrow's batches as numpy arrays of even length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

Spread = Callable[[Any], np.ndarray]  # from a column of Arrow's lists to `[place, row]`


def in_batches(
    reader: Iterable[Any], rows: int, spreads: Sequence[Spread] = ()
) -> Iterator[list[np.ndarray]]:
    """Where DuckDB ends its own batches depends on its threads, and segments must not."""
    full, filled = list[np.ndarray](), 0
    for batch in reader:
        start, turns = 0, iter(spreads)
        columns = [next(turns)(one) if one.type.num_fields else as_numpy(one) for one in batch.columns]
        while size := min(rows - filled, len(batch) - start):
            full = full if filled else [np.empty((*one.shape[:-1], rows), one.dtype) for one in columns]
            for own, cells in zip(full, columns):
                own[..., filled : filled + size] = cells[..., start : start + size]
            start, filled = start + size, (filled + size) % rows
            if not filled:
                yield full
    if filled:
        yield [own[..., :filled] for own in full]


def as_numpy(column: Any) -> np.ndarray:
    # `to_numpy` would import pandas where it is installed, which takes longer than a small run.
    dtype = np.dtype(np.float32 if (name := str(column.type)) == "float" else name)
    (validity, data), start, end = column.buffers(), column.offset, column.offset + len(column)
    cells = np.frombuffer(data, dtype, end)[start:]
    if column.null_count and dtype.kind == "f":
        is_valid = np.unpackbits(np.frombuffer(validity, np.uint8), count=end, bitorder="little")[start:]
        return np.where(is_valid.view(bool), cells, np.nan)
    return cells
