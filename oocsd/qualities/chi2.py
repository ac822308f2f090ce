"""Pearson's chi-squared: n * sum of (m_i / n - p0_i)^2 / p0_i."""

import numpy as np

from oocsd.qualities.deviation import SquaredDeviation
from oocsd.qualities.quality import BoundLimits


class ChiSquared(SquaredDeviation):
    name = "chi2"

    def class_weights(self) -> np.ndarray:
        return self.rows / np.maximum(self.totals, 1)

    def estimate(self, name: str, counts: np.ndarray, limits: BoundLimits) -> np.ndarray:
        """chi2 + n is a weighted mean of the m_i / p0_i, so the best corner is one class alone."""
        if name != "tight":
            return super().estimate(name, counts, limits)
        for_each_row = (self.rows - self.totals) / np.maximum(self.totals, 1)
        return (counts * for_each_row[:, None]).max(axis=0)
