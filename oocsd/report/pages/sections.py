"""The sections and cells that several kinds of list share."""

from collections.abc import Mapping, Sequence

from oocsd.columns.conditions import describe
from oocsd.report.parts import Cells, Grid, Part, Section, Span, Sql, Text, bold, legend
from oocsd.report.wording.common import FindingsWording, level, p_value
from oocsd.results.findings import Change, Changes, Findings, Subgroup
from oocsd.results.plans import Curve


def leak_warning(result: Findings | Changes | Curve) -> Part:
    if not result.leaks:
        return ""
    rest = (
        f" all but gives {result.target} away, which hides everything else. If that column is made from the target, "
        "or is known only afterwards, this report has little to act on. The notes say how to leave the column out."
    )
    return Text(bold(result.leaks[0]), rest, style="callout warn")


def growth_warning(result: Findings | Changes) -> Part:
    if not result.growing:
        return ""
    rest = (
        " grows with the time at risk, so its low values go with early events, even if it has no effect. "
        "Rely on it only if it was known at the start. The notes say how to leave it out."
    )
    return Text(bold(result.growing[0]), rest, style="callout warn")


def name_cell(
    rank: int, description: str, is_doubtful: bool, kind: str = "", prefix: str = "", rule: str = ""
) -> Text:
    """It links to the finding's card. With its `rule`, `explore` can go inside it, edit it and pin it."""
    tags = Span(kind, "tag"), Span("could be chance" if is_doubtful else "", "tag warn")
    return Text(Span(description, link=f"finding-{prefix}{rank}", rule=rule), *tags)


def card(rank: int, mark: Span, description: str, parts: Sequence[Part], prefix: str = "") -> Section:
    return Section(Text(mark, f" {description}"), parts, "card", f"finding-{prefix}{rank}")


def conditions_grid(words: FindingsWording, one: Subgroup) -> Part:
    """What each condition contributes."""
    heading = "With one condition fewer"
    rows: list[Cells] = [
        {
            heading: describe([kept for kept in one.conditions if kept is not condition]),
            words.rows_heading: f"{without.size:,}",
            words.level_name: level(without),
        }
        for condition, without in zip(one.conditions, one.without or ())
    ]
    return Grid(rows, [heading]) if rows else ""


def method_and_sql(
    method: Sequence[Part], reading: str, selects: str, marked: Mapping[str, Subgroup | Change]
) -> Section:
    """Findings that were saved have no `method`, and get just the `reading` of their tests."""
    parts = [*method] or [f"These findings were made earlier, and are checked here on this data. {reading}"]
    if marked:
        parts += [legend(f"A likely range is a 95% interval. The SQL is for DuckDB, and selects {selects}.")]
    for mark, one in marked.items():
        p = "" if one.p_value is None else f"p {'= ' * (one.p_value >= 0.001)}{p_value(one)}"
        parts += [Section(Text(f"{mark}. {one.description} ", Span(p, "soft")), [Sql(one.sql)], "predicate")]
    return Section("Method and SQL", parts)
