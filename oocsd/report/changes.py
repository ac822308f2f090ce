"""A comparison of two sides in sentences and cells, for the terminal and the HTML report."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

from oocsd.report import charts, wording
from oocsd.report.drivers import stopper
from oocsd.report.tables import Page, grid
from oocsd.results.findings import Change, Changes, Level, Move
from oocsd.text import clock, counted, number, percent, printable

_LEAST_WORDS_WIDTH = 18


@dataclass(frozen=True)
class Line:
    """A finding, all other rows, or the whole."""

    mark: str
    words: str
    move: Move
    start: float  # where its step of the waterfall begins

    @property
    def finding(self) -> Change | None:
        return self.move if isinstance(self.move, Change) else None


Cell = Callable[[Line], str]


class Telling:
    """An experiment has a control, a treatment and effects. Two periods get no word that implies a cause."""

    def __init__(self, changes: Changes) -> None:
        self.changes, is_experiment = changes, changes.is_experiment
        self.before, self.after = ("control", "treatment") if is_experiment else ("before", "after")
        self.change_name = "effect" if is_experiment else "change"
        self.level_name = "total" if changes.is_total else changes.level_name
        self.mix_name = "volume" if changes.is_total else "mix"
        self.rows_name = f"{wording.size_noun(changes)}s"
        self.is_share = changes.mean is None and not changes.is_total
        self._unit = "share" if self.is_share else changes.unit
        # The differences in a column get the same decimals, so that they can be added by eye.
        parts, ends = [abs(one.contribution) for one in changes.subgroups] or [0], changes.interval or (0,)
        self._decimals = {
            "own": self._decimals_for(
                max((abs(one.change or 0) for one in changes.subgroups), default=0) / 3
            ),
            "part": self._decimals_for(max(min(parts), max(parts) / 5)),
            "whole": self._decimals_for(max(map(abs, (changes.change, *ends)))),
        }

    def _decimals_for(self, usual: float) -> int:
        """Two significant digits."""
        return min(
            9, max(int(self.is_share), 1 - math.floor(math.log10(usual * (100 if self.is_share else 1) or 1)))
        )

    @property
    def subject(self) -> str:
        changes = self.changes
        if changes.positive is not None:
            phrase = wording.target_phrase(changes, changes.positive)
            return f"the {'number' if changes.is_total else 'share'} of {self.rows_name} with {phrase}"
        article = {"total": "total ", "mean": "the mean of "}.get(self.level_name, "")
        return article + wording.subject(changes)

    @property
    def title(self) -> str:
        changes = self.changes
        name = (
            wording.subject(changes)
            if changes.positive is None
            else wording.target_phrase(changes, changes.positive)
        )
        if changes.is_experiment:
            return f"Who responds differently in {name}"
        return f"Where the {self.level_name} of {name} {'fell' if changes.change < 0 else 'rose'}"

    @property
    def lines(self) -> list[Line]:
        changes, moves = self.changes, [*self.changes.subgroups, self.changes.rest]
        starts = accumulate((one.contribution for one in moves), initial=changes.before.value or 0)
        names = [(str(rank), printable(one.description)) for rank, one in enumerate(changes.subgroups, 1)]
        names.append(("", f"all other {self.rows_name}" if changes.subgroups else f"all {self.rows_name}"))
        return [Line(*name, move, start) for name, move, start in zip(names, moves, starts)]

    @property
    def whole(self) -> Move:
        changes, moves = self.changes, [line.move for line in self.lines]
        return Move(
            before=changes.before,
            after=changes.after,
            change=changes.change,
            interval=changes.interval,
            contribution=changes.change,
            rate_part=sum(one.rate_part for one in moves),
            mix_part=sum(one.mix_part for one in moves),
        )

    @property
    def axis(self) -> charts.Axis:
        """For the waterfall. It need not start at 0, where the steps would be too small to see."""
        ends = [*(line.start for line in self.lines), self.changes.after.value or 0]
        margin = (max(ends) - min(ends)) / 20
        return charts.axis("", [min(ends) - margin * (min(ends) != 0), max(ends)], self.is_share)

    def kind(self, one: Change) -> str:
        return self.mix_name if one.kind == "mix" else "rate"

    def level(self, side: Level) -> str:
        if side.value is None:
            return "none"
        return number(side.value, self._unit)

    def difference(self, value: float | None, of: str = "own") -> str:
        """Without its unit. It is a subgroup's `own` change, its `part` of the overall one, or the `whole`."""
        if value is None:
            return ""
        if self._unit == "seconds":
            return "+" * (value >= 0) + clock(value)
        return f"{value * (100 if self.is_share else 1):+z,.{self._decimals[of]}f}"

    def points(self, value: float | None, of: str = "own") -> str:
        return self.difference(value, of) + " points" * self.is_share

    def interval(self, move: Move, of: str = "own") -> str:
        return " to ".join(self.difference(end, of) for end in move.interval or ())

    def headline(self) -> str:
        changes, subject = self.changes, self.subject
        subject = subject[0].upper() + subject[1:] if subject.startswith(("the ", "total ")) else subject
        subject += printable(f", where {changes.where},") if changes.where else ""
        first, second = (
            f"{self.level(side)}{f' under {word}' * changes.is_experiment} ({printable(side.name)}; {self._rows(side)})"
            for side, word in ((changes.before, self.before), (changes.after, self.after))
        )
        sides = f"is {first} and {second}" if changes.is_experiment else f"went from {first} to {second}"
        likely = f", likely within {self.interval(self.whole, 'whole')}" if changes.interval else ""
        return f"{subject} {sides}. The {self.change_name} is {self.points(changes.change, 'whole')}{likely}."

    def verdict(self) -> str:
        changes, count = self.changes, len(self.changes.subgroups)
        if not count:
            return self._nothing_found()
        findings = counted(count, "finding" if changes.search else "saved finding")
        held, rest = (
            changes.change - changes.rest.contribution,
            self.difference(changes.rest.contribution, "part"),
        )
        found = f"{findings} contribute{'s' * (count == 1)} {self.points(held, 'part')}"
        rate, mix = (self.difference(part, "part") for part in (self.whole.rate_part, self.whole.mix_part))
        if changes.is_total:
            parts = (
                f" In all, {mix} comes from the number of {self.rows_name}, and {rate} from what each brings."
            )
        else:
            parts = f" In all, {mix} is a shift of mix between these groups, and {rate} a change within them."
        has_mix = changes.is_total or any(one.kind == "mix" for one in changes.subgroups)
        return f"{found}, and all other {self.rows_name} {rest}.{parts * has_mix}"

    def story(self, one: Change) -> str:
        """What is unusual about a finding."""
        changes, first, second = self.changes, self.level(one.before), self.level(one.after)
        rows, level = self.rows_name, self.level_name
        if not one.before.rows or not one.after.rows:
            side, own = (self.after, one.after) if one.after.rows else (self.before, one.before)
            where = f"under {side}" if changes.is_experiment else side
            return f"It occurs only {where}, in {self._rows(own)} with a {level} of {self.level(own)}."
        if one.kind == "mix" and not changes.is_total:
            was, now = (
                percent(one.before.rows / changes.before.rows),
                percent(one.after.rows / changes.after.rows),
            )
            others = (
                f", against {self.level(changes.rest.after)} in no finding" if changes.rest.after.rows else ""
            )
            return f"Its share of the {rows} went from {was} to {now}. Its {level} is {second}{others}."
        if changes.is_experiment:
            moved = f"It has {first} under control and {second} under treatment: an effect of"
        else:
            moved = f"Its {level} went from {first} to {second}: by"
        expected = (
            ""
            if one.expected is None
            else f", where the other {rows} suggest {self.difference(one.expected)}"
        )
        volume = f" Its {rows} went from {one.before.rows:,} to {one.after.rows:,}."
        return f"{moved} {self.points(one.change)}{expected}.{volume * changes.is_total}"

    def reading(self) -> str:
        """How sure the findings are, and what was expected of them."""
        changes, found = self.changes, self.changes.subgroups
        basis = (
            f"on {changes.holdout_rows:,} held-out rows"
            if changes.holdout_rows
            else "allowing for all that was tried"
        )
        if changes.search:
            sure = f"Each is significant at {changes.alpha:g}, {basis}."
        else:
            basis = "on these rows, with Holm's correction" if changes.fresh else basis
            passing = sum(one.significant for one in found)
            sure = f"Significant at {changes.alpha:g}: {passing} of {len(found)}, {basis}."
        if not any(one.expected is not None for one in found):
            return sure
        is_relative = changes.is_total or any(one.scales and one.scales[0] != "difference" for one in found)
        manner = ", in proportion to its level" * is_relative
        manner += ", given the shift of mix" * (
            not changes.is_total and any(one.kind == "mix" for one in found)
        )
        return f"{sure} Expected is the {self.change_name} that all other {self.rows_name} suggest{manner}."

    def ending(self) -> str:
        changes = self.changes
        alike = "responded" if changes.is_experiment else "moved"
        return {
            None: "",
            "k": f"The list ends at -k {len(changes.subgroups)}; there may be more.",
            "small": "The list ends because the next would explain under a tenth of what the first of its kind does.",
            "holdout": "Those that did not hold up on the held-out rows are left out.",
            "stopped": f"{stopper(changes.search)} ended the list, and its last finding may not be the best.",
        }.get(changes.ending, f"The other {self.rows_name} {alike} alike, as far as can be told from chance.")

    def _rows(self, side: Level) -> str:
        return counted(side.rows, wording.size_noun(self.changes))

    def _nothing_found(self) -> str:
        changes, (low, high) = self.changes, self.changes.interval or (0, 0)
        if changes.ending == "stopped":
            return f"{stopper(changes.search)} stopped the search before it found anything."
        if changes.ending == "holdout":
            return "No segment held up on the held-out rows."
        if low <= 0 <= high:
            return f"That could be chance, and no segment's {self.change_name} stands out from chance either."
        manner = (
            ", in proportion to its level" if changes.is_total or changes.scale in ("ratio", "odds") else ""
        )
        verb = "Every segment responded alike" if changes.is_experiment else "Everything moved alike"
        return f"{verb}{manner}: no segment stands out from chance."


def page(changes: Changes, width: int | None) -> Page:
    telling = Telling(changes)
    opening: Page = [telling.headline(), telling.verdict()]
    if not changes.subgroups:
        return opening
    lines, columns = [*telling.lines, Line("", "total", telling.whole, 0)], _columns(telling, is_narrow=False)
    if width is not None and grid(lines, columns).width > width:
        columns = _columns(telling, is_narrow=True)
        figures = {heading: cell for heading, cell in columns.items() if heading != "finding"}
        if grid(lines, figures).width + _LEAST_WORDS_WIDTH > width:  # the words then go above
            opening += ["", *(f"{line.mark}  {line.words}" for line in lines if line.finding)]
            columns = figures | {"#": lambda line: line.mark or ("total" if line is lines[-1] else "rest")}
    table = grid(lines, columns, text=("finding", "kind"))
    return [*opening, table, *filter(None, [telling.reading(), telling.ending()])]


def _columns(telling: Telling, is_narrow: bool) -> dict[str, Cell]:
    """On a narrow screen, figures are stacked in pairs."""

    def pair(headings: tuple[str, str], first: Cell, second: Cell) -> dict[str, Cell]:
        if is_narrow:
            return {"\n".join(headings): lambda line: f"{first(line)}\n{second(line)}".strip()}
        return dict(zip(headings, (first, second)))

    def change(headings: tuple[str, str], move: Callable[[Line], Move | None]) -> dict[str, Cell]:
        return pair(
            headings,
            lambda line: telling.difference(own.change) if (own := move(line)) else "",
            lambda line: telling.interval(own) if (own := move(line)) else "",
        )

    def sides(heading: str, cell: Callable[[Level], str]) -> dict[str, Cell]:
        joint = "\n" if is_narrow else " → "
        heading = f"{heading}\n{telling.before}{joint}{telling.after}"
        return {heading: lambda line: f"{cell(line.move.before)}{joint}{cell(line.move.after)}"}

    def part(name: str) -> Cell:
        return lambda line: telling.difference(getattr(line.move, name), "part")

    name = telling.change_name
    return {
        "#": lambda line: line.mark,
        "finding": lambda line: line.words.replace(" and ", "\nand ") if is_narrow else line.words,
        "kind": lambda line: telling.kind(line.finding) if line.finding else "",
        **sides(telling.rows_name, lambda side: f"{side.rows:,}"),
        **sides(telling.level_name, telling.level),
        **change((name, "95% interval"), lambda line: line.move),
        "expected": lambda line: telling.difference(line.move.expected),
        **change(
            (f"held-out\n{name}", "its interval"), lambda line: line.finding.holdout if line.finding else None
        ),
        f"earlier\n{name}": lambda line: (
            telling.difference(own.change) if line.finding and (own := line.finding.earlier) else ""
        ),
        "contri-\nbution": part("contribution"),
        **pair(("rate part", f"{telling.mix_name} part"), part("rate_part"), part("mix_part")),
        "p": lambda line: (
            wording.p_value(line.finding) if line.finding and not telling.changes.search else ""
        ),
    }
