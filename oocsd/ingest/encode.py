"""The second pass over a table, which streams its rows as codes."""

from collections.abc import Iterator, Sequence

import numpy as np

from oocsd.conditions import Kind, Value, identifier, literal, quoted
from oocsd.errors import DataError
from oocsd.ingest.columns import label_sql
from oocsd.ingest.database import Database, explained
from oocsd.ingest.view import View
from oocsd.schema import FIRST_VALUE, MISSING, OTHER, Column, Schema
from oocsd.tree.fixed_point import encode_values
from oocsd.tree.leaves import Leaves


def stream_rows(database: Database, view: View, schema: Schema, chunk_rows: int) -> Iterator[Leaves]:
    """Chunks of exactly `chunk_rows` rows, but for the last, in the table's own order."""
    target = schema.target
    as_column = Column(target.name, view.target.kind, labels=target.classes)
    dtype = np.uint8 if all(column.codes <= 256 for column in (*schema.columns, as_column)) else np.uint16
    cells = [f"{view.target.sql}::DOUBLE" if target.is_numeric else _code_sql(view.target.sql, as_column)]
    cells += [_code_sql(identifier(column.name), column) for column in schema.columns]
    query = f"SELECT {', '.join(cells)} {view.rows(column.name for column in schema.columns)}"
    with explained("cannot read the source"):
        for first, *others in database.stream(query, chunk_rows):
            codes = np.empty((len(cells), len(first)), dtype)
            for place, column in enumerate(others, 1):
                np.add(column, column.dtype.type(FIRST_VALUE), out=codes[place], dtype=column.dtype)
            if target.is_numeric:
                codes[0] = 0
                yield Leaves(codes, encode_values(first, target))
            elif first.max() < len(target.classes):
                codes[0] = first
                yield Leaves(codes, np.ones((1, len(first)), np.int64))
            else:
                raise DataError("the source changed while it was being read")


def _code_sql(cell: str, column: Column) -> str:
    """The code less FIRST_VALUE, wrapped around: DuckDB's addition checks for overflow, and numpy's is free."""
    type, size = ("UTINYINT", 1 << 8) if column.codes <= 256 else ("USMALLINT", 1 << 16)
    missing, other = (f"{(code - FIRST_VALUE) % size}::{type}" for code in (MISSING, OTHER))
    if column.cuts is not None:
        return (
            f"CASE WHEN {cell} IS NULL THEN {missing} ELSE {_bin_sql(cell, column.cuts, 0, column.kind)} END"
        )
    text, labels = label_sql(cell, column.kind), column.labels
    if any("\0" in label for label in labels):  # no SQL literal can hold one
        text, labels = f"hex({text})", tuple(label.encode().hex().upper() for label in labels)
    listed = ", ".join(map(quoted, labels))
    code = f"enum_code(try_cast({text} AS ENUM({listed})))::{type}"
    if column.largest_other:  # a cast that fails is slow, so those are kept from happening
        return f"CASE WHEN {cell} IS NULL THEN {missing} WHEN {text} IN (SELECT unnest([{listed}])) THEN {code} ELSE {other} END"
    return f"coalesce({code}, {missing})" if labels else missing


def _bin_sql(cell: str, cuts: Sequence[Value], first_bin: int, kind: Kind) -> str:
    """A binary search with the very literals that are printed, so a condition's SQL selects exactly its rows."""
    if not cuts:
        return f"{first_bin}::UTINYINT"
    middle = len(cuts) // 2
    below = _bin_sql(cell, cuts[:middle], first_bin, kind)
    above = _bin_sql(cell, cuts[middle + 1 :], first_bin + middle + 1, kind)
    return f"CASE WHEN {cell} <= {literal(cuts[middle], kind)} THEN {below} ELSE {above} END"
