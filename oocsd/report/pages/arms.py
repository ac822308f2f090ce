"""Several arms, each against the control."""

from dataclasses import replace

from oocsd.report.pages.changes import ChangesPage
from oocsd.report.parts import Cells, Grid, Page, Part, Section, paragraphs
from oocsd.report.wording.common import Wording
from oocsd.results.findings import Arms
from oocsd.text import counted


class ArmsPage(Wording[Arms]):
    def __init__(self, result: Arms) -> None:
        super().__init__(result)
        self._pages = {
            arm: ChangesPage(one, f"{place}-") for place, (arm, one) in enumerate(result.arms.items(), 1)
        }

    def text(self, width: int | None) -> list[Part]:
        arms = ([f"{page.result.after.name}:", *page.body(width)] for page in self._pages.values())
        return paragraphs(self._opening(), *arms, [next(iter(self._pages.values())).caution()])

    def report(self) -> Page:
        reports = [(page.result.after.name, page.report()) for page in self._pages.values()]
        sections = [Section(name, [*one.opening, *one.sections, one.appendix]) for name, one in reports]
        first = reports[0][1]
        return replace(
            first, opening=[Section("", self._opening(), "summary")], sections=sections, appendix=""
        )

    def _opening(self) -> list[Part]:
        pages = list(self._pages.values())
        first, control = pages[0], pages[0].result.before
        rows: list[Cells] = [
            {
                "arm": control.name,
                self.rows_heading: f"{control.rows:,}",
                first.quantile_name: first.at_quantile(control.at_quantile),
                first.level_name: first.level(control),
            }
        ]
        rows += [
            {
                "arm": page.result.after.name,
                self.rows_heading: f"{page.result.after.rows:,}",
                page.quantile_name: page.at_quantile(page.result.after.at_quantile),
                page.level_name: page.level(page.result.after),
                page.change_name: page.points(page.result.change, "whole"),
                "95% interval": page.interval(page.whole, "whole"),
            }
            for page in pages
        ]
        arms = counted(len(pages), "arm")
        return [
            f"{first.topic()}, in {arms} against {control.name}. The tests allow for all of them.",
            Grid(rows, ["arm"]),
        ]
