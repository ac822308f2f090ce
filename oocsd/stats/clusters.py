"""Variances and tails for sums whose terms are not independent. docs/methods/noise.md gives the method."""

import math

import numpy as np

from oocsd.stats.normal import as_normal

_LEAST_BLOCKS = 30  # fewer give no correlation to go by
_MOST_CORRELATION = 0.98
_MOST_LAGS = 8  # a week, and the day before it
_DECILE = 1.2816  # of the normal distribution
_QUANTILE_EFFICIENCY = 0.3  # a spread from deciles is as sure as one from this share of the values


def jackknife(without_each: np.ndarray) -> float:
    """The variance of a statistic, from its values without each unit in turn."""
    return float((len(without_each) - 1) * without_each.var()) if len(without_each) else 0.0


def long_run_variance(without_each: np.ndarray) -> tuple[float, float]:
    """As `jackknife`, for periods in their order. Also gives its degrees of freedom.

    Blocks are taken to follow one another as in AR(1). Rows' own noise hides that in short blocks, so longer ones
    are tried too.
    """
    blocks, found = without_each - without_each.mean(), list[tuple[float, float]]()
    while not found or len(blocks) >= _LEAST_BLOCKS:
        if not (squares := float(blocks @ blocks)):
            return 0.0, math.inf
        seen = float(blocks[1:] @ blocks[:-1]) / squares
        lag = min(max(0.0, seen + (1 + 3 * seen) / len(blocks)), _MOST_CORRELATION)  # Kendall's bias
        persistence = (1 + lag) / (1 - lag)
        found.append((squares * persistence, len(blocks) / (2 * persistence - 1)))
        blocks = np.add.reduceat(blocks, np.arange(0, len(blocks), 2))
    return max(found)


def serial_variance(series: np.ndarray, weights: np.ndarray) -> float:
    """What the likeness of near periods adds to the variance of a weighted sum, as in ARMA(1, 1)."""
    if len(series) < 2:
        return 0.0
    series = series - series.mean()
    series = series - weights * (weights @ series) / (weights @ weights or 1)
    covariances = np.array([series[lag:] @ series[:-lag] for lag in range(1, 5)]) / len(series)
    if covariances[0] <= 0 or covariances[:-1].sum() <= 0:
        return 0.0
    fading = np.clip(covariances[1:].sum() / covariances[:-1].sum(), 0, _MOST_CORRELATION)
    products = np.correlate(weights, weights, "full")[len(weights) :]
    return max(0.0, float(2 * covariances[0] * products @ fading ** np.arange(len(products))))


def step_evidence(levels: np.ndarray, inside: np.ndarray, weights: np.ndarray) -> float:
    """The signed z^2 of the periods `inside`, once what each period's past foretells is taken out (Cochrane-Orcutt)."""
    lags = min(_MOST_LAGS, len(levels) // _LEAST_BLOCKS + 1)
    columns = np.column_stack([inside, np.ones(len(levels)), levels]) * np.sqrt(weights)[:, None]
    windows = np.lib.stride_tricks.sliding_window_view(columns, lags + 1, axis=0)
    filtered, freedom = columns, len(windows) - lags - 2
    for _ in range(4):
        effects = np.linalg.lstsq(filtered[:, :2], filtered[:, 2])[0]
        residuals = np.append(-effects, 1) @ windows
        filtered = windows @ np.append(-np.linalg.lstsq(residuals[:, :-1], residuals[:, -1])[0], 1)
    step = np.linalg.lstsq(filtered[:, :2], filtered[:, 2])[0][0]
    left, without = (
        float(np.square(filtered[:, 2] - design @ np.linalg.lstsq(design, filtered[:, 2])[0]).sum())
        for design in (filtered[:, :2], filtered[:, 1:2])
    )
    # The filter's gain at the slowest swings rests on far fewer cases than the periods are.
    t_squared = max(0, without - left) / max(left, 1e-300) * freedom
    return math.copysign(as_normal(t_squared, freedom / (lags + 1)), step)


def without_skew(z: float, skew: float) -> float:
    """The normal z that is as rare as this one in a shifted lognormal distribution, whose shape is Tukey's g."""
    return math.log1p(skew * z) / skew if skew > 0 and z > 0 else z


def outlier_evidence(value: float, others: np.ndarray) -> float:
    """The z^2 of one value above those of its kind. Deciles give their spread and skew, which a few cannot move."""
    low, middle, high = np.quantile(others, [0.1, 0.5, 0.9]).tolist()
    if value <= middle or high <= middle:
        return math.inf if value > middle else 0.0
    skew = max(1e-6, math.log((high - middle) / max(middle - low, 1e-9 * (high - middle))) / _DECILE)
    z = without_skew((value - middle) / (high - middle) * math.expm1(_DECILE * skew) / skew, skew)
    return as_normal(z * z, _QUANTILE_EFFICIENCY * len(others))
