"""Sentences and figures on a comparison of two sides."""

import math

from oocsd.report.wording.common import Wording, basis, cut_short
from oocsd.results.findings import Change, Changes, Level, Move
from oocsd.text import clock, counted, number, percent


class ChangesWording(Wording[Changes]):
    """An experiment has a control, a treatment and effects. Two periods get no word that implies a cause."""

    def __init__(self, result: Changes) -> None:
        super().__init__(result)
        self.found, moves = result.subgroups, [*result.subgroups, result.rest]
        self.sides = ("control", "treatment") if result.is_experiment else ("before", "after")
        self.change_name = "effect" if result.is_experiment else "change"
        self.mix_name = "volume" if result.is_total else "mix"
        self.level_name = "total" if result.is_total else result.level_name
        self.is_share = result.mean is None and not result.is_total
        self._has_mix = any(one.kind == "mix" for one in self.found)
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

    def headline(self) -> str:
        result = self.result
        if result.positive is None:
            subject = {"total": "total ", "mean": "the mean of "}.get(self.level_name, "") + self.subject
        else:
            amount = "number" if result.is_total else "share"
            subject = f"the {amount} of {self.rows} with {self.target_is(result.positive)}"
        subject = subject[0].upper() + subject[1:] if subject.startswith(("the ", "total ")) else subject
        subject += f", where {result.where}," if result.where else ""
        first, second = (
            f"{self.level(side)}{f' under {word}' * result.is_experiment} ({side.name}; {self.size(side.rows)})"
            for side, word in zip((result.before, result.after), self.sides)
        )
        sides = f"is {first} and {second}" if result.is_experiment else f"went from {first} to {second}"
        likely = f", likely within {self.interval(self.whole, 'whole')}" if result.interval else ""
        return f"{subject} {sides}. The {self.change_name} is {self.points(result.change, 'whole')}{likely}."

    def verdict(self) -> str:
        result, count = self.result, len(self.found)
        if not count:
            return cut_short(result) or self._nothing_found()
        findings = counted(count, "finding" if result.search else "saved finding")
        held = self.points(result.change - result.rest.contribution, "part")
        parts = result.rest.contribution, self.whole.rate_part, self.whole.mix_part
        rest, rate, mix = (self.difference(part, "part") for part in parts)
        said = f"{findings} contribute{'s' * (count == 1)} {held}, and all other {self.rows} {rest}."
        if result.is_total:
            return f"{said} In all, {mix} comes from the number of {self.rows}, and {rate} from what each brings."
        if self._has_mix:
            return f"{said} In all, {mix} is a shift of mix between these groups, and {rate} a change within them."
        return said

    def _nothing_found(self) -> str:
        result, (low, high) = self.result, self.result.interval or (0, 0)
        if result.ending == "holdout":
            return "No segment held up on the held-out rows."
        if low <= 0 <= high:
            return f"That could be chance, and no segment's {self.change_name} stands out from chance either."
        manner = ", in proportion to its level" * (result.is_total or result.scale in ("ratio", "odds"))
        verb = "Every segment responded alike" if result.is_experiment else "Everything moved alike"
        return f"{verb}{manner}: no segment stands out from chance."

    def story(self, one: Change) -> str:
        """What is unusual about a finding."""
        result, name = self.result, self.level_name
        first, second = self.level(one.before), self.level(one.after)
        if not one.before.rows or not one.after.rows:
            side, own = (self.sides[1], one.after) if one.after.rows else (self.sides[0], one.before)
            where = f"under {side}" if result.is_experiment else side
            return f"It occurs only {where}, in {self.size(own.rows)} with a {name} of {self.level(own)}."
        if one.kind == "mix" and not result.is_total:
            was = percent(one.before.rows / result.before.rows)
            now = percent(one.after.rows / result.after.rows)
            rest = result.rest.after
            others = f", against {self.level(rest)} in no finding" if rest.rows else ""
            return f"Its share of the {self.rows} went from {was} to {now}. Its {name} is {second}{others}."
        if result.is_experiment:
            moved = f"It has {first} under control and {second} under treatment: an effect of"
        else:
            moved = f"Its {name} went from {first} to {second}: by"
        expected = self.difference(one.expected)
        expected = expected and f", where the other {self.rows} suggest {expected}"
        volume = f" Its {self.rows} went from {one.before.rows:,} to {one.after.rows:,}."
        return f"{moved} {self.points(one.change)}{expected}.{volume * result.is_total}"

    def reading(self) -> str:
        """How sure the findings are, and what was expected of them."""
        result, found = self.result, self.found
        if result.search:
            sure = f"Each is significant at {result.alpha:g}, {basis(result)}."
        else:
            tested = "on these rows, with Holm's correction" if result.fresh else basis(result)
            passing = sum(one.significant for one in found)
            sure = f"Significant at {result.alpha:g}: {passing} of {len(found)}, {tested}."
        if all(one.expected is None for one in found):
            return sure
        is_relative = result.is_total or any(one.scales and one.scales[0] != "difference" for one in found)
        manner = ", in proportion to its level" * is_relative
        manner += ", given the shift of mix" * (self._has_mix and not result.is_total)
        return f"{sure} Expected is the {self.change_name} that all other {self.rows} suggest{manner}."

    def ending(self) -> str:
        verb = "responded" if self.result.is_experiment else "moved"
        return cut_short(self.result) or {
            None: "",
            "small": "The list ends because the next would explain under a tenth of what the first of its kind does.",
            "holdout": "Those that did not hold up on the held-out rows are left out.",
        }.get(self.result.ending, f"The other {self.rows} {verb} alike, as far as can be told from chance.")
