"""The second pass over a table, which streams its rows as codes."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from oocsd.encoding.bins import Coded, is_worth_kernel
from oocsd.encoding.codes import ColumnCoder, code_sql, prediction_sql
from oocsd.encoding.scans import in_scans
from oocsd.encoding.tags import TagCoder
from oocsd.encoding.tallies import Rows, mostly_repeat, tally_sql
from oocsd.errors import changed_while_read
from oocsd.readers.database import Database
from oocsd.readers.table import Field, Table
from oocsd.readers.view import Helper, View
from oocsd.sql import identifier
from oocsd.targets.totals import Totals
from oocsd.tree.leaves import Leaves
from oocsd.tree.schema import Column, Schema

Chunk = tuple[Leaves, Callable[[], Totals]]  # with a way to their totals
_Coder = ColumnCoder | TagCoder
_Batch = list[np.ndarray]
# The target's inputs by their names, and a store's measures by their numbers.
_Cells = dict[str | int, np.ndarray]

_MOST_TALLIED = 10  # helpers; each may double the groups that DuckDB holds


class RowCoder:
    """It takes the fine codes of its rows off the front of `coded`, for the columns that are there."""

    def __init__(
        self, database: Database, view: View, schema: Schema, chunk_rows: int, coded: Coded, keeps_order: bool
    ) -> None:
        """Unless it `keeps_order`, equal rows may come as one leaf."""
        self._keeps_order = keeps_order
        self._database, self._view, self._schema, self._target = database, view, schema, schema.target
        self._chunk_rows, self._coded = max(1, min(chunk_rows, view.table.rows)), coded
        self._coders = dict(_coders_for(database, view.table, schema.own_columns, coded))
        binned = sum(map(_is_binned, self._coders.values()))
        self._by_kernel = is_worth_kernel(database.engine, view.table.rows * binned)
        table, self._origin = view.table.with_origins()
        table, self._row_number = table.with_field("row number", Field("BIGINT", "file_row_number"))
        self._rows = replace(view.of_all_rows() if schema.is_open else view, table=table)
        self._refined = tuple(place for place, column in enumerate(schema.columns) if column.fine_bits)
        self._fine_rows = {place: n for n, place in enumerate(self._refined, 1 + len(schema.columns))}
        self._classes = Column(schema.target.name, view.target.kind, labels=schema.target.classes)
        self._has_origins = schema.is_open and len(table.files) > 1
        sizes = (self._classes.codes, schema.target.first_level_codes, len(table.files) * self._has_origins)
        most = max(*sizes, *(max(column.codes, 1 << column.fine_bits) for column in schema.columns))
        self._dtype = np.uint8 if most <= 256 else np.uint16

    def chunks(self) -> Iterator[Chunk]:
        """Columns that the last scan has no room for go first, and wait on disk as codes."""
        engine, columns = self._database.engine, self._schema.columns
        sizes = ((place, one.name, one.scan_bytes) for place, one in self._coders.items())
        *earlier, last = in_scans(engine, self._view, sizes) or [[]]
        with ExitStack() as files:
            spools = [files.enter_context(tempfile.TemporaryFile(dir=engine.scratch)) for _ in earlier]
            for spool, group in zip(spools, earlier):
                for batch in self._stream(group, self._query(*self._scan(group))):
                    codes = self._codes({place: self._coders[place] for place in group}, batch)
                    spool.writelines(own.data for own in self._rows_of(group, codes))
                spool.seek(0)
            for codes, cells in self._last_scan(last):
                for spool, group in zip(spools, earlier):
                    if any(spool.readinto(own.data) != own.nbytes for own in self._rows_of(group, codes)):
                        raise changed_while_read()
                for place, column in enumerate(columns):
                    if column.name in self._coded and not column.is_helper:
                        self._write(place, _next_codes(self._coded[column.name], codes.shape[1]), codes)
                if self._schema.is_open:
                    yield self._as_cells(codes, cells)
                else:
                    yield from self._as_statistics(codes, cells)

    def _last_scan(self, group: list[int]) -> Iterator[tuple[np.ndarray, _Cells]]:
        """It brings the helpers and the target too."""
        view, extras = self._view, self._extras() | ({"origin": self._origin} if self._has_origins else {})
        helpers = [_helper_sql(one, self._row_number) for one in view.helpers]
        inputs = (
            *view.coding_inputs,
            *[self._origin] * self._has_origins,
            *[self._row_number] * bool(helpers),
        )
        coders = {place: self._coders[place] for place in group}
        coders |= {
            n: ColumnCoder(one.column) for n, one in enumerate(view.helpers, len(self._schema.own_columns))
        }
        cells, rows = self._scan(group, [*helpers, *extras.values()], inputs)
        is_tallied = list(extras) in (["class"], ["amount"]) and self._is_worth_tallying(group, cells, rows)
        query = tally_sql(cells, "count(*)", rows(self._rows)) if is_tallied else self._query(cells, rows)
        roles = [*extras, *["rows"] * is_tallied]
        for batch in self._stream(group, query):
            yield self._codes(coders, batch), dict(zip(roles, batch[len(batch) - len(roles) :]))

    def _is_worth_tallying(self, group: list[int], cells: list[str], rows: Rows) -> bool:
        """Helpers alone, as of a user's rules, part the rows of classes into so few leaves that no trial is needed."""
        columns = self._schema.own_columns
        if not columns and len(self._view.helpers) <= _MOST_TALLIED and self._target.inputs == ("class",):
            return True
        is_one_scan = len(group) == len(columns)
        return (
            not self._keeps_order and is_one_scan and mostly_repeat(self._database, self._rows, cells, rows)
        )

    def _scan(
        self, places: list[int], more: Sequence[str] = (), inputs: Sequence[str] = ()
    ) -> tuple[list[str], Rows]:
        """The cells of these columns, and then `more`, which are made from the columns `inputs`."""
        group = [self._coders[place] for place in places]
        cells = [*(cell for one in group for cell in one.cells_sql(self._database, self._view.table)), *more]
        names = [*(one.name for one in group), *inputs]
        with_nan = set(names) - {*(one.name for one in group if not _is_binned(one)), *inputs}
        return cells, partial(View.rows, names=names, with_nan=with_nan)

    def _query(self, cells: list[str], rows: Rows) -> str:
        return f"SELECT {', '.join(cells)} {rows(self._rows)}"

    def _stream(self, places: list[int], query: str) -> Iterator[_Batch]:
        spreads = [one.spread for place in places if isinstance(one := self._coders[place], TagCoder)]
        return self._database.stream(query, self._chunk_rows, spreads)

    def _codes(self, coders: dict[int, _Coder], batch: _Batch) -> np.ndarray:
        """As `Leaves` have them, with room for all other columns."""
        height = 1 + len(self._schema.columns) + len(self._refined) + self._has_origins
        codes, arrays = np.empty((height, batch[0].shape[-1]), self._dtype), iter(batch)
        for place, coder in coders.items():
            self._write(place, coder.fine_codes(arrays, self._by_kernel), codes)
        return codes

    def _write(self, place: int, fine_codes: np.ndarray, codes: np.ndarray) -> None:
        if bits := self._schema.columns[place].fine_bits:
            np.bitwise_and(fine_codes, (1 << bits) - 1, out=codes[self._fine_rows[place]], casting="unsafe")
        codes[1 + place : 1 + place + len(np.atleast_2d(fine_codes))] = (
            fine_codes >> bits if bits else fine_codes
        )

    def _rows_of(self, places: list[int], codes: np.ndarray) -> list[np.ndarray]:
        coarse = [codes[1 + place : 1 + place + self._coders[place].width] for place in places]
        return coarse + [codes[self._fine_rows[place]] for place in places if place in self._fine_rows]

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
            stats = self._target.repeated(stats, cells["rows"]) if "rows" in cells else stats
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


def _coders_for(
    database: Database, table: Table, columns: Sequence[Column], coded: Coded
) -> Iterator[tuple[int, _Coder]]:
    """Each with the place of its first column. The tags of one column lie together."""
    whole = {one.name for one in columns if one.split and not one.largest_other}
    for name, own in groupby(enumerate(columns), lambda pair: pair[1].tag_of):
        if name:
            places, tags = zip(*((place, one.tag) for place, one in own))
            yield places[0], TagCoder(name, tags, has_others=name not in whole)
        else:
            yield from ((n, ColumnCoder.of(database, one, table)) for n, one in own if one.name not in coded)


def _is_binned(coder: _Coder) -> bool:
    return isinstance(coder, ColumnCoder) and bool(coder.binner)


def _next_codes(batches: deque[np.ndarray], rows: int) -> np.ndarray:
    taken = []
    while rows:
        if not batches:
            raise changed_while_read()
        taken.append((first := batches.popleft())[:rows])
        batches.extendleft([first[rows:]] if len(first) > rows else [])
        rows -= len(taken[-1])
    return np.concatenate(taken)


def _helper_sql(helper: Helper, row_number: str) -> str:
    if helper.column.kind == "boolean":  # a test is never NULL, and the rows' numbers cost half as much again
        return helper.sql
    return f"coalesce({helper.sql}, hash({identifier(row_number)}) % {len(helper.column.labels)})::USMALLINT"
