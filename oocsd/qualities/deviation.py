"""The paper's qualities for several classes. Each sums phi_i = n * w_i * (m_i / n - p0_i)^2 over the classes."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from oocsd.errors import UsageError
from oocsd.qualities.deviation_arrays import Corners, Formula
from oocsd.qualities.quality import BoundLimits, ClassQuality, just_under

MOST_ENUMERATED_CLASSES = 24  # whose corners take about a second for each node


class SquaredDeviation(ClassQuality):
    is_per_other_row: ClassVar[bool] = False  # whether the sum is divided by N - n

    def class_weights(self) -> np.ndarray:
        """The w_i. A quality that changes them must also have its own tight estimate."""
        return np.ones(len(self.totals))

    def score(self, counts: np.ndarray) -> np.ndarray:
        from oocsd.qualities.deviation_kernel import score_all

        scores = np.empty(counts.shape[1])
        score_all(self._formula, np.ascontiguousarray(counts), Corners.of(len(counts)), scores)
        return scores

    def bound(self, counts: np.ndarray) -> np.ndarray:
        return self.estimate("tight", counts, BoundLimits())

    @property
    def estimates(self) -> tuple[str, ...]:
        return ("1", "2", "4", "tight") if len(self.totals) > 2 else ("tight",)

    def estimate(self, name: str, counts: np.ndarray, limits: BoundLimits) -> np.ndarray:
        """oe^d, or oe* by a search among the corners."""
        from oocsd.qualities.deviation_kernel import bound_all

        if name == "classic":
            return super().estimate(name, counts, limits)
        d = 0 if name == "tight" else len(counts) if name == "corners" else min(int(name), len(counts))
        if d > MOST_ENUMERATED_CLASSES:
            raise UsageError(
                f"--estimate {name} would try 2^{d} corners for each node, and the limit is "
                f"2^{MOST_ENUMERATED_CLASSES}; --estimate tight gives the same bound as corners, quickly"
            )
        bounds, room = np.full(counts.shape[1], np.inf), Corners.of(len(counts))
        counts, threshold = np.ascontiguousarray(counts), just_under(limits.threshold)
        bound_all(self._formula, counts, d, threshold, limits.steps, room, limits.stop, bounds)
        return bounds

    @cached_property
    def _formula(self) -> Formula:
        p0 = self.totals / self.rows
        return Formula(
            self.rows, self.totals, self.class_weights(), self.is_per_other_row, (p0**2).sum() - 2 * p0
        )
