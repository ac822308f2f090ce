"""The rules that a user wrote, from `check`."""

import re
import textwrap
from collections.abc import Iterator

from oocsd.report.pages.sections import card
from oocsd.report.pages.subgroups import SubgroupsPage
from oocsd.report.parts import Cells, Grid, Page, Part, Section, Span, Sql, Text, paragraphs, plain, sentences
from oocsd.report.wording.common import interval, level, p_value
from oocsd.results.findings import Figures, Subgroup
from oocsd.text import capital, joined, percent

_RULE_WIDTH = 40  # leaves a page room for the figures
_NEARLY_ALL = 0.99  # of a rule's rows; the few without others like them are then not worth a word


class ChecksPage(SubgroupsPage):
    @property
    def title(self) -> str:
        return f"Rules checked against {self.explained}"

    def text(self, width: int | None) -> Iterator[Part]:
        ranked = list(enumerate(self.result.subgroups, 1))
        rows = [row for pair in ranked for row in self._rows(*pair)]
        verdicts = [f"{rank}. " * (len(ranked) > 1) + self._verdict(one) for rank, one in ranked]
        yield from paragraphs([self.population(), Grid(rows, ["rule"])], verdicts, [self._terms()])

    def figures(self) -> list[Part]:
        """Of the first rule, for a narrow place that already shows it."""
        one = self.result.subgroups[0]
        own, *others = self._rows(1, one)
        rows = [{"_rule": "this rule", **self._figures(one)}]
        rows += [{"_rule": " ".join(plain(row.pop("rule"), " ").split()), **row} for row in others]
        likely = own["95% interval"] and f"The likely range is {own['95% interval']}."
        return [Grid(rows, ["_rule"]), sentences(self._verdict(one), likely)]

    def report(self) -> Page:
        ranked = list(enumerate(self._shown, 1))
        sections = [
            Section("Rules", [self._table(), self._legend()]),
            Section("Each rule", [self._card(*pair) for pair in ranked]),
        ]
        return Page(
            self.title, [Text(self.population(), style="lead")], sections, f"{self._terms()} {self.guide}"
        )

    def _rows(self, rank: int, one: Subgroup) -> Iterator[Cells]:
        """Its own, and one for the rule without each condition."""
        is_long = len(one.description) > _RULE_WIDTH
        name = _wrapped(re.split(" (?=and )", one.description) if is_long else [one.description])
        judged = {"expected": self.amount(one.expected), "p": p_value(one)}
        yield {"#": str(rank), "rule": name, **self._figures(one), "95% interval": interval(one), **judged}
        for condition, without in zip(one.conditions, one.without or ()):
            yield {"rule": _wrapped([f"  without {condition.description}"]), **self._figures(without)}

    def _figures(self, one: Figures) -> Cells:
        return {
            self.rows_heading: f"{one.size:,}",
            "share": percent(one.share),
            **self.value_cells(one),
            "class": (self.is_mix and one.label) or "",
            self.level_name: level(one),
        }

    def _verdict(self, one: Subgroup) -> str:
        if not 0 < one.size < self.result.rows:
            return f"{'All' if one.size else 'No'} {self.rows} match, so there is nothing to compare."
        if one.level is None:
            return f"Its {self.rows} have no {self.measure}."
        measure = f"rate of {self.target_is(one.label)}" if self.is_mix else self.measure
        own, yardstick, opening, rest = one.level, one.baseline, f"Its {measure}", "overall"
        if one.matched:
            given = joined(self.result.given or (), 6)
            if one.matched.level is None:
                return f"No other {self.rows} are like these in {given}, so there is nothing to compare."
            own, yardstick, rest = one.matched.level, one.expected, "expected"
            opening = f"With {given} held fixed, its {measure}"
            if one.matched.size < _NEARLY_ALL * one.size:
                opening = (
                    f"Only {one.matched.size:,} of its {self.rows} can be compared with others that are alike "
                    f"in {given}. There, its {measure}"
                )
        way = "lower" if own < (yardstick or 0) else "higher"
        verdict = f"That is {way} than chance would explain." if one.significant else "That could be chance."
        return f"{opening} is {self.amount(own)}, against {self.amount(yardstick)} {rest}. {verdict}"

    def _terms(self) -> str:
        result, count = self.result, self.result.hypotheses or 0
        return sentences(
            result.given
            and f"Expected is the {self.measure} of the other {self.rows}, weighted to the rule's mix of "
            f"{joined(result.given, 6)}.",
            count > 0
            and f"A ? marks p > {result.alpha:g}"
            + f", after Holm's correction for {count} rules" * (count > 1)
            + ".",
            count > 0 and "The test holds for a rule that you chose before looking at this data.",
        )

    def _card(self, rank: int, one: Subgroup) -> Section:
        _, *others = self._rows(rank, one)
        heading = "With one condition fewer"
        rows = [{heading: capital(" ".join(plain(row.pop("rule"), " ").split())), **row} for row in others]
        parts: list[Part] = [self._verdict(one), Grid(rows, [heading]) if rows else "", Sql(one.sql)]
        return card(rank, Span(str(rank), "number"), one.description, parts)


def _wrapped(lines: list[str]) -> Text:
    parts = (
        textwrap.wrap(one, _RULE_WIDTH, subsequent_indent=" " * 4, break_on_hyphens=False) for one in lines
    )
    return Text(*(part for own in parts for part in own))
