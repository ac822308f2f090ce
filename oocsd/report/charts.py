"""Bars and charts as plain data, which the HTML report and the image plots draw."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

BLUE, ORANGE, GREEN = "#2563a8", "#c8581c", "#2c7f5e"
PALE, GREY, SLATE = "#d5dae2", "#7b8491", "#50607a"
_WARM_AND_COOL = "#e08a2c", "#2c9470", "#b8475f", "#7c5fb5", "#3fa7c4", "#9a7b2e", "#d377b4", "#6b9b37"
PALETTE = BLUE, *_WARM_AND_COOL, SLATE  # for findings or classes in turn


@dataclass(frozen=True)
class Block:
    """A piece of a bar. Its `start` and `width` are shares of the bar's."""

    width: float
    colour: str = ""
    style: str = ""
    text: str = ""
    hint: str = ""
    start: float = 0.0


@dataclass(frozen=True)
class Bar:
    style: str
    blocks: Sequence[Block]

    @classmethod
    def end_to_end(cls, style: str, blocks: Iterable[Block]) -> "Bar":
        placed: list[Block] = []
        for block in blocks:
            if block.width:
                placed.append(replace(block, start=sum(one.width for one in placed)))
        return cls(style, placed)


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    @classmethod
    def around(cls, values: Sequence[float], label: str = "", is_share: bool = False) -> "Axis":
        """With round ticks."""
        low, high = min(values), max(values)
        if high - low <= 1e-9 * abs(high):
            low, high = low - 0.1 * (abs(low) or 1), high + 0.1 * (abs(high) or 1)
        power = 10.0 ** math.floor(math.log10((high - low) / 6))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= high - low)
        ticks = [step * n for n in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]
        labelled = [(tick, f"{100 * tick:.6g}%" if is_share else f"{tick:,.10g}") for tick in ticks]
        return cls(label, ticks[0], ticks[-1], labelled)

    @classmethod
    def from_zero(cls, levels: Iterable[float | None]) -> "Axis":
        """For bars, the longest of which fills it."""
        ends = [0.0, *(level for level in levels if level is not None)]
        return cls("", min(ends), max(ends) if max(ends) > min(ends) else 1, [])

    def share(self, value: float) -> float:
        return min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))

    def block(self, *ends: float, colour: str = "", style: str = "", text: str = "") -> Block:
        """Between two values, or at one."""
        start = self.share(min(ends))
        return Block(self.share(max(ends)) - start, colour, style, text, start=start)

    def bar(self, start: float | None, end: float | None, colour: str = "") -> Bar:
        return Bar("track", [] if start is None or end is None else [self.block(start, end, colour=colour)])


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    span: tuple[float, float] | None = None
    tag: str = ""
    hint: str = ""
    rule: str = ""  # as of a `Span`


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    points: list[Point]
    line: str = "solid"  # or "dashed" or "none"
    marked: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: list[Series]
    sizes: Sequence[float] = ()  # the heights, up to 1, of bars under the places 0, 1, 2, ...
