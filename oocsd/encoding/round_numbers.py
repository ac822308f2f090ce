"""Choosing the roundest number in a stretch, and telling how round a cut is."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from oocsd.columns.conditions import Value, day_after
from oocsd.columns.types import NUMBER_KINDS, TIME_KINDS, Kind
from oocsd.encoding.ruler import Ruler

_TRIES = 5  # multiples of each step for a plain cut, as single precision rules out about half of them


class Cut(NamedTuple):
    value: Value
    place: float  # in the sketch

    @classmethod
    def at(cls, ticks: Fraction, ruler: Ruler) -> "Cut":
        return cls(ruler.value(ticks), float(ticks - Fraction(ruler.origin) if ruler.origin else ticks))


def roundest(lows: np.ndarray, ends: np.ndarray, ruler: Ruler, is_fine: bool) -> list[Cut | None]:
    """For each stretch of a sketch, from its low to short of its end. None where floats can tell of no such value."""
    if not len(lows):
        return []
    sizes = np.maximum(np.abs(lows), np.abs(ends))
    narrowest = (ends / 2 - lows / 2)[ends > lows].min(initial=1e300)  # halves cannot overflow
    # Several of the last step fit in the narrowest stretch.
    extremes = min(sizes.max(), 1e300) or 1, max(narrowest / 100, sizes.min() / 2**50, 1e-300)
    tries, (ups, downs, offsets, skips) = _tries(
        ruler, is_fine, *(math.floor(math.log10(one)) for one in extremes)
    )
    if not tries:
        return [None] * len(lows)
    with np.errstate(over="ignore", invalid="ignore"):
        multiples = np.floor((lows + offsets) / (ups / downs))  # [try, stretch]
        multiples += skips + (multiples * ups / downs - offsets < lows)
        places = multiples * ups / downs - offsets
        fits = (lows <= places) & (places < ends) & (sizes < 2**50 * (ups / downs))
        fits &= survives_widening(places, ruler)
    chosen = fits.argmax(axis=0), np.arange(len(lows))
    # Fractions are slow, and for plain numbers one division of exact floats rounds as they would.
    is_exact = (downs[chosen[0], 0] <= 1e22) & (np.abs(multiples[chosen]) < 2**50 / ups[chosen[0], 0])
    is_plain = is_exact & (ruler.kind in ("float", "integer") and not ruler.origin)
    cuts: list[Cut | None] = [
        Cut(int(place) if place.is_integer() else place, place) if is_found else None
        for place, is_found in zip(places[chosen].tolist(), (is_plain & fits[chosen]).tolist())
    ]
    for stretch in np.flatnonzero(~is_plain & fits[chosen]):
        (step, offset, _), multiple = tries[chosen[0][stretch]], multiples[chosen[0][stretch], stretch]
        cut = Cut.at(Fraction(ruler.origin) - offset + int(multiple) * step, ruler)
        cuts[stretch] = cut if lows[stretch] <= cut.place < ends[stretch] else None
    return cuts


def survives_widening(places: np.ndarray, ruler: Ruler) -> np.ndarray | bool:
    """Whether cuts part the same values after single precision has been widened, as it is beside other files."""
    return ruler.type != "FLOAT" or places.astype(np.float32) <= places


class _Try(NamedTuple):
    step: Fraction
    offset: Fraction  # how far the origin lies above a multiple
    skip: int  # the multiples in the stretch to pass over


@lru_cache(maxsize=256)
def _tries(ruler: Ruler, is_fine: bool, highest: int, lowest: int) -> tuple[list[_Try], np.ndarray]:
    """Between two powers of ten, in order. Then the same as floats, with each step as numerator and denominator."""
    tries = list[_Try]()
    for step in _steps(ruler, highest + 1):
        if step < (1 if ruler.is_whole else 1e-290):
            break
        if is_fine:  # these count from the origin, and may end in a half
            has_half = ruler.kind in NUMBER_KINDS and (step > 1 or not ruler.is_whole)
            tries += (_Try(one, Fraction(0), 0) for one in ((step, step / 2) if has_half else (step,)))
        else:
            skips = range(_TRIES if ruler.type == "FLOAT" else 1)
            tries += (_Try(step, Fraction(ruler.origin) % step, skip) for skip in skips)
        if step <= Fraction(10) ** lowest:
            break
    figures = [(*step.as_integer_ratio(), offset, skip) for step, offset, skip in tries]
    return tries, np.array(figures, float).T.reshape(4, -1, 1)


def _steps(ruler: Ruler, exponent: int) -> Iterator[Fraction]:
    """What a round value may be a multiple of, the roundest first. Numbers start from this power of ten."""
    if ruler.kind == "date":
        exponent = 0
    elif ruler.kind in TIME_KINDS:
        yield from (Fraction(seconds * ruler.ticks_per_second) for seconds in (86400, 3600, 60))
        exponent = round(math.log10(ruler.ticks_per_second))
    yield from (Fraction(10) ** power for power in count(exponent, -1))


def digits(cut: Value, kind: Kind) -> float:
    """How long a cut takes to say: 80 has one digit, 75 one and a half, and a day less if it ends a month."""
    if kind in NUMBER_KINDS:
        figures = Decimal(str(cut)).normalize().as_tuple().digits
        return len(figures) - (0.5 if len(figures) > 1 and figures[-1] == 5 else 0)
    if kind == "date":
        cut = f"{np.datetime64(str(cut)) + 1}"
    cut = day_after(cut) or cut
    return len(re.sub(r"(-01){0,2}([ :]00)*(\+00)?$", "", str(cut)))
