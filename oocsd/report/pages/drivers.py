"""A list of drivers: how they add up, and what each is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from oocsd.columns.conditions import describe
from oocsd.report.charts import BLUE, PALE, PALETTE, SLATE, Axis, Bar, Block
from oocsd.report.pages.sections import card, conditions_grid, leak_warning, method_and_sql, name_cell
from oocsd.report.parts import Cells, Grid, Page, Part, Section, Span, Text, bold, legend, sentences
from oocsd.report.wording.common import interval, level, p_value
from oocsd.report.wording.drivers import DriversWording
from oocsd.results.findings import Figures, Findings, Population, Profile, Subgroup
from oocsd.text import counted, percent

_LEAST_LABELLED = 0.08  # a narrower part of a stacked bar has no room for its figure


@dataclass(frozen=True)
class _Driver:
    one: Subgroup
    new: Figures
    rest: Figures
    words: str  # of a nested one, only what it adds
    rank: int = 0  # 0 for a nested one
    before: float | None = None  # the level of the rows that it was found among

    @property
    def mark(self) -> Span:
        return Span(str(self.rank), "mark", PALETTE[(self.rank - 1) % len(PALETTE)])

    @property
    def step(self) -> float | None:
        """How far the level moves when it is taken away."""
        return None if self.before is None or self.rest.level is None else self.before - self.rest.level

    @property
    def nested(self) -> "list[_Driver]":
        return [
            _Driver(one, one.new, one.rest, f"and {describe(one.conditions[len(self.one.conditions) :])}")
            for one in self.one.within or ()
            if one.new and one.rest
        ]


class DriversPage(DriversWording):
    def __init__(self, result: Findings) -> None:
        super().__init__(result)
        self._drivers: list[_Driver] = []
        for rank, one in enumerate(result.subgroups, 1):
            assert one.new and one.rest
            before = self._drivers[-1].rest.level if self._drivers else one.baseline
            self._drivers.append(_Driver(one, one.new, one.rest, one.description, rank, before))

    def text(self, width: int | None) -> list[Part]:
        parts: list[Part] = [self.nothing_found(), self.set_aside()]
        if self._drivers:
            parts = [self.coverage(), self._text_table(), self.reading(), self.set_aside(), self.ending()]
        return list(filter(None, [self.population(), *parts, self.candidate(), self.proof()]))

    def report(self) -> Page:
        leak = "it is a leak, and findings that use it give nothing to act on"
        opening = [
            Section("", [*self._summary(), self.set_aside()], "summary"),
            leak_warning(self.result, f". If it is known only afterwards, {leak}"),
            Text(self.candidate(), style="callout warn"),
        ]
        cards = list(map(self._card, self._drivers))
        sections = [self._adding_up(), Section("The findings", cards)] if cards else []
        return Page(self.title, opening, [*sections, self._strongest_columns()], self.guide, self._method())

    def _text_table(self) -> Grid:
        """Means that are no parts of a total are shown by how far each finding moves the overall one."""
        result, name = self.result, self.level_name
        by_steps = result.mean is not None and not self.has_shares
        shown, heading = (self.change if by_steps else percent), f"moves\n{name} by"
        if self.is_mix:
            heading = "share\nof class"
        elif self.has_shares and result.model:
            heading = "share of\nerrors" if result.unit == "share" else "share of\nloss"
        elif self.has_shares:
            heading = "share of\ntotal" if result.positive is None else "share of\npositives"
        rows: list[Cells] = []
        so_far = 0.0
        for driver in (each for parent in self._drivers for each in (parent, *parent.nested)):
            one, part = driver.one, driver.step if by_steps else driver.new.capture
            adds_up = driver.rank and part is not None and not self.is_mix
            so_far += part if part and adds_up else 0
            row: Cells = {
                "#": str(driver.rank or ""),
                "finding": driver.words if driver.rank else f"└ {driver.words}",
                "class": self._class_of(driver),
                self.rows: f"{one.size:,}",
                **self.gap_cells(one),
                name: level(one),
                f"new\n{self.rows}": f"{driver.new.size:,}",
                heading: shown(part),
                "running\ntotal": shown(so_far) if adds_up else "",
                f"held-out\n{name}": level(one.holdout),
                f"earlier\n{name}": level(one.earlier),
                "p": p_value(one) if result.search is None and driver.new.size else "",
            }
            rows.append(row)
        return Grid(rows, ["finding", "class"])

    def _class_of(self, driver: _Driver) -> str:
        return (self.is_mix and driver.new.label) or ""

    def _summary(self) -> list[Part]:
        if not self._drivers:
            return [Text(f"{self.population()} ", bold(self.nothing_found()))]
        first, *others = self._drivers[:3]
        pieces = ["The strongest is ", bold(first.words), f": {self.contrast(first.one)}."]
        joints = f" Next, among the other {self.rows}, come{'s' * (len(others) == 1)} ", ", and then "
        for joint, driver in zip(joints, others):
            own = sentences(self._class_of(driver), level(driver.new))
            pieces += [joint, bold(driver.words), own and f" ({own})"]
        return [f"{self.population()} {self.coverage()}", Text(*pieces, others and ".")]

    def _adding_up(self) -> Section:
        has_steps = self._drivers[0].before is not None and not self.is_mix
        steps = f"the overall {self.level_name} goes by these steps to that of the other {self.rows}"
        words = legend(
            f"{self.rows.capitalize()} count once, under the first finding that covers them.",
            has_steps and f"Take the findings away from the top, and {steps}.",
            self.ending(),
        )
        rows = self._stack(f"all {self.rows}", "share")
        target = self._stack(self.whole_target, "capture") if self.has_shares else ""
        return Section("How it adds up", [rows, target, self._table(has_steps), words])

    def _stack(self, name: str, field: str) -> Text:
        def block(figures: Figures, words: str, colour: str, style: str = "") -> Block:
            share = getattr(figures, field) or 0
            text = f"{share:.0%}" if share >= _LEAST_LABELLED else ""
            return Block(share, colour, style, text, f"{words}: {percent(share)}")

        blocks = [block(driver.new, driver.words, driver.mark.colour) for driver in self._drivers]
        blocks.append(block(self.rest, f"All other {self.rows}", PALE, "other"))
        return Text(name[0].upper() + name[1:], Bar.end_to_end("stacked", blocks), style="stack")

    def _table(self, has_steps: bool) -> Grid:
        name, moves = self.level_name.capitalize(), f"Moves the overall {self.level_name}"
        baseline, held_out = self._drivers[0].before, self._drivers[-1].one.holdout
        axis = Axis.from_zero([baseline, *(driver.rest.level for driver in self._drivers)])

        def figures(one: Figures | Population, size: int, label: str | None = None) -> Cells:
            gaps = {heading.capitalize(): cell for heading, cell in self.gap_cells(one).items()}
            return {f"New {self.rows}": Text(f"{size:,}", label=label), **gaps}

        def found(driver: _Driver) -> Cells:
            one, is_doubtful = driver.one, driver.one.significant is False and driver.new.size > 0
            return {
                "_rank": driver.mark,
                "Finding": name_cell(driver.rank, driver.words, is_doubtful),
                **figures(driver.new, driver.new.size),
                name: self._level_cell(driver),
                "Held out": level(one.holdout and one.holdout.new),
                "Earlier": level(one.earlier and (one.earlier.new or one.earlier)),
                moves: self.change(driver.step) if has_steps else "",
                "_bar": axis.bar(driver.rest.level, driver.before, driver.mark.colour) if has_steps else "",
            }

        rest: Cells = {"_rank": Span("", "mark", PALE), "Finding": f"All other {self.rows}"}
        whole: Cells = {"Finding": "Whole table"}
        rest |= figures(self.rest, self.rest.size, self.rows.capitalize())
        whole |= figures(self.result, self.result.rows, self.rows.capitalize())
        if has_steps:
            own, overall = level(self.rest), bold(self.amount(baseline))
            rest |= {name: bold(own), moves: Text(own, style="wide"), "_bar": axis.bar(0, self.rest.level)}
            rest["Held out"] = level(held_out and held_out.rest)
            whole |= {name: overall, moves: Text(overall, style="wide"), "_bar": axis.bar(0, baseline, SLATE)}
        return Grid([*map(found, self._drivers), rest, whole], ["Finding"], "findings", has_totals=True)

    def _level_cell(self, driver: _Driver) -> Text:
        return Text(Span(self._class_of(driver), "small label"), bold(level(driver.new)))

    def _card(self, driver: _Driver) -> Section:
        one, new, covered = driver.one, driver.new, driver.one.size - driver.new.size
        share = self.has_shares and percent(new.capture)
        story = sentences(
            f"It has {self.contrast(one)}.",
            new.interval and f"The {self.level_name} is likely within {interval(new)}.",
            share and f"These make up {share} of {self.whole_target}.",
            covered and f"Another {covered:,} match, but count under an earlier finding.",
        )
        inside = "Inside it, these stand out further"
        nested: list[Cells] = [
            {
                inside: inner.words,
                f"New {self.rows}": f"{inner.new.size:,}",
                self.level_name.capitalize(): self._level_cell(inner),
                "The rest of it": level(inner.rest),
            }
            for inner in driver.nested
        ]
        columns, met = {condition.column for condition in one.conditions}, ", with the other conditions met"
        profiles = [
            (f"By {by.column}{met if columns - {by.column} else ''}", by) for by in one.profiles or ()
        ]
        details = self._profiles(profiles, driver.mark.colour)
        if one.without or nested:
            details.insert(0, Section("", [conditions_grid(self, one), Grid(nested, [inside])], "tables"))
        return card(driver.rank, driver.mark, driver.words, [story, Section("", details, "details")])

    def _strongest_columns(self) -> Part:
        titled = [
            (f"{one.column} ({percent(one.explained)})" + (f": {one.label}" if self.is_mix else ""), one)
            for one in self.result.strongest_columns or ()
        ]
        words = legend(
            f"Each on its own, over all {self.rows}, with the share of the target's variance that it explains.",
            "One that is in no finding may tell the same story as one that is.",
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
                    self.rows: Span(f"{band.size:,}", "soft"),
                }
                for band in one.bands
            ]

        return [Section(title, [Grid(rows(one), ["_band"])], "profile") for title, one in titled]

    def _method(self) -> Section:
        search, found = self.result.search, self._drivers
        method = ""
        if search:
            incomplete = "The search was not complete, so a stronger finding may exist."
            method = sentences(
                f"Each finding is the description of up to {counted(search.depth, 'condition')} with the strongest "
                f"evidence among the {self.rows} that the earlier ones left. A condition stays only if it adds a "
                "quarter to that evidence, and a threshold is the roundest that the data cannot tell from the best.",
                found and self.reading(),
                self.proof() or (found and not search.exact and incomplete),
            )
        marked = {
            f"{driver.rank}{letter}": one
            for driver in found
            for letter, one in zip(("", *ascii_lowercase), (driver.one, *(driver.one.within or ())))
        }
        selects = f"all {self.rows} that match, those of earlier findings too"
        return method_and_sql(method, self.reading(), selects, marked)
