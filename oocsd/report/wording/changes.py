"""Sentences and figures on a comparison of two sides."""

import math

from oocsd.options.groups import Scale
from oocsd.report.parts import sentences
from oocsd.report.wording.common import Wording, basis, chance, cut_short
from oocsd.results.findings import Change, Changes, Level, Move
from oocsd.stats.critical import critical_value
from oocsd.text import capital, clock, counted, joined, number, percent


class ChangesWording(Wording[Changes]):
    """An experiment has a control, a treatment and effects. Two periods get no word that implies a cause."""

    def __init__(self, result: Changes) -> None:
        super().__init__(result)
        self.found, moves = result.subgroups, [*result.subgroups, result.rest]
        self.sides = ("control", "treatment") if result.is_experiment else ("before", "after")
        self.change_name = "effect" if result.is_experiment else "change"
        self.forecast, self.expected_name = (result.target_options or {}).get("expected"), "expected"
        if self.forecast:
            self.sides = ("expected", "actual")
            self.change_name = "gap"
            self.expected_name = "usual gap"
        # An experiment's shifts of mix are warnings, and no lines of its table.
        self.lines = [
            one for one in self.found if result.is_total or not result.is_experiment or one.kind != "mix"
        ]
        self.others = result.others or result.rest
        self.has_kinds = any(one.kind == "mix" for one in self.lines) and not self.forecast
        self.has_contributions = (
            any(one.matching for one in self.lines) if result.is_total else not result.is_experiment
        )
        self._verb = "responded" if result.is_experiment else "moved"
        self.mix_name = "volume" if result.is_total else "mix"
        self.level_name = "total" if result.is_total else result.level_name
        self.is_share = result.mean is None and not result.is_total
        self.whole = Move(
            before=result.before,
            after=result.after,
            change=result.change,
            interval=result.interval,
            contribution=result.change,
            rate_part=sum(one.rate_part for one in moves),
            mix_part=sum(one.mix_part for one in moves),
        )
        # The differences in a column get the same decimals, so that they can be added by eye.
        parts = [abs(one.contribution) for one in self.found] or [0]
        self._usual = {
            "own": max((abs(one.change or 0) for one in self.found), default=0) / 3,
            "part": max(min(parts), max(parts) / 5),
            "whole": max(map(abs, (result.change, *(result.interval or ())))),
        }

    def level(self, side: Level) -> str:
        return number(side.value, "share" if self.is_share else self.result.unit) or "none"

    def difference(self, value: float | None, of: str = "own") -> str:
        """Without its unit. It is a subgroup's `own` change, its `part` of the overall one, or the `whole`."""
        if value is None:
            return ""
        if self.result.unit == "seconds" and not self.is_share:
            return "+" * (value >= 0) + clock(value)
        factor = 100 if self.is_share else 1
        for_two_digits = 1 - math.floor(math.log10(self._usual[of] * factor or 1))
        return f"{value * factor:+z,.{min(9, max(int(self.is_share), for_two_digits))}f}"

    def points(self, value: float | None, of: str = "own") -> str:
        return self.difference(value, of) + " points" * self.is_share

    def interval(self, move: Move, of: str = "own") -> str:
        return " to ".join(self.difference(end, of) for end in move.interval or ())

    def kind(self, one: Change) -> str:
        return self.mix_name if one.kind == "mix" else "rate"

    def title(self) -> str:
        """It says that the level rose only if the first finding is where it did."""
        result = self.result
        name = self.subject if result.positive is None else self.target_is(result.positive)
        if result.is_experiment or self.forecast:
            return (
                f"Where {name} differs from {self.forecast}"
                if self.forecast
                else f"Who responds differently in {name}"
            )
        moves = [one.contribution if one.kind == "mix" else one.change or 0 for one in self.found[:1]]
        verb = (
            "changed"
            if any(move * result.change <= 0 for move in moves)
            else "fell"
            if result.change < 0
            else "rose"
        )
        return f"Where the {self.level_name} of {name} {verb}"

    def headline(self) -> str:
        result = self.result
        first, second = (
            f"{self.level(side)}{f' under {word}' * result.is_experiment} ({side.name}; {self.size(side.rows)})"
            for side, word in zip((result.before, result.after), self.sides)
        )
        sides = f"is {first} and {second}" if result.is_experiment else f"went from {first} to {second}"
        likely = f" (likely range {self.interval(self.whole, 'whole')})" if result.interval else ""
        if self.forecast:
            against = f"against {self.level(result.before)} for {self.forecast}"
            sides, likely = f"is {self.level(result.after)} in {self.size(result.rows)}, {against}", ""
        change = f"The {self.change_name} is {self.points(result.change, 'whole')}{likely}."
        return sentences(
            self.quantiles(self.whole), f"{self.topic()}{',' * bool(result.where)} {sides}.", change
        )

    def quantiles(self, move: Move) -> str:
        first, second = (self.at_quantile(side.at_quantile) for side in (move.before, move.after))
        sides = (
            f"is {first} under control and {second} under treatment"
            if self.result.is_experiment
            else f"went from {first} to {second}"
        )
        return first and second and f"The {self.quantile_name} of {self.result.target} {sides}."

    def huge_rows(self) -> list[str]:
        """Each with what it contributes, and then what is left to explain."""
        if not (huge := self.result.huge_rows):
            return []
        where = dict(zip(("before", "after"), (self.result.before.name, self.result.after.name)))
        lines = []
        for one in huge:
            known = ", ".join(filter(None, [where[one.side], one.description]))
            named = f"One {self.row} of {number(one.value, self.result.unit)} ({known})"
            lines.append(f"{named} contributes {self.points(one.contribution, 'whole')} by itself.")
        left = self.points(self.result.change - sum(one.contribution for one in huge), "part")
        return [*lines, f"The other {self.rows} contribute {left}, and what follows is about them."]

    def verdict(self) -> str:
        result, count = self.result, len(self.lines)
        if not count:
            return cut_short(result) or self._nothing_found()
        findings = counted(count, "finding" if result.search else "saved finding")
        if result.is_experiment and not result.is_total:
            differently = f"{counted(count, 'group')} responded differently from the other {self.rows}"
            return (
                f"{differently}{self._manner(self.lines[0].scales[0] if self.lines[0].scales else None)}."
                if result.search
                else f"Here are the effects in {findings}."
            )
        held, rest = (
            self.difference(part, "part")
            for part in (sum(one.contribution for one in self.lines), self.others.contribution)
        )
        held += " points" * self.is_share
        said = f"Of that, {findings} account{'s' * (count == 1)} for {held}, and all other {self.rows} for {rest}."
        if not self.has_kinds or result.huge_rows:
            return said
        rate, mix = (self.difference(part, "part") for part in (self.whole.rate_part, self.whole.mix_part))
        split = f"{mix} comes from groups growing or shrinking, and {rate} from changes within the groups"
        if result.is_total:
            split = f"{mix} comes from the number of {self.rows}, and {rate} from the amount for each"
        return f"{said} Split another way, {split}."

    def warnings(self) -> list[str]:
        """On how the arms of an experiment differ."""
        mixes = [
            f"Shift of mix: {one.description}. {self.story(one)}"
            for one in self.found
            if one not in self.lines
        ]
        before, after = self.result.before.rows, self.result.after.rows
        if (
            self.result.is_experiment
            and self.result.is_total
            and abs(after - before) > 4 * math.sqrt(after + before)
        ):
            advice = (
                "If they were drawn in unequal shares, that alone parts their totals, so leave out --total."
            )
            mixes.insert(0, f"Warning: the arms differ in their number of {self.rows}. {advice}")
        if not (shifted := self.result.shifted):
            return mixes
        verb, are, them = ("differ", "are", "them") if shifted[1:] else ("differs", "is", "it")
        return [
            f"Warning: {joined(shifted, 6)} {verb} between the arms, and so {are} in no finding about the effect. "
            f"Either the treatment changes {them}, or the arms were not drawn at random.",
            *mixes,
        ]

    def caution(self) -> str:
        advice = (
            "Use only columns that were known before the treatment, and leave out any others with --exclude."
        )
        return advice * self.result.is_experiment

    def _nothing_found(self) -> str:
        result = self.result
        if result.ending == "holdout":
            return f"No finding held up on the held-out {self.rows}."
        if result.ending == "few":
            return f"The {self.rows} are too few to tell a cause from noise. That takes at least five."
        if result.ending == "small":
            return f"No group of {self.rows} explains much of that."
        (low, high), change = self.others.interval or (0, 0), self.others.change or 0
        widening = math.sqrt(critical_value(0.025, result.comparisons or 1) / critical_value(0.025, 1))
        if change - widening * (change - low) <= 0 <= change + widening * (high - change) or low == high:
            dating = (
                f" If the level moved within a side, `--over {result.time_column}` can tell when and where."
            )
            return (
                f"That could be chance, and no group of {self.rows} stands out from chance either."
                + dating * bool(result.time_column)
            )
        verb = "Every group responded alike" if result.is_experiment else "Everything moved alike"
        return f"{verb}{self._manner(result.scale)}, as far as the data can tell: no group of {self.rows} stands out."

    def _manner(self, scale: Scale | None) -> str:
        """The scale on which groups are compared."""
        if self.result.is_total:
            return ", in proportion to their size"
        return {
            None: "",
            "difference": ", in points" if self.is_share else f", in the difference of the {self.level_name}",
            "ratio": f", in proportion to the {self.level_name}",
            "odds": ", in the ratio of the odds",
        }[scale]

    def story(self, finding: Change) -> str:
        """What is unusual about a finding."""
        result, name, kind, one = self.result, self.level_name, finding.kind, finding.matching or finding
        first, second = self.level(one.before), self.level(one.after)
        if not one.before.rows or not one.after.rows:
            side, own = (self.sides[1], one.after) if one.after.rows else (self.sides[0], one.before)
            where = f"under {side}" if result.is_experiment else side
            return f"It occurs only {where}, in {self.size(own.rows)} with a {name} of {self.level(own)}."
        if kind == "mix" and not result.is_total:
            was = percent(one.before.rows / result.before.rows)
            now = percent(one.after.rows / result.after.rows)
            rest = result.rest.after
            others = f", against {self.level(rest)} for the {self.rows} in no finding" if rest.rows else ""
            share = (
                f"is {was} under control and {now} under treatment"
                if result.is_experiment
                else f"went from {was} to {now}"
            )
            return f"Its share of the {self.rows} {share}. Its {name} is {second}{others}."
        if self.forecast:
            moved = f"It has {second} where {first} was expected, a gap of"
        elif result.is_experiment:
            moved = f"It has {first} under control and {second} under treatment: an effect of"
        else:
            moved = f"Its {name} went from {first} to {second}, a change of"
        expected = self.difference(one.expected)
        expected = expected and f". Had it {self._verb} like the other {self.rows}, that would be {expected}"
        volume = f" Its {self.rows} went from {one.before.rows:,} to {one.after.rows:,}."
        volume *= result.is_total and one.before.rows != one.after.rows
        return sentences(f"{moved} {self.points(one.change)}{expected}.{volume}", self.quantiles(one))

    def counting(self) -> str:
        return f"Findings overlap, so a contribution leaves out the {self.rows} of earlier findings."

    def kinds(self) -> str:
        """What the words in the table mean."""
        if not self.has_kinds:
            return ""
        if self.result.is_total:
            return f"Volume means that its number of {self.rows} changed, and rate the amount for each."
        return f"Mix means that its share of the {self.rows} changed, and rate that its own {self.level_name} did."

    def parts(self) -> str:
        if self.result.is_total:
            return f"The volume part comes from the number of {self.rows}, and the rate part from the amount for each."
        return (
            f"The rate part comes from a group's own {self.level_name} moving, and the mix part "
            "from the group growing or shrinking."
        )

    def expected(self) -> str:
        result = self.result
        if result.is_experiment or all(one.expected is None for one in self.found):
            return ""
        is_relative = result.is_total or any(
            one.scales and one.scales[0] != "difference" for one in self.found
        )
        manner = ", in proportion" * is_relative
        moved = f"a finding's {self.change_name} had it {self._verb} like the other {self.rows}{manner}"
        return f"{capital(self.expected_name)} is {moved}."

    def reading(self) -> str:
        """How sure the findings are."""
        result = self.result
        tested = f"on these {self.rows}, with Holm's correction" if result.fresh else basis(result, self.rows)
        return chance([one.significant for one in self.found], result.alpha, tested)

    def ending(self) -> str:
        alike = f"{self._verb} alike{self._manner(self.result.scale)}"
        return cut_short(self.result) or {
            None: "",
            "small": "The list ends because further findings would explain little.",
            "holdout": f"Findings that did not hold up on the held-out {self.rows} are left out.",
        }.get(
            self.result.ending,
            f"The other {self.rows} all {alike}, as far as the data can tell.",
        )
