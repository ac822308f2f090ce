"""What a count adds up. Each measure fills a few integer lanes for every candidate."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oocsd.tree.fixed_point import COUNT, HIGH, LOW, SQUARES, mean_units

SUM_LANES = 4  # one vector addition


@dataclass(frozen=True)
class Classes:
    """Rows by class. Classes may share a lane, and one whose lane is -1 is passed over."""

    lane_of_class: np.ndarray

    @property
    def lanes(self) -> int:
        return int(self.lane_of_class.max()) + 1

    def only(self, lane: int) -> "Classes":
        return Classes(np.where(self.lane_of_class == lane, 0, -1))


@dataclass(frozen=True)
class Sums:
    """Rows, the two limbs of the target's sum, and the potential from which its bound is made.

    The potential is the sum of (residual / reach)^(1 / exponent) over leaves on the wanted side of the mean,
    times `scale` and rounded up. It is worked out here, not stored, because appending moves the mean.
    """

    lanes: ClassVar[int] = SUM_LANES
    lane_of_class: ClassVar[np.ndarray] = np.zeros(1, np.int64)

    mean: float
    reach: float  # the largest residual, negative when low values are wanted
    exponent: float
    scale: float

    def of_leaves(self, stats: np.ndarray) -> np.ndarray:
        # Two units more than the residual, for the rounding of both means.
        share = np.clip((mean_units(stats) - self.mean) / self.reach + 2 / abs(self.reach), 0, None)
        powered = share if self.exponent == 1 else np.minimum(share, 1) ** (1 / max(self.exponent, 1e-9))
        potential = np.ceil(powered * stats[COUNT] * self.scale) + (share > 0)
        return np.stack([stats[COUNT], stats[HIGH], stats[LOW], potential.astype(np.int64)], axis=1)


@dataclass(frozen=True)
class Squares:
    """Rows, and the three limbs of the sum of squares."""

    lanes: ClassVar[int] = SUM_LANES
    lane_of_class: ClassVar[np.ndarray] = np.zeros(1, np.int64)

    def of_leaves(self, stats: np.ndarray) -> np.ndarray:
        return np.stack([stats[COUNT], *stats[SQUARES]], axis=1).astype(np.int64)


@dataclass(frozen=True)
class Rows:
    """Only the rows, for a numeric target. Unlike sums, they can be popcounted."""

    lanes: ClassVar[int] = 1
    lane_of_class: ClassVar[np.ndarray] = np.zeros(1, np.int64)


Measure = Classes | Sums | Squares | Rows
