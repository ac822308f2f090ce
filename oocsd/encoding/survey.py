"""Looking through many columns at once. Numbers that fit in memory are coded in the same reading."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from oocsd.encoding.bins import Coded, binner_for, is_worth_kernel
from oocsd.encoding.columns import profile_column
from oocsd.encoding.ordered import SKETCH_ROWS, read_numbers, ruler_for
from oocsd.encoding.plans import ColumnPlan, Skipped
from oocsd.encoding.scans import in_scans
from oocsd.errors import TooLittleMemory
from oocsd.kernels import load_numba
from oocsd.readers.database import Database, QueryError
from oocsd.readers.view import View
from oocsd.runtime.memory import MB
from oocsd.runtime.progress import Advance
from oocsd.sql import identifier
from oocsd.stats.sketch import Sketcher
from oocsd.tree.schema import Column

_MOST_KEPT_BYTES = 500 * MB  # a longer table is read again, which adds a fifth to the time of reading it
_KEPT_SCAN_BYTES = 32 * MB  # the next scan can use so much again, and fresh pages cost more than sorting them
# DuckDB may find just one row group in so few rows, and then counts a column's labels on one thread.
_ROW_GROUP_ROWS = 1 << 20
_SCANS_PER_THREAD = 4  # so that all end at about the same time
_COLUMNS_PER_INPUT = 4  # each scan reads the filter's columns again, which should stay a small part of it


def survey(
    database: Database, view: View, plans: Sequence[ColumnPlan], coded: Coded | None, advance: Advance
) -> list[Column | Skipped]:
    """`coded` gets the codes of numbers, if there is room."""
    engine, rows = database.engine, view.table.rows
    rulers = {one.column.name: ruler for one in plans if one.bins and (ruler := ruler_for(view, one.column))}
    width = -(-len(rulers) // (_SCANS_PER_THREAD * engine.threads))
    kept_width = max(1, min(width, _KEPT_SCAN_BYTES // (8 * rows + 1)), _COLUMNS_PER_INPUT * len(view.inputs))
    # For codes and doubles.
    kept_bytes = rows * (2 * len(rulers) + 8 * min(len(rulers), kept_width * engine.threads))
    keeps = coded is not None and kept_bytes <= min(_MOST_KEPT_BYTES, engine.budget.stage // 8)
    if by_kernel := keeps and is_worth_kernel(engine, rows * len(rulers)):
        load_numba()

    def profiled(database: Database, group: list[ColumnPlan]) -> list[Column | Skipped]:
        own = {one.column.name: rulers[one.column.name] for one in group if one.column.name in rulers}
        sketchers, batches = {name: Sketcher() for name in own}, list[list[np.ndarray]]()
        try:
            for batch in read_numbers(database, view, own) if own else ():
                for sketcher, cells in zip(sketchers.values(), batch):
                    sketcher.add(cells, *batch[len(own) :])
                batches += [batch] * keeps
        except (QueryError, TooLittleMemory):  # then each is read alone, and a bad one is named
            return [profile_column(database, view, one) for one in group]
        sketches = {name: one.sketch for name, one in sketchers.items()}
        found = [profile_column(database, view, one, sketches.get(one.column.name)) for one in group]
        for column, *numbers in zip(found, *batches):
            if coded is not None and numbers and isinstance(column, Column) and not column.has_words:
                binner = binner_for(database, column, view.table.fields[column.name])
                if binner and binner.sql == own[column.name].sql(identifier(column.name)):
                    coded[column.name] = deque(binner.fine_codes(one, by_kernel) for one in numbers)
        advance(len(group))
        return found

    size = 3 * 8 * min(rows, SKETCH_ROWS)  # a batch of doubles, its sorted copy, and the next
    ordered = [(one, one.column.name, size) for one in plans if one.column.name in rulers]
    width = kept_width if keeps else max(width, kept_width)
    groups = [
        one[n : n + width] for one in in_scans(engine, view, ordered) for n in range(0, len(one), width)
    ]
    if rows <= _ROW_GROUP_ROWS:
        groups += [[one] for one in plans if one.column.name not in rulers]
    profiles = {one.name: one for found in database.each(profiled, groups) for one in found}
    return [profiles.get(one.column.name) or profiled(database, [one])[0] for one in plans]
