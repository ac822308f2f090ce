"""`--weight` on numbers: the mean is sum(w * value) / sum(w)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oocsd.targets.pairs import pairs_in
from oocsd.targets.probe import Probe
from oocsd.targets.ratios import RatioTarget


@dataclass(frozen=True, kw_only=True)
class WeightedMeanTarget(RatioTarget):
    options: ClassVar[tuple[str | None, ...]] = ("weight",)
    metric: ClassVar[str] = "mean"

    @classmethod
    def fits(cls, probe: Probe) -> bool:
        return probe.holds_amounts

    def fractions(self, stats: np.ndarray, positive: str | None) -> tuple[np.ndarray, np.ndarray]:
        values, weights = pairs_in(stats)
        return values * weights, weights

    def variance_shares(self, d: float, dd: float, zz: float, spread: float) -> tuple[float, float]:
        """A weight multiplies one draw."""
        return spread, dd
