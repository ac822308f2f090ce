"""Looking through many columns at once. Numbers that fit in memory are coded in the same reading."""

from collections.abc import Sequence
from contextlib import suppress

from oocsd.encoding.bins import Coded, binner_for, is_worth_kernel
from oocsd.encoding.columns import profile_column
from oocsd.encoding.ordered import SKETCH_ROWS, read_numbers, ruler_for, sketch_columns
from oocsd.encoding.plans import ColumnPlan, Skipped
from oocsd.encoding.scans import in_scans
from oocsd.errors import TooLittleMemory
from oocsd.kernels import load_numba
from oocsd.readers.database import Database, QueryError
from oocsd.readers.view import View
from oocsd.runtime.memory import MB
from oocsd.runtime.progress import Advance
from oocsd.sql import identifier
from oocsd.tree.schema import Column

_MOST_KEPT_BYTES = 500 * MB  # a longer table is read again, which adds a fifth to the time of reading it
_SCANS_PER_LANE = 4  # so that the lanes end at about the same time


def survey(
    database: Database, view: View, plans: Sequence[ColumnPlan], coded: Coded | None, advance: Advance
) -> list[Column | Skipped]:
    """`coded` gets the codes of numbers, if there is room."""
    engine, rows = database.engine, view.table.rows
    rulers = {one.column.name: ruler for one in plans if one.bins and (ruler := ruler_for(view, one.column))}
    kept_bytes = rows * (
        2 * len(rulers) + 8 * engine.lanes
    )  # all codes, and a column of doubles in each lane
    keeps = coded is not None and kept_bytes <= min(_MOST_KEPT_BYTES, engine.budget.stage // 8)
    if by_kernel := keeps and is_worth_kernel(engine, rows * len(rulers)):
        load_numba()

    def profiled(database: Database, group: list[ColumnPlan]) -> list[Column | Skipped]:
        own = {one.column.name: rulers[one.column.name] for one in group if one.column.name in rulers}
        numbers, sketches = {}, {}
        with suppress(QueryError, TooLittleMemory):  # then each is read alone, and a bad one is named
            if own:
                batches = read_numbers(database, view, own, rows if keeps else SKETCH_ROWS)
                whole = list(batches) if keeps else []
                numbers = dict(zip(own, *whole[:1])) if whole else {}
                sketches = dict(zip(own, sketch_columns(whole or batches, len(own))))
        found = [profile_column(database, view, one, sketches.get(one.column.name)) for one in group]
        for column in found:
            if coded is not None and isinstance(column, Column) and column.name in numbers:
                binner = (
                    None if column.has_words else binner_for(database, column, view.table.fields[column.name])
                )
                if binner and binner.sql == own[column.name].sql(identifier(column.name)):
                    coded[column.name] = binner.fine_codes(numbers.pop(column.name), by_kernel)
        advance(len(group))
        return found

    # A batch of doubles, and the next.
    size = 8 * rows if keeps else 3 * 8 * min(rows, SKETCH_ROWS)
    ordered = [(one, one.column.name, size) for one in plans if one.column.name in rulers]
    widest = -(-len(ordered) // (_SCANS_PER_LANE * engine.lanes if engine.lanes > 1 else 1))
    groups = [
        one[n : n + widest] for one in in_scans(engine, view, ordered) for n in range(0, len(one), widest)
    ]
    groups += [[one] for one in plans if one.column.name not in rulers]
    profiles = {one.name: one for found in database.each(profiled, groups) for one in found}
    return [profiles[one.column.name] for one in plans]
