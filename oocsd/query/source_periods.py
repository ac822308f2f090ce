"""A helper column that has each row's minute, hour or day, for `diff --over` on a source."""

from dataclasses import replace

import numpy as np

from oocsd.columns.cycles import local_time
from oocsd.columns.types import DATE_KINDS
from oocsd.errors import DataError, UsageError
from oocsd.options.query import Query
from oocsd.readers.database import Database, explained
from oocsd.readers.syntax.expressions import resolve
from oocsd.readers.view import Helper, View
from oocsd.sql import identifier
from oocsd.tree.schema import Column

_MOST_CELLS = 60_000  # codes have 16 bits
_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400}
_MOST_SECONDS = {"minute": 86_400, "hour": 21 * 86_400}  # over a longer span, the next unit shows more


def with_periods(database: Database, view: View, query: Query) -> View:
    """Its labels are the cells' starts, and then an empty one for rows without a time."""
    over = resolve(database, view.table, str(query.over), "--over")
    if over.is_column:  # words among its dates are missing
        over = replace(over, sql=identifier(over.name), type=view.table.fields[over.name].type)
    if over.kind not in (*DATE_KINDS, "integer"):
        raise UsageError(
            f"--over needs dates, timestamps or whole numbers such as years, and {over.name!r} is {over.kind}"
        )
    is_numbered = over.kind == "integer"
    moment = over.sql if is_numbered else f"epoch({local_time(over.sql, over.kind, query.timezone)})"
    with explained(f"cannot read --over {over.name!r}"):
        [(first, last)] = database.run(f"SELECT min({moment}), max({moment}) {view.rows(over.columns)}")
    if first is None:
        raise DataError(f"{over.name!r} is missing in every row that has a target")
    units = [unit for unit, most in _MOST_SECONDS.items() if last - first <= most and not query.period]
    width = 1 if is_numbered else _SECONDS.get(query.period or [*units, "day"][0], _SECONDS["day"])
    first, last = int(first // width), int(last // width)
    if last - first >= _MOST_CELLS:
        raise UsageError(
            f"{over.name!r} spans over {_MOST_CELLS:,} periods; leave out stray or old values with --where"
        )
    starts = np.arange(first, last + 1) * width
    labels = (*(starts if is_numbered else starts.astype("M8[s]")).astype(str).tolist(), "")
    column = Column(view.table.free_name("period"), over.kind, labels=labels, is_helper=True)
    cell = f"coalesce(floor({moment} / {width})::BIGINT - ({first}), {len(starts)})"
    return replace(view, helpers=(*view.helpers, Helper(column, cell, over.columns)))
