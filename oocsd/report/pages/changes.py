"""A comparison of two sides: the steps from one to the other, and each finding beside the other rows."""

import re
from dataclasses import replace
from itertools import accumulate

from oocsd.columns.conditions import in_full
from oocsd.report.charts import BLUE, ORANGE, PALE, Axis, Bar, Block
from oocsd.report.pages.sections import card, growth_warning, leak_warning, method_and_sql, name_cell
from oocsd.report.parts import (
    Cells,
    Grid,
    Page,
    Part,
    Section,
    Span,
    Text,
    bold,
    legend,
    sentences,
    side_by_side,
)
from oocsd.report.wording.changes import ChangesWording
from oocsd.report.wording.common import p_value
from oocsd.results.findings import Change, Changes, HugeRow, Move, Side
from oocsd.text import counted

_PAGE_WIDTH = 100
_LONGEST_OUTER_TICK = 6  # letters; a longer one would run into the next column
_LEAST_WORDS_WIDTH = 22  # in a narrower column of a terminal, descriptions would wrap at every word


class ChangesPage(ChangesWording):
    def __init__(self, result: Changes, prefix: str = "") -> None:
        """The `prefix` keeps its anchors apart from those of other arms."""
        super().__init__(result)
        self._prefix = prefix

    def text(self, width: int | None) -> list[Part]:
        return [self.headline(), *self.body(width), *filter(None, [self.caution()])]

    def body(self, width: int | None) -> list[Part]:
        table = [self._text_table(min(width or _PAGE_WIDTH, 2 * _PAGE_WIDTH))] if self.lines else []
        overlap = self.has_contributions and any(one.matching for one in self.lines) and self.counting()
        closing = [overlap, self.kinds(), self.expected(), self.reading(), self.ending()] if table else []
        return list(
            filter(None, [*self.huge_rows(), self.verdict(), *table, sentences(*closing), *self.warnings()])
        )

    def report(self) -> Page:
        result = self.result
        summary: list[Part] = [self.headline(), *self.huge_rows(), Text(bold(self.verdict()))]
        sections = [self._waterfall()]
        if self.lines:
            first = self.lines[0]
            summary[-1:] = [
                self.verdict(),
                Text("The first finding is ", bold(first.description), f". {self.story(first)}"),
            ]
        if self.found:
            sections += [Section("The findings", [self._card(*pair) for pair in enumerate(self.found, 1)])]
        warnings = [
            leak_warning(result),
            growth_warning(result),
            *(Text(one, style="callout warn") for one in self.warnings()),
        ]
        guide = "This report shows where the change happened, not what caused it."
        if result.is_experiment:
            guide = (
                f"These are effects of the treatment only if the arms were drawn at random. {self.caution()}"
            )
        return Page(
            self.title(), [Section("", summary, "summary"), *warnings], sections, guide, self._method()
        )

    def _text_table(self, width: int) -> Grid:
        """The fullest that leaves room for the descriptions: without intervals, and then with figures stacked."""
        named: list[tuple[str, str, Move]] = [
            (str(rank), one.description, one) for rank, one in enumerate(self.lines, 1)
        ]
        named += [
            ("", f"all other {self.rows}", self.others),
            ("", "total" + ", with huge ones" * bool(self.result.huge_rows), self.whole),
        ]
        for has_interval, is_narrow in (
            (True, False),
            (self.result.is_experiment, False),
            (True, True),
            (False, True),
        ):
            rows = [self._text_row(*one, has_interval, is_narrow) for one in named]
            words = min(_LEAST_WORDS_WIDTH, max(len(one.description) for one in self.lines))
            if Grid([row | {"finding": "x" * words} for row in rows]).width <= width:
                break
        room = width - Grid([row | {"finding": "x"} for row in rows]).width + len("finding")
        rows = [row | {"finding": _wrapped(words, room)} for row, (_, words, _) in zip(rows, named)]
        return Grid(rows, ["finding", "kind"])

    def _text_row(self, mark: str, words: str, move: Move, has_interval: bool, is_narrow: bool) -> Cells:
        """All figures but the contribution are about all the rows that match."""

        def sides(heading: str, before: str, after: str) -> Cells:
            if is_narrow:
                return {"\n".join([heading, *self.sides]): Text(before, after)}
            return {f"{heading}\n{' → '.join(self.sides)}": f"{before} → {after}"}

        one, name, result = move if isinstance(move, Change) else None, self.change_name, self.result
        shown, held = (one and one.matching) or move, one and one.holdout
        changes = {name: self.difference(shown.change)} | (
            {"95% interval": self.interval(shown)} if has_interval else {}
        )
        rows = f"{shown.before.rows:,}", f"{shown.after.rows:,}"
        values = [self.at_quantile(side.at_quantile) for side in (shown.before, shown.after)]
        has_same_rows = all(own.before.rows == own.after.rows for own in (*self.found, self.whole))
        return {
            "#": mark,
            "finding": words,
            "kind": self.kind(one) if one and self.has_kinds else "",
            **({self.rows_heading: rows[0]} if has_same_rows else sides(self.rows, *rows)),
            **(sides(self.quantile_name, *values) if any(values) else {}),
            **sides(self.level_name, self.level(shown.before), self.level(shown.after)),
            **side_by_side(changes, is_narrow),
            self.expected_name: "" if result.is_experiment else self.difference(shown.expected),
            f"{name} in the\nheld-out part" if result.is_total else f"held-out\n{name}": self.difference(
                held.change
            )
            if held
            else "",
            f"earlier\n{name}": self.difference(one.earlier.change) if one and one.earlier else "",
            "contri-\nbution": self.difference(move.contribution, "part") if self.has_contributions else "",
            "p": p_value(one) if one and not result.search else "",
        }

    def _waterfall(self) -> Section:
        result, huge = self.result, self.result.huge_rows or []
        rest = replace(
            result.rest, contribution=result.rest.contribution - sum(one.contribution for one in huge)
        )
        moves: list[Move | HugeRow] = [*self.found, *huge, rest]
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

        def parts(move: Move) -> Cells:
            rate, mix = (self.difference(part, "part") for part in (move.rate_part, move.mix_part))
            return {"Rate part": rate, f"{self.mix_name.capitalize()} part": mix}

        def step(rank: int, move: Move | HugeRow, start: float, end: float) -> Cells:
            mark, colour = Span("", "mark", PALE), ""
            name = Text(f"All other {self.rows}" if self.found or huge else f"All {self.rows}")
            if isinstance(move, HugeRow):
                name = Text(f"One huge {self.row} ", Span(move.description, "soft"))
            elif isinstance(move, Change):
                mark = _mark(rank, move)
                name = name_cell(
                    rank,
                    move.description,
                    not move.significant,
                    self.kind(move) * (self.has_kinds or move not in self.lines),
                    self._prefix,
                    in_full([move.conditions]),
                )
                colour = mark.colour
            return {
                "_rank": mark,
                "Finding": name,
                heading: Text(bold(self.difference(move.contribution, "part")), label="Contribution"),
                "_bar": bar(axis.block(start, end, colour=colour), up=start, down=end),
                **(parts(move) if isinstance(move, Move) and self.has_kinds and not huge else {}),
            }

        steps = map(step, range(1, len(levels)), moves, levels, levels[1:])
        rows = [side(result.before, self.sides[0], "down"), *steps, side(result.after, self.sides[1], "up")]
        labelled = axis.ticks if len(axis.ticks) < 5 else axis.ticks[::2]
        if any(len(label) > _LONGEST_OUTER_TICK for _, label in labelled):
            labelled = axis.ticks[1:-1:2]
        ticks = Bar("ticks", [axis.block(value, text=label) for value, label in labelled])
        words = legend(
            any(one.matching for one in self.found) and self.counting(),
            self.has_kinds and self.parts(),
            axis.low > 0 and "The scale does not start at 0.",
            self.found and self.ending(),
        )
        table = Grid(rows, ["Finding"], "findings waterfall", ticks=ticks)
        return Section(f"From {' to '.join(self.sides)}", [table, words])

    def _card(self, rank: int, one: Change) -> Section:
        story: list[str | Span] = [self.story(one)]
        shown = one.matching or one
        if shown.interval and (one.kind == "rate" or self.result.is_total):
            story += [f" The true {self.change_name} is likely to be {self.interval(shown)}."]
        if (held := one.holdout) and held.change is not None:
            story += [
                f" On the held-out {self.rows}, which the search did not see, the {self.change_name} is "
            ]
            story += [bold(self.points(held.change)), f" ({self.interval(held)})." if held.interval else "."]
        if one.earlier and one.earlier.change is not None:
            story += [f" When it was found, the {self.change_name} was {self.points(one.earlier.change)}."]
        if one.covered:
            story += [f" Its contribution leaves out {self.size(one.covered)} already in an earlier finding."]
        moves = {"This finding": shown}
        if not self.result.is_total:  # the others' total would only dwarf its own
            moves["In no finding"] = self.others if one in self.lines else self.result.rest
        axis = Axis.from_zero(side.value for move in moves.values() for side in (move.before, move.after))
        rows: list[Cells] = [
            {
                "_name": Text(word == self.sides[0] and name, style="inside" if move is shown else ""),
                "_side": Span(word, "soft"),
                "_bar": axis.bar(0, side.value, BLUE if move is shown else ""),
                self.level_name: self.level(side),
                self.rows_heading: Span(f"{side.rows:,}", "soft"),
            }
            for name, move in moves.items()
            for word, side in zip(self.sides, (move.before, move.after))
        ]
        bars = Section("", [Grid(rows, ["_name"], "pairs")], "profile")
        return card(
            rank,
            _mark(rank, one),
            one.description,
            [Section("", [Text(*story), bars], "details")],
            self._prefix,
        )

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


def _wrapped(description: str, width: int) -> Text:
    """Between its conditions."""
    lines = list[str]()
    for part in re.split(" (?=and )", description):
        lines[-1:] = (
            [f"{lines[-1]} {part}"] if lines and len(lines[-1]) + len(part) < width else [*lines[-1:], part]
        )
    return Text(*lines)
