"""Cuts for appended rows. No new cut parts rows that are stored together."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oocsd.columns.conditions import Value
from oocsd.columns.types import DATE_KINDS, NUMBER_KINDS
from oocsd.encoding.cuts import choose_cuts
from oocsd.encoding.days import MOST_DAYS, day_ends, in_microseconds, is_day_end
from oocsd.encoding.fine_cuts import LEAST_REPEATS, MOST_CUTS, with_fine_cuts
from oocsd.encoding.positions import extent_positions, laid_out, positions
from oocsd.encoding.ruler import DAY, Ruler, nanoseconds
from oocsd.stats.sketch import Sketch
from oocsd.tree.schema import MOST_FINE_CODES, Column

_LEAST_TAIL_ROWS = 10  # most appends have a value or two beyond, and new cuts may rewrite the store
_CROWD = 0.02  # this share of the store's rows is five times what a fine bin starts with
# Thinning rewrites the store, so it waits until there are several times the usual cuts.
_MOST_CUTS_PER_BIN_ASKED = 6
_MOST_FINE_CUTS = 4 * MOST_CUTS


def with_later_cuts(column: Column, new: Sketch, ruler: Ruler, bins: int, stored_rows: int) -> Column:
    """`new` is finite, and `column.extent` does not cover it yet."""
    if known := _with_stored_values(column, new, bins, ruler):
        return with_fine_cuts(column, choose_cuts(known, bins, ruler), known, ruler)
    ends, rows = day_ends(column, new, ruler) if column.is_daily else [], stored_rows + int(new.counts.sum())
    stored = set(column.all_cuts)
    days = [end for end in ends if end not in stored]
    # One new day adds up to two ends, and needs cuts within it. Several days are cut well enough by their ends.
    tails = _tails(column, new, ruler, bins, rows) if len(days) <= 2 else []
    plain = (
        _spread_out(days, bins)
        if len(days) > 2 * bins
        else days or [cut for one in tails for cut in one.cuts or ()]
    )
    fine = [*days, *(cut for one in (*tails, column) for cut in one.all_cuts)]
    points = [value for one in (*tails, column) for value in one.point_values]
    if ends:  # a timestamp that stood alone in its bin may now have company
        first, last = nanoseconds(ends[0]), nanoseconds(ends[-1])
        points = [value for value in points if not first < nanoseconds(value) <= last]
    column = laid_out(replace(column, is_daily=bool(ends)), [*plain, *(column.cuts or ())], fine, points)
    return replace(column, is_outgrown=True) if _is_crowded(column, new, rows) else column


def _with_stored_values(column: Column, new: Sketch, bins: int, ruler: Ruler) -> Sketch | None:
    """If a column's few numbers are all known, and the new data has others, it can be cut as if for the first time."""
    values = [value for value in column.point_values if not isinstance(value, str)]
    is_known = column.kind in NUMBER_KINDS and len(column.all_cuts) < len(values) <= 2 * bins
    if not is_known or ruler.blurs(max(-new.lows[0], new.highs[-1])):
        return None
    old = np.array(values, float)
    if not (is_new := ~np.isin(new.lows, old) | (new.lows < new.highs)).any():
        return None
    # The true counts are not kept, and only move the cuts.
    rows = max(LEAST_REPEATS, new.counts.sum() // len(old))
    return new.take(is_new).joined(Sketch(old, old, np.full(len(old), rows)))


def _tails(column: Column, new: Sketch, ruler: Ruler, bins: int, rows: int) -> list[Column]:
    """What lies beyond each end is cut as a column of its own, in which the stored rows are one value at the border."""
    assert column.extent is not None
    (low, high), tails = (end / DAY if column.kind == "date" else end for end in column.extent), []
    if column.kind in DATE_KINDS and column.kind != "date":
        new, ruler = in_microseconds(new, ruler), Ruler(column.kind, "TIMESTAMP")
    elif ruler.kind != column.kind:
        ruler = Ruler(column.kind, "DOUBLE")
    for border, part in ((low, new.take(new.highs < low)), (high, new.take(new.lows > high))):
        size, least = int(part.counts.sum()), _LEAST_TAIL_ROWS if column.all_cuts else 1
        if size < least or ruler.blurs(max(abs(border), -part.lows[0], part.highs[-1])):
            continue
        sketch = part.joined(Sketch(np.array([border]), np.array([border]), np.array([size])))
        cuts, most = choose_cuts(sketch, 1 + math.ceil(bins * size / rows), ruler), MOST_CUTS * size // rows
        tail = with_fine_cuts(Column(column.name, column.kind), cuts, sketch, ruler, most=max(4 * bins, most))
        stored_bin = 0 if part.lows[0] > border else len(tail.all_cuts)
        tails.append(replace(tail, points=tuple(point for point in tail.points if point[0] != stored_bin)))
    return tails


def _is_crowded(column: Column, new: Sketch, rows: int) -> bool:
    """Whether a fine bin gets far more than its share of the new rows, and not because of one frequent value."""
    if column.kind not in NUMBER_KINDS:
        return False
    bins = np.searchsorted([float(cut) for cut in column.all_cuts], new.lows)
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    others = np.add.reduceat(new.counts, starts) - np.maximum.reduceat(
        new.counts * (new.lows == new.highs), starts
    )
    far_more = min(0.5, 10 / (len(column.all_cuts) + 1)) * new.counts.sum()
    return bool(others.max() > max(_CROWD * rows, far_more, _LEAST_TAIL_ROWS))


def thinned(column: Column, bins: int) -> Column:
    """A column that grows with every append, as dates do, must not gather cuts without end."""
    cuts = column.all_cuts
    if (
        len(column.cuts or ()) <= _MOST_CUTS_PER_BIN_ASKED * bins
        and len(cuts) <= _MOST_FINE_CUTS + MOST_DAYS * column.is_daily
        and column.fine_edges[-1] <= MOST_FINE_CODES
    ):
        return column
    rising = positions(column, cuts)
    first, last = (bisect_left(rising, end) for end in extent_positions(column))
    live = cuts[max(0, first - 1) : last + 1]  # the others are of days that have left the store
    days = {cut for cut in live if column.is_daily and is_day_end(column, cut)}
    days = days if len(days) <= MOST_DAYS else set()
    kept = days | set(_spread_out([cut for cut in live if cut not in days], _MOST_FINE_CUTS // 2))
    points = [value for n, value in column.points if kept.issuperset(cuts[max(0, n - 1) : n + 1])]
    fine = [cut for cut in live if cut in kept]
    return laid_out(replace(column, is_daily=bool(days)), _spread_out(fine, 2 * bins), fine, points)


def _spread_out(cuts: Sequence[Value], most: int) -> list[Value]:
    """An even choice, with the first and the last."""
    return [cuts[round(place)] for place in np.linspace(0, len(cuts) - 1, min(most, len(cuts)))]
