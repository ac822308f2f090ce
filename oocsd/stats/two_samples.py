"""The difference between two levels, each a ratio of sums. Every argument is an array of subgroups."""

from typing import NamedTuple

import numpy as np


class Average(NamedTuple):
    size: np.ndarray  # Kish's effective one
    level: np.ndarray
    variance: np.ndarray  # of one row


class Moments(NamedTuple):
    """Sums over some rows, of a denominator d and of z, which is the numerator less some multiple of d."""

    rows: np.ndarray
    d: np.ndarray
    z: np.ndarray
    dd: np.ndarray
    zd: np.ndarray
    zz: np.ndarray

    def sample(self) -> Average:
        """Its level is that of z."""
        level = self.z / self.d
        spread = self.zz - level * (2 * self.zd - level * self.dd)
        # What is left of equal values is only rounding.
        return Average(self.d * self.d / self.dd, level, np.maximum(spread, 1e-12 * self.zz) / self.dd)

    def raised(self, level: np.ndarray) -> "Moments":
        """As if each z had so many more denominators."""
        zd = self.zd + level * self.dd
        return self._replace(z=self.z + level * self.d, zd=zd, zz=self.zz + level * (self.zd + zd))

    def within(self, whole: "Moments") -> "Moments":
        """With the denominators of all rows, so that its level is a share of the whole."""
        return self._replace(d=whole.d, dd=whole.dd)

    def of_denominators(self) -> "Moments":
        return self._replace(z=self.d, zd=self.dd, zz=self.dd)


def variance_of_difference(first: Average, second: Average, surprise: np.ndarray) -> np.ndarray:
    """The larger of Welch's and the pooled one. `surprise` is by how much the difference is not as expected.

    With long tails, Welch's is too small where the smaller sample lacks the large values, and the pooled one where
    it has them. Neither can be trusted from a few effective rows, so z stays under their number.
    """
    size = first.size + second.size
    welch = first.variance / first.size + second.variance / second.size
    pooled = first.variance / second.size + second.variance / first.size + surprise * surprise / size
    return np.maximum(np.maximum(welch, pooled), np.square(surprise / np.minimum(first.size, second.size)))
