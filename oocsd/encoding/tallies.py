"""Letting DuckDB count equal rows, where that leaves far fewer to stream."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from oocsd.readers.database import BATCH_ROWS, Database
from oocsd.readers.view import View

# Rows that repeat within so many make few enough groups for a cache. More groups cost as much as streaming.
_MOST_TRIED_ROWS = 1 << 17
_LEAST_TRIED_ROWS = 1 << 11  # a table that is short gains less than the trial costs
_TRIED_SHARE = 1 / 16

Rows = Callable[[View], str]  # for a FROM clause, as `View.rows` gives one


def mostly_repeat(database: Database, view: View, cells: Sequence[str], rows: Rows) -> bool:
    """By the table's first rows. If those mislead, DuckDB spills its groups, which only takes longer."""
    table, tried = view.table, min(_MOST_TRIED_ROWS, int(view.table.rows * _TRIED_SHARE))
    if tried < _LEAST_TRIED_ROWS:
        return False
    start = table.span[0] if table.span else 0
    first = replace(view, table=replace(table, files=table.files[:1], span=(start, start + tried)))
    test = f"2 * approx_count_distinct(hash({', '.join(cells)})) < count(*)"
    return database.run(f"SELECT {test} {rows(first)}")[0][0]


def tally_sql(cells: Sequence[str], size: str, rows: str) -> str:
    """Whole numbers are grouped before they become floats, since DuckDB then packs them."""
    keys = ", ".join(cell.removesuffix("::DOUBLE") for cell in cells)
    return f"SELECT {', '.join(cells)}, {size}::BIGINT {rows} GROUP BY {keys}"


def tallied_numbers(
    database: Database, view: View, cell: str, rows: Rows
) -> Iterator[list[np.ndarray]] | None:
    """Batches of its values and of their rows. None unless they mostly repeat."""
    if not mostly_repeat(database, view, [cell], rows):
        return None
    return database.stream(tally_sql([cell], view.size_sql, rows(view)), BATCH_ROWS)
