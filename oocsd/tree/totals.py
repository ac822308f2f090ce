"""What is known of the target over a whole forest. Totals add up, as all counts do."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Self

import numpy as np

from oocsd.stats.distribution import Distribution
from oocsd.tree.fixed_point import mean_units
from oocsd.tree.leaves import Leaves

# A bucket is a float64 without its last 46 bits, so it spans at most 1/64 of its distance from the centre.
_BUCKET_SHIFT = 46
BUCKET_WIDTH = 1 / 64


@dataclass(frozen=True)
class Totals:
    rows: int = 0
    sums: tuple[int, ...] = ()  # rows in each class, or the sums of `Leaves.stats` for a numeric target
    lowest: float | None = None  # these three describe a numeric target, in its units
    highest: float | None = None
    buckets: dict[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, leaves: Leaves) -> Self:
        """With a numeric target, the leaves must be single rows."""
        rows = int(leaves.stats[0].sum())
        if len(leaves.stats) == 1:
            return cls(rows, tuple(int(count) for count in np.bincount(leaves.codes[0], leaves.stats[0])))
        units = mean_units(leaves.stats)
        buckets, counts = np.unique(units.view(np.int64) >> _BUCKET_SHIFT, return_counts=True)
        sums = tuple(leaves.stats.sum(axis=1).tolist())
        return cls(
            rows, sums, float(units.min()), float(units.max()), dict(zip(buckets.tolist(), counts.tolist()))
        )

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        buckets = {int(bucket): count for bucket, count in saved["buckets"].items()}
        return cls(saved["rows"], tuple(saved["sums"]), saved["lowest"], saved["highest"], buckets)

    def __add__(self, other: "Totals") -> "Totals":
        ends = [end for end in (self.lowest, self.highest, other.lowest, other.highest) if end is not None]
        return Totals(
            self.rows + other.rows,
            tuple(a + b for a, b in zip_longest(self.sums, other.sums, fillvalue=0)),
            min(ends, default=None),
            max(ends, default=None),
            dict(Counter(self.buckets) + Counter(other.buckets)),
        )

    def distribution(self) -> Distribution:
        """A numeric target's values in its units, each moved to the middle of its bucket."""
        buckets, counts = np.array(list(self.buckets.items()), np.int64).T
        middles = (buckets << _BUCKET_SHIFT | 1 << (_BUCKET_SHIFT - 1)).view(np.float64)
        order = np.argsort(middles)
        fine = Distribution(middles[order], counts[order])
        # Near the centre, the buckets are far narrower than any test needs.
        apart = fine.where(np.abs(fine.values) >= 1)
        if not apart.rows:
            return fine
        usual = np.quantile(np.abs(apart.values), 0.5, weights=apart.counts, method="inverted_cdf")
        return fine.coarsened(usual * BUCKET_WIDTH * 4)
