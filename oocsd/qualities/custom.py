"""A user's own function of the counts, as a quality."""

from collections.abc import Callable

import numpy as np

from oocsd.errors import UsageError
from oocsd.qualities.quality import ClassQuality

OfCounts = Callable[[np.ndarray, np.ndarray], np.ndarray]


def from_function(score: OfCounts, convex: bool = False, bound: OfCounts | None = None) -> type[ClassQuality]:
    score_function, bound_function = score, bound

    class Custom(ClassQuality):
        name = getattr(score_function, "__name__", "custom").strip("<>")
        is_convex = convex

        def score(self, counts: np.ndarray) -> np.ndarray:
            scores = _evaluate(score_function, counts, self.totals)
            return np.where(np.isfinite(scores), scores, -np.inf)

        def bound(self, counts: np.ndarray) -> np.ndarray:
            if bound_function is None:
                return super().bound(counts)
            bounds = _evaluate(bound_function, counts, self.totals)
            return np.where(np.isnan(bounds), np.inf, bounds)

    return Custom


def _evaluate(function: OfCounts, counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if not counts.shape[1]:
        return np.empty(0)
    with np.errstate(divide="ignore", invalid="ignore"):  # empty subgroups are scored too
        values = np.asarray(function(counts.astype(float), totals[:, None]), float)
    if values.shape != counts.shape[1:]:
        raise UsageError(
            f"a quality must give one number for each column of its counts, {counts.shape[1]:,} here, "
            f"and not the shape {values.shape}; sum over axis=0"
        )
    return values
