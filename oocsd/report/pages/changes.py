"""A comparison of two sides: the steps from one to the other, and each finding beside the other rows."""

import re
from itertools import accumulate

from oocsd.report.charts import BLUE, ORANGE, PALE, Axis, Bar, Block
from oocsd.report.pages.sections import card, leak_warning, method_and_sql, name_cell
from oocsd.report.parts import Cells, Grid, Page, Part, Section, Span, Text, bold, legend, side_by_side
from oocsd.report.wording.changes import ChangesWording
from oocsd.report.wording.common import p_value
from oocsd.results.findings import Change, Move, Side
from oocsd.text import counted

_LEAST_WORDS_WIDTH = 18  # in a narrower column of a terminal, descriptions would wrap at every word


class ChangesPage(ChangesWording):
    def text(self, width: int | None) -> list[Part]:
        overlap = any(one.covered for one in self.found) and self.counting()
        closing = filter(None, [overlap or "", self.kinds(), self.expected(), self.reading(), self.ending()])
        table = [*self._text_table(width), *closing] if self.found else []
        return [self.headline(), self.verdict(), *table]

    def report(self) -> Page:
        result = self.result
        summary: list[Part] = [self.headline(), Text(bold(self.verdict()))]
        sections = [self._waterfall()]
        if self.found:
            first = Text(
                "The first finding is ", bold(self.found[0].description), f". {self.story(self.found[0])}"
            )
            summary = [self.headline(), self.verdict(), first]
            sections += [Section("The findings", [self._card(*pair) for pair in enumerate(self.found, 1)])]
        leak = leak_warning(result)
        name = self.subject if result.positive is None else self.target_is(result.positive)
        title = f"Where the {self.level_name} of {name} {'fell' if result.change < 0 else 'rose'}"
        guide = "This report shows where the change happened, not what caused it."
        if result.is_experiment:
            title = f"Who responds differently in {name}"
            guide = "These are effects of the treatment only if the arms were drawn at random."
        return Page(title, [Section("", summary, "summary"), leak], sections, guide, self._method())

    def _text_table(self, width: int | None) -> list[Part]:
        """As wide as fits: with figures side by side, or stacked, or else with the descriptions above the table."""
        found = [(str(rank), one.description, one) for rank, one in enumerate(self.found, 1)]
        named = [*found, ("", f"all other {self.rows}", self.result.rest), ("", "total", self.whole)]
        wide = Grid([self._text_row(*one, is_narrow=False) for one in named], ["finding", "kind"])
        if width is None or wide.width <= width:
            return [wide]
        narrow = [self._text_row(*one, is_narrow=True) for one in named]
        figures = [row | {"finding": ""} for row in narrow]
        if Grid(figures).width + _LEAST_WORDS_WIDTH <= width:
            return [Grid(narrow, wide.text)]
        figures[-2]["#"], figures[-1]["#"] = "rest", "total"
        return ["", *(f"{mark}  {words}" for mark, words, _ in found), Grid(figures, wide.text)]

    def _text_row(self, mark: str, words: str, move: Move, is_narrow: bool) -> Cells:
        def sides(heading: str, before: str, after: str) -> Cells:
            if is_narrow:
                return {"\n".join([heading, *self.sides]): Text(before, after)}
            return {f"{heading}\n{' → '.join(self.sides)}": f"{before} → {after}"}

        def change(heading: str, interval: str, own: Move | None) -> Cells:
            cells = (self.difference(own.change), self.interval(own)) if own else ("", "")
            return side_by_side(dict(zip((heading, interval), cells)), is_narrow)

        one, name = move if isinstance(move, Change) else None, self.change_name
        rate, mix = (self.difference(part, "part") for part in (move.rate_part, move.mix_part))
        return {
            "#": mark,
            "finding": Text(*re.split(" (?=and )", words)) if is_narrow else words,
            "kind": self.kind(one) if one else "",
            **sides(self.rows, f"{move.before.rows:,}", f"{move.after.rows:,}"),
            **sides(self.level_name, self.level(move.before), self.level(move.after)),
            **change(name, "95% interval", move),
            "expected": self.difference(move.expected),
            **change(f"held-out\n{name}", "its interval", one.holdout if one else None),
            f"earlier\n{name}": self.difference(one.earlier.change) if one and one.earlier else "",
            "contri-\nbution": self.difference(move.contribution, "part"),
            **side_by_side({"rate part": rate, f"{self.mix_name} part": mix}, is_narrow),
            "p": p_value(one) if one and not self.result.search else "",
        }

    def _waterfall(self) -> Section:
        result, moves = self.result, [*self.found, self.result.rest]
        levels = list(accumulate((one.contribution for one in moves), initial=result.before.value or 0))
        # The axis need not start at 0, where the steps would be too small to see.
        low, high = min(ends := [*levels[:-1], result.after.value or 0]), max(ends)
        axis = Axis.around([low and low - (high - low) / 20, high], is_share=self.is_share)
        heading = "Contribution, points" if self.is_share else "Contribution"

        def bar(block: Block, **joints: float) -> Bar:
            """`joints` are the levels from which lines lead `up` and `down` to the next rows."""
            lines = [*(("rule", value) for value, _ in axis.ticks), *joints.items()]
            return Bar("fall", [*(axis.block(value, style=style) for style, value in lines), block])

        def side(one: Side, word: str, joint: str) -> Cells:
            return {
                "Finding": Text(f"{word.capitalize()} ", Span(one.name, "soft"), style="side"),
                heading: Text(bold(self.level(one)), label=""),
                "_bar": bar(axis.block(axis.low, one.value or 0, style="level"), **{joint: one.value or 0}),
            }

        def step(rank: int, move: Move, start: float, end: float) -> Cells:
            mark, colour = Span("", "mark", PALE), ""
            name = Text(f"All other {self.rows}" if self.found else f"All {self.rows}")
            if isinstance(move, Change):
                mark = _mark(rank, move)
                name = name_cell(rank, move.description, not move.significant, self.kind(move))
                colour = mark.colour
            return {
                "_rank": mark,
                "Finding": name,
                heading: Text(bold(self.difference(move.contribution, "part")), label="Contribution"),
                "_bar": bar(axis.block(start, end, colour=colour), up=start, down=end),
                "Rate part": self.difference(move.rate_part, "part"),
                f"{self.mix_name.capitalize()} part": self.difference(move.mix_part, "part"),
            }

        steps = map(step, range(1, len(levels)), moves, levels, levels[1:])
        rows = [side(result.before, self.sides[0], "down"), *steps, side(result.after, self.sides[1], "up")]
        labelled = axis.ticks if len(axis.ticks) < 5 else axis.ticks[::2]
        ticks = Bar("ticks", [axis.block(value, text=label) for value, label in labelled])
        words = legend(
            self.found and self.counting(),
            self.kinds(),
            axis.low > 0 and "The scale does not start at 0.",
            self.found and self.ending(),
        )
        table = Grid(rows, ["Finding"], "findings waterfall", ticks=ticks)
        return Section(f"From {' to '.join(self.sides)}", [table, words])

    def _card(self, rank: int, one: Change) -> Section:
        story: list[str | Span] = [self.story(one)]
        if one.interval and (one.kind == "rate" or self.result.is_total):
            story += [f" The true {self.change_name} is likely to be {self.interval(one)}."]
        if (held := one.holdout) and held.change is not None:
            story += [
                f" On the held-out {self.rows}, which the search did not see, the {self.change_name} is "
            ]
            story += [bold(self.points(held.change)), f" ({self.interval(held)})." if held.interval else "."]
        if one.earlier and one.earlier.change is not None:
            story += [f" When it was found, the {self.change_name} was {self.points(one.earlier.change)}."]
        if one.covered:
            story += [f" These figures leave out {self.size(one.covered)} already in an earlier finding."]
        moves = {"This finding": one, "In no finding": self.result.rest}
        axis = Axis.from_zero(side.value for move in moves.values() for side in (move.before, move.after))
        rows: list[Cells] = [
            {
                "_name": Text(word == self.sides[0] and name, style="inside" if move is one else ""),
                "_side": Span(word, "soft"),
                "_bar": axis.bar(0, side.value, BLUE if move is one else ""),
                self.level_name: self.level(side),
                self.rows_heading: Span(f"{side.rows:,}", "soft"),
            }
            for name, move in moves.items()
            for word, side in zip(self.sides, (move.before, move.after))
        ]
        bars = Section("", [Grid(rows, ["_name"], "pairs")], "profile")
        return card(rank, _mark(rank, one), one.description, [Section("", [Text(*story), bars], "details")])

    def _method(self) -> Section:
        search, rows = self.result.search, self.rows
        kinds: list[str | Span] = [f"Its total grew faster or slower than the total of the other {rows}."]
        if not self.result.is_total:
            mix = f"a group grew or shrank, and its {self.level_name} differs from that of the other {rows}"
            rate = f"a group's own {self.change_name} differs from that of the other {rows}"
            kinds = ["The tag ", Span("mix", "term"), f" means that {mix}. The tag ", Span("rate", "term")]
            kinds += [f" means that {rate}, allowing for any shift of mix."]
        method: list[Part] = []
        if search:
            depth = f"A finding is a rule of up to {counted(search.depth, 'condition')}. "
            incomplete = " Not every rule was tried, so a stronger finding may exist."
            method = [
                Text(depth, *kinds, self.found and f" {self.reading()}", not search.exact and incomplete)
            ]
        marked = {str(rank): one for rank, one in enumerate(self.found, 1)}
        return method_and_sql(method, self.reading(), f"all {rows} that match, on either side", marked)


def _mark(rank: int, one: Change) -> Span:
    return Span(str(rank), "mark", ORANGE if one.contribution < 0 else BLUE)
