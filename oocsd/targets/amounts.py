"""What the objectives of means and ratios share."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import numpy as np

from oocsd.options.query import Query
from oocsd.qualities.evidence import AmountEvidence
from oocsd.qualities.quality import AmountQuality
from oocsd.results.findings import Figures
from oocsd.stats.critical import Tails
from oocsd.stats.distribution import Distribution
from oocsd.targets.chances import Chances, ResidualChances
from oocsd.targets.lanes import Sums
from oocsd.targets.target import Assessment, Count, Objective, Scan, StatsTest, Target, lift_of

_LEAST_OUTLIER = 0.1  # such a row holds 1% of the variance
_OUTLIER_DEVIATIONS = 6  # normal values reach this once in 500 million rows
_OUTLIERS_SHARE = 1 / 3  # of the variance; less leaves the tests most of their power


class AmountObjective(Objective):
    """It is also the `Amounts` that its qualities read."""

    reach: float
    spread: float
    has_row_terms = True
    moments: Sums  # the further lanes that figures and tests need
    _bounding: Sums  # its last lane is the potential
    _potential: int  # of all rows

    def __init__(
        self, target: Target, query: Query, baseline: float, has_negatives: bool, scan: Scan
    ) -> None:
        assert issubclass(query.quality_class, AmountQuality)
        self.query, self.baseline, self.has_negatives = query, baseline, has_negatives
        self.quality, self._shown_unit = query.quality_class(self, query.exponent), target.shown_unit
        self._fractions, self.height, self._scan = target.fractions, query.sign * baseline, scan

    @property
    def bounding_measure(self) -> Sums:
        return self._bounding

    @property
    def bounding_whole(self) -> np.ndarray:
        return np.vstack([self.whole, [self._potential]])

    def row_terms(self, classes: np.ndarray, stats: np.ndarray) -> Sequence[np.ndarray]:
        return np.broadcast_arrays(*self._fractions(stats, self.query.positive))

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

    @abstractmethod
    def tested(self, sums: np.ndarray, hypotheses: int) -> tuple[dict[str, Any], float]:
        """One subgroup's fields of `Figures` and its log p, from its lanes of `measure` and then of `moments`."""

    def assess(
        self,
        count: Count,
        counts: np.ndarray | None = None,
        claims: Sequence[Figures] = (),
        hypotheses: Iterable[int] = (),
    ) -> list[Assessment]:
        counts = count(self.measure) if counts is None else counts
        tests = map(self.tested, np.vstack([counts, count(self.moments)]).T, hypotheses or repeat(1))
        return [
            Assessment(Figures(size=size, share=size / self.all_rows, quality=score, **level), log_p)
            for size, score, (level, log_p) in zip(counts[0].tolist(), self.reported_scores(counts), tests)
        ]

    def mean_figures(self, mean: float, total: float, whole: float) -> dict[str, Any]:
        """`total` is the subgroup's sum of the target, and `whole` the table's."""
        return {
            "mean": mean,
            "unit": self._shown_unit,
            "baseline": self.baseline,
            "lift": lift_of(mean, self.baseline, self.has_negatives),
            "capture": total / whole if whole and not self.has_negatives else None,
        }

    def chances(self, share: float) -> Chances:
        if not self.spread:
            return super().chances(share)
        return ResidualChances(self.standard_residual_of_leaves(), self.all_rows, share)

    def inflation(self, chances: Chances) -> float:
        if isinstance(chances, np.ndarray) or not self.spread:
            return 1.0
        residuals, total = self.standard_residual_of_leaves(), 0.0
        for stats in self._scan():
            total += (stats[0] * np.square(residuals(stats)) / np.minimum(chances(stats), 1)).sum()
        return float(f"{max(1, total):.3}")  # further digits depend on the order of the leaves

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
        levels = self.baseline + self.query.sign * self.residuals(counts)
        levels[np.abs(levels) < 1e-12 * abs(self.baseline)] = 0  # what rounding leaves of a mean of 0
        return np.where(self.weights(counts) > 0, levels, np.nan)

    @cached_property
    def _tails(self) -> Tails:
        return Tails(self.standard_residuals())


def _is_within(residuals: Callable[[np.ndarray], np.ndarray], limit: float, stats: np.ndarray) -> np.ndarray:
    return np.abs(residuals(stats)) < limit
