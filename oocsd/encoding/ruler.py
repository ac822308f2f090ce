"""Between a column's values, as cuts spell them, and plain numbers."""

import re
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from typing import Literal

import numpy as np

from oocsd.columns.conditions import Value
from oocsd.columns.types import CLOCK_KINDS, DATE_KINDS, TIME_KINDS, Kind
from oocsd.text import counted

DAY = 86_400_000_000  # in microseconds

_CLOCK = re.compile(r"(?:(\d+) days? )?(-?)(\d+):(\d\d):([\d.]+)")


@dataclass(frozen=True)
class Ruler:
    """How a column's values map to the numbers in its sketch: ticks, less `origin`."""

    kind: Kind
    type: str
    origin: int | Decimal = 0

    @property
    def tick(self) -> Literal["ns", "us"]:
        """Of a time."""
        return "ns" if self.type.endswith("_NS") else "us"

    @property
    def ticks_per_second(self) -> int:
        return 10**9 if self.tick == "ns" else 10**6

    @property
    def is_whole(self) -> bool:
        return self.kind not in ("float", "decimal")

    def sql(self, cell: str) -> str:
        """For the number, as a float."""
        number = cell
        if self.kind in TIME_KINDS:
            number = f"({cell} - DATE '1970-01-01')" if self.kind == "date" else f"epoch_{self.tick}({cell})"
        if self.origin:
            number = f"({number}{'::HUGEINT' * self.is_whole} - {Decimal(self.origin):f})"
        number += "::DOUBLE" * (self.type != "FLOAT")
        if self.kind in DATE_KINDS and not self.type.endswith("TZ_NS"):
            number = f"if(NOT isfinite({cell}), if({cell} > '2000-01-01', 'inf', '-inf')::DOUBLE, {number})"
        return number

    def blurs(self, sketched: float) -> bool:
        """Whether neighbouring values of this size can be the same float."""
        scale = re.fullmatch(r"DECIMAL\(\d+, ?(\d+)\)", self.type)
        return self.kind != "float" and abs(sketched) * 10 ** (int(scale[1]) if scale else 0) > 2**52

    def ticks(self, sketched: float) -> Fraction:
        if self.is_whole:
            return int(sketched) + Fraction(self.origin)
        ticks = Fraction(Decimal(str(np.float32(sketched)) if self.type == "FLOAT" else repr(sketched)))
        return ticks + Fraction(self.origin) if self.origin else ticks

    def is_short(self, ticks: Fraction, most_digits: int) -> bool:
        if self.kind in TIME_KINDS and self.kind != "date":
            return ticks % self.ticks_per_second == 0
        digits = Decimal(repr(float(ticks))).normalize().as_tuple().digits
        return self.is_whole or len(digits) <= most_digits or (ticks.denominator == 1 and abs(ticks) < 2**53)

    def value(self, ticks: Fraction) -> Value:
        if self.kind == "date":
            return str(np.datetime64(int(ticks), "D"))
        if self.kind in CLOCK_KINDS:
            return _clock(int(ticks), has_days=self.kind == "duration" and ticks > 0)
        if self.kind in DATE_KINDS:
            moment = str(np.datetime64(int(ticks), self.tick)).replace("T", " ").rstrip("0").rstrip(".")
            return moment + "+00" * (self.kind == "timestamptz")
        if self.is_whole or (ticks.denominator == 1 and abs(ticks) < 2**53):
            return int(ticks)
        rounded = repr(float(ticks))
        if self.kind == "decimal" and ("e" in rounded or Fraction(rounded) != ticks):
            return f"{Context(prec=38).divide(ticks.numerator, ticks.denominator):f}"
        return float(ticks)


def _clock(microseconds: int, has_days: bool) -> str:
    """As people and DuckDB both read it: 01:30:00, or 3 days 01:30:00."""
    seconds, fraction = divmod(abs(microseconds), 10**6)
    days, seconds = divmod(seconds, 86400) if has_days else (0, seconds)
    time = f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}" + f".{fraction:06}".rstrip(".0")
    return (f"{counted(days, 'day').replace(',', '')} " if days else "-" * (microseconds < 0)) + time


def nanoseconds(time: Value) -> float:
    """Of a clock, or since 1970, as `Ruler.value` spells it. It is a whole number unless it is infinite."""
    text = str(time).removesuffix("+00")
    if text.endswith("infinity"):
        return float(text)
    if clock := _CLOCK.fullmatch(text):
        days, sign, hours, minutes, seconds = clock.groups("0")
        whole_minutes = (24 * int(days) + int(hours)) * 60 + int(minutes)
        return int((60 * whole_minutes + Fraction(seconds)) * 10**9) * (-1 if sign else 1)
    whole, _, fraction = text.partition(".")
    return int(np.datetime64(whole, "s").astype(np.int64)) * 10**9 + int(fraction.ljust(9, "0"))
