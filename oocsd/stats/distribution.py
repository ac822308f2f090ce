"""The values of a numeric target over a whole table, as a histogram."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Distribution:
    values: np.ndarray  # rising
    counts: np.ndarray

    @cached_property
    def rows(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def mean(self) -> float:
        return float(self.values @ self.counts / self.rows)

    @property
    def skew(self) -> float:
        if len(self.values) < 2:
            return 0.0
        residuals, shares = self.values - self.mean, self.counts / self.rows
        return float(residuals**3 @ shares / (residuals**2 @ shares) ** 1.5)

    def where(self, is_kept: np.ndarray) -> "Distribution":
        return Distribution(self.values[is_kept], self.counts[is_kept])

    def within(self, centre: float, distance: float) -> "Distribution":
        return self.where(np.abs(self.values - centre) <= distance)

    def residuals(self, factor: float) -> "Distribution":
        """The distances from the mean, times `factor`."""
        order = slice(None, None, 1 if factor > 0 else -1)
        return Distribution(((self.values - self.mean) * factor)[order], self.counts[order])

    def coarsened(self, step: float) -> "Distribution":
        """With the values in each cell of a grid moved to their mean."""
        starts = np.flatnonzero(np.diff(np.floor(self.values / step), prepend=-np.inf))
        counts = np.add.reduceat(self.counts, starts)
        return Distribution(np.add.reduceat(self.values * self.counts, starts) / counts, counts)

    def largest_sum(self, size: int) -> float:
        above = self.rows - np.cumsum(self.counts)
        return float(np.clip(size - above, 0, self.counts) @ self.values)
