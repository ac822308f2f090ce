"""Fine cuts, which thresholds are tuned on, and the single values that they set apart."""

from dataclasses import replace
from fractions import Fraction

import numpy as np

from oocsd.columns.conditions import Value
from oocsd.columns.types import NUMBER_KINDS
from oocsd.encoding.cuts import quantile_buckets
from oocsd.encoding.round_numbers import roundest
from oocsd.encoding.ruler import Ruler
from oocsd.stats.sketch import Sketch
from oocsd.targets.probe import MOST_NUMBERS_AS_CLASSES
from oocsd.tree.schema import Column

MOST_CUTS = 253  # with the plain ones, so that a fine bin's number fits in a byte
FREQUENT = 0.01  # a value with this share of the rows gets a fine bin to itself

_TAIL_SHARES = 2.0 ** -np.arange(9, 17)  # the far ends get cuts too, where the table is long enough
LEAST_REPEATS = 3  # a value that is met less often is not worth naming
_MOST_CODES = 5  # at each end, as a survey's -9 to -5
_LEAST_AMOUNTS = 5  # distinct values, beside which others can be codes
_POINT_DIGITS = 12  # a longer value may have been rounded on its way into the sketch


def with_fine_cuts(
    column: Column,
    cuts: dict[Value, float],
    sketch: Sketch,
    ruler: Ruler,
    is_tuned: bool = True,
    most: int = MOST_CUTS,
) -> Column:
    """Beside these plain cuts. Unless it `is_tuned`, only special values are set apart, such as infinities."""
    is_special = _special_buckets(sketch, ruler)
    if not is_tuned and not is_special.any():
        return replace(column, cuts=tuple(cuts))
    true_values, sketch = sketch.lows, _with_stand_ins(sketch, ruler)
    is_pure = sketch.lows == sketch.highs
    is_apart = is_special | (is_pure & (sketch.counts >= FREQUENT * sketch.counts.sum()) & is_tuned)
    gaps = np.flatnonzero(is_apart[:-1] | is_apart[1:])
    rounded = roundest(sketch.highs[gaps], sketch.lows[gaps + 1], ruler, is_fine=True)
    if is_tuned:
        rounded += roundest(*_stretches(sketch, most - len(cuts) - len(gaps)), ruler, is_fine=True)
    # One cut is enough between two buckets.
    found, placed = list(filter(None, rounded)), dict(cuts)
    taken = set(np.searchsorted(sketch.highs, list(cuts.values()), side="right").tolist())
    buckets = np.searchsorted(sketch.highs, [cut.place for cut in found], side="right").tolist()
    for cut, below in zip(found, buckets):
        if below not in taken:
            taken.add(below)
            placed.setdefault(*cut)
    all_cuts, places = sorted(placed, key=placed.__getitem__), np.sort(list(placed.values()))
    first_bins, last_bins = np.searchsorted(places, sketch.lows), np.searchsorted(places, sketch.highs)
    is_alone = (first_bins > np.append(-1, last_bins[:-1])) & (last_bins < np.append(first_bins[1:], np.inf))
    is_few = len(sketch.counts) <= MOST_NUMBERS_AS_CLASSES  # then a store can take them as a target's classes
    is_named = is_special | (((sketch.counts >= LEAST_REPEATS) | is_few) & is_tuned)
    values = {
        one: _exact_value(true_values[one], ruler) for one in np.flatnonzero(is_pure & is_alone & is_named)
    }
    points = {bucket: value for bucket, value in values.items() if value is not None}
    return replace(
        column.cut_at(all_cuts, cuts),
        points=tuple((int(first_bins[bucket]), value) for bucket, value in points.items()),
        specials=tuple(value for bucket, value in points.items() if is_special[bucket]),
    )


def _special_buckets(sketch: Sketch, ruler: Ruler) -> np.ndarray:
    """Infinities, the 0 and 1 of a flag, and a few repeated numbers that lie further off than the others spread."""
    is_special = np.isinf(sketch.lows)
    if ruler.kind not in NUMBER_KINDS:
        return is_special
    if sketch.is_exact and sketch.lows.tolist() == [0, 1] and not ruler.origin:
        return ~is_special
    finite = sketch.take(~is_special)
    lows, highs, size = finite.lows, finite.highs, len(finite.counts)
    could_be_code = (lows == highs) & (lows == np.floor(lows)) & (finite.counts >= LEAST_REPEATS)
    most_below, most_above = (
        np.cumprod(side[:_MOST_CODES]).sum() for side in (could_be_code, could_be_code[::-1])
    )
    is_code = np.zeros(size, bool)
    for first in range(most_below + 1):
        for last in range(max(first + _LEAST_AMOUNTS, size - most_above) - 1, size):
            spread = highs[last] / 2 - lows[first] / 2  # halves cannot overflow
            is_far_below = not first or lows[first] / 2 - highs[first - 1] / 2 > spread
            is_far_above = last == size - 1 or lows[last + 1] / 2 - highs[last] / 2 > spread
            if is_far_below and is_far_above:
                is_code[:first] = is_code[last + 1 :] = True
    is_special[~is_special] = is_code
    return is_special


def _with_stand_ins(sketch: Sketch, ruler: Ruler) -> Sketch:
    """Infinities are moved to just outside the other values, so that there is a gap to cut in."""
    finite = sketch.take(np.isfinite(sketch.lows))
    low, high = float(finite.lows[0]), float(finite.highs[-1])
    whole_step = 1 if ruler.kind == "date" else ruler.ticks_per_second
    step = whole_step if ruler.is_whole else max(1, abs(low), abs(high))
    ends = max(low - step, -np.finfo(float).max), min(high + step, np.finfo(float).max)
    return Sketch(sketch.lows.clip(*ends), sketch.highs.clip(*ends), sketch.counts)


def _stretches(sketch: Sketch, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The starts and ends of up to `most` stretches that follow each other, with about as many rows in each."""
    if len(sketch.counts) - 1 <= most:
        return sketch.highs[:-1], sketch.lows[1:]
    running = np.cumsum(sketch.counts)
    tails = (_TAIL_SHARES * running[-1])[_TAIL_SHARES * running[-1] >= 2 * LEAST_REPEATS]
    quantiles = quantile_buckets(sketch.counts, max(2, most - 2 * len(tails) - 2))
    starts = np.unique([0, *quantiles, *np.searchsorted(running, [*tails, *(running[-1] - tails)])])
    starts = starts[starts < len(running) - 1]
    return sketch.highs[starts], sketch.lows[np.append(starts[1:], len(running) - 1)]


def _exact_value(sketched: np.float64, ruler: Ruler) -> Value | None:
    """None unless `x = value` is sure to hold for it, in SQL too."""
    if np.isinf(sketched):
        return ("-" if sketched < 0 else "") + ("inf" if ruler.kind == "float" else "infinity")
    ticks = ruler.ticks(float(sketched))
    is_exact = ruler.type != "FLOAT" or ticks == Fraction(sketched)
    is_sure = (
        is_exact and not ruler.origin and not ruler.blurs(sketched) and ruler.is_short(ticks, _POINT_DIGITS)
    )
    return ruler.value(ticks) if is_sure else None
