"""Which conditions name a segment that can be followed over time."""

from dataclasses import replace

import numpy as np

from oocsd.columns.types import DATE_KINDS
from oocsd.history.panel import Panel
from oocsd.options.query import Query
from oocsd.query.cube_keys import key_columns
from oocsd.query.data import Data
from oocsd.query.periods import Timeline
from oocsd.query.sides import Sides
from oocsd.text import folded, is_named_in, listing

_TOLD = 0.5  # of a column's variety. If the period tells more of it, its values have no history to go by


def with_lasting_columns(data: Data, query: Query, periods: Timeline) -> tuple[Data, bool]:
    """Without dates and their cycles, but for the hours within days.

    In an aggregated table, only the columns that name a cell are left. The others are its further metrics.
    Whether it is one follows.
    """
    columns, has_hours = data.forest.schema.columns, periods.unit not in ("minute", "hour")
    cycles = [one.name for one in columns if one.cycle and not (one.cycle == "hour" and has_hours)]
    times = [one.name for one in columns if one.kind in DATE_KINDS or _is_read(one.name, str(query.over))]
    data = data.without([*cycles, *times])
    if query.no_unit or not data.columns:
        return data, False
    keys = key_columns(replace(data, sides=Sides(("", ""))), [periods.place], query.total)
    return replace(data, columns=tuple(keys or data.columns)), bool(keys)


def _is_read(name: str, over: str) -> bool:
    """As `month` is by `make_date(year, month, day)`."""
    return folded(name) == folded(over) or ("(" in over and is_named_in(over, name))


def usable_conditions(panel: Panel) -> tuple[np.ndarray, list[str]]:
    """Their numbers, and notes."""
    is_missing = np.array([one.op == "is missing" for one in panel.conditions], bool)
    is_clock = (panel.told[panel.column_of] > _TOLD) & ~is_missing
    clocks = dict.fromkeys(panel.conditions[one].column for one in np.flatnonzero(is_clock))
    note = f"Left out {listing(clocks, 12)}, whose values mostly go by the {panel.periods.unit or 'period'}."
    return np.flatnonzero(~is_clock & (panel.shares > 0)), [note] * bool(
        clocks and panel.periods.rows.max() > 1
    )
