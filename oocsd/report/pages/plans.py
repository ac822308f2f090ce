"""A bump hunt as a campaign: the answer, the gains curve, the plan's rules, and the method."""

import math
from dataclasses import replace
from itertools import accumulate

from oocsd.report.charts import BLUE, GREEN, GREY, ORANGE, Axis, Chart, Point, Series
from oocsd.report.pages.sections import leak_warning
from oocsd.report.parts import Cells, Grid, Page, Part, Section, Sql, Text, bold, legend, paragraphs
from oocsd.report.wording.plans import PlansWording
from oocsd.results.plans import Choice, CurvePoint, Reach
from oocsd.text import counted, percent

_SMALL_SHARE = 0.1  # if no plan contacts more, the charts end soon after the largest, or all would be one dot


class PlansPage(PlansWording):
    def text(self, width: int | None) -> list[Part]:
        rules: list[Part] = []
        if self.featured is not None:
            rules = [self._whom(), self._rules(self.points[self.featured])]
        return paragraphs(self.answer(), [*self.terms(), self.why_featured(), self._plans()], rules)

    def report(self) -> Page:
        first, *rest = self.answer()
        is_warning = self.featured is not None and not self.points[self.featured].usable
        opening: list[Part] = [
            Section("", [Text(bold(first), style="callout warn" * is_warning), *rest], "summary"),
            legend(*self.terms()),
            leak_warning(self.result),
        ]
        sections = [Section("", self.charts(), "pair"), self._plan_section(), self._all_plans_section()]
        guide = "A plan shows where the positives are, not whether contacting them changes what they do."
        return Page(f"Whom to contact, to reach {self.positive}", opening, sections, guide, self._method())

    def charts(self) -> list[Chart]:
        """The gains curve, and with prices the profit along it."""
        most = max(map(self.share, self.points))
        across = Axis.around(
            [0, 1.2 * most if 0 < most < _SMALL_SHARE else 1],
            f"share of {self.rows} contacted",
            is_share=True,
        )
        path = [(0.0, 0.0), *self._steps(), *[(1.0, 1.0)] * (across.high >= 1)]
        up = Axis.around([0, across.high, *(y for _, y in path)], "share of positives reached", is_share=True)
        series = self._series([Point(*one) for one in path], [one.expected.capture for one in self.points])
        charts = [Chart("Positives reached", across, up, [_at_random(across.high, across.high), *series])]
        return charts + ([self._profit_chart(choice, across, path)] if (choice := self.result.choice) else [])

    def _steps(self) -> list[tuple[float, float]]:
        """Shares contacted and reached: plan by plan, or rule by rule if there is only one."""
        found = [one for one in self.points if one.boxes]
        if len(found) != 1:
            return sorted((self.share(one), one.expected.capture) for one in found)
        [one] = found
        sizes = accumulate(box.new.size / self.result.rows for box in one.boxes)
        kept = one.expected.capture / one.train.capture
        return list(zip(sizes, accumulate(kept * box.new.capture for box in one.boxes)))

    def _profit_chart(self, choice: Choice, across: Axis, path: list[tuple[float, float]]) -> Chart:
        line = [
            Point(x, choice.gain * self.all_positives * y - choice.cost * self.result.rows * x)
            for x, y in path
        ]
        at_random = choice.profit_of_everyone * across.high
        series = self._series(line, [one.profit or 0 for one in self.points])
        up = Axis.around([at_random, *(one.y for one in line)])
        for unit, name in ((1e9, "billions"), (1e6, "millions")):  # the margin has room for six digits
            if max(-up.low, up.high) >= unit:
                up = replace(up, label=name, ticks=[(at, f"{at / unit:z,.6g}") for at, _ in up.ticks])
                break
        return Chart("Expected profit", across, up, [_at_random(across.high, at_random), *series])

    def _series(self, line: list[Point], heights: list[float]) -> list[Series]:
        """The line, and on it a mark for each plan."""
        marks: dict[tuple[str, str], list[Point]] = {}
        for place, (one, height) in enumerate(zip(self.points, heights)):
            kind = ("the chosen plan", GREEN) if place == self.featured else ("other plans", BLUE)
            if one.boxes:
                hint = f"{self.size(one.expected.size)}, {counted(one.expected.positives, 'positive')}"
                mark = Point(self.share(one), height, tag=str(place + 1), hint=hint)
                marks.setdefault(kind if one.usable else ("fails on unseen data", ORANGE), []).append(mark)
        in_order = sorted(marks, key=lambda kind: kind[1] == GREEN)  # the chosen one is drawn on top
        rules = Series("", BLUE, line, marked=False)
        return [rules, *(Series(*kind, marks[kind], "none") for kind in in_order)]

    def _whom(self) -> str:
        return (
            "The plan takes those who match any rule. A line counts only those whom no earlier rule matches."
        )

    def _plan_section(self) -> Part:
        if self.featured is None:
            return ""
        point = self.points[self.featured]
        title = "The rules" + f" of plan {self.featured + 1}" * (len(self.points) > 1)
        return Section(title, [Text(self._whom(), style="lead"), self._rules(point), _sql(point)])

    def _all_plans_section(self) -> Part:
        if len(self.points) == 1:
            return ""
        others = [
            Section(f"The rules of plan {place + 1}", [one.verdict, self._rules(one), Sql(one.sql)], "fold")
            for place, one in enumerate(self.points)
            if one.boxes and place != self.featured
        ]
        return Section("All plans", [Text(self.why_featured(), style="lead"), self._plans(), *others])

    def _plans(self) -> Part:
        def row(name: str, size: int, positives: int, profit: float | None) -> Cells:
            return {
                "plan": name,
                "pureness\nasked": "",
                "contacts": f"{size:,}",
                "positives\nto expect": f"{positives:,}",
                "as a share\nof contacts": percent(positives / size if size else None),
                "as a share of\nall positives": percent(positives / self.all_positives),
                "profit\nto expect": "" if profit is None else self.money(profit),
            }

        if len(self.points) == 1:
            return ""
        rows = [
            row(
                f"{place + 1}" + " (chosen)" * (place == self.featured),
                one.expected.size,
                one.expected.positives,
                one.profit,
            )
            | {
                "pureness\nasked": percent(one.pureness),
                "holds up on\nunseen data": "yes" if one.usable else "no" if one.boxes else "none found",
            }
            for place, one in enumerate(self.points)
        ]
        if choice := self.result.choice:
            everyone = row("everyone", self.result.rows, self.all_positives, choice.profit_of_everyone)
            rows = [row("no one", 0, 0, 0), *rows, everyone]
        return Grid(rows, ["plan"], "findings")

    def _rules(self, point: CurvePoint) -> Grid:
        def row(mark: str, words: str, reach: Reach) -> Cells:
            return {
                "#": mark,
                "rule": words,
                self.rows_heading: f"{reach.size:,}",
                "positives": f"{reach.positives:,}",
                "as a share\nof contacts": percent(reach.pureness or 0),
                "as a share of\nall positives": percent(reach.capture),
            }

        rows = [row(str(rank), box.description, box.new) for rank, box in enumerate(point.boxes, 1)]
        total = row("", "Total in this table (new data may give less)", point.train)
        return Grid([*rows, total], ["rule"], "findings", has_totals=True)

    def _method(self) -> Section:
        point = self.points[self.featured or 0]
        tests = (
            f"Rules look better on the {self.rows} that they were made from than on new ones. So the search was "
            f"repeated {point.holdout.halvings} times on a random half of the data, and each time its rules were "
            "tested on the unseen half. The positives and profits to expect allow for what was lost in those tests."
        )
        terms = legend(
            "Pureness is the share of contacts who are positives, and capture is the share of all positives who are "
            "reached. Training figures are of this table. Test figures are of the unseen halves, with their standard "
            "deviation. The last column is the test capture of an ordinary decision tree, for comparison."
        )
        ceiling = (
            f"The search draws lots, so it was run {len(point.ceiling.maxima)} times. The ceiling is the best training "
            f"capture to expect from {point.ceiling.trials:,} runs, by a Gumbel distribution fitted to the runs. "
            "A ceiling close to the training capture means that searching longer would add little. "
            "A ? marks a ceiling whose fit is poor."
        )
        return Section("Method", [tests, _tests(self.points), terms, ceiling, _gumbel_chart(point)])


def _at_random(share: float, height: float) -> Series:
    return Series("contacting at random", GREY, [Point(0, 0), Point(share, height)], "dashed", marked=False)


def _sql(point: CurvePoint) -> Section:
    each = [Sql(point.sql), *(Sql(box.sql) for box in point.boxes)]
    return Section("SQL for the whole plan, and then for each rule", each, "fold")


def _tests(points: list[CurvePoint]) -> Grid:
    def spread(mean: float | None, deviation: float | None) -> str:
        plus_or_minus = "" if deviation is None else f" ±{100 * deviation:.1f}"
        return "-" if mean is None else percent(mean) + plus_or_minus

    rows: list[Cells] = [
        {
            "plan": str(rank),
            "training\npureness": spread(point.train.pureness, None),
            "test\npureness": spread(point.holdout.pureness, point.holdout.pureness_sd),
            "training\ncapture": percent(point.train.capture),
            "ceiling": percent(point.ceiling.capture) + "?" * (point.ceiling.fit == "poor"),
            "test\ncapture": spread(point.holdout.capture, point.holdout.capture_sd),
            "decision\ntree": percent(point.greedy_holdout.capture),
        }
        for rank, point in enumerate(points, 1)
    ]
    return Grid(rows)


def _gumbel_chart(point: CurvePoint) -> Part:
    fit, maxima = point.ceiling, sorted(point.ceiling.maxima)
    if not fit.scale:
        return ""
    x = Axis.around([maxima[0] - fit.scale, maxima[-1] + 2 * fit.scale], "positives reached by a run")
    steps = (x.low + (x.high - x.low) * step / 80 for step in range(81))
    curve = [Point(at, math.exp(-math.exp(min(50, (fit.location - at) / fit.scale)))) for at in steps]
    series = [
        Series("runs", BLUE, [Point(m, (n + 0.5) / len(maxima)) for n, m in enumerate(maxima)], "none"),
        Series(f"Gumbel fit ({fit.fit})", ORANGE, curve, marked=False),
    ]
    y = Axis.around([0, 1], "share of runs at or below", is_share=True)
    return Chart("How the runs of the search differ", x, y, series)
