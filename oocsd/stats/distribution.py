"""The values of a numeric target over a whole table, as a histogram."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

# A bucket is a float64 without its last 46 bits, so it spans at most 1/64 of its distance from zero.
_BUCKET_SHIFT = 46
_BUCKET_WIDTH = 1 / 64


def bucket_counts(values: np.ndarray, rows: np.ndarray) -> dict[int, int]:
    """A histogram that adds up with others. Each value stands for so many `rows`."""
    keys = values.view(np.int64) >> _BUCKET_SHIFT
    lowest = int(keys.min())
    counts = np.bincount(keys - lowest, rows)
    buckets = np.flatnonzero(counts > 0)
    return dict(zip((buckets + lowest).tolist(), counts[buckets].astype(np.int64).tolist()))


def added_buckets(histograms: Iterable[Mapping[int, int]]) -> dict[int, int]:
    parts = list(histograms)
    keys, counts = (
        np.fromiter(chain.from_iterable(own), np.int64) for own in (parts, (one.values() for one in parts))
    )
    buckets, places = np.unique(keys, return_inverse=True)
    return dict(zip(buckets.tolist(), np.bincount(places, counts).astype(np.int64).tolist()))


@dataclass(frozen=True)
class Distribution:
    values: np.ndarray  # rising
    counts: np.ndarray

    @classmethod
    def of_buckets(cls, histogram: Mapping[int, int]) -> "Distribution":
        """Each value is moved to the middle of its bucket."""
        buckets, counts = np.array(list(histogram.items()), np.int64).T
        middles = (buckets << _BUCKET_SHIFT | 1 << (_BUCKET_SHIFT - 1)).view(np.float64)
        order = np.argsort(middles)
        fine = cls(middles[order], counts[order])
        # Near zero, the buckets are far narrower than any test needs.
        apart = fine.where(np.abs(fine.values) > 1e-300)
        if not apart.rows:
            return fine.coarsened(1.0)
        usual = np.quantile(np.abs(apart.values), 0.5, weights=apart.counts, method="inverted_cdf")
        return fine.coarsened(usual * _BUCKET_WIDTH * 4)

    @cached_property
    def rows(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def mean(self) -> float:
        return float(self.values @ self.counts / self.rows)

    @cached_property
    def variance(self) -> float:
        return float((self.values - self.mean) ** 2 @ self.counts / self.rows)

    @property
    def skew(self) -> float:
        if len(self.values) < 2:
            return 0.0
        residuals, shares = self.values - self.mean, self.counts / self.rows
        return float(residuals**3 @ shares / self.variance**1.5)

    def where(self, is_kept: np.ndarray) -> "Distribution":
        return Distribution(self.values[is_kept], self.counts[is_kept])

    def within(self, centre: float, distance: float) -> "Distribution":
        return self.where(np.abs(self.values - centre) <= distance)

    def residuals(self, factor: float) -> "Distribution":
        """The distances from the mean, times `factor`, and widened to allow for the buckets' rounding."""
        order = slice(None, None, 1 if factor > 0 else -1)
        return Distribution(
            ((self.values - self.mean) * factor * (1 + _BUCKET_WIDTH))[order], self.counts[order]
        )

    def coarsened(self, step: float) -> "Distribution":
        """With the values in each cell of a grid moved to their mean."""
        starts = np.flatnonzero(np.diff(np.floor(self.values / step), prepend=-np.inf))
        counts = np.add.reduceat(self.counts, starts)
        return Distribution(np.add.reduceat(self.values * self.counts, starts) / counts, counts)

    def largest_sum(self, size: float) -> float:
        above = self.rows - np.cumsum(self.counts)
        return float(np.clip(size - above, 0, self.counts) @ self.values)
