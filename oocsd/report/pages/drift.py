"""How old and new rows differ."""

from oocsd.columns.conditions import in_full, shown
from oocsd.report.charts import BLUE, GREY, Axis
from oocsd.report.pages.sections import card, name_cell
from oocsd.report.parts import (
    Cells,
    Grid,
    Page,
    Part,
    Section,
    Span,
    Sql,
    Text,
    bold,
    legend,
    paragraphs,
    sentences,
    side_by_side,
)
from oocsd.report.wording.common import Wording, cut_short
from oocsd.results.drift import BothShares, Drift, Shift, SideShare
from oocsd.text import counted, joined, percent

_MOST_NAMES = 8
_NARROW = 80  # on a narrower screen, the figures share a column
_ALIKE = 0.2  # a new label within so much of a vanished one's share may be its new name
_ALL = 0.9  # a threshold whose share moves so far parts the sides


class DriftPage(Wording[Drift]):
    def text(self, width: int | None) -> list[Part]:
        found = self.result.subgroups
        stories = [f"{rank}. {story}" for rank, one in enumerate(found, 1) if (story := self._story(one))]
        table = [self._table(is_narrow=(width or _NARROW) < _NARROW)] if found else []
        return [self._headline(), self._verdict(), *table, *paragraphs(stories, [self._closing()])]

    def report(self) -> Page:
        result = self.result
        summary = Section("", [self._headline(), Text(bold(self._verdict()))], "summary")
        cards = [self._card(*pair) for pair in enumerate(result.subgroups, 1)]
        sections = [Section("What changed", [self._table(is_linked=True)]), Section("The findings", cards)]
        return Page(
            f"How {result.after.name} differs from {result.before.name}",
            [summary],
            sections if cards else [],
            f"This report shows how the {self.rows} differ, not why.",
            Section(
                "Method", [self._closing(), f"The columns compared: {', '.join(result.compared) or 'none'}."]
            ),
        )

    def _headline(self) -> str:
        before, after, where = self.result.before, self.result.after, self.result.where
        sides = " ".join(
            f"{word}: {self.size(one.rows)}{f' of {one.name}' * (one.name != word.lower())}."
            if one.where is None
            else f"{word}: {self.size(one.rows)} with {one.name}."
            for word, one in (("Old", before), ("New", after))
        )
        return sentences(sides, where and f"Both are where {where}.")

    def _verdict(self) -> str:
        names = dict.fromkeys(
            own.column for one in self.result.subgroups for own in one.conditions if own.feature in one.bands
        )
        if names:
            return f"The new {self.rows} differ from the old in {joined(list(names), _MOST_NAMES)}."
        if self.result.ending == "stopped":
            return "The search did not finish."
        return f"No drift was found in {counted(len(self.result.compared), 'column')}."

    def _closing(self) -> str:
        result = self.result
        return sentences(
            result.subgroups
            and f"Each finding is unlikely to be chance (p < {result.alpha:g}, allowing for all that were tried).",
            result.unit_column
            and f"The tests count each {result.unit_column} as one case. --no-unit turns that off.",
            cut_short(result),
            result.passed_over
            and f"Passed over {joined(result.passed_over, _MOST_NAMES)}: new {self.rows} are bound to have new "
            "dates, counters and keys.",
        )

    def _table(self, is_linked: bool = False, is_narrow: bool = False) -> Grid:
        rows: list[Cells] = [
            {
                "#": str(rank),
                "finding": name_cell(rank, one.description, False, rule=in_full([one.conditions]))
                if is_linked
                else one.description,
                **side_by_side(
                    {"change": _kind(one)}
                    | {
                        f"{side} {self.rows}": f"{own.rows:,} ({percent(own.share)})"
                        for side, own in _sides(one)
                    },
                    is_narrow,
                ),
            }
            for rank, one in enumerate(self.result.subgroups, 1)
        ]
        return Grid(rows, ["finding", "change"])

    def _story(self, one: Shift) -> str:
        """What its line in the table does not say."""
        first = one.conditions[0]
        if one.group:
            old, new = (
                percent(own.rows / whole.rows) if whole.rows else "none"
                for own, whole in ((one.before, one.group.before), (one.after, one.group.after))
            )
            return (
                f"Where {one.group.description}, {first.column} is missing in {old} of the old {self.rows} and "
                f"{new} of the new."
            )
        for side, own in _sides(one):
            if one.kind == "missing" and own.share == 1:
                fate = f"The column may have been {'dropped' if side == 'new' else 'added'} or renamed."
                return f"The {side} {self.rows} have no {first.column} at all. {fate}"
        if one.medians:
            return sentences(
                "The median of {} went from about {} to {}.".format(first.column, *one.medians),
                abs(one.change) >= _ALL and "Old and new values hardly overlap, as after a change of unit.",
            )
        for other in self.result.subgroups if one.kind == "new" else ():
            gone = other.conditions[0]
            if (
                other.kind == "vanished"
                and gone.column == first.column
                and abs(one.change + other.change) <= _ALIKE * one.change
            ):
                if first.op == gone.op == "=":
                    return f"{shown(first.value, first.kind)} may be a new name for {shown(gone.value, gone.kind)}."
                return f"The labels of {first.column} may have been renamed."
        return ""

    def _card(self, rank: int, one: Shift) -> Section:
        old, new = (
            f"{percent(own.share)} of the {side} {self.rows} ({own.rows:,})" for side, own in _sides(one)
        )
        charts = [Section(name, [self._bands(bands)], "profile") for name, bands in one.bands.items()]
        among = len(one.conditions) > 1 and legend(
            f"Each chart has only the {self.rows} that meet the other conditions, as shares of all {self.rows}."
        )
        parts: list[Part] = [
            sentences(f"This holds for {old}, and for {new}.", self._story(one)),
            Section("", charts, "profiles"),
            among or "",
            Sql(one.sql),
        ]
        return card(rank, Span(str(rank), "mark", BLUE), one.description, parts)

    def _bands(self, bands: list[BothShares]) -> Grid:
        axis = Axis.from_zero(own.share for one in bands for _, own in _sides(one))
        rows: list[Cells] = [
            {
                "_band": one.description,
                "old": percent(one.before.share),
                "_old": axis.bar(0, one.before.share, GREY),
                "new": percent(one.after.share),
                "_new": axis.bar(0, one.after.share, BLUE),
            }
            for one in bands
        ]
        return Grid(rows, ["_band"])


def _sides(one: BothShares) -> list[tuple[str, SideShare]]:
    return [("old", one.before), ("new", one.after)]


def _kind(one: Shift) -> str:
    if one.kind in ("new", "vanished"):
        first = one.conditions[0]
        return f"{one.kind} {'tag' if first.is_on_tag else 'labels' if first.op == 'in' else 'label'}"
    if one.kind == "missing":
        return "more missing" if one.change > 0 else "less missing"
    return "more common" if one.change > 0 else "less common"
