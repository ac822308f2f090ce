"""The second pass over a table, which streams its rows as codes."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from oocsd.encoding.columns import label_sql
from oocsd.encoding.cuts import bin_sql
from oocsd.encoding.probe import amount_sql
from oocsd.errors import changed_while_read
from oocsd.readers.database import Database, Engine, explained
from oocsd.readers.view import View
from oocsd.schema import FIRST_VALUE, MISSING, OTHER, Column, Schema
from oocsd.sql import constant, identifier
from oocsd.targets.target import TargetSql
from oocsd.tree.leaves import Leaves

LEAST_PAGE_BYTES = 1_000_000  # a column costs a scan this much, however small its pages


def stream_rows(engine: Engine, view: View, schema: Schema, chunk_rows: int) -> Iterator[Leaves]:
    """Leaves for each `chunk_rows` rows in turn, in the table's own order."""
    target = schema.target
    as_column = Column(target.name, view.target.kind, labels=target.classes)
    finest = [
        replace(one, cuts=one.all_cuts, fine_cuts=()) if one.fine_bits else one for one in schema.columns
    ]
    refined = tuple(place for place, column in enumerate(schema.columns) if column.fine_bits)
    dtype = np.uint8 if all(column.codes <= 256 for column in (*finest, as_column)) else np.uint16
    *earlier, last = _column_groups(engine, view, finest)
    with engine.connect() as database, explained("cannot read the source"), ExitStack() as files:
        # Columns beyond what can be scanned at once go first, a group at a time, and wait on disk as codes.
        spools = [files.enter_context(tempfile.TemporaryFile(dir=engine.scratch)) for _ in earlier]
        for spool, columns in zip(spools, earlier):
            for batch in database.stream(_query(database, view, columns), chunk_rows):
                spool.write(_as_codes(batch, np.empty((len(batch), len(batch[0])), dtype)).data)
            spool.seek(0)
        class_code = partial(_code_sql, database, view.target.sql, as_column)
        inputs = target.inputs(TargetSql(amount_sql(view.target), view.companion_sql, class_code))
        starts = np.cumsum([1, *map(len, earlier)])
        for batch in database.stream(_query(database, view, last, *inputs), chunk_rows):
            codes = np.empty((1 + len(finest) + len(refined), len(batch[0])), dtype)
            _as_codes(batch, codes[starts[-1] : starts[-1] + len(last)])
            for spool, spooled in zip(spools, np.split(codes, starts)[1:]):
                if spool.readinto(spooled.data) != spooled.nbytes:
                    raise changed_while_read()
            for place, fine_bits in zip(refined, codes[1 + len(finest) :]):
                _split_fine_bins(schema.columns[place], codes[1 + place], fine_bits)
            yield from _as_leaves(codes, refined, target.encode(*batch[len(last) :]))


def _split_fine_bins(column: Column, codes: np.ndarray, fine_bits: np.ndarray) -> None:
    """`codes` number the fine bins when it starts, and the bins when it ends."""
    fine_codes = np.array([MISSING, OTHER, *column.fine_edges[:-1]], np.uint32).take(codes)
    np.bitwise_and(fine_codes, (1 << column.fine_bits) - 1, out=fine_bits, casting="unsafe")
    np.right_shift(fine_codes, column.fine_bits, out=codes, casting="unsafe")


def _as_leaves(
    codes: np.ndarray, refined: tuple[int, ...], encoded: Iterable[tuple[np.ndarray | int, np.ndarray]]
) -> Iterator[Leaves]:
    """Without those that stand for no row."""
    for number, (first_level, stats) in enumerate(encoded):
        leaves = Leaves(codes.copy() if number else codes, stats, refined)
        leaves.codes[0] = first_level
        if stats[0].any():
            yield leaves if stats[0].all() else leaves.take(np.flatnonzero(stats[0]))


def _column_groups(engine: Engine, view: View, columns: Sequence[Column]) -> list[list[Column]]:
    """As many columns to each scan as the threads have room for."""
    groups: list[list[Column]] = []
    room = 0
    for column in columns:
        size = max(LEAST_PAGE_BYTES, view.table.page_bytes([column.name]))
        if size > room:
            groups.append([])
            room = engine.page_room - view.table.page_bytes(view.inputs)
        groups[-1].append(column)
        room -= size
    return groups


def _query(database: Database, view: View, columns: Sequence[Column], *more: str) -> str:
    cells = [_code_sql(database, identifier(column.name), column) for column in columns]
    return f"SELECT {', '.join([*cells, *more])} {view.rows(column.name for column in columns)}"


def _as_codes(batch: list[np.ndarray], codes: np.ndarray) -> np.ndarray:
    for column, row in zip(batch, codes):
        np.add(column, column.dtype.type(FIRST_VALUE), out=row, dtype=column.dtype)
    return codes


def _code_sql(database: Database, cell: str, column: Column) -> str:
    """The code less FIRST_VALUE, wrapped around: DuckDB's addition checks for overflow, and numpy's is free."""
    type, size = ("UTINYINT", 1 << 8) if column.codes <= 256 else ("USMALLINT", 1 << 16)
    missing, other = (f"{(code - FIRST_VALUE) % size}::{type}" for code in (MISSING, OTHER))
    if column.cuts is not None:
        return f"CASE WHEN {cell} IS NULL THEN {missing} ELSE {bin_sql(cell, column.cuts, 0, column.kind, type)} END"
    if not column.labels:
        return missing
    text, labels = label_sql(cell, column.kind, column.is_composed), column.labels
    if any("\0" in label for label in labels):  # no SQL literal can hold one
        text, labels = f"hex({text})", tuple(label.encode().hex().upper() for label in labels)
    listed = ", ".join(map(constant, labels))
    if column.largest_other:
        found = _lookup_sql(database, text, listed, len(labels))
        return f"CASE WHEN {cell} IS NULL THEN {missing} ELSE coalesce(({found})::{type}, {other}) END"
    return f"coalesce(enum_code(try_cast({text} AS ENUM({listed})))::{type}, {missing})"


def _lookup_sql(database: Database, text: str, listed: str, size: int) -> str:
    """A hash table as constant lists, for columns with unlisted values.

    A cast to ENUM is slow where it fails, IN compares with every label, and a join may reorder the rows.
    """
    buckets: list[dict[str, int]] = [{} for _ in range(size)]
    for code, (label, bucket) in enumerate(
        database.run(f"SELECT x, hash(x) % {size} FROM unnest([{listed}]) AS t(x)")
    ):
        buckets[bucket][constant(label)] = code
    labels = ", ".join(f"[{', '.join(bucket)}]" for bucket in buckets)
    codes, place = str([list(bucket.values()) for bucket in buckets]), f"(hash({text}) % {size})::BIGINT + 1"
    return f"{codes}[{place}][list_position([{labels}][{place}], {text})]"
