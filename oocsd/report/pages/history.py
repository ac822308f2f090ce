"""When a metric changed, and where."""

from datetime import datetime

import numpy as np

from oocsd.report.charts import BLUE, GREY, ORANGE, Axis, Chart, Point, Series
from oocsd.report.parts import Page, Part, Section, Sql, Text, bold, paragraphs, sentences
from oocsd.report.wording.common import Wording
from oocsd.results.history import Episode, History
from oocsd.text import capital, counted, number

_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 76
_TICKS = 4
_LONG_PERIODS = {"3 months": "quarter", "12 months": "year"}
_PREPOSITIONS: dict[str | None, str] = {"minute": "at", "hour": "at", "day": "on"}


class HistoryPage(Wording[History]):
    def __init__(self, result: History) -> None:
        super().__init__(result)
        self._unit = None if result.is_total else "share" if result.mean is None else result.unit
        noun = result.period or result.over.lower()
        self._period = noun if result.step == 1 or not result.period else f"{result.step} {noun}s"
        self._period = _LONG_PERIODS.get(self._period, self._period)
        self._each = f"every {self._period}" if " " in self._period else f"a{'n' * (noun == 'hour')} {noun}"

    def text(self, width: int | None) -> list[Part]:
        findings = (
            [f"{rank}. {self._name(one)}: {self._story(one)}", *self._bars(one, width)]
            for rank, one in enumerate(self.result.subgroups, 1)
        )
        overall = [] if self.result.subgroups else self._overall_bars(width)
        return paragraphs([self._opening(), self._verdict()], *findings, overall, [self._closing()])

    def topic(self) -> str:
        if self.result.target:
            return super().topic()
        return f"The number of {self.rows}" + (f", where {self.result.where}" if self.result.where else "")

    def report(self) -> Page:
        result = self.result
        cards = [
            Section(
                f"{rank}. {self._name(one)}",
                [capital(self._story(one)), self._chart(one), Sql(one.sql) if one.conditions else ""],
                "card",
            )
            for rank, one in enumerate(result.subgroups, 1)
        ]
        overall = self._drawn(
            [self._line(f"all {self.rows}", BLUE, result.series)], self._unit, self._axis_name
        )
        name = self.subject if result.positive is None else self.target_is(result.positive)
        return Page(
            f"When {name if result.target else f'the number of {self.rows}'} changed",
            [Section("", [self._opening(), Text(bold(self._verdict()))], "summary")],
            [Section("The findings", cards) if cards else "", Section(f"All {self.rows}", [overall])],
            "This report shows when and where a change happened, not what caused it.",
            self._closing(),
        )

    def _opening(self) -> str:
        result = self.result
        span = f"from {self._when(result.periods[0])} to {self._when(result.periods[-1])}"
        return f"{self.topic()}, by {self._period} {span} ({self.size(result.rows)})."

    def _verdict(self) -> str:
        result, found = self.result, len(self.result.subgroups)
        recent = (
            f" that began in the last {self._length(result.last).removeprefix('1 ')}" if result.last else ""
        )
        noun = "new change" if result.passed_over else "change"
        verdict = f"{counted(found, noun) if found else f'No {noun}'}{recent} {'stand' if found > 1 else 'stands'} out."
        return sentences(
            verdict, result.passed_over and f"Passed over {result.passed_over} already reported."
        )

    def _closing(self) -> str:
        result = self.result
        return sentences(
            result.subgroups
            and "What is expected allows for the segment's usual course, and for swings that the other "
            f"{self.rows} share. Each finding is unlikely to be chance (p < {result.alpha:g}, allowing for all the "
            "segments and dates that were tried).",
            not (result.subgroups or result.last)
            and "Only a sudden change is a finding. To see what is behind a slow one, compare two periods "
            "with --before and --after.",
            result.ending == "k" and "The list was cut. A higher -k gives more.",
            result.ending == "stopped" and "The time limit ended the search.",
        )

    def _name(self, one: Episode) -> str:
        return one.description if one.conditions else f"all {self.rows}"

    def _story(self, one: Episode) -> str:
        result, when = self.result, f"since {self._when(one.since)}"
        if one.until == one.since:
            when = f"{_PREPOSITIONS.get(result.period, 'in')} {self._when(one.since)} only"
        elif one.until:
            when = f"from {self._when(one.since)} to {self._when(one.until)} only"
        each = f" {self._each}" * (one.periods > 1)
        if one.kind != "level":
            verb = "nearly stopped" if one.is_down and one.size else one.kind
            usual = f", where {_rough(one.expected)} were expected" if one.is_down else ""
            rows = self.rows if one.conditions else "they"
            return f"{rows} {verb} coming. {capital(when)}, {_rough(one.value)}{each}{usual}."
        expected, actual = (number(level, self._unit) for level in (one.expected, one.value))
        story = f"{when}, {'down' if one.is_down else 'up'} from an expected {expected} to {actual}"
        if result.is_total:
            return f"{story}{each}."
        return f"{story}{self._stake(one)}{each}." if one.size > one.periods else f"{story}."

    def _stake(self, one: Episode) -> str:
        """A sum of means, as of ratings or temperatures, may have no meaning."""
        result, is_rate = self.result, self.result.positive is not None
        if self.is_weighted or not (is_rate or "per" in (result.target_options or ())):
            return f", in {_rough(one.size / one.periods)} {self.rows}"
        more = "more" if not one.is_down else "fewer" if is_rate else "less"
        return f", about {_rough(abs(one.excess))} {more} {self.positives if is_rate else result.target}"

    def _length(self, periods: int) -> str:
        if self._period in _LONG_PERIODS.values():
            return counted(periods, self._period)
        return counted(periods * self.result.step, self.result.period or "period")

    def _when(self, start: str) -> str:
        period = self.result.period
        if period is None:
            return start
        time = datetime.fromisoformat(start)
        if self._period == "year" and time.month == 1:
            return str(time.year)
        day = f"{time.day} {time:%B} {time.year}"
        return {"month": f"{time:%B} {time.year}", "week": f"the week of {day}", "day": day}.get(
            period, f"{time:%H:%M} on {day}"
        )

    def _window(self, one: Episode) -> range:
        periods = self.result.periods
        return range(periods.index(one.since), periods.index(one.until or periods[-1]) + 1)

    def _bars(self, one: Episode, width: int | None) -> list[str]:
        """The level less what was expected, and under it the window. A bar may stand for several periods."""
        gaps = np.array(one.series, float) - np.array(one.expected_series, float)
        window, size = self._window(one), self._periods_a_bar(width)
        edges = sorted({0, *range(window.start % size, len(gaps), size), window.stop, len(gaps)})
        bars, _ = _as_bars(np.split(gaps, edges[1:-1]))
        return [f"   {bars}  against expected", "   " + "".join(" ^"[edge in window] for edge in edges[:-1])]

    def _overall_bars(self, width: int | None) -> list[str]:
        """So that a slow rise or fall does not pass for no change at all."""
        levels, size = np.array(self.result.series, float), self._periods_a_bar(width)
        bars, axis = _as_bars(np.split(levels, range(len(levels) % size or size, len(levels), size)))
        return [f"   {bars}  {number(axis.low, self._unit)} to {number(axis.high, self._unit)}"]

    def _periods_a_bar(self, width: int | None) -> int:
        most = min(_MOST_BARS, max(10, (width or 100) - 24))
        return -(-len(self.result.periods) // most)

    def _chart(self, one: Episode) -> Chart:
        unit, name = (self._unit, self._axis_name) if one.kind == "level" else (None, self.rows)
        lines = [
            self._line("expected", GREY, one.expected_series, "dashed"),
            self._line("actual", BLUE, one.series),
        ]
        chart, window = self._drawn(lines, unit, name), self._window(one)
        for place in [window.start, *[window.stop] * bool(one.until)]:
            mark = [Point(place - 0.5, chart.y.low), Point(place - 0.5, chart.y.high)]
            chart.series.insert(
                0, Series(self._when(one.since) * (place == window.start), ORANGE, mark, marked=False)
            )
        return chart

    @property
    def _axis_name(self) -> str:
        return "total" if self.result.is_total else self.level_name

    def _line(self, name: str, colour: str, levels: list[float | None], line: str = "solid") -> Series:
        points = [Point(place, level) for place, level in enumerate(levels) if level is not None]
        return Series(name, colour, points, line, marked=False)

    def _drawn(self, lines: list[Series], unit: str | None, name: str) -> Chart:
        periods, levels = self.result.periods, [point.y for line in lines for point in line.points]
        places = np.linspace(0, len(periods) - 1, _TICKS).round().astype(int).tolist()
        shown = {"minute": slice(11, 16), "hour": slice(5, 16), "month": slice(7)}.get(
            self.result.period or "", slice(None)
        )
        ticks = [(float(place), periods[place][shown].replace("T", " ")) for place in places]
        return Chart(
            "",
            Axis(self.result.over, 0, len(periods) - 1, ticks),
            Axis.around(levels, name, unit == "share"),
            lines,
        )


def _as_bars(groups: list[np.ndarray]) -> tuple[str, Axis]:
    """One for the mean of each group, or a space if it has no level."""
    groups = [group[~np.isnan(group)] for group in groups]
    means = [float(group.mean()) for group in groups if len(group)]
    axis = Axis("", min(means), max(means), [])
    shares = (axis.share(one) if axis.high > axis.low else 0 for one in means)
    return "".join(_BARS[round(7 * next(shares))] if len(group) else " " for group in groups), axis


def _rough(amount: float) -> str:
    return number(float(f"{amount:.{3 if amount >= 1000 else 2}g}"))
