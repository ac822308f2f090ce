"""A bump hunt as a campaign: the plan, its rules, and the curves."""

from collections.abc import Callable

from oocsd.report import wording
from oocsd.report.tables import Grid, Page, grid
from oocsd.results.findings import Curve, CurvePoint, Reach
from oocsd.text import counted, percent

_FIGURES: dict[str, Callable[[Reach], str]] = {
    "rows it adds": lambda reach: f"{reach.size:,}",
    "positives": lambda reach: f"{reach.positives:,}",
    "pureness": lambda reach: percent(reach.pureness or 0),
    "capture": lambda reach: percent(reach.capture),
}


def asked(point: CurvePoint) -> str:
    return (
        f"a budget of {counted(point.budget, 'row')}"
        if point.budget
        else f"a pureness of {percent(point.pureness or 0)}"
    )


def plan(point: CurvePoint) -> str:
    if not point.boxes:
        return f"There is no plan for {asked(point)}."
    reach = point.expected
    return (
        f"Contact {counted(reach.size, 'row')} and expect {counted(reach.positives, 'positive')}, "
        f"which is {percent(reach.capture)} of all{'' if point.usable else ', but see the verdict'}."
    )


def plan_grid(curve: Curve) -> Grid:
    def if_any(cell: Callable[[Reach], str]) -> Callable[[CurvePoint], str]:
        return lambda point: cell(point.expected) if point.boxes else "-"

    columns: dict[str, Callable[[CurvePoint], str]] = {
        "for a\npureness of": lambda point: percent(point.pureness or 0),
        "contact\nrows": if_any(_FIGURES["rows it adds"]),
        "expect\npositives": if_any(_FIGURES["positives"]),
        "share of all\npositives": if_any(_FIGURES["capture"]),
        "boxes": lambda point: str(len(point.boxes)),
        "holds on\nunseen rows": lambda point: "yes" if point.usable else "no",
    }
    return grid(curve.curve, columns)


def box_grid(point: CurvePoint) -> Grid:
    named = [(str(number), box.description, box.new) for number, box in enumerate(point.boxes, 1)]
    totals = [("", "Total, on this table", point.train)] if point.boxes else []
    rows = [
        [number, words, *(cell(reach) for cell in _FIGURES.values())]
        for number, words, reach in named + totals
    ]
    return Grid(["#", "box", *_FIGURES], rows, text_columns=(1,), has_totals=True)


def curve_grid(curve: Curve) -> Grid:
    def spread(mean: float | None, deviation: float | None) -> str:
        return (
            "-" if mean is None else percent(mean) + ("" if deviation is None else f" ±{100 * deviation:.1f}")
        )

    columns: dict[str, Callable[[CurvePoint], str]] = {
        "budget": lambda point: f"{point.budget:,}" if point.budget else "",
        "asked\npureness": lambda point: percent(point.pureness) if point.pureness else "",
        "training\npureness": lambda point: spread(point.train.pureness, None),
        "test\npureness": lambda point: spread(point.holdout.pureness, point.holdout.pureness_sd),
        "training\ncapture": lambda point: percent(point.train.capture),
        "ceiling": lambda point: (
            percent(point.ceiling.capture) + ("?" if point.ceiling.fit == "poor" else "")
        ),
        "test\ncapture": lambda point: spread(point.holdout.capture, point.holdout.capture_sd),
        "greedy\ntree": lambda point: percent(point.greedy_holdout.capture),
    }
    return grid(curve.curve, columns)


def legend(curve: Curve) -> str:
    is_doubtful = any(point.ceiling.fit == "poor" for point in curve.curve)
    return (
        "Pureness is the share of the rows reached that are positive, and capture the share of all positives reached."
        + (" A ? marks a ceiling whose Gumbel fit is poor." if is_doubtful else "")
    )


def page(curve: Curve, width: int | None) -> Page:
    if len(curve.curve) == 1:
        [point] = curve.curve
        parts: Page = [plan(point), point.verdict, wording.population(curve), box_grid(point)]
    else:
        parts = [plan_grid(curve), wording.population(curve), ""]
        for point in curve.curve:
            parts += [f"{plan(point)} {point.verdict}" if point.boxes else point.verdict, box_grid(point)]
    return [*parts, curve_grid(curve), legend(curve)]
