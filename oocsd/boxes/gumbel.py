"""The ceiling: what many more restarts could be expected to reach."""

import math
from collections.abc import Sequence

import numpy as np

from oocsd.findings import Ceiling

_KS_CRITICAL = 0.86  # times 1 / sqrt(n): the 5% point when both parameters are estimated


def fit_gumbel(maxima: Sequence[float]) -> tuple[float, float]:
    """The maximum-likelihood location and scale. Equal maxima have the scale 0."""
    lowest = min(maxima)
    above = np.array(maxima, float) - lowest
    if not above.any():
        return float(lowest), 0.0
    low, high = 0.0, float(above.mean())
    for _ in range(60):
        scale = (low + high) / 2
        weights = np.exp(-above / scale)
        low, high = (scale, high) if scale < above.mean() - above @ weights / weights.sum() else (low, scale)
    return lowest - scale * math.log(weights.mean()), scale


def return_level(location: float, scale: float, trials: int) -> float:
    return location - scale * math.log(-math.log1p(-1 / trials))


def ceiling(maxima: list[int], trials: int, best_seen: int, positives: int) -> Ceiling:
    location, scale = fit_gumbel(maxima)
    distance, fit = None, "all restarts agree"
    if scale:
        fitted = np.exp(-np.exp(-(np.sort(maxima) - location) / scale))
        steps = np.arange(len(maxima) + 1) / len(maxima)
        distance = float(max((steps[1:] - fitted).max(), (fitted - steps[:-1]).max()))
        fit = "good" if distance * math.sqrt(len(maxima)) <= _KS_CRITICAL else "poor"
    level = min(positives, max(best_seen, return_level(location, scale, trials)))
    return Ceiling(
        capture=level / positives,
        location=location,
        scale=scale,
        maxima=maxima,
        trials=trials,
        fit_distance=distance,
        fit=fit,
    )
