"""What the objectives of means and ratios share."""

import math
from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from oocsd.options.query import Query
from oocsd.qualities.evidence import AmountEvidence
from oocsd.stats.critical import Tails
from oocsd.stats.distribution import Distribution
from oocsd.targets.target import Objective, StatsTest

_LEAST_OUTLIER = 0.1  # such a row holds 1% of the variance
_OUTLIER_DEVIATIONS = 6
_OUTLIERS_SHARE = 1 / 3


class AmountObjective(Objective):
    """It is also the `Amounts` that its qualities read."""

    query: Query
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

    @abstractmethod
    def standard_residual_of_leaves(self) -> Callable[[np.ndarray], np.ndarray]:
        """The same from their `stats`, but for its sign. It travels to workers."""

    def most_evidence_in(self, rows: float) -> float:
        residuals = self.standard_residuals()
        falling = np.argsort(-residuals.values)
        taken = np.diff(np.minimum(np.cumsum(residuals.counts[falling]), rows), prepend=0)
        share = taken @ np.maximum(residuals.values[falling], 0) ** 2
        return float(self.evidence.from_z_squared(share * residuals.rows))

    def without_outliers(self) -> StatsTest | None:
        residuals = self.standard_residuals()
        limit = max(_LEAST_OUTLIER, _OUTLIER_DEVIATIONS / math.sqrt(residuals.rows))
        outliers = residuals.where(np.abs(residuals.values) >= limit)
        if outliers.values**2 @ outliers.counts < _OUTLIERS_SHARE:
            return None
        return partial(_is_within, self.standard_residual_of_leaves(), limit)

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
            self.weights(counts) > 0, self.baseline + self.query.sign * self.residuals(counts), np.nan
        )

    @cached_property
    def _tails(self) -> Tails:
        return Tails(self.standard_residuals())


def _is_within(residuals: Callable[[np.ndarray], np.ndarray], limit: float, stats: np.ndarray) -> np.ndarray:
    return np.abs(residuals(stats)) < limit
