"""The words for rows, targets and figures, which all pages share."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from oocsd.errors import UsageError
from oocsd.options.groups import TARGET_OPTIONS
from oocsd.options.spec import Companion
from oocsd.report.parts import Cells, Page, Part
from oocsd.results.drift import Drift
from oocsd.results.findings import Change, Changes, Figures, Findings, Population
from oocsd.text import counted, joined, number, percent, signed

Shown = TypeVar("Shown", bound=Population)

_METRIC_NAMES = {
    "error": "error rate",
    "fpr": "false positive rate",
    "fnr": "false negative rate",
    "logloss": "log loss",
    "auc": "AUC",
    "mae": "mean absolute error",
    "mse": "mean squared error",
}


def _metric_name(metric: str) -> str:
    return _METRIC_NAMES.get(metric, metric)


class Wording(Generic[Shown]):
    """How to speak of one result. Each kind of result has a subclass in `pages/`."""

    def __init__(self, result: Shown) -> None:
        option, self._column = next(iter((result.target_options or {}).items()), ("", ""))
        self._companion = TARGET_OPTIONS.get(option, Companion())
        self.result, self.level_name = result, result.level_name
        self.row, self.rows = self._companion.noun, result.rows_are or f"{self._companion.noun}s"
        self.is_mix = result.totals is not None and result.positive is None  # no class is singled out
        self.is_weighted, self._has_trials = option == "weight", option == "out_of"
        self.measure = _metric_name(self.level_name)  # the level's name in a sentence
        self.quantile_name = f"p{100 * result.quantile:.10g}" if result.quantile else ""
        self.rows_heading = f"{self.rows} "  # a user's word must not take the place of another heading

    def text(self, width: int | None) -> Iterable[Part]:
        raise NotImplementedError

    def report(self) -> Page:
        raise UsageError("only subgroups, diffs and bumps have an HTML report")

    def size(self, rows: int) -> str:
        return counted(rows, self.row, self.rows)

    def target_is(self, label: str | None) -> str:
        target, is_test = self.result.target, set(self.result.totals or ()) <= {"true", "false"}
        if self.result.tail and self.result.value is not None:
            return f"{target} {self.result.tail} {self.at_quantile(self.result.value)}"
        if is_test and label == "true":
            return target
        return f"({target}) = {label}" if is_test and " " in target else f"{target} = {label}"

    def at_quantile(self, value: float | None) -> str:
        """Nothing for a result that is about no quantile."""
        return number(value, self.result.unit) if self.quantile_name else ""

    def have(self, rate: str, label: str | None) -> str:
        verb = "count as" if self._has_trials else "have"
        return f"{rate}{' by weight' * self.is_weighted} {verb} {self.target_is(label)}"

    @property
    def positives(self) -> str:
        if self.result.model:
            return f"{self.rows} that the model gets wrong"
        positive = self.target_is(self.result.positive)
        return positive if self._has_trials else f"{self.rows} with {positive}"

    @property
    def subject(self) -> str:
        """What has the mean or the ratio."""
        if self.result.model:
            return f"the {self.measure} of {self.model_name()}"
        if self.result.mean is not None and self.result.positive is not None:
            return f"the rate of {self.target_is(self.result.positive)} per unit of {self._column}"
        return self._companion.subject.format(target=self.result.target, column=self._column)

    @property
    def overall(self) -> float | None:
        """The rate, mean or ratio of all rows."""
        result = self.result
        amounts: Mapping[str, float] | None = result.weights or result.totals
        if result.mean is not None or not amounts or result.positive is None:
            return result.mean
        return amounts.get(result.positive, 0) / sum(amounts.values())

    def topic(self) -> str:
        """The metric that `diff` is about."""
        result, is_total = self.result, getattr(self.result, "is_total", False)
        if result.positive is None or result.mean is not None:
            subject = {"total": "total ", "mean": f"the {'weighted ' * self.is_weighted}mean of "}.get(
                "total" if is_total else self.level_name, ""
            ) + self.subject
        else:
            amount = "number" if is_total else "share"
            subject = f"the {amount} of {self.rows} with {self.target_is(result.positive)}"
            if self.is_weighted:
                subject = f"the weighted {self.level_name} of {self.target_is(result.positive)}"
        subject = subject[0].upper() + subject[1:] if subject.startswith(("the ", "total ")) else subject
        return subject + (f", where {result.where}" if result.where else "")

    def population(self) -> str:
        result, rows = self.result, self.size(self.result.rows)
        if self._column != self.rows:
            rows = self._companion.rows.format(rows=rows, column=self._column)
        rows += f" where {result.where}" if result.where else ""
        if held_out := getattr(result, "holdout_rows", None):
            rows += f" ({held_out:,} more are held out as a test)"
        if (model := result.model) and result.mean is not None:
            aim = result.target if result.positive is None else f"{result.target} = {result.positive}"
            name, threshold = self.model_name(), model.get("threshold")
            name = "score" if threshold is not None and isinstance(model["prediction"], list) else name
            if threshold is not None:
                return f"{rows}; a {name} of {threshold:g} or more predicts {aim}, with {self.model_level(result)}."
            return f"{rows}; {name} predicts {aim}, with {self.model_level(result)}."
        if result.mean is not None:
            metric = "the mean of " if self.level_name == "mean" else ""
            return f"{rows}; {metric}{self.subject} is {number(result.mean, result.unit)}."
        if result.totals is None:
            return f"{rows}."
        if result.positive is None:
            return f"{rows}; {result.target} has {len(result.totals)} classes."
        rate = self.have(percent(self.overall), result.positive)
        if result.quantile:
            value = self.at_quantile(result.value)
            return f"{rows}; the {self.quantile_name} of {result.target} is {value}, and {rate} (the tail)."
        return f"{rows}; {rate}."

    def model_name(self, option: str = "prediction") -> str:
        names = (self.result.model or {})[option]
        return names if isinstance(names, str) else f"the model behind {joined(names, 4)}"

    def model_level(self, one: Figures | Population) -> str:
        """What a model's figures say, for a sentence."""
        model = self.result.model or {}
        if one.predicted is not None:
            return "{predicted} predicted and {observed} observed".format(**self.value_cells(one))
        name = _metric_name(model["metric"])
        own = f"{'an' if name[0] in 'eA' else 'a'} {name} of {number(one.value, one.unit)}"
        if one.baseline_value is None:
            return own
        return f"{own}, where {self.model_name('baseline')} has {number(one.baseline_value, one.unit)}"

    def value_cells(self, one: Figures | Population) -> Cells:
        """What stands beside the level: a quantile, or the two figures whose difference is a model's gap."""
        if self.quantile_name:
            saved, held = (getattr(one, name, None) for name in ("earlier", "holdout"))
            parts = {"": one, "held-out\n": held, "earlier\n": saved}
            return {
                f"{word}{self.quantile_name}": self.at_quantile(own.value if own else None)
                for word, own in parts.items()
            }
        if not self.result.is_gap or not self.result.model:
            return {}
        metric = self.result.model["metric"]
        figures = {metric: one.value, f"baseline's\n{metric}": one.baseline_value}
        if self.result.predicted is not None:
            figures = {"predicted": one.predicted, "observed": one.observed}
        return {heading: number(value, one.unit) for heading, value in figures.items()}


class FindingsWording(Wording[Findings]):
    """For all lists from `mine`."""

    guide = "This report shows what goes together with the target, not what causes it."

    def __init__(self, result: Findings) -> None:
        super().__init__(result)
        if result.tail:
            self.level_name = self.measure = "tail rate"

    @property
    def title(self) -> str:
        result = self.result
        if (model := result.model) and "baseline" in model:
            return f"Where {self.model_name()} is worse than {self.model_name('baseline')}"
        if model:
            return f"Where {self.model_name()} is worst, by {_metric_name(model['metric'])}"
        # If many rows tie at the quantile, a group can have more of the tail and yet the same quantile.
        if result.tail and all(one.value != result.value for one in result.subgroups):
            return f"Where the {self.quantile_name} of {result.target} is {'low' if '<' in result.tail else 'high'}"
        if result.mean is not None:
            return f"Where {self.subject} is {result.direction}"
        if result.quality == "ps":
            way = "rare" if result.direction == "low" else "common"
            return f"Where {self.target_is(result.positive)} is unusually {way}"
        return f"Where {result.target} is unusual"

    @property
    def explained(self) -> str:
        """What a column explains the variation in."""
        result = self.result
        if result.model:
            return f"the errors of {self.model_name()}"
        is_one_of_many = len(result.totals or ()) > 2 and not self.is_mix
        return self.target_is(result.positive) if is_one_of_many or result.tail else self.subject

    @property
    def beyond(self) -> str:
        """What is looked for, up to the word "than"."""
        way = "worse" if self.result.model else "lower" if self.result.direction == "low" else "higher"
        return "is more unusual than" if self.is_mix else f"has a {way} {self.measure} than"

    def contrast(self, one: Figures) -> str:
        """Its rows and their level, beside that of all rows."""
        size, own, overall = self.size(one.size), level(one), self.amount(one.baseline)
        if not own:
            return size
        if value := self.at_quantile(one.value):
            size += f" with a {self.quantile_name} of {value}"
        if self.result.mean is None:
            return f"{size}, of which {self.have(own, one.label)}, against {overall} overall"
        words = self.model_level(one) if self.result.model else f"a {self.measure} of {own}"
        return f"{size} with {words}{f': a gap of {own}' * self.result.is_gap}, against {overall} overall"

    def amount(self, level: float | None) -> str:
        """A rate, mean or ratio."""
        if level and self.is_weighted and self.unit == "share":  # sums of weights leave 0 and 1 a little off
            level = abs(round(level, 9))
        return (signed if self.result.is_gap else number)(level, self.unit)

    @property
    def unit(self) -> str | None:
        return "share" if self.result.mean is None else self.result.unit

    def chance(self) -> str:
        """What the p-values say."""
        result = self.result
        listed = (one for subgroup in result.subgroups for one in (subgroup, *(subgroup.within or ())))
        verdicts = [one.significant for one in listed if one.new is None or one.new.size]
        if not verdicts or None in verdicts:
            return ""
        if result.fresh or result.holdout_rows:
            basis = (
                f"on {'the held-out' if result.holdout_rows else 'these'} {self.rows}, with Holm's correction"
            )
        else:
            tried = result.hypotheses or 0
            amount = f"all {tried:,}" if tried < 10**12 else f"over 10^{len(str(tried)) - 1}"
            basis = f"allowing for {amount} possible rules"
        return chance(verdicts, result.alpha, basis)


def chance(verdicts: Sequence[bool | None], alpha: float, basis: str) -> str:
    if all(verdicts):
        return f"Each finding is unlikely to be chance (p < {alpha:g}, {basis})."
    doubtful = f"{verdicts.count(False)} of the {len(verdicts)} findings" if any(verdicts) else "All of these"
    return f"{doubtful} could be chance (p > {alpha:g}, {basis})."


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
        return f"{percent(low)} to {percent(high)}"
    return f"{number(low, one.unit)} to {number(high, one.unit)}"


def p_value(one: Figures | Change) -> str:
    if one.p_value is None:
        return ""
    return ("<0.001" if one.p_value < 0.001 else f"{one.p_value:.3f}") + ("" if one.significant else " ?")


def cut_short(result: Findings | Changes | Drift) -> str:
    """Why the list ends, if that is not for want of findings."""
    if result.ending == "k":
        return f"The list was cut at {counted(len(result.subgroups), 'finding')}. A higher -k may give more."
    if result.ending != "stopped":
        return ""
    stopper = "Ctrl-C" if result.search and result.search.stopped == "interrupt" else "The time limit"
    if result.subgroups:
        return f"{stopper} ended the list, and its last finding may not be the best."
    return f"{stopper} stopped the search before it found anything."


def basis(result: Findings | Changes, rows: str) -> str:
    """Of the search's tests."""
    if result.holdout_rows:
        return f"on {result.holdout_rows:,} held-out {rows}"
    return "allowing for all the rules that were tried"
