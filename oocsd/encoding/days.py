"""Cuts at the end of each day, so that filters by day are exact and appended dates get cuts of their own."""

import math
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from oocsd.columns.conditions import Value
from oocsd.encoding.cuts import Ruler, choose_cuts
from oocsd.stats.sketch import Sketch
from oocsd.tree.schema import MOST_FINE_CODES, Column

DAY = 86_400_000_000  # in microseconds
MOST_DAYS = 4000

MOST_CUTS_PER_BIN_ASKED = 6  # appends may bring a column up to this many times --bins, before it is cut anew
_MOST_OTHER_CUTS = 500


def nanoseconds(moment: Value) -> float:
    """Since 1970, of a date or timestamp as a cut has it. It is a whole number unless it is infinite."""
    text = str(moment).removesuffix("+00")
    if text.endswith("infinity"):
        return float(text)
    whole, _, fraction = text.partition(".")
    return int(np.datetime64(whole, "s").astype(np.int64)) * 10**9 + int(fraction.ljust(9, "0"))


def in_microseconds(sketch: Sketch, ruler: Ruler) -> Sketch:
    """A float cannot hold nanoseconds, so those are rounded outwards."""
    if ruler.kind == "date":
        return Sketch(sketch.lows * DAY, sketch.highs * DAY, sketch.counts)
    if not ruler.type.endswith("_NS"):
        return sketch
    return Sketch(np.floor(sketch.lows / 1000) - 1, np.ceil(sketch.highs / 1000) + 1, sketch.counts)


def with_days(column: Column, finite: Sketch, ruler: Ruler) -> Column:
    """A new column, with a cut on each side of every day that it has, unless those are too many."""
    edges = _day_edges(in_microseconds(finite, ruler), column, ruler)
    daily = _laid_out(replace(column, is_daily=True), column.cuts or (), edges or ())
    return daily if edges is not None and daily.fine_edges[-1] <= MOST_FINE_CODES else column


def with_later_days(column: Column, finite: Sketch, ruler: Ruler, bins: int) -> Column:
    """After an append, which `column.extent` does not cover yet. No new cut parts rows that are stored together."""
    assert column.extent is not None
    new, (low, high) = in_microseconds(finite, ruler), column.extent
    edges = _day_edges(new, column, ruler) if column.is_daily else None
    known = set(column.all_cuts)
    added = [edge for edge in edges or () if edge not in known]
    plain, fine = (
        [*(column.cuts or ()), *spread_out(added, bins if len(added) > 2 * bins else 2 * bins)],
        added,
    )
    for part, border in ((new.take(new.lows > high), high), (new.take(new.highs < low), low - 1)):
        if len(part.counts):
            cuts = [_moment(border, column), *(_moment(at, column) for at in _quantiles(part, bins))]
            is_long = (part.highs[-1] - part.lows[0]) * bins >= high - low
            plain += [] if added else cuts if is_long else cuts[:1]
            fine += cuts if not added or len(added) <= 2 else []
    # A timestamp that stood alone in its bin may now have company.
    first, last = 1000 * (new.lows[0] - DAY), 1000 * (new.highs[-1] + DAY)
    points = tuple(one for one in column.points if not first < nanoseconds(one[1]) < last and column.is_daily)
    extent = min(low, float(new.lows[0])), max(high, float(new.highs[-1]))
    grown = _laid_out(replace(column, is_daily=edges is not None, points=points, extent=extent), plain, fine)
    is_crowded = (
        len(grown.cuts or ()) > MOST_CUTS_PER_BIN_ASKED * bins or grown.fine_edges[-1] > MOST_FINE_CODES
    )
    return (
        _thinned(grown, bins)
        if is_crowded or len(grown.all_cuts) > MOST_DAYS + 2 * _MOST_OTHER_CUTS
        else grown
    )


def _day_edges(finite: Sketch, column: Column, ruler: Ruler) -> list[Value] | None:
    """The ends of its days, and of the days before those. None if they are too many."""
    firsts, lasts = (np.floor(ends / DAY).astype(np.int64) for ends in (finite.lows, finite.highs))
    spans = np.unique([firsts, lasts], axis=1)
    if (spans[1] - spans[0]).sum() > MOST_DAYS:
        return None
    days = sorted({day for first, last in spans.T.tolist() for day in range(first - 1, last + 1)})
    has_nanoseconds = ruler.type.endswith("_NS") or any(".999999999" in str(cut) for cut in column.all_cuts)
    in_full = Ruler(column.kind, "TIMESTAMP_NS" if has_nanoseconds else "TIMESTAMP")
    ticks = 1 if column.kind == "date" else 86400 * in_full.ticks_per_second
    return (
        [in_full.value(Fraction((day + 1) * ticks - 1)) for day in days] if len(days) <= MOST_DAYS else None
    )


def _quantiles(part: Sketch, bins: int) -> list[Fraction]:
    return list(choose_cuts(part, bins, Ruler("timestamp", "TIMESTAMP")).values())


def _moment(microseconds: float | Fraction, column: Column) -> Value:
    """The last value of the column's kind that is no later."""
    return Ruler(column.kind, "TIMESTAMP").value(
        Fraction(int(microseconds) // (DAY if column.kind == "date" else 1))
    )


def spread_out(cuts: Sequence[Value], most: int) -> list[Value]:
    """An even choice, with the first and the last."""
    return [
        cuts[place]
        for place in np.unique(np.linspace(0, len(cuts) - 1, min(most, len(cuts))).round().astype(int))
    ]


def _thinned(column: Column, bins: int) -> Column:
    """Without the cuts of days that have left the store, and with few enough others."""
    assert column.extent is not None
    low, high = 1000 * (column.extent[0] - DAY), 1000 * (column.extent[1] + DAY)
    live = [cut for cut in column.all_cuts if low - 1000 <= nanoseconds(cut) <= high]
    day_ends = [cut for cut in live if column.kind == "date" or ":59.999999" in str(cut)]
    is_daily = column.is_daily and len(day_ends) <= MOST_DAYS
    others = sorted(set(live) - set(day_ends), key=nanoseconds) if is_daily else live
    kept = sorted([*(day_ends if is_daily else ()), *spread_out(others, _MOST_OTHER_CUTS)], key=nanoseconds)
    bare = replace(column, cuts=(), fine_cuts=(), is_daily=is_daily, points=(), specials=())
    return _laid_out(bare, spread_out(kept, 2 * bins), kept)


def _laid_out(column: Column, plain: Collection[Value], more: Iterable[Value]) -> Column:
    """With these plain cuts, and all its others and `more` as fine ones."""
    by_moment = {nanoseconds(cut): cut for cut in (*more, *plain, *column.all_cuts)}
    moments = sorted(by_moment)
    cuts = [by_moment[moment] for moment in moments]
    points = {bisect_left(moments, nanoseconds(value)): value for _, value in column.points}
    if column.is_daily and column.kind == "date":
        points |= {n: cuts[n] for n in range(1, len(cuts)) if moments[n] - moments[n - 1] == 1000 * DAY}
    specials = tuple(value for value in column.specials if value in points.values())
    laid_out = column.cut_at(cuts, {by_moment[nanoseconds(cut)] for cut in plain})
    return replace(laid_out, points=tuple(sorted(points.items())), specials=specials)


def fine_bins_after(old: Column, new: Column) -> list[int]:
    """Where the rows of each old fine bin belong. They all lie at or before its cut, and within the extent."""
    assert old.extent is not None
    moments, high = list(map(nanoseconds, new.all_cuts)), old.extent[1]
    last = high if math.isinf(high) else 1000 * int(high)
    values = {number: nanoseconds(value) for number, value in old.points}
    ends = [*map(nanoseconds, old.all_cuts), math.inf]
    if old.is_daily and math.isinf(old.extent[0]):  # then that is all that the first bin holds
        ends[0] = -math.inf
    return [bisect_left(moments, values.get(number, min(end, last))) for number, end in enumerate(ends)]
