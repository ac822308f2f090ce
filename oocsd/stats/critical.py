"""How much evidence it takes to stand out from chance."""

import math
from statistics import NormalDist

import numpy as np

from oocsd.stats.distribution import Distribution

_SMALL_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)  # critical values change fastest among these
_TILTS = 2.0 ** np.arange(-2, 8)  # as multiples of the best tilt for normal values
_USUAL_Z = 6.0  # about what a corrected test asks for
_HALVINGS = 36  # they narrow the search for u by a factor of 7e10


def critical_value(alpha: float, hypotheses: int) -> float:
    """The z^2 that a normal variable passes, on one side, with the chance alpha / hypotheses."""
    chance = math.exp(math.log(alpha) - math.log(hypotheses))
    return NormalDist().inv_cdf(min(max(chance, 1e-300), 0.5)) ** 2


class Tails:
    """Critical values for sums over random sets of rows. Long tails raise them, most of all for small sets.

    Chernoff's bound on such a sum is worked out for a ladder of sizes, and interpolated between them.
    """

    def __init__(self, residuals: Distribution) -> None:
        """The squares of the residuals add up to about 1."""
        rows = residuals.rows
        ladder = 4.0 ** np.arange(math.ceil(math.log(rows, 4)))
        sizes = np.unique([*_SMALL_SIZES, *(64 * ladder), rows // 2, *(rows - ladder)])
        sizes = sizes[(sizes > 0) & (sizes < rows)][:, None]
        shares = sizes / rows
        self._rows, self._log_odds = rows, np.log(sizes / (rows - sizes))
        self._deviations = np.sqrt(shares * (1 - shares))
        self._tilts = _USUAL_Z / self._deviations * _TILTS
        tilted = self._tilts[:, :, None] * residuals.values
        # Each row is taken on its own with the log-odds u + tilt * value. u makes the expected size right.
        low, high = self._log_odds - tilted[:, :, -1], self._log_odds - tilted[:, :, 0]
        # Any u gives a bound, so single precision will do, if it counts the fewer of the rows taken and left.
        signs = np.where(shares > 0.5, 1, -1)
        rough, counts = (signs[:, :, None] * tilted).astype(np.float32), residuals.counts.astype(np.float32)
        for _ in range(_HALVINGS):
            u = (low + high) / 2
            odds = np.exp((rough + (signs * u).astype(np.float32)[:, :, None]).clip(-60, 60))
            is_over = signs * (1 / (1 + odds) @ counts - np.minimum(sizes, rows - sizes)) < 0
            low, high = np.where(is_over, low, u), np.where(is_over, u, high)
        log_sets = -sizes * np.log(shares) - (rows - sizes) * np.log1p(-shares)
        self._heights = np.logaddexp(0, low[:, :, None] + tilted) @ residuals.counts - low * sizes - log_sets

    def z_squared(self, sizes: np.ndarray, normal: float) -> np.ndarray:
        """What is as rare for sets of these sizes as the z^2 `normal` is for normal values."""
        sums = ((self._heights + normal / 2) / self._tilts).min(axis=1, keepdims=True)
        log_odds = np.log(np.maximum(sizes, 1) / np.maximum(self._rows - sizes, 1))
        return np.interp(log_odds, self._log_odds[:, 0], (sums / self._deviations)[:, 0] ** 2)
