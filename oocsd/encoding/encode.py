"""The second pass over a table, which streams its rows as codes."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import numpy as np

from oocsd.encoding.bins import LEAST_KERNEL_CELLS, binner_for
from oocsd.encoding.codes import ColumnCoder, code_sql, prediction_sql
from oocsd.encoding.scans import in_scans
from oocsd.errors import changed_while_read
from oocsd.readers.database import Database
from oocsd.readers.table import Field
from oocsd.readers.view import Helper, View
from oocsd.sql import identifier
from oocsd.targets.totals import Totals
from oocsd.tree.leaves import Leaves
from oocsd.tree.schema import Column, Schema

Chunk = tuple[Leaves, Callable[[], Totals]]  # with a way to their totals
_Batch = list[np.ndarray]
_Cells = dict[
    str | int, np.ndarray
]  # the target's inputs by their names, and a store's measures by their numbers


class RowCoder:
    def __init__(self, database: Database, view: View, schema: Schema, chunk_rows: int) -> None:
        self._database, self._view, self._schema, self._target = database, view, schema, schema.target
        self._chunk_rows, fields = chunk_rows, view.table.fields
        self._coders = [
            ColumnCoder(one, binner_for(database, one, fields[one.name])) for one in schema.own_columns
        ]
        is_long = view.table.rows * sum(bool(one.binner) for one in self._coders) >= LEAST_KERNEL_CELLS
        self._by_kernel = is_long and database.engine.budget.has_room_for("numba")
        table, self._origin = view.table.with_origins()
        table, self._row_number = table.with_field("row number", Field("BIGINT", "file_row_number"))
        self._rows = replace(view.of_all_rows() if schema.is_open else view, table=table)
        self._refined = tuple(place for place, column in enumerate(schema.columns) if column.fine_bits)
        self._classes = Column(schema.target.name, view.target.kind, labels=schema.target.classes)
        self._has_origins = schema.is_open and len(table.files) > 1
        sizes = (self._classes.codes, schema.target.first_level_codes, len(table.files) * self._has_origins)
        most = max(*sizes, *(column.finest_codes for column in schema.columns))
        self._dtype = np.uint8 if most <= 256 else np.uint16

    def chunks(self) -> Iterator[Chunk]:
        """In the table's own order. Columns that the last scan has no room for go first, and wait on disk as codes."""
        engine, sizes = (
            self._database.engine,
            ((one, one.column.name, one.scan_bytes) for one in self._coders),
        )
        *earlier, last = in_scans(engine, self._view, sizes)
        starts = np.cumsum([1, *map(len, earlier)])  # the first row of codes is for the target
        with ExitStack() as files:
            spools = [files.enter_context(tempfile.TemporaryFile(dir=engine.scratch)) for _ in earlier]
            for spool, group in zip(spools, earlier):
                spool.writelines(self._codes(group, batch, len(group)).data for batch in self._scan(group))
                spool.seek(0)
            for codes, cells in self._last_scan(last, starts[-1]):
                for spool, spooled in zip(spools, np.split(codes, starts)[1:]):
                    if spool.readinto(spooled.data) != spooled.nbytes:
                        raise changed_while_read()
                columns = self._schema.columns
                for place, fine_bits in zip(self._refined, codes[1 + len(columns) :]):
                    _split_fine_bins(columns[place], codes[1 + place], fine_bits)
                if self._schema.is_open:
                    yield self._as_cells(codes, cells)
                else:
                    yield from self._as_statistics(codes, cells)

    def _last_scan(self, group: list[ColumnCoder], first: int) -> Iterator[tuple[np.ndarray, _Cells]]:
        """It brings the helpers and the target too. Its codes have room for all others, and begin at `first`."""
        view, extras = self._view, self._extras() | ({"origin": self._origin} if self._has_origins else {})
        helpers = [_helper_sql(one, self._row_number) for one in view.helpers]
        inputs = (
            *view.coding_inputs,
            *[self._origin] * self._has_origins,
            *[self._row_number] * bool(helpers),
        )
        coders = group + [ColumnCoder(one.column) for one in view.helpers]
        height = 1 + len(self._schema.columns) + len(self._refined) + self._has_origins
        for batch in self._scan(group, [*helpers, *extras.values()], inputs):
            yield (
                self._codes(coders, batch, height, first),
                dict(zip(extras, batch[len(batch) - len(extras) :])),
            )

    def _scan(
        self, group: list[ColumnCoder], more: Sequence[str] = (), inputs: Sequence[str] = ()
    ) -> Iterator[_Batch]:
        """The group's cells, and then `more`, which are made from the columns `inputs`."""
        cells = [*(cell for one in group for cell in one.cells_sql(self._database, self._view.table)), *more]
        names = [*(one.column.name for one in group), *inputs]
        with_nan = set(names) - {*(one.column.name for one in group if not one.binner), *inputs}
        query = f"SELECT {', '.join(cells)} {self._rows.rows(names, with_nan=with_nan)}"
        return _evenly(self._database, query, self._chunk_rows)

    def _codes(self, group: list[ColumnCoder], batch: _Batch, height: int, first: int = 0) -> np.ndarray:
        codes, arrays = np.empty((height, len(batch[0])), self._dtype), iter(batch)
        for one, own in zip(group, codes[first:]):
            one.write(arrays, own, self._by_kernel)
        return codes

    def _extras(self) -> dict[str | int, str]:
        """SQL for the cells that leaves are made from, besides their codes."""
        database, view, extras = self._database, self._view, dict[str | int, str]()
        if "class" in self._target.inputs:
            extras["class"] = code_sql(database, view.target.sql, self._classes)
        for (role, labels), one in zip(self._target.predicted_labels.items(), view.predictions):
            extras[role] = prediction_sql(database, one, labels)
        amounts = {one.name: one.amount_sql for one in (*view.measures, view.target, view.companion) if one}
        extras |= dict(enumerate(amounts[name] for name in self._schema.measures))
        if self._schema.is_open:
            return extras
        return extras | {
            role: amounts[name] for role, name in self._target.measures.items() if role not in extras
        }

    def _as_statistics(self, codes: np.ndarray, cells: _Cells) -> Iterator[Chunk]:
        """Without the leaves that stand for no row."""
        inputs = [cells[name] for name in self._target.inputs]
        for number, (first_level, stats) in enumerate(self._target.encode(*inputs)):
            leaves = Leaves(codes.copy() if number else codes, stats, self._refined, self._values(cells))
            leaves.codes[0] = first_level
            leaves = leaves if stats[0].all() else leaves.take(np.flatnonzero(stats[0]))
            if len(leaves):
                yield leaves, partial(self._target.totals, leaves.codes[0], leaves.stats)

    def _values(self, cells: _Cells) -> np.ndarray | None:
        measures = range(len(self._schema.measures))
        return np.array([cells[number] for number in measures]) if measures else None

    def _as_cells(self, codes: np.ndarray, cells: _Cells) -> Chunk:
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
            self._values(cells),
            schema.trailing,
        )
        inputs = [own[name] if has_target.all() else own[name][has_target] for name in target.inputs]
        return leaves, partial(target.totals_of_cells, *inputs)


def _evenly(database: Database, query: str, rows: int) -> Iterator[_Batch]:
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


def _split_fine_bins(column: Column, codes: np.ndarray, fine_bits: np.ndarray) -> None:
    """`codes` number the fine bins when it starts, and the bins when it ends."""
    fine_codes = np.array(column.finest_edges, np.uint32).take(codes)
    np.bitwise_and(fine_codes, (1 << column.fine_bits) - 1, out=fine_bits, casting="unsafe")
    np.right_shift(fine_codes, column.fine_bits, out=codes, casting="unsafe")


def _helper_sql(helper: Helper, row_number: str) -> str:
    return f"coalesce({helper.sql}, hash({identifier(row_number)}) % {len(helper.column.labels)})::USMALLINT"
