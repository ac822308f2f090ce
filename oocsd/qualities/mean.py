"""n^a (mean - overall mean). With weights or a denominator, their sum takes the place of n."""

import numpy as np

from oocsd.qualities.quality import AmountQuality


class Mean(AmountQuality):
    name = "mean"
    takes_exponent = True

    def score(self, counts: np.ndarray) -> np.ndarray:
        return self.amounts.weights(counts) ** float(self.exponent) * self.amounts.residuals(counts)

    def bound(self, counts: np.ndarray) -> np.ndarray:
        """By Hölder's inequality, no subset scores above (sum of r^(1/a))^a over the positive residuals r."""
        potentials = self.amounts.potentials(counts)
        return np.where(potentials > 0, self.amounts.reach, 0) * potentials ** float(self.exponent)
