"""Cuts at the end of each day, so that filters by day are exact."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from oocsd.columns.conditions import Value
from oocsd.encoding.positions import laid_out
from oocsd.encoding.ruler import DAY, Ruler
from oocsd.stats.sketch import Sketch
from oocsd.tree.schema import MOST_FINE_CODES, Column

MOST_DAYS = 4000  # eleven years. Each has a cut in the manifest, which every command reads


def in_microseconds(sketch: Sketch, ruler: Ruler) -> Sketch:
    """A float cannot hold nanoseconds, so those are rounded outwards."""
    if ruler.kind == "date":
        return Sketch(sketch.lows * DAY, sketch.highs * DAY, sketch.counts)
    if ruler.tick == "us":
        return sketch
    return Sketch(np.floor(sketch.lows / 1000) - 1, np.ceil(sketch.highs / 1000) + 1, sketch.counts)


def with_days(column: Column, finite: Sketch, ruler: Ruler) -> Column:
    """A new column, with a cut on each side of every day that it has, unless those are too many."""
    if not (ends := day_ends(column, finite, ruler)):
        return column
    daily = laid_out(
        replace(column, is_daily=True), column.cuts or (), [*ends, *column.all_cuts], column.point_values
    )
    return daily if daily.fine_edges[-1] <= MOST_FINE_CODES else column


def day_ends(column: Column, finite: Sketch, ruler: Ruler) -> list[Value]:
    """Of the sketch's days, and of the days before those. There are none if they would be too many."""
    finite = in_microseconds(finite, ruler)
    spans = np.unique(np.floor(np.array([finite.lows, finite.highs]) / DAY).astype(np.int64), axis=1)
    if (spans[1] - spans[0]).sum() > MOST_DAYS:
        return []
    days = sorted({day for first, last in spans.T.tolist() for day in range(first - 1, last + 1)})
    has_nanoseconds = ruler.tick == "ns" or any(".999999999" in str(cut) for cut in column.all_cuts)
    in_full = Ruler(column.kind, "TIMESTAMP_NS" if has_nanoseconds else "TIMESTAMP")
    ticks = 1 if column.kind == "date" else 86400 * in_full.ticks_per_second
    return [in_full.value(Fraction((day + 1) * ticks - 1)) for day in days] if len(days) <= MOST_DAYS else []


def is_day_end(column: Column, cut: Value) -> bool:
    return column.kind == "date" or " 23:59:59.999999" in str(cut)
