"""The sentences and cells that the terminal and the HTML report share."""

from collections.abc import Callable, Mapping
from functools import partial

from oocsd.options.groups import TARGET_OPTIONS
from oocsd.options.spec import Companion
from oocsd.results.findings import Change, Figures, Findings, Population
from oocsd.text import counted, number, percent, printable, signed

_CLASSES_SHOWN = 2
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


def target_phrase(result: Population, label: str | None) -> str:
    if label == "true" and set(result.totals or ()) <= {"true", "false"}:
        return printable(result.target)
    is_test = set(result.totals or ()) <= {"true", "false"} and " " in result.target
    return printable(f"({result.target}) = {label}" if is_test else f"{result.target} = {label}")


def _companion(result: Population) -> tuple[Companion, str]:
    for option, column in (result.target_options or {}).items():
        return TARGET_OPTIONS[option], column
    return Companion(), ""


def subject(result: Population) -> str:
    """What has the mean or the ratio."""
    if result.model:
        return printable(f"the {result.level_name} of {result.model['prediction']}")
    companion, column = _companion(result)
    return printable(companion.subject.format(target=result.target, column=column))


def size_noun(result: Population) -> str:
    return _companion(result)[0].noun


def model_level(figures: Figures | Population, result: Population) -> str:
    """What a model's figures say, for a sentence."""
    assert result.model and figures.value is not None
    shown = partial(number, unit=figures.unit)
    if figures.predicted is not None and figures.observed is not None:
        return f"{shown(figures.predicted)} predicted and {shown(figures.observed)} observed"
    own = f"{_METRIC_NAMES.get(result.model['metric'], result.model['metric'])} of {shown(figures.value)}"
    if figures.baseline_value is None:
        return own
    return printable(f"{own}, where {result.model['baseline']} has {shown(figures.baseline_value)}")


def population(result: Population) -> str:
    companion, column = _companion(result)
    rows = companion.rows.format(rows=counted(result.rows, companion.noun), column=column)
    rows = printable(f"{rows} where {result.where}" if result.where else rows)
    if result.model and result.mean is not None:
        return f"{rows}; {_judged(result)} has {model_level(result, result)}."
    if result.mean is not None:
        metric = "the mean of " if result.level_name == "mean" else ""
        return f"{rows}; {metric}{subject(result)} is {number(result.mean, result.unit)}."
    if result.totals is None:
        return f"{rows}."
    if result.positive is not None:
        amounts: Mapping[str, float] = result.weights or result.totals
        rate = amounts.get(result.positive, 0) / sum(amounts.values())
        return f"{rows}; {percent(rate)} have {target_phrase(result, result.positive)}."
    return f"{rows}; {printable(result.target)} has {len(result.totals)} classes."


def _judged(result: Population) -> str:
    assert result.model
    aim = result.target if result.positive is None else f"{result.target} = {result.positive}"
    threshold = f" from {result.model['threshold']:g} up" if "threshold" in result.model else ""
    return printable(f"as a prediction of {aim}{threshold}, {result.model['prediction']}")


def sought(findings: Findings) -> str:
    return "worse" if findings.model else "better"


def method(findings: Findings) -> str:
    search, count = findings.search, len(findings.subgroups)
    if search is None:
        return f"{counted(count, 'saved rule')}, scored on this data."
    if not count:
        if findings.min_size:
            least = counted(findings.min_size, "row")
            return f"No subgroup of at least {least} qualifies. A lower --min-size may find some."
        if search.exact and findings.keep != "all":
            return f"No subgroup is {sought(findings)} than the table as a whole."
        return "No subgroup was found."
    kind = {"diverse": "distinct subgroup", "improving": "improving subgroup"}.get(
        findings.keep or "", "subgroup"
    )
    quality = (
        f"{findings.direction} {findings.level_name}" if findings.quality == "mean" else findings.quality
    )
    proof = "Provably the best" if search.exact else "Not proved to be the best:"
    holdout = (
        f" {findings.holdout_rows:,} more rows were held out to test them." if findings.holdout_rows else ""
    )
    found = kind if count == 1 else counted(count, kind)
    return f"{proof} {found} of up to {counted(search.depth, 'condition')}, by {quality}.{holdout}"


def chance(findings: Findings) -> str:
    """What the p-values say, in words."""
    listed = (one for subgroup in findings.subgroups for one in (subgroup, *(subgroup.within or ())))
    verdicts = [one.significant for one in listed if one.new is None or one.new.size]
    if not verdicts or None in verdicts:
        return ""
    tried = findings.hypotheses or 0
    if not findings.fresh and not findings.holdout_rows:
        amount = f"all {tried:,}" if tried < 10**12 else f"over 10^{len(str(tried)) - 1}"
        basis = f"corrected for {amount} possible descriptions"
    else:
        basis = f"on {'the held-out' if findings.holdout_rows else 'these'} rows, with Holm's correction"
    if all(verdicts):
        return f"{'It is' if len(verdicts) == 1 else 'All are'} significant at {findings.alpha:g}, {basis}."
    if any(verdicts):
        return f"{verdicts.count(False)} marked ? could be chance: not significant at {findings.alpha:g}, {basis}."
    return f"All of these could be chance: none is significant at {findings.alpha:g}, {basis}."


def title(findings: Findings) -> str:
    if model := findings.model:
        if "baseline" in model:
            return printable(f"Where {model['prediction']} is worse than {model['baseline']}")
        return printable(f"Where {model['prediction']} is worst, by {model['metric']}")
    if findings.mean is not None:
        return f"Where {subject(findings)} is {findings.direction}"
    if findings.quality == "ps":
        return f"Where {target_phrase(findings, findings.positive)} is unusually common"
    return f"Where {printable(findings.target)} is unusual"


def amount(level: float | None, findings: Findings) -> str:
    """A rate, mean or ratio."""
    if level is None:
        return ""
    return (
        percent(level)
        if findings.mean is None
        else (signed if findings.is_gap else number)(level, findings.unit)
    )


def level(figures: Figures) -> str:
    if figures.mean is not None:
        is_gap = figures.predicted is not None or figures.baseline_value is not None
        return (signed if is_gap else number)(figures.mean, figures.unit)
    return "" if figures.rate is None else percent(figures.rate)


def model_columns(findings: Findings) -> dict[str, Callable[[Figures], str]]:
    """By heading: the two figures whose difference is a gap."""

    def cell(name: str, figures: Figures) -> str:
        return "" if (value := getattr(figures, name)) is None else number(value, figures.unit)

    if not findings.is_gap or not findings.model:
        return {}
    if findings.predicted is not None:
        return {name: partial(cell, name) for name in ("predicted", "observed")}
    metric = findings.model["metric"]
    return {metric: partial(cell, "value"), f"baseline's\n{metric}": partial(cell, "baseline_value")}


def interval(figures: Figures) -> str:
    if figures.interval is None:
        return ""
    low, high = figures.interval
    if figures.mean is None:
        return f"{100 * low:.1f}-{high:.1%}"
    return f"{number(low, figures.unit)} to {number(high, figures.unit)}"


def lift(figures: Figures) -> str:
    return (
        ""
        if figures.lift is None
        else f"{figures.lift:.2f}"
        if figures.lift < 100
        else f"{figures.lift:,.0f}"
    )


def p_value(figures: Figures | Change) -> str:
    if figures.p_value is None:
        return ""
    return ("<0.001" if figures.p_value < 0.001 else f"{figures.p_value:.3f}") + (
        "" if figures.significant else " ?"
    )


def classes_in_excess(figures: Figures, result: Population) -> list[str]:
    counts, totals = figures.counts or {}, result.totals or {}
    excess = {label: counts[label] * result.rows - figures.size * totals[label] for label in counts}
    return [label for label in sorted(excess, key=lambda label: -excess[label]) if excess[label] > 0]


def class_mix(figures: Figures, result: Population) -> str:
    """The classes most in excess, each with its share here and in the table."""
    counts, totals = figures.counts or {}, result.totals or {}
    return "\n".join(
        printable(f"{label} {counts[label] / figures.size:.0%} ({totals[label] / result.rows:.0%})")
        for label in classes_in_excess(figures, result)[:_CLASSES_SHOWN]
    )


def is_mix(findings: Findings) -> bool:
    return findings.totals is not None and findings.positive is None
