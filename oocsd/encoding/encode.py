"""The second pass over a table, which streams its rows as codes."""

import tempfile
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from oocsd.columns.labels import key_sql
from oocsd.encoding.bins import LEAST_KERNEL_CELLS, Binner, bin_sql, binner_for, is_streamed
from oocsd.encoding.labels import keys_of, label_sql
from oocsd.errors import changed_while_read
from oocsd.readers.database import Database, Engine, explained
from oocsd.readers.syntax.expressions import Expression
from oocsd.readers.table import Field
from oocsd.readers.view import Helper, View
from oocsd.sql import constant, identifier
from oocsd.targets.totals import Totals
from oocsd.tree.leaves import Leaves
from oocsd.tree.schema import FIRST_VALUE, MISSING, OTHER, Column, Schema

LEAST_PAGE_BYTES = 1_000_000  # a column costs a scan this much, however small its pages

_BYTES_PER_CUT = 20_000  # each branch of a CASE has its own vectors, in each thread
_MOST_SCAN_BYTES = 150_000_000  # a wider scan is slower, as it keeps asking for fresh memory
_SHORT_ROWS = 10_000
_STREAMED_BYTES = 1_500_000  # for a column that comes as numbers, and not as codes


class RowCoder:
    """Gives leaves for each `chunk_rows` rows in turn, in the table's own order, each with a way to their totals."""

    def __init__(self, engine: Engine, view: View, schema: Schema) -> None:
        self._engine, self._view, self._schema, self._target = engine, view, schema, schema.target
        self._refined = tuple(place for place, column in enumerate(schema.columns) if column.fine_bits)
        self._classes = Column(schema.target.name, view.target.kind, labels=schema.target.classes)
        self._has_origins = schema.is_open and len(view.table.files) > 1
        most = max(
            self._classes.codes,
            schema.target.first_level_codes,
            len(view.table.files) * self._has_origins,
            *map(_finest_codes, schema.columns),
        )
        self._streamed = {
            one.name: one for one in schema.own_columns if is_streamed(one, view.table.fields[one.name])
        }
        is_long = view.table.rows * len(self._streamed) >= LEAST_KERNEL_CELLS
        self._by_kernel = is_long and engine.budget.has_room_for("numba")
        self._binners: dict[str, Binner] = {}
        self._dtype = np.uint8 if most <= 256 else np.uint16

    def chunks(self, chunk_rows: int) -> Iterator[tuple[Leaves, Callable[[], Totals]]]:
        columns, own_columns, view = self._schema.columns, self._schema.own_columns, self._view
        table, origin = view.table.with_origins()
        table, row_number = table.with_field("row number", Field("BIGINT", "file_row_number"))
        rows = replace(view.of_all_rows() if self._schema.is_open else view, table=table)
        *earlier, last = _column_groups(self._engine, view, own_columns, self._streamed)
        with self._engine.connect() as database, explained("cannot read the source"), ExitStack() as files:

            def query(group: Sequence[Column], more: Iterable[str] = (), inputs: Iterable[str] = ()) -> str:
                cells = [
                    *(cell for column in group for cell in self._cells_sql(database, column)),
                    *more,
                ]
                names, with_nan = (
                    [*(column.name for column in group), *inputs],
                    self._streamed.keys() - set(inputs),
                )
                return f"SELECT {', '.join(cells)} {rows.rows(names, with_nan=with_nan)}"

            self._binners = {
                name: binner_for(database, one, view.table.fields[name])
                for name, one in self._streamed.items()
            }
            # Columns beyond what can be scanned at once go first, a group at a time, and wait on disk as codes.
            spools = [files.enter_context(tempfile.TemporaryFile(dir=self._engine.scratch)) for _ in earlier]
            for spool, group in zip(spools, earlier):
                for batch in _evenly(database, query(group), chunk_rows):
                    spool.write(
                        self._as_codes(group, batch, np.empty((len(group), len(batch[0])), self._dtype)).data
                    )
                spool.seek(0)
            extras = self._extras(database) | ({"origin": origin} if self._has_origins else {})
            starts = np.cumsum([1, *map(len, earlier)])
            helpers = [_helper_sql(one, row_number) for one in view.helpers]
            inputs = (*view.coding_inputs, *[origin] * self._has_origins, *[row_number] * bool(helpers))
            for batch in _evenly(database, query(last, [*helpers, *extras.values()], inputs), chunk_rows):
                codes = np.empty(
                    (1 + len(columns) + len(self._refined) + self._has_origins, len(batch[0])), self._dtype
                )
                self._as_codes([*last, *columns[len(own_columns) :]], batch, codes[starts[-1] :])
                for spool, spooled in zip(spools, np.split(codes, starts)[1:]):
                    if spool.readinto(spooled.data) != spooled.nbytes:
                        raise changed_while_read()
                for place, fine_bits in zip(self._refined, codes[1 + len(columns) :]):
                    split_fine_bins(columns[place], codes[1 + place], fine_bits)
                cells = dict(zip(extras, batch[len(batch) - len(extras) :]))
                yield from (
                    [self._as_cells(codes, cells)]
                    if self._schema.is_open
                    else self._as_statistics(codes, cells)
                )

    def _cells_sql(self, database: Database, column: Column) -> list[str]:
        """One that has words takes a second for those."""
        binner, name = self._binners.get(column.name) if column.cuts is not None else None, column.name
        if not column.has_words:
            return [binner.sql if binner else code_sql(database, identifier(name), column)]
        numbers = binner.sql if binner else code_sql(database, identifier(name), column.as_numbers)
        return [numbers, code_sql(database, self._view.table.word_cell(name), column.as_words)]

    def _extras(self, database: Database) -> dict[str | int, str]:
        """SQL for the target's inputs by their names, and for a store's measures by their numbers."""
        view, extras = self._view, dict[str | int, str]()
        if "class" in self._target.inputs:
            extras["class"] = code_sql(database, view.target.sql, self._classes)
        for (role, labels), one in zip(self._target.predicted_labels.items(), view.predictions):
            extras[role] = prediction_sql(database, one, labels)
        amounts = {one.name: one.amount_sql for one in (*view.measures, view.target, view.companion) if one}
        if self._schema.is_open:
            return extras | dict(enumerate(amounts[name] for name in self._schema.measures))
        return extras | {
            role: amounts[name] for role, name in self._target.measures.items() if role not in extras
        }

    def _as_statistics(
        self, codes: np.ndarray, cells: dict[str | int, np.ndarray]
    ) -> Iterator[tuple[Leaves, Callable[[], Totals]]]:
        """Without the leaves that stand for no row."""
        for number, (first_level, stats) in enumerate(
            self._target.encode(*map(cells.__getitem__, self._target.inputs))
        ):
            leaves = Leaves(codes.copy() if number else codes, stats, self._refined)
            leaves.codes[0] = first_level
            leaves = leaves if stats[0].all() else leaves.take(np.flatnonzero(stats[0]))
            if len(leaves):
                yield leaves, partial(self._target.totals, leaves.codes[0], leaves.stats)

    def _as_cells(
        self, codes: np.ndarray, cells: dict[str | int, np.ndarray]
    ) -> tuple[Leaves, Callable[[], Totals]]:
        """Every row, with the target's class, if it has one, counted from 1."""
        schema, target, measures = self._schema, self._target, list(self._schema.measures)
        own = cells | {role: cells[measures.index(name)] for role, name in target.measures.items()}
        has_target = own["class"] < len(target.classes) if "class" in own else np.isfinite(own["amount"])
        codes[0] = (own["class"] + 1) * has_target if "class" in own else 0
        if self._has_origins:
            codes[-1] = cells["origin"]
        leaves = Leaves(
            codes,
            np.ones((1, codes.shape[1]), np.int64),
            (*self._refined, *[len(schema.columns)] * self._has_origins),
            np.array([cells[number] for number in range(len(measures))]) if measures else None,
            schema.trailing,
        )
        inputs = [own[name] if has_target.all() else own[name][has_target] for name in target.inputs]
        return leaves, partial(target.totals_of_cells, *inputs)

    def _as_codes(self, columns: Sequence[Column], batch: list[np.ndarray], codes: np.ndarray) -> np.ndarray:
        """They number the fine bins."""
        arrays = iter(batch)
        for column, row in zip(columns, codes):
            if column.cuts is not None and (binner := self._binners.get(column.name)):
                binner.codes(next(arrays), row, self._by_kernel)
            else:
                row[:] = _unwrapped(next(arrays))
            if column.has_words:
                row[:] = np.where(row == MISSING, _unwrapped(next(arrays)), row + len(column.labels))
        return codes


def _unwrapped(cells: np.ndarray) -> np.ndarray:
    """The codes, from what `code_sql` gives."""
    return cells + cells.dtype.type(FIRST_VALUE)


def _evenly(database: Database, query: str, rows: int) -> Iterator[list[np.ndarray]]:
    """In batches of just so many rows. Where DuckDB ends its own depends on its threads, and segments must not."""
    full, filled = list[np.ndarray](), 0
    for batch in database.stream(query, rows):
        if not filled and len(batch[0]) == rows:
            yield batch
            continue
        start = 0
        while size := min(rows - filled, len(batch[0]) - start):
            full = full if filled else [np.empty(rows, one.dtype) for one in batch]
            for own, cells in zip(full, batch):
                own[filled : filled + size] = cells[start : start + size]
            start, filled = start + size, (filled + size) % rows
            if not filled:
                yield full
    if filled:
        yield [own[:filled] for own in full]


def split_fine_bins(column: Column, codes: np.ndarray, fine_bits: np.ndarray) -> None:
    """`codes` number the fine bins when it starts, and the bins when it ends."""
    fine_codes = np.array(column.finest_edges, np.uint32).take(codes)
    np.bitwise_and(fine_codes, (1 << column.fine_bits) - 1, out=fine_bits, casting="unsafe")
    np.right_shift(fine_codes, column.fine_bits, out=codes, casting="unsafe")


def _finest_codes(column: Column) -> int:
    return column.codes if column.cuts is None else column.first_bin + len(column.all_cuts) + 1


def _column_groups(
    engine: Engine, view: View, columns: Sequence[Column], streamed: Container[str]
) -> list[list[Column]]:
    """As many columns to each scan as the threads have room for."""
    groups: list[list[Column]] = []
    room, most = 0, _MOST_SCAN_BYTES * (1 if view.table.rows > _SHORT_ROWS else 10)
    for column in columns:
        size = max(LEAST_PAGE_BYTES, view.table.page_bytes([column.name]))
        size += _STREAMED_BYTES if column.name in streamed else _BYTES_PER_CUT * len(column.all_cuts)
        if size > room:
            groups.append([])
            room = min(most, engine.page_room - view.table.page_bytes(view.coding_inputs))
        groups[-1].append(column)
        room -= size
    return groups


def _helper_sql(helper: Helper, row_number: str) -> str:
    return f"coalesce({helper.sql}, hash({identifier(row_number)}) % {len(helper.column.labels)})::USMALLINT"


def prediction_sql(database: Database, prediction: Expression, labels: tuple[str, ...]) -> str:
    """Its place among the `labels`, or else its number."""
    if not labels:
        return prediction.amount_sql
    return code_sql(database, prediction.sql, Column(prediction.name, prediction.kind, labels=labels))


def code_sql(database: Database, cell: str, column: Column) -> str:
    """The code less FIRST_VALUE, wrapped around: DuckDB's addition checks for overflow, and numpy's is free."""
    type, size = ("UTINYINT", 1 << 8) if _finest_codes(column) <= 256 else ("USMALLINT", 1 << 16)
    missing, other = (f"{(code - FIRST_VALUE) % size}::{type}" for code in (MISSING, OTHER))
    if column.cuts is not None:
        fine_bin = bin_sql(cell, column.all_cuts, 0, column.kind, type)
        return f"CASE WHEN {cell} IS NULL THEN {missing} ELSE {fine_bin} END"
    if not column.labels:
        return f"if({cell} IS NULL, {missing}, {other})" if column.largest_other else missing
    text, labels = label_sql(cell, column.kind, column.is_composed), column.labels
    if column.spellings:
        text, labels = key_sql(text), tuple(keys_of(database, labels))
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
