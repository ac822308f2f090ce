"""Choosing cut points that share the rows out evenly and are short to read."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache

import numpy as np

from oocsd.columns.conditions import Value, literal
from oocsd.columns.types import TIME_KINDS, Kind
from oocsd.stats.sketch import Sketch
from oocsd.text import counted

_LEEWAY = 0.02  # the share of a bin's rows by which a cut may move, to land on a rounder number
_SHORT_DIGITS = 6  # where a column is cut at each of its values, these stand for themselves


@dataclass(frozen=True)
class Ruler:
    """How a column's values map to the numbers in its sketch: ticks, less `origin`."""

    kind: Kind
    type: str
    origin: int | Decimal = 0

    @property
    def ticks_per_second(self) -> int:
        return 10**9 if self.type.endswith("_NS") else 10**6

    def sql(self, cell: str) -> str:
        if self.kind == "date":
            cell = f"({cell} - DATE '1970-01-01')"
        elif self.kind in TIME_KINDS:
            cell = f"epoch_{'ns' if self.type.endswith('_NS') else 'us'}({cell})"
        if self.origin:
            cell = f"({cell}{'::HUGEINT' * self.is_whole} - {Decimal(self.origin):f})"
        return f"{cell}::DOUBLE"

    @property
    def is_whole(self) -> bool:
        return self.kind not in ("float", "decimal")

    def blurs(self, sketched: float) -> bool:
        """Whether neighbouring values of this size can be the same float."""
        scale = re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", self.type)
        return self.kind != "float" and abs(sketched) * 10 ** (int(scale[1]) if scale else 0) > 2**52

    def ticks(self, sketched: float) -> Fraction:
        if self.is_whole:
            return int(sketched) + Fraction(self.origin)
        ticks = Fraction(Decimal(str(np.float32(sketched)) if self.type == "FLOAT" else repr(sketched)))
        return ticks + Fraction(self.origin) if self.origin else ticks

    def gap(self, low: float, high: float) -> tuple[Fraction, Fraction]:
        """Where a cut can lie that parts two sketched values: from the first end up to, but short of, the second."""
        if self.type == "FLOAT":
            return max(self.ticks(low), Fraction(low)), min(self.ticks(high), Fraction(high))
        return self.ticks(low), self.ticks(high)

    def is_steady(self, ticks: Fraction) -> bool:
        """Whether a cut here parts the same values after single precision has been widened, as beside other files."""
        return self.type != "FLOAT" or float(np.float32(ticks)) <= float(ticks)

    def is_short(self, ticks: Fraction, most_digits: int) -> bool:
        if self.kind in TIME_KINDS and self.kind != "date":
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
            yield _power_of_ten(exponent)
            exponent -= 1

    def value(self, ticks: Fraction) -> Value:
        if self.kind == "date":
            return str(np.datetime64(int(ticks), "D"))
        if self.kind == "duration":
            return _interval(int(ticks))
        if self.kind in TIME_KINDS:
            moment = str(np.datetime64(int(ticks), "ns" if self.type.endswith("_NS") else "us"))
            moment = moment.replace("T", " ").rstrip("0").rstrip(".")
            return (
                moment.partition(" ")[2]
                if self.kind == "time"
                else moment + ("+00" if self.kind == "timestamptz" else "")
            )
        if self.is_whole or (ticks.denominator == 1 and abs(ticks) < 2**53):
            return int(ticks)
        rounded = repr(float(ticks))
        if self.kind == "decimal" and ("e" in rounded or Fraction(rounded) != ticks):
            return f"{Context(prec=38).divide(ticks.numerator, ticks.denominator):f}"
        return float(ticks)


def _interval(microseconds: int) -> str:
    """As people and DuckDB both read it: 01:30:00, or 3 days 01:30:00."""
    seconds, fraction = divmod(abs(microseconds), 10**6)
    days, seconds = divmod(seconds, 86400) if microseconds > 0 else (0, seconds)
    time = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + f".{fraction:06}".rstrip(".0")
    return (f"{counted(days, 'day').replace(',', '')} " if days else "-" * (microseconds < 0)) + time


def choose_cuts(sketch: Sketch, bins: int, ruler: Ruler) -> dict[Value, Fraction]:
    """Each cut with its ticks, in order."""
    is_few = len(sketch.counts) <= 2 * bins
    running = np.cumsum(sketch.counts)
    leeway = 0 if is_few else int(running[-1] * _LEEWAY / bins)
    is_exact = sketch.is_exact
    cuts = set()
    buckets = list(range(len(running) - 1)) if is_few else quantile_buckets(sketch.counts, bins)
    firsts = np.searchsorted(running, running[buckets] - leeway)
    beyonds = np.minimum(np.searchsorted(running, running[buckets] + leeway, side="right"), len(running) - 1)
    for bucket, first, beyond in zip(buckets, firsts.tolist(), beyonds.tolist()):
        ticks = ruler.ticks(float(sketch.highs[bucket]))
        if not (
            is_exact and ruler.is_short(ticks, _SHORT_DIGITS if is_few else 2) and ruler.is_steady(ticks)
        ):
            ticks = _roundest(*ruler.gap(float(sketch.highs[first]), float(sketch.lows[beyond])), ruler)
        cuts.add(ticks)
    return {ruler.value(ticks): ticks for ticks in sorted(cuts)}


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


def _roundest(low: Fraction, beyond: Fraction, ruler: Ruler) -> Fraction:
    """The roundest value from `low` up to, but short of, `beyond`."""
    if beyond <= low:
        return low
    for step in ruler.steps(max(abs(low), abs(beyond))):
        first, end = _steps_to(low, step), _steps_to(beyond, step)
        for multiple in range(first, min(end, first + 5)):
            if ruler.is_steady(value := multiple * step):
                return value
    raise AssertionError("the steps have no end")


def _steps_to(value: Fraction, step: Fraction) -> int:
    """Rounded up. Whole numbers are far quicker than fractions."""
    return -(-value.numerator * step.denominator // (value.denominator * step.numerator))


@cache
def _power_of_ten(exponent: int) -> Fraction:
    return Fraction(10) ** exponent


def bin_sql(cell: str, cuts: Sequence[Value], first_bin: int, kind: Kind, type: str) -> str:
    """A binary search with the very literals that are printed, so a condition's SQL selects exactly its rows."""
    if not cuts:
        return f"{first_bin}::{type}"
    middle = len(cuts) // 2
    below = bin_sql(cell, cuts[:middle], first_bin, kind, type)
    above = bin_sql(cell, cuts[middle + 1 :], first_bin + middle + 1, kind, type)
    return f"CASE WHEN {cell} <= {literal(cuts[middle], kind)} THEN {below} ELSE {above} END"
