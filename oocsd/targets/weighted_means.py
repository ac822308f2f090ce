"""`--weight` on numbers: the mean is sum(w * value) / sum(w)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oocsd.targets.probe import Probe
from oocsd.targets.ratios import RatioTarget, Shares


@dataclass(frozen=True, kw_only=True)
class WeightedMeanTarget(RatioTarget):
    options: ClassVar[tuple[str | None, ...]] = ("weight",)
    metric: ClassVar[str] = "mean"

    @classmethod
    def fits(cls, probe: Probe) -> bool:
        return probe.holds_amounts

    def numerators(
        self, values: np.ndarray, denominators: np.ndarray, positive: str | None = None
    ) -> np.ndarray:
        return values * denominators

    def variance_share(self, shares: Shares) -> float:
        """A weight multiplies one draw."""
        return shares.heeding(shares.spread, shares.dd)
