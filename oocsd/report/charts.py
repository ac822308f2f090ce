"""Charts as plain data, which the HTML report and the image plots both draw."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from oocsd.report import wording
from oocsd.report.plans import asked
from oocsd.results.findings import Curve, CurvePoint, Findings, TestReach

BLUE, ORANGE, GREEN, GREY = "#2563a8", "#c8581c", "#2c7f5e", "#7b8491"


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: list[tuple[float, str]]

    def share(self, value: float) -> float:
        return min(1.0, max(0.0, (value - self.low) / (self.high - self.low)))


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    span: tuple[float, float] | None = None
    tag: str = ""
    hint: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    colour: str
    points: list[Point]
    line: str = "solid"
    marked: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: list[Series]


def axis(label: str, values: Iterable[float], is_share: bool = False) -> Axis:
    """Round ticks around the values."""
    low, high = min(values := list(values)), max(values)
    if high - low <= 1e-9 * abs(high):
        low, high = low - 0.1 * (abs(low) or 1), high + 0.1 * (abs(high) or 1)
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= high - low)
    ticks = [step * n for n in range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)]
    return Axis(
        label,
        ticks[0],
        ticks[-1],
        [(tick, f"{100 * tick:.6g}%" if is_share else f"{tick:,.10g}") for tick in ticks],
    )


def level_axis(findings: Findings) -> Axis:
    """Wide enough for every rate or mean, and for the intervals unless one would squash the rest."""
    levels = [value for one in findings.subgroups for value in (one.level, one.baseline) if value is not None]
    spread = max(levels) - min(levels)
    ends = [
        end
        for one in findings.subgroups
        for end in one.interval or ()
        if min(levels) - spread <= end <= max(levels) + spread
    ]
    if findings.mean is not None:
        label = ("mean " if findings.level_name == "mean" else "") + wording.subject(findings)
        return axis(
            f"{label} in seconds" if findings.unit == "seconds" else label,
            levels + ends,
            findings.unit == "share",
        )
    label = (
        "share of the class most in excess"
        if wording.is_mix(findings)
        else wording.target_phrase(findings, findings.positive)
    )
    return axis(label, [0, *levels, *ends], is_share=True)


def bar_axis(levels: Iterable[float | None]) -> Axis:
    """For bars that start at 0, and end just at the longest."""
    ends = [0.0, *(level for level in levels if level is not None)]
    return Axis("", min(ends), max(ends) if max(ends) > min(ends) else 1, [])


def size_chart(findings: Findings) -> Chart:
    x = axis("share of all rows", [0, *(one.share for one in findings.subgroups)], is_share=True)
    series = []
    if not wording.is_mix(findings):
        baseline = next(one.baseline for one in findings.subgroups if one.baseline is not None)
        series.append(
            Series(
                "whole table", GREY, [Point(x.low, baseline), Point(x.high, baseline)], "dashed", marked=False
            )
        )
    for name, colour, verdict in (("significant", BLUE, True), ("could be chance", ORANGE, False)):
        points = [
            Point(one.share, one.level, one.interval, str(rank) if rank <= 20 else "", one.description)
            for rank, one in enumerate(findings.subgroups, 1)
            if one.level is not None and bool(one.significant) == verdict
        ]
        if points:
            series.append(Series(name, colour, points, "none"))
    return Chart(f"Size against {findings.level_name}", x, level_axis(findings), series)


def curve_chart(curve: Curve) -> Chart:
    """A budget's point stands at the pureness that it is expected to give."""
    points = [(p.pureness or p.expected.pureness or 0, p) for p in curve.curve]

    def tested(at: float, test: TestReach) -> Point:
        return Point(at, test.capture, (test.capture - test.capture_sd, test.capture + test.capture_sd))

    series = [
        Series("ceiling", ORANGE, [Point(at, p.ceiling.capture) for at, p in points], "dashed"),
        Series("training", BLUE, [Point(at, p.train.capture) for at, p in points]),
        Series("test", GREEN, [tested(at, p.holdout) for at, p in points]),
        Series(
            "greedy tree, test", GREY, [Point(at, p.greedy_holdout.capture) for at, p in points], "dashed"
        ),
    ]
    x = axis("pureness", [0, *(min(1, at + 0.01) for at, _ in points)], is_share=True)
    return Chart("Capture against pureness", x, axis("capture", [0, 1], is_share=True), series)


def showcase(curve: Curve) -> CurvePoint:
    """The point whose Gumbel fit is drawn: the nearest to half pure, among those that have a fit."""
    return min(curve.curve, key=lambda point: (not point.ceiling.scale, abs((point.pureness or 0) - 0.5)))


def gumbel_chart(point: CurvePoint) -> Chart:
    ceiling, maxima = point.ceiling, sorted(point.ceiling.maxima)
    x = axis("positives captured by a restart", [maxima[0] - ceiling.scale, maxima[-1] + 2 * ceiling.scale])
    series = [
        Series("restarts", BLUE, [Point(m, (n + 0.5) / len(maxima)) for n, m in enumerate(maxima)], "none")
    ]
    if ceiling.scale:
        xs = [x.low + (x.high - x.low) * step / 80 for step in range(81)]
        fitted = [
            Point(at, math.exp(-math.exp(min(50, (ceiling.location - at) / ceiling.scale)))) for at in xs
        ]
        series.append(Series(f"Gumbel fit ({ceiling.fit})", ORANGE, fitted, marked=False))
    y = axis("share of restarts at or below", [0, 1], is_share=True)
    return Chart(f"Restarts for {asked(point)}", x, y, series)
