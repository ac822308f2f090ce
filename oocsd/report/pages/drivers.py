"""The default answer of `mine`: the factors, the findings, and what each finding is made of."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from oocsd.columns.conditions import describe
from oocsd.report.charts import BLUE, PALE, PALETTE, Axis, Bar, Block
from oocsd.report.pages.factors import FactorsPart
from oocsd.report.pages.sections import (
    card,
    conditions_grid,
    growth_warning,
    leak_warning,
    method_and_sql,
    name_cell,
)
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
    paragraphs,
    sentences,
)
from oocsd.report.wording.common import level, p_value
from oocsd.report.wording.drivers import DriversWording
from oocsd.results.findings import Figures, Findings, Profile, Stake, Subgroup
from oocsd.text import capital, counted, number, percent

_LEAST_LABELLED = 0.08  # a narrower part of a stacked bar has no room for its figure


@dataclass(frozen=True)
class _Line:
    one: Subgroup
    new: Figures
    rank: int  # of its parent, if it is nested
    letter: str  # if it is nested
    words: str  # of a nested one, only what it adds
    earlier: list[str]  # the findings that may hold some of its rows

    @property
    def name(self) -> str:
        return f"{self.rank}{self.letter}"

    @property
    def mark(self) -> Span:
        return Span(str(self.rank), "mark", PALETTE[(self.rank - 1) % len(PALETTE)])

    @property
    def overlap(self) -> str:
        if not (shared := self.one.size - self.new.size):
            return ""
        place = f"finding {' or '.join(self.earlier)}" if len(self.earlier) < 3 else "earlier findings"
        return f"{shared:,} of them {'is' if shared == 1 else 'are'} already in {place}"


def _lines(subgroups: Sequence[Subgroup]) -> Iterator[_Line]:
    for rank, parent in enumerate(subgroups, 1):
        assert parent.new
        earlier = list(map(str, range(1, rank)))
        yield _Line(parent, parent.new, rank, "", parent.description, earlier)
        for letter, one in zip(ascii_lowercase, parent.within or ()):
            assert one.new
            added = describe(one.conditions[len(parent.conditions) :])
            yield _Line(one, one.new, rank, letter, f"└ and {added}", earlier)
            earlier = [*earlier, f"{rank}{letter}"]


class DriversPage(DriversWording):
    def __init__(self, result: Findings) -> None:
        super().__init__(result)
        self._factors, self._lines = FactorsPart(result), list(_lines(result.subgroups))
        self._parents = [line for line in self._lines if not line.letter]

    def text(self, width: int | None) -> list[Part]:
        found: list[Part] = [self.nothing_found()]
        if self._lines:
            table = self._table(is_drawn=False)
            table = self._table(is_drawn=False, is_narrow=True) if width and table.width > width else table
            found = [f"{self.heading}: {self.coverage()}", table, self._counting(), self.reading()]
            found += [self.set_aside(), self.ending()]
        opening = [self.population(), self.stake(self.result.stake)]
        return paragraphs(opening, self._factors.text(width), [*found, self.candidate(), self.proof()])

    def report(self) -> Page:
        summary = [sentences(self.population(), self.stake(self.result.stake)), self._factors.summary()]
        opening = [
            Section("", [*summary, self._leader()], "summary"),
            leak_warning(self.result),
            growth_warning(self.result),
        ]
        cards = Section("Each finding in detail", list(map(self._card, self._parents))) if self._lines else ""
        sections = [self._factors.section() or self._strongest_columns(), self._overview(), cards]
        return Page(self.title, opening, sections, self.guide, self._method())

    def _counting(self) -> str:
        return self.counting() if any(line.overlap for line in self._parents) else ""

    def _leader(self) -> Text:
        if not self._lines:
            return Text(self.nothing_found())
        first = self._lines[0]
        opening = (
            "The group that stands out most is " if self.result.search else "The first saved finding is "
        )
        return Text(opening, bold(first.words), f": {self.contrast(first.one)}.")

    def _overview(self) -> Part:
        if not self._lines:
            return ""
        stacks = [self._stack(f"All {self.rows}", "share")]
        stacks += [self._stack(capital(self.whole_target), "capture")] * self.has_shares
        words = legend(
            f"The figures of a finding are for all {self.rows} that match its rule.",
            any(line.letter for line in self._lines) and "A line with └ is a part of the finding above it.",
            self._counting() and f"{self._counting()} The bars at the top count in the same way.",
            self.result.holdout_rows
            and f"The held-out {self.measure} is from {self.rows} that the search did not see.",
            self.set_aside(),
            self.ending(),
        )
        return Section(
            self.heading, [self.coverage(), *stacks, self._table(is_drawn=True), words], anchor="findings"
        )

    def _stack(self, name: str, field: str) -> Text:
        def block(figures: Figures, words: str, colour: str, style: str = "") -> Block:
            share = getattr(figures, field) or 0
            text = f"{share:.0%}" if share >= _LEAST_LABELLED else ""
            return Block(share, colour, style, text, f"{words}: {percent(share)}")

        blocks = [block(line.new, line.words, line.mark.colour) for line in self._parents]
        blocks.append(block(self.rest, f"All other {self.rows}", PALE, "other"))
        return Text(name, Bar.end_to_end("stacked", blocks), style="stack")

    def _table(self, is_drawn: bool, is_narrow: bool = False) -> Grid:
        """One table for the terminal and the report, where it also has marks, links and bars."""
        result, name, last = self.result, self.measure.replace(" ", "\n", 1), self._parents[-1].one
        axis = Axis.from_zero([self.rest.level, *(line.one.level for line in self._lines)])
        share_of, added = self.rows, "added\n" * bool(self._counting())
        if self.has_shares:
            counted_as = "the tail" if result.tail else "positives" if result.mean is None else "the events"
            short = "total" if result.positive is None else counted_as
            share_of = self.whole_target if is_drawn or result.model else short

        def figures(one: Figures, part: Figures | None, colour: str, stake: Stake | None = None) -> Cells:
            share = (part.capture if self.has_shares else part.share) if part else None
            return {
                "class": (self.is_mix and one.label) or "",
                self.rows_heading: f"{one.size:,}",
                **self.value_cells(one),
                name: bold(level(one)) if level(one) else "",
                "_bar": axis.bar(0, one.level, colour) if one.level is not None else "",
                f"overall\n{name}": percent(one.baseline) if self.is_mix else "",
                f"{added}share of\n{share_of} ": percent(share),
                **self._stake_cells(stake, is_drawn),
            }

        def found(line: _Line) -> Cells:
            one, is_tested = line.one, line.new.size > 0
            pieces = re.split("(?<!└) (?=and )", line.words) if is_narrow else [line.words]
            words = Text(*pieces, line.overlap and f"{'  ' * bool(line.letter)}({line.overlap})")
            if is_drawn:
                is_doubtful = one.significant is False and is_tested
                words = Text(
                    name_cell(line.rank, line.words, is_doubtful, rule=one.rule), Span(line.overlap, "small")
                )
            return {
                "#": line.mark if is_drawn and not line.letter else line.name,
                "finding": words,
                **figures(one, None if line.letter else line.new, line.mark.colour, one.stake),
                f"held-out\n{name}": level(one.holdout),
                f"earlier\n{name}": level(one.earlier),
                "p": p_value(one) if result.search is None and is_tested else "",
            }

        rest = Figures(size=self.rest.size, share=self.rest.share) if self.is_mix else self.rest
        others: Cells = {"#": Span("", "mark", PALE), "finding": f"all other {self.rows}"}
        others |= figures(rest, rest, "")
        others[f"held-out\n{name}"] = "" if self.is_mix else level(last.holdout and last.holdout.rest)
        return Grid([*map(found, self._lines), others], ["finding", "class"], "findings")

    def _stake_cells(self, stake: Stake | None, has_room: bool) -> Cells:
        if not stake:
            return {}
        name = self.result.value_column
        cells: Cells = {f"total\n{name} ": number(stake.total)} if has_room or stake.positives is None else {}
        part = (
            f"from {self.positives}" if has_room else f"of {'errors' if self.result.model else 'positives'}"
        )
        return cells | {f"total\n{name}\n{part}": number(stake.positives)}

    def _card(self, line: _Line) -> Section:
        one = line.one
        story = sentences(
            f"It has {self.contrast(one)}.",
            one.interval
            and f"The true {self.measure} is likely to be {' to '.join(map(self.amount, one.interval))}.",
            self.stake(one.stake),
            line.overlap and f"{line.overlap.replace('them', f'these {self.rows}', 1)}.",
        )
        columns, met = {condition.column for condition in one.conditions}, ", with the other conditions met"
        profiles = [
            (f"By {by.column}{met if columns - {by.column} else ''}", by) for by in one.profiles or ()
        ]
        details = [conditions_grid(self, one), *self._profiles(profiles, line.mark.colour)]
        return card(line.rank, line.mark, line.words, [story, Section("", details, "details")])

    def _strongest_columns(self) -> Part:
        """For a target that has no factors."""
        titled = [
            (f"{one.column} explains {percent(one.explained)}" + f"; rate of {one.label}" * self.is_mix, one)
            for one in self.result.strongest_columns or ()
        ]
        words = legend(
            f"Each column is taken on its own, with the share of the variation in {self.explained} that it explains.",
            "Two columns may say much the same, so the shares do not add up.",
        )
        profiles = Section("", self._profiles(titled, BLUE), "profiles")
        return Section("The strongest single columns", [words, profiles]) if titled else ""

    def _profiles(self, titled: Sequence[tuple[str, Profile]], colour: str) -> list[Section]:
        """On one scale."""
        axis = Axis.from_zero(band.level for _, one in titled for band in one.bands)

        def rows(one: Profile) -> list[Cells]:
            return [
                {
                    "_band": Text(band.text, style="inside" if band.is_inside else ""),
                    "_bar": axis.bar(0, band.level or 0, colour if band.is_inside or one.explained else ""),
                    self.level_name: self.amount(band.level),
                    self.rows_heading: Span(f"{band.size:,}", "soft"),
                }
                for band in one.bands
            ]

        return [Section(title, [Grid(rows(one), ["_band"])], "profile") for title, one in titled]

    def _method(self) -> Section:
        search, method = self.result.search, list[Part]()
        if search:
            incomplete = "The search was not complete, so a stronger finding may exist."
            findings = sentences(
                f"Each finding is the rule of up to {counted(search.depth, 'condition')} that stands out most among",
                f"the {self.rows} in no earlier finding. A condition is kept only if it adds clearly to the evidence,",
                "and a threshold is the roundest number that does as well as the best.",
                self._lines and self.reading(),
                self.candidate(),
                self.proof() or (self._lines and not search.exact and incomplete),
            )
            method = [self._factors.method(), findings]
        marked = {line.name: line.one for line in self._lines}
        return method_and_sql(method, self.reading(), f"all {self.rows} that match the finding", marked)
