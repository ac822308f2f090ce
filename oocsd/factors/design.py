"""Some leaves by their bands, with what each adds to the target: all that an additive model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from oocsd.factors.bands import Bands


@dataclass(frozen=True)
class Outcomes:
    """Of each leaf's rows, which are alike. The level of some rows is the sum of y over the sum of d."""

    rows: np.ndarray
    y: np.ndarray
    d: np.ndarray
    units: Sequence[Sequence[np.ndarray]]  # for each column's test: the ways in which rows belong together

    @cached_property
    def weights(self) -> np.ndarray:
        return self.rows * self.d

    @cached_property
    def level(self) -> float:
        return float(self.rows @ self.y / self.weights.sum())

    def noise(self, squares: float, freedom: float) -> float:
        """The variance of a sum of residuals, for each unit of its weight, if a model leaves these `squares`."""
        rows = float(self.rows.sum())
        return max(squares / self.total, 1e-9) * self._variance * rows / max(1, rows - freedom)

    @cached_property
    def total(self) -> float:
        return self.squares(self.level)

    @cached_property
    def _variance(self) -> float:
        return float(self.rows @ (self.y - self.d * self.level) ** 2 / self.weights.sum())

    def squares(self, fitted: np.ndarray | float) -> float:
        """The weighted squares of the rows' levels about the fitted ones."""
        return float(
            self.rows
            @ np.divide((self.y - self.d * fitted) ** 2, self.d, np.zeros(len(self.d)), where=self.d > 0)
        )


class Design:
    def __init__(self, bands: Sequence[Bands], cells: Sequence[np.ndarray]) -> None:
        self.bands = list(bands)
        self.codes = np.array([one.of_cell.astype(np.uint8).take(own) for one, own in zip(bands, cells)])
        self._starts = np.cumsum([0, *map(len, bands)])
        self.blocks = [slice(*ends) for ends in pairwise(self._starts.tolist())]

    def normal_equations(self, weights: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weight of each pair of bands, and the values in each band."""
        from oocsd.factors.sums_kernel import add_pairs  # numba loads only once the budget has allowed for it

        sums = np.zeros((self._starts[-1], self._starts[-1] + 1))
        add_pairs(self.codes, self._starts, weights, values, sums)
        return sums[:, :-1] + np.triu(sums[:, :-1], 1).T, sums[:, -1]

    def terms(self, effects: np.ndarray) -> list[np.ndarray]:
        """What each column adds to each leaf."""
        return [effects[block].take(own) for block, own in zip(self.blocks, self.codes)]
