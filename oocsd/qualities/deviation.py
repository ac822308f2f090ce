"""The paper's qualities for several classes. Each sums phi_i = n * w_i * (m_i / n - p0_i)^2 over the classes."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from oocsd.errors import UsageError
from oocsd.qualities.deviation_arrays import Corners, Formula
from oocsd.qualities.quality import ClassQuality, Limits, just_under

MOST_ENUMERATED_CLASSES = 24


class SquaredDeviation(ClassQuality):
    is_per_other_row: ClassVar[bool] = False  # whether the sum is divided by N - n

    def class_weights(self) -> np.ndarray:
        """The w_i. A quality that changes them must also have its own `tight`."""
        return np.ones(len(self.totals))

    def score(self, counts: np.ndarray) -> np.ndarray:
        from oocsd.qualities.deviation_kernel import score_all

        scores = np.empty(counts.shape[1])
        score_all(self._formula, np.ascontiguousarray(counts), Corners.of(len(counts)), scores)
        return scores

    def bound(self, counts: np.ndarray) -> np.ndarray:
        return self.tight(counts, Limits())[0]

    def tight(self, counts: np.ndarray, limits: Limits) -> tuple[np.ndarray, int]:
        """oe*, by a search among the corners."""
        return self._bound_all(counts, 0, limits)

    @property
    def estimates(self) -> tuple[str, ...]:
        return ("1", "2", "4", "tight") if len(self.totals) > 2 else ("tight",)

    def check_estimate(self, name: str) -> None:
        if name in ("classic", "tight"):
            return super().check_estimate(name)
        if (d := self._group_size(name)) > MOST_ENUMERATED_CLASSES:
            raise UsageError(
                f"--estimate {name} would try 2^{d} corners for each node, and the limit is "
                f"2^{MOST_ENUMERATED_CLASSES}; --estimate tight gives the same bound as corners, quickly"
            )

    def estimate(self, name: str, counts: np.ndarray, limits: Limits) -> tuple[np.ndarray, int]:
        if name == "tight":
            return self.tight(counts, limits)
        self.check_estimate(name)
        return self._bound_all(counts, self._group_size(name), limits)

    def _group_size(self, name: str) -> int:
        """The d of oe^d."""
        return len(self.totals) if name == "corners" else min(int(name), len(self.totals))

    def _bound_all(self, counts: np.ndarray, d: int, limits: Limits) -> tuple[np.ndarray, int]:
        from oocsd.qualities.deviation_kernel import bound_all

        bounds, room = np.full(counts.shape[1], np.inf), Corners.of(len(counts))
        counts, threshold = np.ascontiguousarray(counts), just_under(limits.threshold)
        return bounds, bound_all(self._formula, counts, d, threshold, limits.steps, room, limits.stop, bounds)

    @cached_property
    def _formula(self) -> Formula:
        p0 = self.totals / self.rows
        return Formula(
            self.rows, self.totals, self.class_weights(), self.is_per_other_row, (p0**2).sum() - 2 * p0
        )
