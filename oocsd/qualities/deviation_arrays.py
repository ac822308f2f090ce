"""What the kernels of the squared deviations are given."""

from typing import NamedTuple

import numpy as np


class Formula(NamedTuple):
    rows: float  # N
    totals: np.ndarray  # N p0_i
    class_weights: np.ndarray
    is_per_other_row: bool
    slopes: np.ndarray  # sum(p0^2) - 2 p0_i, for the search among the corners


class Corners(NamedTuple):
    """Room for one subgroup's corners. Each array has a cell for every class, and one more."""

    m: np.ndarray
    kept: np.ndarray  # the corner at hand
    order: np.ndarray  # the classes that have rows, largest first
    gain: np.ndarray  # by place in `order`: the most that the classes from there on can add
    # By how many classes are kept so far:
    chosen: np.ndarray  # the place of the next one
    squares: np.ndarray  # sum of m_i^2
    sizes: np.ndarray  # sum of m_i
    linear: np.ndarray  # sum of m_i * slope_i

    @classmethod
    def of(cls, classes: int) -> "Corners":
        m, kept, gain, squares, sizes, linear = np.empty((6, classes + 1))
        order, chosen = np.empty((2, classes + 1), np.int64)
        return cls(m[:classes], kept[:classes], order, gain, chosen, squares, sizes, linear)
