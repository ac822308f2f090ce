"""Choosing cut points that share the rows out evenly and are short to read."""

from fractions import Fraction

import numpy as np

from oocsd.columns.conditions import Value
from oocsd.encoding.round_numbers import Cut, roundest, survives_widening
from oocsd.encoding.ruler import Ruler
from oocsd.stats.sketch import Sketch

_LEEWAY = 0.02  # the share of a bin's rows by which a cut may move, to land on a rounder number
_SHORT_DIGITS = 6  # where a column is cut at each of its values, these stand for themselves


def choose_cuts(sketch: Sketch, bins: int, ruler: Ruler) -> dict[Value, float]:
    """Each cut with its place in the sketch, in order."""
    is_few, is_exact = len(sketch.counts) <= 2 * bins, sketch.is_exact
    running = np.cumsum(sketch.counts)
    leeway = 0 if is_few else int(running[-1] * _LEEWAY / bins)
    buckets = list(range(len(running) - 1)) if is_few else quantile_buckets(sketch.counts, bins)
    firsts = np.searchsorted(running, running[buckets] - leeway)
    beyonds = np.minimum(np.searchsorted(running, running[buckets] + leeway, side="right"), len(running) - 1)
    lows, cuts = sketch.highs[firsts], []
    rounded = roundest(lows, sketch.lows[beyonds], ruler, is_fine=False)
    for quantile, low, cut in zip(sketch.highs[buckets].tolist(), lows.tolist(), rounded):
        if is_exact and ruler.is_short(ticks := ruler.ticks(quantile), _SHORT_DIGITS if is_few else 2):
            cut = Cut.at(ticks, ruler) if survives_widening(np.array(float(ticks)), ruler) else cut
        cuts.append(cut or Cut.at(Fraction(low) if ruler.type == "FLOAT" else ruler.ticks(low), ruler))
    return dict(sorted(cuts, key=lambda cut: cut.place))


def quantile_buckets(counts: np.ndarray, bins: int) -> list[int]:
    """The buckets that end a bin. A value that would fill more than one gets one, so the rest still get cuts."""
    falling = np.sort(counts)[::-1]
    heavy, rest = 0, int(counts.sum())
    while falling[heavy] * (bins - heavy) > rest:
        rest -= int(falling[heavy])
        heavy += 1
    # Scaled by the number of bins that are left, so that a full bin weighs `rest` and all stays whole.
    weights = np.minimum(counts * (bins - heavy), rest)
    ends = np.searchsorted(np.cumsum(weights), np.arange(1, bins) * rest)
    before_dominant = np.flatnonzero(2 * counts > counts.sum()) - 1
    ends = np.minimum(np.concatenate([ends, before_dominant]), len(counts) - 2)
    return sorted(set(ends[ends >= 0].tolist()))
