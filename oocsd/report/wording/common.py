"""The words for rows, targets and figures, which all pages share."""

from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

from oocsd.errors import UsageError
from oocsd.options.groups import TARGET_OPTIONS
from oocsd.options.spec import Companion
from oocsd.report.parts import Cells, Page, Part
from oocsd.results.findings import Change, Changes, Figures, Findings, Population
from oocsd.text import counted, number, percent, signed

Shown = TypeVar("Shown", bound=Population)

_METRIC_NAMES = {
    "error": "an error rate",
    "fpr": "a false positive rate",
    "fnr": "a false negative rate",
    "precision": "a precision",
    "recall": "a recall",
    "logloss": "a log loss",
    "auc": "an AUC",
    "mae": "a mean absolute error",
    "mse": "a mean squared error",
}


class Wording(Generic[Shown]):
    """How to speak of one result. Each kind of result has a subclass in `pages/`."""

    def __init__(self, result: Shown) -> None:
        option, self._column = next(iter((result.target_options or {}).items()), ("", ""))
        self._companion = TARGET_OPTIONS.get(option, Companion())
        self.result, self.level_name = result, result.level_name
        self.row, self.rows = self._companion.noun, result.rows_are or f"{self._companion.noun}s"
        self.is_mix = result.totals is not None and result.positive is None  # no class is singled out

    def text(self, width: int | None) -> Iterable[Part]:
        raise NotImplementedError

    def report(self) -> Page:
        raise UsageError("only subgroups, diffs and bumps have an HTML report")

    def size(self, rows: int) -> str:
        return counted(rows, self.row, self.rows)

    def target_is(self, label: str | None) -> str:
        target, is_test = self.result.target, set(self.result.totals or ()) <= {"true", "false"}
        if is_test and label == "true":
            return target
        return f"({target}) = {label}" if is_test and " " in target else f"{target} = {label}"

    @property
    def subject(self) -> str:
        """What has the mean or the ratio."""
        if model := self.result.model:
            return f"the {self.level_name} of {model['prediction']}"
        return self._companion.subject.format(target=self.result.target, column=self._column)

    def population(self) -> str:
        result = self.result
        rows = self._companion.rows.format(rows=self.size(result.rows), column=self._column)
        rows += f" where {result.where}" if result.where else ""
        if (model := result.model) and result.mean is not None:
            aim = result.target if result.positive is None else f"{result.target} = {result.positive}"
            aim += f" from {model['threshold']:g} up" if "threshold" in model else ""
            return f"{rows}; as a prediction of {aim}, {model['prediction']} has {self.model_level(result)}."
        if result.mean is not None:
            metric = "the mean of " if self.level_name == "mean" else ""
            return f"{rows}; {metric}{self.subject} is {number(result.mean, result.unit)}."
        if result.totals is None:
            return f"{rows}."
        if result.positive is None:
            return f"{rows}; {result.target} has {len(result.totals)} classes."
        amounts: Mapping[str, float] = result.weights or result.totals
        rate = amounts.get(result.positive, 0) / sum(amounts.values())
        return f"{rows}; {percent(rate)} have {self.target_is(result.positive)}."

    def model_level(self, one: Figures | Population) -> str:
        """What a model's figures say, for a sentence."""
        model = self.result.model or {}
        if one.predicted is not None:
            return "{predicted} predicted and {observed} observed".format(**self.gap_cells(one))
        own = f"{_METRIC_NAMES.get(model['metric'], model['metric'])} of {number(one.value, one.unit)}"
        if one.baseline_value is None:
            return own
        return f"{own}, where {model['baseline']} has {number(one.baseline_value, one.unit)}"

    def gap_cells(self, one: Figures | Population) -> Cells:
        """The two figures whose difference is a model's gap."""
        if not self.result.is_gap or not self.result.model:
            return {}
        metric = self.result.model["metric"]
        figures = {metric: one.value, f"baseline's\n{metric}": one.baseline_value}
        if self.result.predicted is not None:
            figures = {"predicted": one.predicted, "observed": one.observed}
        return {heading: number(value, one.unit) for heading, value in figures.items()}


class FindingsWording(Wording[Findings]):
    """For all lists from `mine`."""

    guide = "A finding shows where the target differs, not why."

    @property
    def title(self) -> str:
        result = self.result
        if (model := result.model) and "baseline" in model:
            return f"Where {model['prediction']} is worse than {model['baseline']}"
        if model:
            return f"Where {model['prediction']} is worst, by {model['metric']}"
        if result.mean is not None:
            return f"Where {self.subject} is {result.direction}"
        if result.quality == "ps":
            return f"Where {self.target_is(result.positive)} is unusually common"
        return f"Where {result.target} is unusual"

    @property
    def than_the_table(self) -> str:
        return f"{'worse' if self.result.model else 'better'} than the table as a whole"

    def amount(self, level: float | None) -> str:
        """A rate, mean or ratio."""
        return (signed if self.result.is_gap else number)(level, self._unit)

    def change(self, value: float | None) -> str:
        """A difference of rates or of means."""
        return signed(value, self._unit)

    @property
    def _unit(self) -> str | None:
        return "share" if self.result.mean is None else self.result.unit

    def chance(self) -> str:
        """What the p-values say."""
        result = self.result
        listed = (one for subgroup in result.subgroups for one in (subgroup, *(subgroup.within or ())))
        verdicts = [one.significant for one in listed if one.new is None or one.new.size]
        if not verdicts or None in verdicts:
            return ""
        if result.fresh or result.holdout_rows:
            basis = f"on {'the held-out' if result.holdout_rows else 'these'} rows, with Holm's correction"
        else:
            tried = result.hypotheses or 0
            amount = f"all {tried:,}" if tried < 10**12 else f"over 10^{len(str(tried)) - 1}"
            basis = f"corrected for {amount} possible descriptions"
        significant = f"significant at {result.alpha:g}, {basis}."
        if all(verdicts):
            return f"{'It is' if len(verdicts) == 1 else 'All are'} {significant}"
        if any(verdicts):
            return f"{verdicts.count(False)} marked ? could be chance: not {significant}"
        return f"All of these could be chance: none is {significant}"


def level(one: Figures | None) -> str:
    """In its own unit, since figures that were saved are also shown beside data without a target."""
    if one is None:
        return ""
    is_gap = one.predicted is not None or one.baseline_value is not None
    return percent(one.rate) if one.mean is None else (signed if is_gap else number)(one.mean, one.unit)


def interval(one: Figures | None) -> str:
    if one is None or one.interval is None:
        return ""
    low, high = one.interval
    if one.mean is None:
        return f"{100 * low:.1f}-{high:.1%}"
    return f"{number(low, one.unit)} to {number(high, one.unit)}"


def p_value(one: Figures | Change) -> str:
    if one.p_value is None:
        return ""
    return ("<0.001" if one.p_value < 0.001 else f"{one.p_value:.3f}") + ("" if one.significant else " ?")


def cut_short(result: Findings | Changes) -> str:
    """Why the list ends, if that is not for want of findings."""
    if result.ending == "k":
        return f"The list ends at -k {len(result.subgroups)}; there may be more."
    if result.ending != "stopped":
        return ""
    stopper = "Ctrl-C" if result.search and result.search.stopped == "interrupt" else "The time limit"
    if result.subgroups:
        return f"{stopper} ended the list, and its last finding may not be the best."
    return f"{stopper} stopped the search before it found anything."


def basis(result: Findings | Changes) -> str:
    """Of the search's tests."""
    if result.holdout_rows:
        return f"on {result.holdout_rows:,} held-out rows"
    return "allowing for all that was tried"
