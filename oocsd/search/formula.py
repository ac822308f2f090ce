"""A quality function together with the table's totals: scores and bounds for arrays of counts."""

from typing import NamedTuple

import numpy as np

QUALITIES = {name: kind for kind, name in enumerate(("ps", "split", "gini", "chi2", "mean"))}
PS, SPLIT, GINI, CHI2, MEAN = QUALITIES.values()

# Levels of estimate. A positive level is the d of oe^d.
NONE, CLASSIC, TIGHT = -2, -1, 0

DEFAULT_STEP_BUDGET = 100_000
KEY_DIGITS = 12


class Formula(NamedTuple):
    kind: int
    rows: float
    exponent: float
    totals: np.ndarray  # rows in each lane; for ps, lane 0 is the positive class
    weights: np.ndarray  # the w_i of `best_corner`
    mean: float = 0.0  # the rest is for a numeric target; see `Sums`
    reach: float = 0.0
    scale: float = 0.0
    unit: float = 0.0


def class_formula(quality: str, totals: np.ndarray, exponent: float = 1.0) -> Formula:
    shares = totals / totals.sum()
    weights = (shares**2).sum() - 2 * shares
    return Formula(QUALITIES[quality], float(totals.sum()), float(exponent), totals.astype(float), weights)


def sizes(formula: Formula, counts: np.ndarray) -> np.ndarray:
    return counts[0] if formula.kind == MEAN else counts.sum(axis=0)


def scores(formula: Formula, counts: np.ndarray) -> np.ndarray:
    from oocsd.search.estimates import score_all

    qualities = np.empty(counts.shape[1])
    score_all(formula, np.ascontiguousarray(counts), _work(counts), qualities)
    return qualities


def bounds(
    formula: Formula,
    counts: np.ndarray,
    level: int,
    threshold: float = 0.0,
    budget: int = DEFAULT_STEP_BUDGET,
    stop: np.ndarray | None = None,
) -> tuple[np.ndarray, int]:
    """Keys that no refinement's key exceeds, unless it lies under `threshold`; and the steps taken."""
    from oocsd.search.estimates import bound_all

    values = np.full(counts.shape[1], np.inf)
    if level == NONE:
        return values, 0
    stop = np.zeros(1, np.uint8) if stop is None else stop
    steps = bound_all(
        formula,
        np.ascontiguousarray(counts),
        level,
        just_under(threshold),
        budget,
        _work(counts),
        stop,
        values,
    )
    return keys(values * (1 + 5e-16 * (16 + len(counts)))), steps  # rounding must never prune a winner


def keys(values: np.ndarray) -> np.ndarray:
    """Qualities are compared and reported to 12 significant digits, so that rounding cannot break a tie."""
    with np.errstate(divide="ignore", invalid="ignore"):
        places = KEY_DIGITS - 1 - np.floor(np.log10(np.abs(values))).clip(-290, 290)
    up, down = 10.0 ** places.clip(0, None), 10.0 ** (-places).clip(0, None)
    return np.rint(values * up / down) * down / up + 0.0


def just_under(key: float) -> float:
    """A value under all those that round to `key`."""
    return float(key - abs(key) * 10.0 ** (1 - KEY_DIGITS))


def _work(counts: np.ndarray) -> np.ndarray:
    return np.empty((8, len(counts) + 1))
