"""Piatetsky-Shapiro: n^a (m / n - p0), for the m positives."""

import numpy as np

from oocsd.qualities.quality import BoundLimits, ClassQuality


class PiatetskyShapiro(ClassQuality):
    name = "ps"
    target = "one class"
    takes_exponent = True
    is_bound_by_positives = True

    def score(self, counts: np.ndarray) -> np.ndarray:
        m, n = counts[0], counts[0] + counts[1]
        excess = (m * self.rows - n * self.totals[0]) / self.rows  # of whole numbers, so it does not cancel
        return excess if self.exponent == 1 else excess * np.maximum(n, 1) ** float(self.exponent - 1)

    def bound(self, counts: np.ndarray) -> np.ndarray:
        """Lemma 1: the positives alone."""
        return self._if_all_positive(counts[0])

    def estimate(self, name: str, counts: np.ndarray, limits: BoundLimits) -> np.ndarray:
        """Wrobel's takes every row as positive. With two classes, oe^d and the corners are the tight bound."""
        return self._if_all_positive(counts[0] + counts[1]) if name == "classic" else self.bound(counts)

    def _if_all_positive(self, n: np.ndarray) -> np.ndarray:
        return np.where(n > 0, n ** float(self.exponent), 0) * (self.rows - self.totals[0]) / self.rows
