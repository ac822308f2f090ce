"""Which class each of a model's columns of scores is for."""

import re
from collections.abc import Sequence

import numpy as np

from oocsd.errors import DataError, UsageError
from oocsd.targets.classes import as_number
from oocsd.targets.probe import Predictions
from oocsd.text import folded, joined, listing

_CLEARLY = 4  # standard errors


def classes_of_scores(
    columns: Sequence[Predictions],
    classes: Sequence[str],
    means: np.ndarray,
    variances: np.ndarray,
    rows: np.ndarray,
) -> tuple[tuple[str, ...], list[str]]:
    """With notes. An order that the data contradicts is refused, while names are trusted, with a warning.

    `means[column, class]` is in the `rows` of that class, and each column's variance is within the classes.
    """
    if text := next((one.name for one in columns if one.kind == "text"), None):
        raise DataError(
            f"several predictions are scores, and {text!r} is text; --numeric reads text as numbers"
        )
    names = [one.name for one in columns]
    scored = (named := _classes_by_name(names, classes)) or _classes_by_order(names, classes)
    places = list(map(scored.index, classes))
    fault = _contradiction([names[one] for one in places], classes, means[places], variances[places], rows)
    if named:
        return scored, [f"The scores may have the wrong names, as {fault}."] if fault else []
    if fault:
        raise UsageError(
            f"the scores do not seem to be for {listing(scored, 12)} in that order, as {fault}; "
            "put them in order, or name them after their classes. A second model is a --baseline"
        )
    pairs = [f"{name} for {label}" for name, label in zip(names, scored)]
    return scored, [f"The scores are taken in the order of the classes: {joined(pairs, 12)}."]


def label_in_names(label: str) -> str:
    """The same for `Very good`, `very-good` and `very_good`, and for 1 and 1.0."""
    return re.sub(r"[\s-]", "_", folded(label)).removesuffix(".0")


def _classes_by_name(names: Sequence[str], classes: Sequence[str]) -> tuple[str, ...] | None:
    """If the names are the classes between one beginning and one end. Some may be of classes that no row has."""
    names, known = list(map(label_in_names, names)), {label_in_names(one): one for one in classes}
    first = min(known)
    for name in names:
        for match in re.finditer(f"(?={re.escape(first)})", name):
            start, end = name[: match.start()], name[match.start() + len(first) :]
            middles = [one.removeprefix(start).removesuffix(end) for one in names]
            is_alike = [start + one + end for one in middles] == names
            if (
                is_alike
                and len(set(middles)) == len(names)
                and sum(one in known for one in middles) == len(classes)
            ):
                return tuple(known.get(one, one) for one in middles)
    return None


def _classes_by_order(names: Sequence[str], classes: Sequence[str]) -> tuple[str, ...]:
    """Sorted, as scikit-learn has them."""
    if len(names) != len(classes):
        raise UsageError(
            f"{listing(names)} must be one column of scores for each of the classes {listing(classes, 12)}; "
            f"give them in that order, or name them after their classes, as in 'p_{classes[0]}'"
        )
    are_numbers = None not in map(as_number, classes)
    return tuple(sorted(classes, key=lambda one: (as_number(one), one) if are_numbers else (0, one)))


def _contradiction(
    names: Sequence[str], classes: Sequence[str], means: np.ndarray, variances: np.ndarray, rows: np.ndarray
) -> str | None:
    """What clearly speaks against each column being for the class in its place."""
    deviations = np.sqrt(variances) + 1e-6 * np.abs(means).max() + 1e-300  # equal scores differ by rounding
    leads, others = np.diag(means)[:, None] - means, np.maximum(rows.sum() - rows, 1)
    z = (leads + leads.T) / np.add.outer(deviations, deviations) / np.sqrt(np.add.outer(1 / rows, 1 / rows))
    if z.min() < -_CLEARLY:
        a, b = divmod(int(z.argmin()), len(z))
        return f"{names[a]!r} and {names[b]!r} suit {classes[b]!r} and {classes[a]!r} better than the other way round"
    z = leads @ rows / others / deviations / np.sqrt(1 / rows + 1 / others)
    a = int(z.argmin())
    return f"{names[a]!r} is lower for {classes[a]!r} than for the other rows" if z[a] < -_CLEARLY else None
