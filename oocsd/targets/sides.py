"""Any target's lanes for the two sides of a comparison.

The forest is grouped by stratum and side: group 2 s is stratum s before, and group 2 s + 1 is the same after.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from oocsd.options.groups import SCALES, Scale
from oocsd.stats.two_samples import Moments
from oocsd.targets.float_sums import FloatSums, masses_of
from oocsd.targets.lanes import ByClass, Measure
from oocsd.targets.target import Scan, Target

_MOST_FACTOR = 10  # a level that moves further came from next to nothing
_MOMENTS = ("", "d", "z", "dd", "zd", "zz")  # the terms of `Moments`, for one row
_WHERE_D_IS_ONE = ("", "", "z", "", "z", "zz")  # the same in fewer lanes


@dataclass(frozen=True)
class SideLanes:
    measure: Measure
    matrix: np.ndarray  # from its lanes to each side's `Moments` in turn
    centre: float = 0.0  # z is the numerator less this many denominators

    def moments(self, counts: np.ndarray) -> tuple[Moments, Moments]:
        before, after = np.split(self.matrix @ counts.astype(float), 2)
        return Moments(*before), Moments(*after)

    def rows(self, counts: np.ndarray) -> np.ndarray:
        """`[side, subgroup]`."""
        return np.rint(self.matrix[:: len(Moments._fields)] @ counts.astype(float)).astype(np.int64)


@dataclass(frozen=True)
class _Factors:
    """n is a leaf's rows, b those before and a those after. m is 1 if its numerator is negative."""

    target: Target
    positive: str | None
    centre: float
    is_total: bool = False  # then d is the size of the numerator
    weights: np.ndarray | None = None  # by group

    def __call__(self, stats: np.ndarray) -> dict[str, np.ndarray]:
        (y, d), rows = self.target.fractions(stats, self.positive), stats[0]
        weights = 1.0 if self.weights is None else self.weights.take(stats[-1])
        z, after = (y - self.centre * d) * weights, rows * (stats[-1] & 1)
        d = np.multiply(np.abs(y) if self.is_total else d, weights)
        return {"n": rows, "b": rows - after, "a": after, "m": y < 0, "d": d, "z": z}


class _SideSums(FloatSums):
    def traits(self, stats: np.ndarray) -> list[np.ndarray]:
        own = self.leaf_values(stats)
        return [own["z"], stats[-1] & 1, *[own["d"]] * (np.ndim(own["d"]) > 0)]


class SideMetric(ABC):
    """How some leaves become the moments of both sides."""

    is_rate: bool

    @property
    @abstractmethod
    def has_negatives(self) -> bool: ...

    @abstractmethod
    def _lanes(self, is_total: bool) -> SideLanes: ...

    @cached_property
    def lanes(self) -> SideLanes:
        return self._lanes(is_total=False)

    @cached_property
    def lanes_of_total(self) -> SideLanes:
        """Here z is the numerator itself, and d the same without its sign."""
        return self._lanes(is_total=True)

    @property
    def scales(self) -> list[Scale]:
        return list(SCALES[: 3 if self.is_rate else 1 if self.has_negatives else 2])

    def possible_scales(self, lanes: SideLanes, whole: np.ndarray) -> list[Scale]:
        """Any change from next to nothing is in proportion to it, which would then explain everything away."""
        before, after = (lanes.centre + side.z[0] / side.d[0] for side in lanes.moments(whole))
        pairs = {
            "difference": (1, 1),
            "ratio": (before, after),
            "odds": (before * (1 - after), after * (1 - before)),
        }
        return [one for one in self.scales if 0 < max(pairs[one]) <= _MOST_FACTOR * min(pairs[one])]


class TwoSidedMetric(SideMetric):
    """A target's rate, mean or ratio on one forest, whose overall `level` is known."""

    def __init__(self, target: Target, positive: str | None, level: float, scan: Scan) -> None:
        self._target, self._positive, self._scan = target, positive, scan
        self._leaf_values = _Factors(target, positive, level)  # about that level, squares lose no digits
        self.is_rate = bool(target.classes)

    @property
    def has_negatives(self) -> bool:
        return not self.is_rate and self._masses["m"] > 0

    @property
    def jump(self) -> float:
        """How far one of the rows that make up the variance typically lies from the level."""
        if self.is_rate:
            return 1.0
        masses = self._masses
        return 2 * masses["nzz"] / masses["nz"] * masses["n"] / masses["nd"] if masses["nz"] else 0.0

    def _lanes(self, is_total: bool) -> SideLanes:
        if self._target.is_by_class:
            return self._by_class(np.ones(2), is_total)
        if is_total:
            leaf_values = replace(self._leaf_values, centre=0.0, is_total=True)
            return _by_sums(leaf_values, self._masses_of(leaf_values))
        return _by_sums(
            self._leaf_values, self._masses, _WHERE_D_IS_ONE if self._target.has_sums else _MOMENTS
        )

    def weighted_lanes(self, weights: np.ndarray) -> SideLanes:
        """Each group's rows count by its weight, which is at most 1."""
        if self._target.is_by_class:
            return self._by_class(weights, is_total=False)
        return _by_sums(replace(self._leaf_values, weights=weights), self._masses)

    @cached_property
    def _masses(self) -> dict[str, float]:
        return self._masses_of(self._leaf_values)

    def _masses_of(self, leaf_values: _Factors) -> dict[str, float]:
        return masses_of(leaf_values, ["m", *(f"n{term}" for term in _MOMENTS)], self._scan())

    def _by_class(self, weights: np.ndarray, is_total: bool) -> SideLanes:
        """The positives of each group, and then its other rows."""
        groups = np.arange(len(weights))
        lanes = [groups + len(groups) * (label != self._positive) for label in self._target.classes]
        w, y = np.tile(weights, 2), np.repeat([1.0, 0.0], len(groups))
        d = y if is_total else w
        moments = np.array([np.ones(len(w)), d, w * y, d * d, w * y * d, w * w * y])
        matrix = np.vstack([moments * (np.arange(len(w)) % 2 == side) for side in (0, 1)])
        measure = ByClass(np.concatenate(lanes))
        return SideLanes(measure, matrix[:, : measure.lanes])


def _by_sums(leaf_values: _Factors, masses: dict[str, float], moments: Sequence[str] = _MOMENTS) -> SideLanes:
    """Moments that are the same term share a lane."""
    terms = [side + term for side in "ba" for term in moments]
    sums = _SideSums(leaf_values, {term: masses[f"n{term[1:]}"] for term in terms})
    matrix = np.array([[sums.unit(lane) * (lane == term) for lane in sums.masses] for term in terms])
    return SideLanes(sums, matrix, leaf_values.centre)
