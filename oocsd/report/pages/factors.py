"""The columns that matter most: a table of their shapes, and a curve or bars for each."""

import math
from collections.abc import Sequence
from dataclasses import replace

from oocsd.report.charts import BLUE, GREY, ORANGE, Axis, Bar, Chart, Point, Series
from oocsd.report.parts import Button, Cells, Grid, Part, Section, Span, Text, bold, legend, sentences
from oocsd.report.stretches import Stretch, along, apart, least_rows
from oocsd.report.wording.common import FindingsWording
from oocsd.report.wording.shapes import Amount, shape
from oocsd.results.findings import Factor, Findings
from oocsd.text import counted, joined, percent

_MOST_BARS = 12  # the room that a chart has, as is the next
_TICK_LETTERS = 44
_MOST_DECIMALS = 6  # smaller numbers read better with an exponent
_LEAST_POINTS = 7  # fewer make no curve
_STEPS = 4  # of a curve, to go inside by keyboard
_MOST_STAND_INS = 3  # that are named for one factor


class FactorsPart(FindingsWording):
    def __init__(self, result: Findings) -> None:
        super().__init__(result)
        self._factors = result.factors.columns if result.factors else []

    def text(self, width: int | None) -> list[Part]:
        if not self._factors:
            return [self._why_none()]
        heading = f"how the actual {self.measure} varies"
        rows: list[Cells] = [
            {"factor": one.column, "explains": percent(one.share), heading: Text(*self._clauses(one))}
            for one in self._factors
        ]
        table = Grid(rows, ["factor", heading])
        return [f"What matters most: {self._together()}.", table, self._left_out(self._factors)]

    def summary(self) -> Part:
        if not self._factors:
            return self._why_none()
        first, *others = (bold(one.column) for one in self._factors[:3])
        joints = ", followed by ", " and "
        following = [piece for pair in zip(joints, others) for piece in pair]
        return Text("What matters most is ", first, *following, f"; {self._together()}.")

    def section(self) -> Part:
        if not self._factors:
            return ""
        name = self.measure
        shares = legend(
            "A factor is a column that still matters once the other factors are allowed for.",
            f"Factors that explained 100% of the variation would predict {self.explained} exactly, and 0% would be",
            "no better than guessing the average.",
            self.unit == "share"
            and "Single outcomes are hard to predict, so a small share can be a large difference.",
            f"The words above a chart give the {name} over a whole range of values, and pass over rare labels.",
            "Each chart has its own scale.",
        )
        keys = {
            "Actual": (BLUE, f"the {name} of the {self.rows} with that value."),
            "Adjusted": (
                ORANGE,
                f"the {name} that a model expects for it, with the other factors held equal.",
            ),
            "Overall": (GREY, f"{self.amount(self.overall)}."),
        }
        key = [Span(f"{word}: {meaning}", "swatch", colour) for word, (colour, meaning) in keys.items()]
        cards = Section("", list(map(self._card, self._factors)), "factors")
        return Section("What matters most", [shares, Text(*key, style="legend"), cards])

    def method(self) -> str:
        if not self._factors:
            return ""
        assert self.result.factors
        sample, is_logit = self.result.factors.sample_rows, self.result.factors.scale == "logit"
        return sentences(
            f"The factors are the columns of an additive model{' of the log odds' * is_logit}, each added while it",
            "explained more than chance would. What they explain together is the model's R², and a factor's share is",
            "its gain averaged over all orders of entry. Where two columns go closely together, their adjusted levels",
            f"describe {self.rows} that hardly occur, and can lie far out.",
            sample
            and f"The model was fitted to a sample of {self.size(sample)}; actual levels are from all.",
        )

    def _why_none(self) -> str:
        if self.result.factors:
            return f"No single column clearly matters for {self.explained}."
        has_advice = self.is_mix and self.result.search
        return "To see which columns matter most, choose one class with --positive." if has_advice else ""

    def _together(self) -> str:
        assert self.result.factors
        count = len(self._factors)
        explain = f"{counted(count, 'factor')} {'explains' if count == 1 else 'together explain'}"
        return f"{explain} {percent(self.result.factors.explained)} of the variation in {self.explained}"

    def _amount(self, factor: Factor) -> Amount:
        """With no more decimals than the range of the factor's levels calls for."""
        levels = [one.level for one in factor.bands if one.level is not None]
        if self.unit or not (spread := max(levels) - min(levels)):
            return self.amount
        decimals = max(0, 2 - math.floor(math.log10(spread)))
        return self.amount if decimals > _MOST_DECIMALS else f"{{:z,.{decimals}f}}".format

    def _clauses(self, factor: Factor, name: str = "") -> list[str]:
        *clauses, last = shape(factor, self._amount(factor), name)
        return [*(f"{clause};" for clause in clauses), last]

    def _left_out(self, factors: Sequence[Factor]) -> str:
        pairs = [(joined(one.stand_ins, _MOST_STAND_INS), one) for one in factors if one.stand_ins]
        if len(pairs) == 1:
            [(names, one)] = pairs
            are = "are left out, because they say" if one.stand_ins[1:] else "is left out, because it says"
            return f"{names} {are} much the same as {one.column}."
        listed = "; ".join(f"{names} (like {one.column})" for names, one in pairs)
        return listed and f"Left out, because they say much the same as a factor: {listed}."

    def _card(self, factor: Factor) -> Section:
        scale = along(factor, len(factor.bands))
        others = _shortened(factor)
        amount = self._amount(factor)
        levels = [level for one in (*scale, *others) for level in (one.level, one.adjusted)]
        name = f"mean {self.subject}" if self.measure == "mean" else self.measure
        axis, is_curve = Axis.around(levels, "", self.unit == "share"), len(scale) >= _LEAST_POINTS
        if self.unit == "seconds":
            axis = replace(axis, ticks=[(value, amount(value)) for value, _ in axis.ticks])
        parts = [
            f"Actual {name}: {' '.join(self._clauses(factor, f'{factor.column} '))}.",
            self._curve(factor.column, scale, axis, amount) if is_curve else "",
            Text(
                *(Button(one.text, "inside", one.rule) for one in along(factor, _STEPS) if is_curve),
                style="steps",
            ),
            Section("", [self._bars(others if is_curve else [*scale, *others], axis, amount)], "profile"),
            legend(self._left_out([factor])),
        ]
        share = Span(f"explains {percent(factor.share)}", "soft")
        button = Button("Leave out", "exclude", factor.column)
        return Section(Text(f"{factor.column} ", share, button), parts, "card")

    def _curve(self, column: str, scale: Sequence[Stretch], axis: Axis, amount: Amount) -> Chart:
        """Bands stand evenly apart, since a long tail would squeeze most rows into a corner."""
        count, largest = len(scale), max(one.size for one in scale)
        ends = [one.text.rpartition(" to ")[2] for one in scale]
        gaps = max(1, min(5, _TICK_LETTERS // max(map(len, ends)) - 1))
        places = sorted({round(step * (count - 1) / gaps) for step in range(gaps + 1)})
        label = f"{column} (bars show {self.rows}; the tallest is {largest:,})"
        across = Axis(label, -0.5, count - 0.5, [(place, ends[place]) for place in places])
        actual, adjusted = [], []
        for place, one in enumerate(scale):
            levels = f"actual {amount(one.level)}, adjusted {amount(one.adjusted)}"
            actual.append(
                Point(place, one.level, hint=f"{one.text}: {self.size(one.size)}, {levels}", rule=one.rule)
            )
            adjusted.append(Point(place, one.adjusted))
        overall = [Point(end, self.overall or 0) for end in (across.low, across.high)]
        series = [
            Series("", GREY, overall, "dashed", marked=False),
            Series("", BLUE, actual, "none"),
            Series("", ORANGE, adjusted, marked=False),
        ]
        return Chart("", across, axis, series, [one.size / largest for one in scale])

    def _bars(self, stretches: Sequence[Stretch], axis: Axis, amount: Amount) -> Grid:
        def bar(one: Stretch) -> Bar:
            overall, adjusted = self.overall or 0, axis.block(one.adjusted, colour=ORANGE, style="dot")
            actual = axis.block(overall, one.level, colour=BLUE)
            return Bar("lead-over", [actual, axis.block(overall, style="baseline"), adjusted])

        rows: list[Cells] = [
            {
                "_band": Span(one.text, rule=one.rule),
                "_bar": bar(one),
                "actual": amount(one.level),
                "adjusted": amount(one.adjusted),
                self.rows_heading: Span(f"{one.size:,}", "soft"),
            }
            for one in stretches
        ]
        return Grid(rows, ["_band"])


def _shortened(factor: Factor) -> list[Stretch]:
    """The highest first. Of too many, those in the middle and the rare ones go together."""
    values = sorted(apart(factor), key=lambda one: -one.level)
    if len(values) <= _MOST_BARS + 3:
        return values
    sizeable, half = [one for one in values if one.size >= least_rows(factor)], _MOST_BARS // 2
    ranked = sizeable if len(sizeable) > 1 else values
    high, low = ranked[:half], ranked[half:][-half:]
    others = [one for one in values if one not in high + low]
    return sorted([*high, Stretch.of("all other values", others), *low], key=lambda one: -one.level)
