"""Tests and intervals. P-values are kept as logarithms, since a correction may multiply them by 2^1000."""

import math
from collections.abc import Sequence

import numpy as np

_Z = 1.959963984540054  # the normal quantile for 95%
_CLASSES_TESTED = 3


def log_upper_tail(positives: int, size: int, all_positives: int, rows: int) -> float:
    """Fisher's exact test: log P(a random set of `size` rows has at least this many positives)."""
    if positives <= max(0, size - (rows - all_positives)):
        return 0.0
    if positives * rows <= size * all_positives:  # sum the other tail, which is the short one
        return math.log1p(-math.exp(log_upper_tail(size - positives + 1, size, rows - all_positives, rows)))
    first = _log_choose(all_positives, positives) + _log_choose(rows - all_positives, size - positives)
    # Terms more than ten standard deviations further out add nothing.
    x = np.arange(
        positives, min(size, all_positives, positives + 50 + 10 * math.isqrt(positives)), dtype=float
    )
    ratios = (all_positives - x) * (size - x) / ((x + 1) * (rows - all_positives - size + x + 1))
    return min(0.0, first - _log_choose(rows, size) + math.log1p(np.cumprod(ratios).sum()))


def log_p_of_mix(counts: np.ndarray, totals: np.ndarray) -> float:
    """Two-sided exact tests of single classes, with Bonferroni's correction for the choice of class."""
    size, rows = int(counts.sum()), int(totals.sum())
    expected = size * totals / rows
    oddest = np.argsort(
        -((counts - expected) ** 2) / np.maximum(expected * (1 - totals / rows), 1e-300), kind="stable"
    )
    tails = [
        log_upper_tail(m, size, total, rows)
        if m * rows > size * total
        else log_upper_tail(size - m, size, rows - total, rows)
        for m, total in zip(
            counts[oddest[:_CLASSES_TESTED]].tolist(), totals[oddest[:_CLASSES_TESTED]].tolist()
        )
    ]
    return min(0.0, min(tails) + math.log(2 if len(totals) == 2 else 2 * len(totals)))


def log_p_of_mean(excess: float, size: int, rows: int, residuals: np.ndarray, shares: np.ndarray) -> float:
    """Chernoff's bound on P(a random set of `size` rows has a mean this far above the table's).

    It uses the target's own distribution, so unlike a t-test it holds for small groups and long tails.
    """
    if excess <= 0 or size == rows:
        return 0.0
    if 2 * size > rows:  # the same event, seen from the smaller side, has the sharper bound
        excess, size, residuals = excess * size / (rows - size), rows - size, -residuals
    top = residuals.max()
    if top <= 0:
        return 0.0
    below_top, wanted = residuals / top - 1, min(excess / top, 1) - 1
    low, high = -40.0, 20.0
    for _ in range(24):  # any tilt gives a valid bound; the best one moves the mean to where it was seen
        tilt = math.exp((low + high) / 2)
        weights = shares * np.exp(tilt * below_top)
        if weights @ below_top < wanted * weights.sum():
            low = math.log(tilt)
        else:
            high = math.log(tilt)
    return min(0.0, size * (math.log(weights.sum()) - tilt * wanted))


def bonferroni(log_p_values: Sequence[float], hypotheses: int) -> list[float]:
    return [math.exp(min(0.0, log_p + math.log(hypotheses))) for log_p in log_p_values]


def holm(log_p_values: Sequence[float]) -> list[float]:
    order = np.argsort(log_p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.exp(log_p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def rate_interval(positives: int, size: int) -> tuple[float, float]:
    """Wilson's interval."""
    centre = positives + _Z**2 / 2
    spread = _Z * math.sqrt(positives * (size - positives) / size + _Z**2 / 4)
    low, high = (centre - spread) / (size + _Z**2), (centre + spread) / (size + _Z**2)
    return low if positives else 0.0, high if positives < size else 1.0


def mean_interval(mean: float, variance: float, size: int) -> tuple[float, float]:
    """Student's interval. From 4 degrees of freedom on, Fisher's expansion gives t to within 0.1%."""
    z, freedom = _Z, size - 1
    terms = (
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
    )
    expanded = z + sum(term / freedom**power for power, term in enumerate((*terms, 1.589), 1))
    spread = {1: 12.7062, 2: 4.3027, 3: 3.1824}.get(freedom, expanded) * math.sqrt(variance / size)
    return mean - spread, mean + spread


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
