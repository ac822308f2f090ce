"""Exact tests of the classes in a subgroup."""

import math

import numpy as np

_CLASSES_TESTED = 3  # the oddest by chi-squared; leaving out the others can only raise the p-value


def log_upper_tail(positives: int, size: int, all_positives: int, rows: int) -> float:
    """Fisher's exact test: log P(a random set of `size` rows has at least this many positives)."""
    if positives <= max(0, size - (rows - all_positives)):
        return 0.0
    if positives * rows <= size * all_positives:  # sum the other tail, which is the short one
        return math.log1p(-math.exp(log_upper_tail(size - positives + 1, size, rows - all_positives, rows)))
    first = log_choose(all_positives, positives) + log_choose(rows - all_positives, size - positives)
    # Terms more than ten standard deviations further out add nothing.
    x = np.arange(
        positives, min(size, all_positives, positives + 50 + 10 * math.isqrt(positives)), dtype=float
    )
    ratios = (all_positives - x) * (size - x) / ((x + 1) * (rows - all_positives - size + x + 1))
    return min(0.0, first - log_choose(rows, size) + math.log1p(np.cumprod(ratios).sum()))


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


def log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
