"""A bump hunt as a campaign: the plan, its rules, and the curves."""

import math

from oocsd.report.charts import BLUE, GREEN, GREY, ORANGE, Axis, Chart, Point, Series
from oocsd.report.parts import Cells, Grid, Page, Part, Section, Sql, Text, bold, sentences
from oocsd.report.wording.common import Wording
from oocsd.results.findings import Curve, CurvePoint, Reach
from oocsd.text import counted, percent


class PlansPage(Wording[Curve]):
    def text(self, width: int | None) -> list[Part]:
        points = self.result.curve
        if len(points) == 1:
            parts: list[Part] = [_plan(points[0]), points[0].verdict, self.population(), _boxes(points[0])]
        else:
            parts = [_plans(points), self.population(), ""]
            for point in points:
                parts += [sentences(_plan(point) if point.boxes else "", point.verdict), _boxes(point)]
        return [*parts, _trade_off(points), _terms(points)]

    def report(self) -> Page:
        points = self.result.curve
        cards = [_card(point, is_alone=len(points) == 1) for point in points if point.boxes]
        lead = Text(
            "Boxes may overlap. Each is shown by the rows that it adds to those above it.", style="lead"
        )
        sections = [
            _verdict(points[0]) if len(points) == 1 else Section("The plans", [_plans(points)]),
            Section("The rules", [lead, *cards]) if cards else "",
            Section("", self.charts(), "pair"),
            Section("The trade-off", [_trade_off(points)]),
        ]
        guide = (
            f"{_terms(points)} Training is what the rules hold of the rows that they were found on. "
            f"The ceiling is the best to expect there from {points[0].ceiling.trials} restarts of the search. "
            f"Test is the mean and standard deviation over {points[0].holdout.halvings} random halvings, "
            "each searched on one half and scored on the other."
        )
        title = f"Reaching {self.target_is(self.result.positive)} with a few rules"
        return Page(title, [Text(self.population(), style="lead")], sections, guide)

    def charts(self) -> list[Chart]:
        """The Gumbel fit is that of the point nearest to half pure, among those that have one."""
        points = self.result.curve
        fitted = min(points, key=lambda point: (not point.ceiling.scale, abs((point.pureness or 0) - 0.5)))
        return [_curve_chart(points), _gumbel_chart(fitted)]


def _asked(point: CurvePoint) -> str:
    if point.budget:
        return f"a budget of {counted(point.budget, 'row')}"
    return f"a pureness of {percent(point.pureness)}"


def _plan(point: CurvePoint) -> str:
    if not point.boxes:
        return f"There is no plan for {_asked(point)}."
    reach = point.expected
    return (
        f"Contact {counted(reach.size, 'row')} and expect {counted(reach.positives, 'positive')}, "
        f"which is {percent(reach.capture)} of all{'' if point.usable else ', but see the verdict'}."
    )


def _verdict(point: CurvePoint) -> Text:
    return Text(bold(_plan(point)), f" {point.verdict}", style="callout" if point.usable else "callout warn")


def _card(point: CurvePoint, is_alone: bool) -> Section:
    sql = Section(
        "SQL for the union, and for each box",
        [Sql(point.sql), *(Sql(box.sql) for box in point.boxes)],
        "fold",
    )
    if is_alone:
        return Section("", [_boxes(point), sql], "card")
    return Section(f"For {_asked(point)}", [_verdict(point), _boxes(point), sql], "card")


def _terms(points: list[CurvePoint]) -> str:
    return sentences(
        "Pureness is the share of the rows reached that are positive, and capture the share of all positives reached.",
        "A ? marks a ceiling whose Gumbel fit is poor."
        * any(point.ceiling.fit == "poor" for point in points),
    )


def _plans(points: list[CurvePoint]) -> Grid:
    rows: list[Cells] = [
        {
            "for a\npureness of": percent(point.pureness or 0),
            "contact\nrows": f"{point.expected.size:,}" if point.boxes else "-",
            "expect\npositives": f"{point.expected.positives:,}" if point.boxes else "-",
            "share of all\npositives": percent(point.expected.capture) if point.boxes else "-",
            "boxes": str(len(point.boxes)),
            "holds on\nunseen rows": "yes" if point.usable else "no",
        }
        for point in points
    ]
    return Grid(rows)


def _boxes(point: CurvePoint) -> Grid:
    def row(mark: str, words: str, reach: Reach) -> Cells:
        return {
            "#": mark,
            "box": words,
            "rows it adds": f"{reach.size:,}",
            "positives": f"{reach.positives:,}",
            "pureness": percent(reach.pureness or 0),
            "capture": percent(reach.capture),
        }

    rows = [row(str(rank), box.description, box.new) for rank, box in enumerate(point.boxes, 1)]
    return Grid(rows and [*rows, row("", "Total, on this table", point.train)], ["box"], has_totals=True)


def _trade_off(points: list[CurvePoint]) -> Grid:
    def spread(mean: float | None, deviation: float | None) -> str:
        plus_or_minus = "" if deviation is None else f" ±{100 * deviation:.1f}"
        return "-" if mean is None else percent(mean) + plus_or_minus

    rows: list[Cells] = [
        {
            "budget": f"{point.budget:,}" if point.budget else "",
            "asked\npureness": percent(point.pureness),
            "training\npureness": spread(point.train.pureness, None),
            "test\npureness": spread(point.holdout.pureness, point.holdout.pureness_sd),
            "training\ncapture": percent(point.train.capture),
            "ceiling": percent(point.ceiling.capture) + "?" * (point.ceiling.fit == "poor"),
            "test\ncapture": spread(point.holdout.capture, point.holdout.capture_sd),
            "greedy\ntree": percent(point.greedy_holdout.capture),
        }
        for point in points
    ]
    return Grid(rows)


def _curve_chart(points: list[CurvePoint]) -> Chart:
    """A budget's point stands at the pureness that it is expected to give."""
    placed = [(point.pureness or point.expected.pureness or 0, point) for point in points]
    tests = [(x, point.holdout.capture, point.holdout.capture_sd) for x, point in placed]
    series = [
        Series("ceiling", ORANGE, [Point(x, point.ceiling.capture) for x, point in placed], "dashed"),
        Series("training", BLUE, [Point(x, point.train.capture) for x, point in placed]),
        Series("test", GREEN, [Point(x, y, (y - deviation, y + deviation)) for x, y, deviation in tests]),
        Series(
            "greedy tree, test", GREY, [Point(x, one.greedy_holdout.capture) for x, one in placed], "dashed"
        ),
    ]
    across = Axis.around([0, *(min(1, x + 0.01) for x, _ in placed)], "pureness", is_share=True)
    return Chart("Capture against pureness", across, Axis.around([0, 1], "capture", is_share=True), series)


def _gumbel_chart(point: CurvePoint) -> Chart:
    fit, maxima = point.ceiling, sorted(point.ceiling.maxima)
    x = Axis.around([maxima[0] - fit.scale, maxima[-1] + 2 * fit.scale], "positives captured by a restart")
    series = [
        Series("restarts", BLUE, [Point(m, (n + 0.5) / len(maxima)) for n, m in enumerate(maxima)], "none")
    ]
    if fit.scale:
        steps = (x.low + (x.high - x.low) * step / 80 for step in range(81))
        curve = [Point(at, math.exp(-math.exp(min(50, (fit.location - at) / fit.scale)))) for at in steps]
        series.append(Series(f"Gumbel fit ({fit.fit})", ORANGE, curve, marked=False))
    y = Axis.around([0, 1], "share of restarts at or below", is_share=True)
    return Chart(f"Restarts for {_asked(point)}", x, y, series)
