"""The ceiling: what many more restarts could be expected to reach."""

import math
from collections.abc import Sequence

import numpy as np

from oocsd.results.plans import Ceiling

_SIMULATIONS = 399  # with the maxima themselves, 5% of them is a whole number
_ALPHA = 0.05  # the usual level, for the test of the fit


def fit_gumbel(maxima: Sequence[float]) -> tuple[float, float]:
    """The maximum-likelihood location and scale. Equal maxima have the scale 0."""
    location, scale = _fit_each(np.array([maxima], float))
    return location.item(), scale.item()


def return_level(location: float, scale: float, trials: int) -> float:
    return location - scale * math.log(-math.log1p(-1 / trials))


def ceiling(maxima: list[int], trials: int, best_seen: int, positives: int, weight: float = 1) -> Ceiling:
    """`weight` is the positives that each one in the `maxima` stands for, if they are of a sample."""
    location, scale = fit_gumbel(maxima)
    distance, fit = _test_fit(maxima, location, scale) if scale else (None, "all restarts agree")
    level = return_level(location, scale, trials)
    if fit == "poor":  # restarts that got stuck widen the fit, and say nothing of the top
        level = min(level, return_level(*fit_gumbel(sorted(maxima)[len(maxima) // 2 :]), trials))
    level = min(positives, max(best_seen, weight * level))
    return Ceiling(
        capture=level / positives,
        location=weight * location,
        scale=weight * scale,
        maxima=[round(weight * one) for one in maxima],
        trials=trials,
        fit_distance=distance,
        fit=fit,
    )


def _test_fit(maxima: list[int], location: float, scale: float) -> tuple[float, str]:
    """Tables of critical values assume no ties, so the distance is set beside those of rounded Gumbel samples."""
    simulated = np.random.default_rng(0).gumbel(location, scale, (_SIMULATIONS, len(maxima))).round()
    observed, *others = _distances(np.vstack([maxima, simulated[np.ptp(simulated, axis=1) > 0]]))
    p_value = (1 + np.sum(np.array(others) >= observed - 1e-9)) / (1 + len(others))
    return float(observed), "poor" if p_value <= _ALPHA else "good"


def _fit_each(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each row, by bisection on the scale."""
    lowest = samples.min(axis=1, keepdims=True)
    above = samples - lowest
    mean = above.mean(axis=1, keepdims=True)
    low, high = np.zeros_like(mean), np.where(mean > 0, mean, 1)
    for _ in range(40):
        scale = (low + high) / 2
        weights = np.exp(-above / scale)
        is_low = scale < mean - np.average(above, 1, weights, keepdims=True)
        low, high = np.where(is_low, scale, low), np.where(is_low, high, scale)
    return lowest - scale * np.log(weights.mean(axis=1, keepdims=True)), np.where(mean > 0, scale, 0)


def _distances(samples: np.ndarray) -> np.ndarray:
    """Kolmogorov-Smirnov's, from each row to its own fit. A whole number stands for all within a half of it."""
    location, scale = _fit_each(samples)
    ordered, steps = np.sort(samples), np.linspace(0, 1, samples.shape[1] + 1)
    below, upto = (
        np.exp(-np.exp(np.minimum(50, (location - ordered - half) / scale))) for half in (-0.5, 0.5)
    )
    return np.maximum(steps[1:] - upto, below - steps[:-1]).max(axis=1)
