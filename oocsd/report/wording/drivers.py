"""Sentences on a list of drivers. A finding's figures are those of all rows that match it; only its share is not."""

from oocsd.report.parts import sentences
from oocsd.report.wording.common import FindingsWording, basis, chance, cut_short, level
from oocsd.results.findings import Figures, Findings, Stake
from oocsd.text import counted, number, percent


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
        """What the shares are of."""
        result = self.result
        if result.model:
            return "the errors" if result.unit == "share" else "the loss"
        whole = f"the total {result.target}" if result.positive is None else f"all {self.positives}"
        return whole + ", by weight" * self.is_weighted

    @property
    def heading(self) -> str:
        if self.result.search is None:
            return "On this data"
        if self.is_mix:
            return "Where a class stands out"
        if self.result.model:
            return "Where the model is worst"
        if self.result.tail:
            return self.title
        is_two_sided = self.result.mean is None and self.result.quality != "ps"
        return f"Where the {self.measure} is {'unusual' if is_two_sided else self.result.direction or 'high'}"

    @property
    def _no_group(self) -> str:
        least = self.result.min_size
        return f"no group of at least {self.size(least)}" if least else f"no group of {self.rows}"

    @property
    def _tried(self) -> str:
        return " that was tried" if self.proof() else ""

    def coverage(self) -> str:
        """How much the findings account for."""
        rest, count = self.rest, len(self.result.subgroups)
        findings = counted(count, "finding" if self.result.search else "saved finding")
        held = f" and {percent(1 - (rest.capture or 0))} of {self.whole_target}" if self.has_shares else ""
        share = sum(one.new.share for one in self.result.subgroups if one.new)  # it rounds as the table does
        return f"{findings} cover{'s' * (count == 1)} {percent(share)} of the {self.rows}{held}."

    def stake(self, stake: Stake | None) -> str:
        """A positive may be a loss or a gain, so it gets no word for either."""
        if not stake:
            return ""
        held_out = ", held-out ones included," * bool(self.result.holdout_rows)
        total = f"Their {'weighted ' * self.is_weighted}{self.result.value_column}{held_out} adds up to"
        part = (
            ""
            if stake.positives is None
            else f", of which {number(stake.positives)} is from {self.positives}"
        )
        return f"{total} {number(stake.total)}{part}."

    def counting(self) -> str:
        """Why the shares add up, though the findings overlap."""
        return f"An added share leaves out the {self.rows} of earlier findings, so that the shares add up."

    def nothing_found(self) -> str:
        result = self.result
        if result.ending == "holdout":
            return f"No finding held up on the held-out {self.rows}."
        nothing = (
            "There are no findings" if result.factors and result.factors.columns else "Nothing stands out"
        )
        if result.ending == "alike":
            advice = " A lower --min-size may find some." if result.min_size else ""
            return f"{nothing}: {self._no_group} {self.beyond} the whole table.{advice}"
        reason = f"{self._no_group}{self._tried} {self.beyond} chance could explain"
        if pockets := self.set_aside():
            return cut_short(result) or f"{pockets} Apart from that, {reason}."
        return cut_short(result) or f"{nothing}: {reason}."

    def ending(self) -> str:
        if self.result.ending == "k" and self.has_shares and self.rest.capture == 0:
            return ""
        reason = {
            "chance": f"nothing else{self._tried} stands out from chance",
            "level": "no other group clearly stands out from the whole table"
            if self.is_mix
            else f"no other group clearly {self.beyond} the whole table",
            "small": "the next finding would explain under 1% as much as the first",
            "holdout": f"the next finding did not hold up on the held-out {self.rows}",
            "alike": f"{self._no_group} stands out among the others",
        }.get(self.result.ending or "")
        return f"The list ends because {reason}." if reason else cut_short(self.result)

    def reading(self) -> str:
        """How sure the findings are."""
        result = self.result
        if result.search is None:
            return self.chance()
        return chance([True], result.alpha, basis(result, self.rows))

    def candidate(self) -> str:
        if not (one := self.result.candidate):
            return ""
        return sentences(
            f"The {'next' if self.result.subgroups else 'best'} candidate could be chance:",
            f"{one.description} ({self.contrast(one)}).",
            one.holdout and f"Held out, it has {self.contrast(one.holdout)}.",
        )

    def set_aside(self) -> str:
        """Pockets at the other extreme."""
        other = "high" if self.result.direction == "low" else "low"
        # One that is extreme only among the rows left would not be true as read.
        pockets = [one for one in self.result.set_aside or () if one.is_low == (other == "low")]
        places = ", and where ".join(
            f"{one.description} ({level(one)} in {self.size(one.size)})" for one in pockets
        )
        return places and f"The {self.measure} is unusually {other} where {places}."

    def proof(self) -> str:
        """How the search fell short of a proof, if it chose to."""
        search = self.result.search
        if not search or search.exact or not (search.sample_rows or search.method.startswith("beam")):
            return ""
        samples = f", on samples of up to {search.sample_rows:,} rows" if search.sample_rows else ""
        return sentences(
            f"A beam search tried only the most promising rules{samples}, so it may have missed a finding.",
            samples and f"The figures are from all {self.rows}.",
            not self.result.model and "--exact tries every rule.",
        )
