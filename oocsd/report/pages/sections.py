"""The sections and cells that several kinds of list share."""

from collections.abc import Mapping, Sequence

from oocsd.report.parts import Cells, Grid, Part, Section, Span, Sql, Text, bold, legend
from oocsd.report.wording.common import FindingsWording, level, p_value
from oocsd.results.findings import Change, Changes, Findings, Subgroup


def leak_warning(result: Findings | Changes, consequence: str) -> Part:
    if not result.leaks:
        return ""
    rest = f" alone all but determines {result.target}{consequence}. The notes say how to leave it out."
    return Text(bold(result.leaks[0]), rest, style="callout warn")


def name_cell(rank: int, description: str, is_doubtful: bool, kind: str = "") -> Text:
    """It links to the finding's card."""
    tags = Span(kind, "tag"), Span("could be chance" if is_doubtful else "", "tag warn")
    return Text(Span(description, link=f"finding-{rank}"), *tags)


def card(rank: int, mark: Span, description: str, parts: Sequence[Part]) -> Section:
    return Section(Text(mark, f" {description}"), parts, "card", f"finding-{rank}")


def conditions_grid(words: FindingsWording, one: Subgroup) -> Part:
    """What each condition contributes."""
    own = (one.new or one).level or 0
    rows: list[Cells] = [
        {
            "Condition": condition.description,
            "Rows without it": f"{without.size:,}",
            f"{words.level_name.capitalize()} without it": level(without),
            "It adds": bold(words.change(own - (without.level or 0))),
        }
        for condition, without in zip(one.conditions, one.without or ())
    ]
    return Grid(rows, ["Condition"]) if rows else ""


def method_and_sql(
    method: Part, reading: str, selects: str, marked: Mapping[str, Subgroup | Change]
) -> Section:
    """Findings that were saved have no `method`, and get just the `reading` of their tests."""
    parts = [method or f"These findings were made earlier, and are scored here in their order. {reading}"]
    if marked:
        parts += [
            legend(f"Each predicate is for DuckDB, and selects {selects}. Likely ranges are 95% intervals.")
        ]
    for mark, one in marked.items():
        p = "" if one.p_value is None else f"p {'= ' * (one.p_value >= 0.001)}{p_value(one)}"
        parts += [Section(Text(f"{mark}. {one.description} ", Span(p, "soft")), [Sql(one.sql)], "predicate")]
    return Section("Method and SQL", parts)
