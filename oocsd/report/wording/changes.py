"""Sentences and figures on a comparison of two sides."""

import math

from oocsd.report.wording.common import Wording, basis, chance, cut_short
from oocsd.results.findings import Change, Changes, Level, Move
from oocsd.text import clock, counted, number, percent


class ChangesWording(Wording[Changes]):
    """An experiment has a control, a treatment and effects. Two periods get no word that implies a cause."""

    def __init__(self, result: Changes) -> None:
        super().__init__(result)
        self.found, moves = result.subgroups, [*result.subgroups, result.rest]
        self.sides = ("control", "treatment") if result.is_experiment else ("before", "after")
        self.change_name = "effect" if result.is_experiment else "change"
        self._verb = "responded" if result.is_experiment else "moved"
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
            subject = {"total": "total ", "mean": f"the {'weighted ' * self.is_weighted}mean of "}.get(
                self.level_name, ""
            ) + self.subject
        else:
            amount = "number" if result.is_total else "share"
            subject = f"the {amount} of {self.rows} with {self.target_is(result.positive)}"
            if self.is_weighted:
                subject = f"the weighted {self.level_name} of {self.target_is(result.positive)}"
        subject = subject[0].upper() + subject[1:] if subject.startswith(("the ", "total ")) else subject
        subject += f", where {result.where}," if result.where else ""
        first, second = (
            f"{self.level(side)}{f' under {word}' * result.is_experiment} ({side.name}; {self.size(side.rows)})"
            for side, word in zip((result.before, result.after), self.sides)
        )
        sides = f"is {first} and {second}" if result.is_experiment else f"went from {first} to {second}"
        likely = f" (likely range {self.interval(self.whole, 'whole')})" if result.interval else ""
        return f"{subject} {sides}. The {self.change_name} is {self.points(result.change, 'whole')}{likely}."

    def verdict(self) -> str:
        result, count = self.result, len(self.found)
        if not count:
            return cut_short(result) or self._nothing_found()
        findings = counted(count, "finding" if result.search else "saved finding")
        held = self.points(result.change - result.rest.contribution, "part")
        parts = result.rest.contribution, self.whole.rate_part, self.whole.mix_part
        rest, rate, mix = (self.difference(part, "part") for part in parts)
        said = f"Of that, {findings} account{'s' * (count == 1)} for {held}, and all other {self.rows} for {rest}."
        if result.is_total:
            split = f"{mix} comes from the number of {self.rows}, and {rate} from the amount for each"
            return f"{said} Split another way, {split}."
        if self._has_mix:
            split = f"{mix} comes from groups growing or shrinking, and {rate} from changes within the groups"
            return f"{said} Split another way, {split}."
        return said

    def _nothing_found(self) -> str:
        result, (low, high) = self.result, self.result.interval or (0, 0)
        if result.ending == "holdout":
            return f"No finding held up on the held-out {self.rows}."
        if low <= 0 <= high:
            return f"That could be chance, and no group of {self.rows} stands out from chance either."
        manner = ", in proportion to its size" * result.is_total
        manner = manner or f", in proportion to its {self.level_name}" * (result.scale in ("ratio", "odds"))
        verb = "Every group responded alike" if result.is_experiment else "Everything moved alike"
        return f"{verb}{manner}: no group of {self.rows} stands out from chance."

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
            others = f", against {self.level(rest)} for the {self.rows} in no finding" if rest.rows else ""
            return f"Its share of the {self.rows} went from {was} to {now}. Its {name} is {second}{others}."
        if result.is_experiment:
            moved = f"It has {first} under control and {second} under treatment: an effect of"
        else:
            moved = f"Its {name} went from {first} to {second}, a change of"
        expected = self.difference(one.expected)
        expected = expected and f". Had it {self._verb} like the other {self.rows}, that would be {expected}"
        volume = f" Its {self.rows} went from {one.before.rows:,} to {one.after.rows:,}."
        return f"{moved} {self.points(one.change)}{expected}.{volume * result.is_total}"

    def counting(self) -> str:
        """Unlike those of `mine`, a finding's figures leave out the rows of earlier ones."""
        return f"A finding's figures leave out the {self.rows} of earlier findings, so that contributions add up."

    def kinds(self) -> str:
        """What the words in the table mean."""
        if self.result.is_total:
            return f"The volume part comes from the number of {self.rows}, and the rate part from the amount for each."
        return (
            f"The rate part comes from a group's own {self.level_name} moving, and the mix part "
            "from the group growing or shrinking."
        )

    def expected(self) -> str:
        if all(one.expected is None for one in self.found):
            return ""
        result = self.result
        is_relative = result.is_total or any(
            one.scales and one.scales[0] != "difference" for one in self.found
        )
        manner = ", in proportion" * is_relative
        return f"Expected is a finding's {self.change_name} had it {self._verb} like the other {self.rows}{manner}."

    def reading(self) -> str:
        """How sure the findings are."""
        result = self.result
        tested = f"on these {self.rows}, with Holm's correction" if result.fresh else basis(result, self.rows)
        return chance([one.significant for one in self.found], result.alpha, tested)

    def ending(self) -> str:
        return cut_short(self.result) or {
            None: "",
            "small": "The list ends because the next finding would explain under a tenth of the largest of its kind.",
            "holdout": f"Findings that did not hold up on the held-out {self.rows} are left out.",
        }.get(
            self.result.ending, f"The other {self.rows} all {self._verb} alike, as far as the data can tell."
        )
