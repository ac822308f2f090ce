"""Each row's chance to be drawn into a sample, in which it then stands for the rows that were not.

Half of a sample shows how large subgroups are, and the other half goes to the rows that hold the variance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class ResidualChances:
    """For leaves that have sums. It travels to workers."""

    residuals: Callable[[np.ndarray], np.ndarray]  # from leaves' `stats`; all rows' squares add up to 1
    rows: int
    share: float

    def __call__(self, stats: np.ndarray) -> np.ndarray:
        return self.share / 2 * (1 + self.rows * np.square(self.residuals(stats)))


Chances = np.ndarray | ResidualChances  # an array has one for each class, or one for all


def even_chances(share: float) -> np.ndarray:
    return 0.5 ** halvings(np.array([share]))


def class_chances(rows: np.ndarray, share: float) -> np.ndarray:
    """Each class gives as many rows as any other, or all that it has."""
    rising = np.sort(rows)
    most = ((share * rows.sum() - (rising.cumsum() - rising)) / np.arange(len(rows), 0, -1)).max()
    return 0.5 ** halvings(most / np.maximum(rows, 1))


def halvings(chances: np.ndarray) -> np.ndarray:
    """Chances are rounded to powers of two, which counters weigh by a shift."""
    return np.maximum(1 - np.frexp(chances * 2**0.5)[1], 0)
