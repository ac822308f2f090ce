"""The values that each of a store's fine bins can hold, as SQL."""

import math
from collections.abc import Sequence

from oocsd.columns.conditions import Value
from oocsd.columns.types import DATE_KINDS
from oocsd.encoding.ruler import DAY, nanoseconds
from oocsd.sql import quoted
from oocsd.tree.schema import FIRST_VALUE, Column

_EXTREMES = {
    "integer": (f"'-{'9' * 37}'", f"'{'9' * 37}'"),
    "decimal": (f"'-{'9' * 21}'", f"'{'9' * 21}'"),
    "time": ("'00:00'", "'24:00'"),
    "duration": ("'-1000000 days'", "'1000000 days'"),
}


def spans_sql(column: Column, type: str) -> str:
    """A query for the least and the greatest value that each fine bin can hold, unless it is sure to be empty."""
    cuts, points = column.all_cuts, dict(column.points)
    numbers = [n for n in range(len(cuts) + 1) if n in points or not _is_between_days(column, n)]
    columns: dict[str, Sequence[Value | None]] = {
        "code": [n + FIRST_VALUE for n in numbers],
        "above": [cuts[n - 1] if n else None for n in numbers],
        "upto": [cuts[n] if n < len(cuts) else None for n in numbers],
        "point": [points.get(n) for n in numbers],
    }
    bins = ", ".join(
        f"{unnested(cells, 'INTEGER' if name == 'code' else type)} AS {name}"
        for name, cells in columns.items()
    )
    least, greatest = (f"({end})::{type}" for end in _ends_sql(column))
    # DuckDB's own `least` and `greatest` misjudge durations that have days.
    first = _next_sql("above", column, type)
    low, high = f"if({first} > {least}, {first}, {least})", f"if(upto < {greatest}, upto, {greatest})"
    spans = (
        f"SELECT code, coalesce(point, {low}) AS low, coalesce(point, {high}) AS high FROM (SELECT {bins})"
    )
    return f"SELECT * FROM ({spans}) WHERE low <= high"


def _is_between_days(column: Column, number: int) -> bool:
    """In a daily column, such a bin is empty."""
    if not column.is_daily:
        return False
    assert column.extent is not None
    cuts = column.all_cuts
    if number in (0, len(cuts)):
        return math.isfinite(column.extent[number > 0])
    return nanoseconds(cuts[number]) - nanoseconds(cuts[number - 1]) > 1000 * DAY


def _ends_sql(column: Column) -> list[str]:
    extremes = _EXTREMES.get(column.kind, ("'-infinity'", "'infinity'"))

    def literal(end: float) -> str:
        if column.kind in DATE_KINDS:
            return f"make_timestamp({int(end)})"
        if column.kind in ("time", "duration"):
            return ("TIME '00:00' + " if column.kind == "time" else "") + f"to_microseconds({int(end)})"
        return quoted(str(int(end)) if column.kind == "integer" else repr(end))

    ends = column.extent or (-math.inf, math.inf)
    return [literal(end) if math.isfinite(end) else extreme for end, extreme in zip(ends, extremes)]


def _next_sql(cell: str, column: Column, type: str) -> str:
    """The least value of the type above the cell."""
    if column.kind == "float":
        return f"nextafter({cell}, 'inf'::{type})"
    if type.endswith("_NS"):
        return f"make_timestamp_ns(epoch_ns({cell}) + 1)::{type}"
    steps = {"integer": "1", "date": "1", "decimal": "0.0000000000000001"}
    return f"({cell} + {steps.get(column.kind, 'INTERVAL 1 MICROSECOND')})"


def unnested(cells: Sequence[Value | None], type: str) -> str:
    texts = ", ".join("NULL" if cell is None else quoted(str(cell)) for cell in cells)
    return f"unnest([{texts}]::VARCHAR[])::{type}"
