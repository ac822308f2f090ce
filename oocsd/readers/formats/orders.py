"""Ordered categoricals, which Arrow marks as such and DuckDB reads as plain values."""

from collections.abc import Sequence

import pyarrow as pa

from oocsd.readers.remote import Location


def is_labels(type: pa.DataType) -> bool:
    """Ordered numbers keep their order as the numbers that they are."""
    return pa.types.is_dictionary(type) and (not type.ordered or is_ordered_text(type))


def is_ordered_text(type: pa.DataType) -> bool:
    texts = (pa.string(), pa.large_string(), pa.string_view())
    return pa.types.is_dictionary(type) and type.ordered and type.value_type in texts


def orders_in(batch: pa.RecordBatch) -> dict[str, tuple[str, ...]]:
    ordered = (field.name for field in batch.schema if is_ordered_text(field.type))
    return {name: tuple(batch[name].dictionary.to_pylist()) for name in ordered}


def orders_in_parquet(path: Location, names: Sequence[str]) -> dict[str, tuple[str, ...]]:
    import pyarrow.parquet

    with path.open("rb") as file:
        first = next(pyarrow.parquet.ParquetFile(file).iter_batches(1, columns=names), None)
    return orders_in(first) if first else {}
