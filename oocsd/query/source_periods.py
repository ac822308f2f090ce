"""A helper column that has each row's minute, hour or day, for `diff --over` on a source."""

from dataclasses import replace

import numpy as np

from oocsd.columns.cycles import local_time
from oocsd.columns.types import DATE_KINDS, NUMBER_KINDS
from oocsd.errors import DataError, UsageError
from oocsd.options.query import Query
from oocsd.readers.database import Database, explained
from oocsd.readers.syntax.expressions import Expression, resolve
from oocsd.readers.view import Helper, View
from oocsd.sql import identifier
from oocsd.tree.schema import Column

_MOST_CELLS = 60_000  # codes have 16 bits
_SECONDS = {"minute": 60, "hour": 3600, "day": 86_400}
_MOST_SECONDS = {"minute": 86_400, "hour": 21 * 86_400}  # over a longer span, the next unit shows more
# Numbers that are times: the lowest and highest, and the SQL of such a time. The first that reads them all is taken.
_STAMPS = (
    (1900_01, 2100_12, "make_timestamp({0} // 100, {0} % 100, 1, 0, 0, 0)"),
    (1900_01_01, 2100_12_31, "make_timestamp({0} // 10000, {0} // 100 % 100, {0} % 100, 0, 0, 0)"),
    (1900_01_01_00, 2100_12_31_23, "strptime({0}::VARCHAR, '%Y%m%d%H')"),
    (1900_01_01_0000, 2100_12_31_2359, "strptime({0}::VARCHAR, '%Y%m%d%H%M')"),
    (1900_01_01_000000, 2100_12_31_235959, "strptime({0}::VARCHAR, '%Y%m%d%H%M%S')"),
    (5e8, 4e9, "make_timestamp({0} * 1000000)"),  # seconds since 1970, from 1985 to 2096
    (5e11, 4e12, "make_timestamp({0} * 1000)"),
    (5e14, 4e15, "make_timestamp({0})"),
    (5e17, 4e18, "make_timestamp({0} // 1000)"),
)


def with_periods(database: Database, view: View, query: Query) -> View:
    """Its labels are the cells' starts, and then an empty one for rows without a time."""
    over = resolve(database, view.table, str(query.over), "--over")
    if over.is_column:  # words among its dates are missing
        over = replace(over, sql=identifier(over.name), type=view.table.fields[over.name].type)
    if over.kind in NUMBER_KINDS:
        over = _as_times(database, view, over)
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


def _as_times(database: Database, view: View, over: Expression) -> Expression:
    """Such as 20240417, or seconds since 1970. Other whole numbers stay numbers, even if they are kept as floats."""
    whole, rows = f"try_cast(floor({over.sql}) AS BIGINT)", view.rows(over.columns)
    with explained(f"cannot read --over {over.name!r}"):
        [(first, last, known, are_whole)] = database.run(
            f"SELECT min({whole}), max({whole}), count({whole}), bool_and({whole} = {over.sql}) {rows}"
        )
        for lowest, highest, form in _STAMPS if known else ():
            time = f"try({form.format(whole)})"
            if (
                lowest <= first
                and last <= highest
                and database.run(f"SELECT count({time}) {rows}") == [(known,)]
            ):
                return replace(over, sql=time, type="TIMESTAMP")
    return replace(over, sql=whole, type="BIGINT") if are_whole or not known else over
