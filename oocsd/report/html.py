"""Self-contained HTML pages. Jinja escapes every value."""

from dataclasses import replace
from functools import cache, partial
from itertools import cycle
from typing import Any

import jinja2

from oocsd import text
from oocsd.errors import UsageError
from oocsd.notes import shareable
from oocsd.report import charts, drivers, plans, tables, wording
from oocsd.report.changes import Telling
from oocsd.results.findings import Changes, Curve, Findings, Population, Subgroup

_MOST_SUBGROUPS = 1000
_COLOURS = (
    "#2563a8",
    "#e08a2c",
    "#2c9470",
    "#b8475f",
    "#7c5fb5",
    "#3fa7c4",
    "#9a7b2e",
    "#d377b4",
    "#6b9b37",
    "#50607a",
)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("oocsd.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=text.percent, number=text.number, printable=text.printable, counted=text.counted
    )
    environment.globals.update(
        wording=wording, charts=charts, drivers=drivers, plans=plans, tables=tables, shareable=shareable
    )
    return environment


def report_page(result: Population) -> str:
    if isinstance(result, Curve):
        return _templates().get_template("bump.html").render(result=result)
    if isinstance(result, Changes):
        return _templates().get_template("diff.html").render(result=result, telling=Telling(result))
    if not isinstance(result, Findings):
        raise UsageError("only subgroups, diffs and bumps have an HTML report")
    if result.keep == "drivers":
        lines = drivers.lines(result)
        colours = dict(zip((line.mark for line in lines if not line.is_nested), cycle(_COLOURS)))
        template = _templates().get_template("drivers.html")
        return template.render(
            result=result, lines=lines, colours=colours, contributions=partial(_contributions, result)
        )
    leading = replace(result, subgroups=result.subgroups[:_MOST_SUBGROUPS])
    has_levels = any(one.level is not None for one in leading.subgroups)
    return (
        _templates()
        .get_template("subgroups.html")
        .render(
            result=result,
            leading=leading,
            scale=charts.level_axis(leading) if has_levels else None,
            colours=_class_colours(leading),
            contributions=partial(_contributions, result),
        )
    )


def notebook_view(page: tables.Page) -> str:
    return _templates().get_template("notebook.html").render(page=page)


def _class_colours(findings: Findings) -> dict[str, str]:
    """The classes that the subgroups stand out for get a colour each, as far as the colours go."""
    if not wording.is_mix(findings):
        return {}
    leading = [one.label for one in findings.subgroups if one.label]
    totals = findings.totals or {}
    return dict(zip(dict.fromkeys([*leading, *sorted(totals, key=lambda label: -totals[label])]), _COLOURS))


def _contributions(findings: Findings, subgroup: Subgroup) -> list[dict[str, Any]]:
    level = (subgroup.new or subgroup).level or 0
    return [
        {
            "condition": condition.description,
            "rest": rest,
            "adds": drivers.change(level - (rest.level or 0), findings),
        }
        for condition, rest in zip(subgroup.conditions, subgroup.without or ())
    ]
