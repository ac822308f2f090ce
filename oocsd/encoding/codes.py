"""From the cells of one column to its codes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oocsd.columns.labels import key_sql
from oocsd.encoding.bins import Binner, bin_sql, binner_for
from oocsd.encoding.labels import keys_of, label_sql
from oocsd.readers.database import Database
from oocsd.readers.syntax.expressions import Expression
from oocsd.readers.table import Table
from oocsd.sql import constant, identifier, listed
from oocsd.tree.schema import FIRST_VALUE, MISSING, OTHER, Column

_MOST_CUTS_IN_SQL = 20  # up to here, streaming a byte for each cell repays the CASE
_BYTES_PER_CUT = 20_000  # each branch of a CASE has its own vectors, in each thread
_STREAMED_BYTES = 1_500_000  # for a column that comes as numbers, and not as codes


@dataclass(frozen=True)
class ColumnCoder:
    """SQL finds its codes, unless there is a `binner`."""

    column: Column
    binner: Binner | None = None

    width = 1  # the columns that it fills

    @classmethod
    def of(cls, database: Database, column: Column, table: Table) -> "ColumnCoder":
        has_many_cuts = column.is_daily or len(column.all_cuts) > _MOST_CUTS_IN_SQL
        return cls(column, binner_for(database, column, table.fields[column.name]) if has_many_cuts else None)

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def scan_bytes(self) -> int:
        return _STREAMED_BYTES if self.binner else _BYTES_PER_CUT * len(self.column.all_cuts)

    def cells_sql(self, database: Database, table: Table) -> list[str]:
        """A column that has words takes a second cell for those."""
        column = self.column.as_numbers if self.column.has_words else self.column
        first = self.binner.sql if self.binner else code_sql(database, identifier(column.name), column)
        if not column.has_words:
            return [first]
        return [first, code_sql(database, table.word_cell(column.name), self.column.as_words)]

    def fine_codes(self, arrays: Iterator[np.ndarray], by_kernel: bool) -> np.ndarray:
        """It takes an array for each of its cells."""
        column = self.column
        codes = self.binner.fine_codes(next(arrays), by_kernel) if self.binner else next(arrays) + FIRST_VALUE
        if not self.binner and (column.fine_bits or column.has_words):
            codes = np.array([MISSING, OTHER, *column.fine_edges[:-1]], np.uint16).take(codes)
        if column.has_words:
            words = (next(arrays) + FIRST_VALUE).astype(np.uint16) << column.fine_bits
            codes = np.where(codes == MISSING, words, codes)
        return codes


def prediction_sql(database: Database, prediction: Expression, labels: tuple[str, ...]) -> str:
    """Its place among the `labels`, or else its number."""
    if not labels:
        return prediction.amount_sql
    return code_sql(database, prediction.sql, Column(prediction.name, prediction.kind, labels=labels))


def code_sql(database: Database, cell: str, column: Column) -> str:
    """The code less FIRST_VALUE, wrapped around: DuckDB's addition checks for overflow, and numpy's is free."""
    type, size = ("UTINYINT", 1 << 8) if column.finest_codes <= 256 else ("USMALLINT", 1 << 16)
    missing, other = (f"{(code - FIRST_VALUE) % size}::{type}" for code in (MISSING, OTHER))
    if column.cuts is not None:
        fine_bin = bin_sql(cell, column.all_cuts, 0, column.kind, type)
        return f"CASE WHEN {cell} IS NULL THEN {missing} ELSE {fine_bin} END"
    if not column.labels:
        return f"if({cell} IS NULL, {missing}, {other})" if column.largest_other or column.split else missing
    text, labels = label_sql(cell, column.kind, column.is_composed), column.labels
    if column.spellings:
        text, labels = key_sql(text), tuple(keys_of(database, labels))
    if column.largest_other:
        found = _lookup_sql(database, text, labels)
        return f"CASE WHEN {cell} IS NULL THEN {missing} ELSE coalesce(({found})::{type}, {other}) END"
    if any("\0" in label for label in labels):  # no SQL literal can hold one
        text, labels = f"hex({text})", tuple(label.encode().hex().upper() for label in labels)
    return f"coalesce(enum_code(try_cast({text} AS ENUM({', '.join(map(constant, labels))})))::{type}, {missing})"


def _lookup_sql(database: Database, text: str, labels: tuple[str, ...]) -> str:
    """A hash table as constant lists, for columns with unlisted values.

    A cast to ENUM is slow where it fails, IN compares with every label, and a join may reorder the rows.
    """
    size, buckets = len(labels), [list[int]() for _ in labels]
    hashes = database.run(f"SELECT hash(x) % {size} FROM unnest({listed(labels, 'VARCHAR[]')}) AS t(x)")
    for code, (bucket,) in enumerate(hashes):
        buckets[bucket].append(code)
    texts = listed([[labels[code] for code in bucket] for bucket in buckets], "VARCHAR[][]")
    place = f"(hash({text}) % {size})::BIGINT + 1"
    return f"{listed(buckets, 'INTEGER[][]')}[{place}][list_position({texts}[{place}], {text})]"
