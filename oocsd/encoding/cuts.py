"""Choosing cut points that share the rows out evenly and are short to read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np

from oocsd.conditions import TIME_KINDS, Kind, Value
from oocsd.encoding.sketch import Sketch

_LEEWAY = 0.02  # the share of a bin's rows by which a cut may move, to land on a rounder number
_SHORT_DIGITS = 6  # where a column is cut at each of its values, these stand for themselves


@dataclass(frozen=True)
class Axis:
    """How a column's values map to the numbers in its sketch: ticks, less `origin`."""

    kind: Kind
    type: str
    origin: int = 0

    @property
    def ticks_per_second(self) -> int:
        return 10**9 if self.type.endswith("_NS") else 10**6

    def sql(self, cell: str) -> str:
        if self.kind == "date":
            cell = f"({cell} - DATE '1970-01-01')"
        elif self.kind in TIME_KINDS:
            cell = f"epoch_{'ns' if self.type.endswith('_NS') else 'us'}({cell})"
        return f"({cell}::HUGEINT - {self.origin})::DOUBLE" if self.origin else f"{cell}::DOUBLE"

    @property
    def is_whole(self) -> bool:
        return self.kind not in ("float", "decimal")

    def ticks(self, sketched: float) -> Fraction:
        if self.is_whole:
            return Fraction(int(sketched) + self.origin)
        return Fraction(str(np.float32(sketched)) if self.type == "FLOAT" else repr(sketched))

    def is_short(self, ticks: Fraction, most_digits: int) -> bool:
        if self.kind in ("timestamp", "timestamptz", "time"):
            return ticks % self.ticks_per_second == 0
        digits = Decimal(repr(float(ticks))).normalize().as_tuple().digits
        return self.is_whole or len(digits) <= most_digits or (ticks.denominator == 1 and abs(ticks) < 2**53)

    def steps(self, magnitude: Fraction) -> Iterator[Fraction]:
        """What a round value may be a multiple of, the roundest first."""
        exponent = math.floor(math.log10(magnitude or 1)) + 1
        if self.kind == "date":
            exponent = 0
        elif self.kind in TIME_KINDS:
            yield from (Fraction(seconds * self.ticks_per_second) for seconds in (86400, 3600, 60))
            exponent = round(math.log10(self.ticks_per_second))
        while True:
            yield Fraction(10) ** exponent
            exponent -= 1

    def value(self, ticks: Fraction) -> Value:
        if self.kind == "date":
            return str(np.datetime64(int(ticks), "D"))
        if self.kind in TIME_KINDS:
            moment = str(np.datetime64(int(ticks), "ns" if self.type.endswith("_NS") else "us"))
            moment = moment.replace("T", " ").rstrip("0").rstrip(".")
            return (
                moment.partition(" ")[2]
                if self.kind == "time"
                else moment + "+00" * (self.kind == "timestamptz")
            )
        return (
            int(ticks) if self.is_whole or (ticks.denominator == 1 and abs(ticks) < 2**53) else float(ticks)
        )


def choose_cuts(sketch: Sketch, bins: int, axis: Axis) -> tuple[Value, ...]:
    is_few = len(sketch.counts) <= 2 * bins
    running = np.cumsum(sketch.counts)
    leeway = 0 if is_few else int(running[-1] * _LEEWAY / bins)
    is_exact = sketch.is_exact
    cuts = set()
    for bucket in range(len(running) - 1) if is_few else _quantile_buckets(sketch.counts, bins):
        ticks = axis.ticks(float(sketch.highs[bucket]))
        if not (is_exact and axis.is_short(ticks, _SHORT_DIGITS if is_few else 2)):
            first = np.searchsorted(running, running[bucket] - leeway)
            beyond = min(np.searchsorted(running, running[bucket] + leeway, side="right"), len(running) - 1)
            ticks = _roundest(
                axis.ticks(float(sketch.highs[first])), axis.ticks(float(sketch.lows[beyond])), axis
            )
        cuts.add(ticks)
    return tuple(dict.fromkeys(axis.value(ticks) for ticks in sorted(cuts)))


def _quantile_buckets(counts: np.ndarray, bins: int) -> list[int]:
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


def _roundest(low: Fraction, beyond: Fraction, axis: Axis) -> Fraction:
    """The roundest value from `low` up to, but short of, `beyond`."""
    if beyond <= low:
        return low
    multiples = (math.ceil(low / step) * step for step in axis.steps(max(abs(low), abs(beyond))))
    return next(value for value in multiples if value < beyond)
