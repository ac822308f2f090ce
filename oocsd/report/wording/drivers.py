"""Sentences on a list of drivers, in which each finding is judged among the rows that the earlier ones leave."""

from oocsd.report.parts import sentences
from oocsd.report.wording.common import FindingsWording, basis, cut_short, level
from oocsd.results.findings import Figures, Findings
from oocsd.text import counted, percent


class DriversWording(FindingsWording):
    def __init__(self, result: Findings) -> None:
        super().__init__(result)
        found = result.subgroups
        self.rest = (found and found[-1].rest) or Figures(size=result.rows, share=1)  # in no finding
        # Whether the findings hold parts of one total that is sought: the positives, or a sum without negative terms.
        has_captures = any(one.capture is not None for one in found)
        self.has_shares = has_captures and not self.is_mix and result.direction != "low"

    @property
    def whole_target(self) -> str:
        if self.result.model:
            return "the errors" if self.result.unit == "share" else "the loss"
        positive = self.result.positive
        return f"all {self.result.target}" if positive is None else f"those with {self.target_is(positive)}"

    @property
    def _no_subgroup(self) -> str:
        least = self.result.min_size
        return f"no subgroup of at least {self.size(least)}" if least else "no subgroup"

    @property
    def _tried(self) -> str:
        return " that was tried" if self.proof() else ""

    def coverage(self) -> str:
        """How much the findings account for, and what the other rows look like."""
        rest, count = self.rest, len(self.result.subgroups)
        findings = counted(count, "finding" if self.result.search else "saved finding")
        held = f" and {percent(1 - (rest.capture or 0))} of {self.whole_target}" if self.has_shares else ""
        covered = f"{findings} cover{'s' * (count == 1)} {percent(1 - rest.share)} of the {self.rows}{held}."
        if rest.level is None:
            return covered
        own = f"{self.level_name} is {level(rest)}"
        if self.is_mix:
            label, rows = max((rest.counts or {}).items(), key=lambda entry: entry[1])
            own = f"largest class is {label}, at {percent(rows / rest.size)}"
        return f"{covered} In the other {self.size(rest.size)}, the {own}."

    def contrast(self, one: Figures) -> str:
        """Its new rows against the rest."""
        assert one.new and one.rest
        size, own, rest = self.size(one.new.size), level(one.new), level(one.rest)
        if not own or not rest:
            return size
        if self.result.mean is None:
            return f"{size}, of which {own} have {self.target_is(one.new.label)}, against {rest} of the rest"
        words = self.model_level(one.new) if self.result.model else f"a {self.level_name} of {own}"
        gap = f": a gap of {own}" if self.result.is_gap else ""
        return f"{size} with {words}{gap}, against {rest} for the rest"

    def nothing_found(self) -> str:
        result = self.result
        if result.ending == "holdout":
            return "Nothing held up on the held-out rows."
        if result.ending == "alike":
            advice = " A lower --min-size may find some." if result.min_size else ""
            return f"Nothing stands out: {self._no_subgroup} is {self.than_the_table}.{advice}"
        chance = f"no subgroup{self._tried} is significant at {result.alpha:g}"
        return cut_short(result) or f"Nothing stands out from chance: {chance}."

    def ending(self) -> str:
        if self.result.ending == "k" and self.has_shares and self.rest.capture == 0:
            return ""
        reason = {
            "chance": f"nothing else{self._tried} stands out from chance",
            "small": "the next would explain under 1% of what the first does",
            "level": "nothing else lies clearly beyond the level of the whole table",
            "aside": "the next would depend on whether the rows set aside are counted",
            "ordinary": "the next would be just the bulk of the other rows",
            "holdout": "the next did not hold up on the held-out rows",
            "alike": f"{self._no_subgroup} stands out among the other rows",
        }.get(self.result.ending or "")
        return f"The list ends because {reason}." if reason else cut_short(self.result)

    def reading(self) -> str:
        """How sure the findings are."""
        result = self.result
        if result.search is None:
            return self.chance()
        return f"Each is significant at {result.alpha:g} against the rows left after it, {basis(result)}."

    def candidate(self) -> str:
        if not (one := self.result.candidate):
            return ""
        return sentences(
            f"The {'next' if self.result.subgroups else 'best'} candidate could be chance: {one.description}.",
            f"It has {self.contrast(one)}.",
            f"Held out, it has {self.contrast(one.holdout)}." if one.holdout else "",
        )

    def set_aside(self) -> str:
        """Pockets at the other extreme."""
        places = ", and where ".join(
            f"{one.description} ({level(one.new)} in {self.size(one.new.size)})"
            for one in self.result.set_aside or ()
            if one.new
        )
        the = "Among the other rows, the" if self.result.subgroups else "The"
        other = "high" if self.result.direction == "low" else "low"
        return places and (
            f"{the} {self.level_name} is unusually {other} where {places}. "
            "The search set that aside, as ordinary rows would stand out against it."
        )

    def proof(self) -> str:
        """How the search fell short of a proof, if it chose to."""
        search = self.result.search
        if not search or search.exact or not (search.sample_rows or search.method.startswith("beam")):
            return ""
        if not search.sample_rows:
            said = (
                "A beam refined only the best descriptions of each length, so it may have missed a finding."
            )
        else:
            said = (
                f"The search was by a beam and on samples of up to {search.sample_rows:,} rows, so it may have "
                "missed a finding. The figures are from all rows."
            )
        return said if self.result.model else f"{said} --exact searches everything."
