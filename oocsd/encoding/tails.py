"""Cuts for appended numbers that lie beyond all the stored ones. No new cut parts rows that are stored together."""

import math
from dataclasses import replace

import numpy as np

from oocsd.columns.types import NUMBER_KINDS
from oocsd.encoding.cuts import Ruler, choose_cuts
from oocsd.encoding.days import MOST_CUTS_PER_BIN_ASKED, spread_out
from oocsd.encoding.fine_cuts import MOST_CUTS, with_fine_cuts
from oocsd.stats.sketch import Sketch
from oocsd.tree.schema import Column

_LEAST_TAIL_ROWS = 10  # most appends have a value or two beyond, and new cuts may rewrite the store
_MOST_CUTS = 4 * MOST_CUTS  # before they are thinned out
_CROWD = 0.02  # this share of the store's rows is five times what a fine bin starts with


def with_tails(column: Column, new: Sketch, ruler: Ruler, bins: int, stored_rows: int) -> Column:
    """After an append, which `column.extent` does not cover yet."""
    assert column.extent is not None and column.span is not None
    (low, high), rows = column.extent, stored_rows + int(new.counts.sum())
    ruler = ruler if ruler.kind == column.kind else Ruler(column.kind, "DOUBLE")
    below = _tail(column, new.take(new.highs < low), low, ruler, bins, rows)
    above = _tail(column, new.take(new.lows > high), high, ruler, bins, rows)
    if below.all_cuts or above.all_cuts:
        parts = (below, _thinned(column, bins), above)
        starts = np.cumsum([0, *(len(part.all_cuts) for part in parts)]).tolist()
        column = replace(
            parts[1].cut_at(
                [cut for part in parts for cut in part.all_cuts],
                {cut for part in parts for cut in part.cuts or ()},
            ),
            points=tuple(
                (start + n, value) for start, part in zip(starts, parts) for n, value in part.points
            ),
            span=(min(column.span[0], float(new.lows[0])), max(column.span[1], float(new.highs[-1]))),
        )
    return replace(column, is_outgrown=True) if _is_crowded(column, new, rows) else column


def _tail(column: Column, part: Sketch, border: float, ruler: Ruler, bins: int, rows: int) -> Column:
    """Cut as a column of its own, in which the stored rows are one value at the `border`."""
    tail, size = Column(column.name, column.kind, cuts=()), int(part.counts.sum())
    if size < _LEAST_TAIL_ROWS or ruler.blurs(max(abs(border), -part.lows[0], part.highs[-1])):
        return tail
    sketch = part.joined(Sketch(np.array([border]), np.array([border]), np.array([size])))
    cuts = choose_cuts(sketch, 1 + math.ceil(bins * size / rows), ruler)
    most = max(4 * bins, MOST_CUTS * size // rows)
    tail = with_fine_cuts(replace(tail, cuts=tuple(cuts)), cuts, sketch, ruler, is_tuned=True, most=most)
    stored_bin = 0 if part.lows[0] > border else len(tail.all_cuts)
    return replace(tail, points=tuple(point for point in tail.points if point[0] != stored_bin))


def _thinned(column: Column, bins: int) -> Column:
    """A column that grows with every append, such as a counter, must not gather cuts without end."""
    cuts = column.all_cuts
    if len(column.cuts or ()) <= MOST_CUTS_PER_BIN_ASKED * bins and len(cuts) <= _MOST_CUTS:
        return column
    kept = spread_out(cuts, _MOST_CUTS // 2)
    numbers = {cut: number for number, cut in enumerate(kept)} | {"low": -1, "high": len(kept)}
    edges = [numbers.get(cut) for cut in ("low", *cuts, "high")]
    points = tuple(
        (upper, value)
        for n, value in column.points
        if edges[n] is not None and (upper := edges[n + 1]) is not None
    )
    specials = tuple(value for _, value in points if value in column.specials)
    return replace(column.cut_at(kept, set(spread_out(kept, 2 * bins))), points=points, specials=specials)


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
