"""A ranked list of subgroups, which may overlap: `--keep diverse`, `improving` or `all`."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from oocsd.report.charts import BLUE, GREY, ORANGE, PALE, PALETTE, Axis, Bar, Block, Chart, Point, Series
from oocsd.report.pages.sections import card, conditions_grid, name_cell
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
    sentences,
    side_by_side,
)
from oocsd.report.wording.common import FindingsWording, interval, level, p_value
from oocsd.results.findings import Subgroup
from oocsd.text import capital, counted, number, percent

_MOST_ROWS = 1000  # of a report. A terminal gets a longer list in tables of so many, to bound their memory
_WIDE_COLUMNS = 125  # of a terminal that has room for every figure side by side
_CLASSES_SHOWN = 2  # more would not fit a line
_RANKS_TAGGED = 20  # in the chart


class SubgroupsPage(FindingsWording):
    def text(self, width: int | None) -> Iterator[Part]:
        yield from (self.population(), self._method())
        subgroups, is_narrow = self.result.subgroups, width is not None and width < _WIDE_COLUMNS
        for start in range(0, len(subgroups), _MOST_ROWS):
            ranked = enumerate(subgroups[start : start + _MOST_ROWS], start + 1)
            yield Grid(
                [self._text_row(*pair, is_narrow) for pair in ranked], ["subgroup", "classes (overall)"]
            )
        yield from filter(None, [self._terms(), self.chance()])

    def report(self) -> Page:
        sections = []
        if ranked := list(enumerate(self._shown, 1)):
            sections = [
                self._leader(),
                Section("Findings", [self._table(), self._legend()]),
                Section("", [self._size_chart(), self._overlaps()], "pair"),
                Section("What each condition contributes", [self._card(*pair) for pair in ranked]),
            ]
        guide = f"{self._terms()} {self.guide}"
        return Page(
            self.title, [Text(f"{self.population()} {self._method()}", style="lead")], sections, guide
        )

    def _terms(self) -> str:
        subgroups = self.result.subgroups
        return sentences(
            any(one.lift for one in subgroups)
            and f"Lift is a subgroup's {self.measure} divided by the overall one.",
            any(one.quality for one in subgroups)
            and "Quality is higher for subgroups that are both unusual and large.",
        )

    def _method(self) -> str:
        result, search, count = self.result, self.result.search, len(self.result.subgroups)
        if search is None:
            return f"This is how the {counted(count, 'saved rule')} fare{'s' * (count == 1)} on this data."
        if not count and result.min_size:
            least = self.size(result.min_size)
            return f"No subgroup of at least {least} was found. A lower --min-size may find some."
        if not count:
            is_proved = search.exact and result.keep != "all"
            return f"No subgroup {self.beyond} the whole table." if is_proved else "No subgroup was found."
        kind = {
            "diverse": "Near copies of a better one are left out.",
            "improving": "Each beats every rule made of fewer of its conditions.",
        }.get(result.keep or "")
        quality = (
            f"{result.direction} {self.measure}"
            if result.quality == "mean"
            else f"quality ({result.quality})"
        )
        found = "subgroup" if count == 1 else counted(count, "subgroup")
        return sentences(
            f"The best {found} of up to {counted(search.depth, 'condition')}, ranked by {quality}.",
            count > 1 and kind,
            "The search proved that there is no better list." if search.exact else "A better list may exist.",
        )

    def _text_row(self, rank: int, one: Subgroup, is_narrow: bool) -> Cells:
        name, is_union = self.level_name, one.boxes is not None
        levels = side_by_side({name: level(one), "95% interval": interval(one)}, is_narrow)
        return {
            "#": str(rank),
            "subgroup": Text(*re.split(" (?=and )", one.description)) if is_narrow else one.description,
            **side_by_side({self.rows_heading: f"{one.size:,}", "share": percent(one.share)}, is_narrow),
            **self.value_cells(one),
            **({"classes (overall)": self._classes_in_excess(one)} if self.is_mix else levels),
            "lift": _lift(one),
            "quality": number(one.quality),
            "capture": percent(one.capture) if is_union else "",
            f"held-out\n{name}": level(one.holdout),
            "earlier\nshare": percent(one.earlier.share) if one.earlier else "",
            f"earlier\n{name}": level(one.earlier),
            "earlier\ncapture": percent(one.earlier.capture or 0) if one.earlier and is_union else "",
            "p": p_value(one),
        }

    def _classes_in_excess(self, one: Subgroup) -> Text:
        """The first few, each with its share here and in the table."""
        counts, totals, rows = one.counts or {}, self.result.totals or {}, self.result.rows
        lack = {label: one.size * totals[label] - counts[label] * rows for label in counts}
        labels = [label for label in sorted(lack, key=lack.__getitem__)[:_CLASSES_SHOWN] if lack[label] < 0]
        return Text(
            *(f"{label} {counts[label] / one.size:.0%} ({totals[label] / rows:.0%})" for label in labels)
        )

    @cached_property
    def _shown(self) -> list[Subgroup]:
        return self.result.subgroups[:_MOST_ROWS]

    @cached_property
    def _axis(self) -> Axis | None:
        """Wide enough for every rate or mean, and for the intervals unless one would squash the rest."""
        if all(one.level is None for one in self._shown):
            return None
        result = self.result
        levels = [value for one in self._shown for value in (one.level, one.baseline) if value is not None]
        low, high = 2 * min(levels) - max(levels), 2 * max(levels) - min(levels)
        levels += [end for one in self._shown for end in one.interval or () if low <= end <= high]
        if result.mean is None:
            label = "share of the class that stands out" if self.is_mix else self.target_is(result.positive)
            return Axis.around([0, *levels], label, is_share=True)
        label = f"mean {self.subject}" if self.level_name == "mean" else self.subject
        label += " in seconds" if result.unit == "seconds" else ""
        return Axis.around(levels, label, result.unit == "share")

    @cached_property
    def _colours(self) -> dict[str, str]:
        """The classes that the subgroups stand out for get a colour each, as far as the colours go."""
        totals = self.result.totals or {}
        leading = [one.label for one in self._shown if one.label]
        labels = dict.fromkeys([*leading, *sorted(totals, key=lambda label: -totals[label])])
        return dict(zip(labels, PALETTE)) if self.is_mix else {}

    def _leader(self) -> Part:
        best = self._shown[0]
        if best.level is None:
            return ""
        if not best.significant:
            return Text(self.chance(), style="callout warn")
        rest = f": {self.contrast(best)}. {self.chance()}"
        return Text("The leading finding is ", bold(best.description), rest, style="callout")

    def _table(self) -> Grid:
        result, name = self.result, self.level_name.capitalize()
        heading = "Class that stands out" if self.is_mix else name
        picture = "Class mix" if self.is_mix else "Against the whole table"

        def row(rank: int, one: Subgroup) -> Cells:
            label, held = Span((self.is_mix and one.label) or "", "small label"), one.holdout
            return {
                "#": Text(str(rank), key=rank),
                "Subgroup": name_cell(rank, one.description, one.significant is False),
                capital(self.rows_heading): Text(
                    f"{one.size:,}", Span(percent(one.share), "small"), key=one.size
                ),
                self.quantile_name: Text(value, key=one.value)
                if (value := self.at_quantile(one.value))
                else "",
                heading: Text(
                    label, bold(level(one)), Span(interval(one), "small"), key=one.level, label=name
                ),
                picture: self._picture(one),
                "Held out": Text(level(held), Span(interval(held), "small"), key=held.level) if held else "",
                "Expected": Text(self.amount(one.expected), key=one.expected),
                "Lift": Text(_lift(one), key=one.lift),
                "Quality": Text(number(one.quality), key=one.quality),
                "p": Text(p_value(one), key=one.p_value),
            }

        rows = [row(*pair) for pair in enumerate(self._shown, 1)]
        if self.is_mix:
            mix = self._mix_bar(result.totals or {}, result.rows)
            rows.append(
                {"Subgroup": "Whole table", capital(self.rows_heading): f"{result.rows:,}", picture: mix}
            )
        return Grid(rows, ["Subgroup"], "findings sortable", has_totals=self.is_mix)

    def _picture(self, one: Subgroup) -> Bar | str:
        if one.level is None or one.baseline is None or not (axis := self._axis):
            return ""
        if self.is_mix:
            return self._mix_bar(one.counts or {}, one.size)
        blocks = [axis.block(one.level, one.baseline, style="fill")]
        blocks += [axis.block(*one.interval, style="whisker")] if one.interval else []
        blocks += [axis.block(one.baseline, style="baseline"), axis.block(one.level, style="dot")]
        return Bar("lead-over", blocks)

    def _mix_bar(self, counts: Mapping[str, int], size: int) -> Bar:
        shares = ((label, counts.get(label, 0) / size, colour) for label, colour in self._colours.items())
        blocks = (Block(share, colour, hint=f"{label}: {percent(share)}") for label, share, colour in shares)
        return Bar.end_to_end("mix", blocks)

    def _legend(self) -> Text:
        name, colours = self.level_name, self._colours
        if self.is_mix and len(self.result.totals or ()) > len(colours):
            colours = colours | {"other classes": PALE}
        words = f"Under each {name} is its likely range (a 95% interval)."
        if self._axis and not self.is_mix:
            scale = f"on a scale from {self._axis.ticks[0][1]} to {self._axis.ticks[-1][1]}"
            words = f"Each bar runs from the whole table's {name} to the subgroup's, {scale}. {words}"
        if len(self.result.subgroups) > _MOST_ROWS:
            words += f" These are the first {_MOST_ROWS:,} subgroups; JSON and CSV have all."
        return Text(*(Span(label, "swatch", own) for label, own in colours.items()), words, style="legend")

    def _size_chart(self) -> Part:
        if not self._axis:
            return ""
        x = Axis.around([0, *(one.share for one in self._shown)], f"share of all {self.rows}", is_share=True)
        y = next(one.baseline for one in self._shown if one.baseline is not None)
        table = Series("whole table", GREY, [Point(x.low, y), Point(x.high, y)], "dashed", marked=False)
        sure = Series("significant", BLUE, [], "none")
        doubtful = Series("could be chance", ORANGE, [], "none")
        for rank, one in enumerate(self._shown, 1):
            if one.level is not None:
                tag = str(rank) if rank <= _RANKS_TAGGED else ""
                series = sure if one.significant else doubtful
                series.points.append(Point(one.share, one.level, one.interval, tag, one.description))
        drawn = [one for one in (table, sure, doubtful) if one.points and not (one is table and self.is_mix)]
        return Chart(f"Size against {self.level_name}", x, self._axis, drawn)

    def _overlaps(self) -> Part:
        rows: list[Cells] = []
        for rank, (one, overlaps) in enumerate(zip(self._shown, self.result.overlaps or ()), 1):
            rows.append({"_rank": Span(str(rank), hint=one.description)})
            for other, overlap in enumerate(overlaps, 1):
                shade = Span(f"{100 * overlap:.0f}", "shade", f"{BLUE}{round(0.6 * 255 * overlap):02x}")
                rows[-1][str(other)] = "" if other == rank else shade
        words = Text(
            f"Of the {self.rows} in either of two subgroups, the percentage that are in both.", style="legend"
        )
        return Section("Overlaps", [Grid(rows, style="overlaps"), words], "figure") if len(rows) > 1 else ""

    def _card(self, rank: int, one: Subgroup) -> Section:
        parts = [f"It has {self.contrast(one)}.", conditions_grid(self, one), Sql(one.sql)]
        return card(rank, Span(str(rank), "number"), one.description, parts)


def _lift(one: Subgroup) -> str:
    return "" if one.lift is None else format(one.lift, ".2f" if one.lift < 100 else ",.0f")
