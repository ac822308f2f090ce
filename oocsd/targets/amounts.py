"""What the objectives of means and ratios share."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from oocsd.qualities.evidence import AmountEvidence
from oocsd.stats.critical import Tails
from oocsd.stats.distribution import Distribution
from oocsd.targets.target import Goal, Objective


class AmountObjective(Objective):
    """It is also the `Amounts` that its qualities read."""

    goal: Goal
    baseline: float
    reach: float
    spread: float

    @abstractmethod
    def weights(self, counts: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def residuals(self, counts: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def potentials(self, counts: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def standard_residuals(self) -> Distribution:
        """Each row's weight * residual, over the root of `spread`."""

    @cached_property
    def evidence(self) -> AmountEvidence:
        return AmountEvidence(self)

    def critical_values(self, counts: np.ndarray, usual: float) -> np.ndarray:
        if not counts.shape[1]:
            return np.empty(0)
        return np.maximum(
            usual, self.evidence.from_z_squared(self._tails.z_squared(self.sizes(counts), usual))
        )

    def plain_levels(self, counts: np.ndarray, label: str | None) -> np.ndarray:
        return np.where(
            self.weights(counts) > 0, self.baseline + self.goal.sign * self.residuals(counts), np.nan
        )

    @cached_property
    def _tails(self) -> Tails:
        return Tails(self.standard_residuals())
