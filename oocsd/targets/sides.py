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
from oocsd.targets.target import Count, Scan, Target

_MOST_FACTOR = 10  # a level that moves further came from next to nothing
_MOMENTS = ("", "d", "z", "dd", "zd", "zz")  # the terms of `Moments`, for one row
_WHERE_D_IS_ONE = ("", "", "z", "", "z", "zz")  # the same in fewer lanes


@dataclass(frozen=True)
class SideLanes:
    measure: Measure
    matrix: np.ndarray  # from its lanes to each side's `Moments` in turn
    centre: float = 0.0  # z is the numerator less this many denominators
    # If z is about each stratum's own level: from its lanes to what that takes away.
    offsets: np.ndarray | None = None

    def moments(self, counts: np.ndarray) -> tuple[Moments, Moments]:
        """With `offsets`, both sides get the same back, so that a subgroup's own mix of strata makes no change."""
        before, after = (Moments(*side) for side in np.split(self.matrix @ counts.astype(float), 2))
        if self.offsets is None:
            return before, after
        offset = self.offsets @ counts.astype(float) / np.maximum(before.d + after.d, 1e-300)
        return before.raised(offset), after.raised(offset)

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
    offsets: np.ndarray | None = None  # by group: of its level from the centre. o is that of a leaf

    def __call__(self, stats: np.ndarray) -> dict[str, np.ndarray]:
        (y, d), rows = self.target.fractions(stats, self.positive), stats[0]
        weights = 1.0 if self.weights is None else self.weights.take(stats[-1])
        offsets = 0.0 if self.offsets is None else self.offsets.take(stats[-1])
        z, after = (y - (self.centre + offsets) * d) * weights, rows * (stats[-1] & 1)
        d = np.multiply(np.abs(y) if self.is_total else d, weights)
        return {
            "n": rows,
            "b": rows - after,
            "a": after,
            "m": y < 0,
            "d": d,
            "z": z,
            "o": np.asarray(offsets),
        }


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
        self.is_rate = target.is_rate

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

    def weighted_lanes(self, weights: np.ndarray, levels: np.ndarray | None = None) -> SideLanes:
        """Each group's rows count by its weight, which is at most 1, and perhaps about its own level."""
        if self._target.is_by_class:
            return self._by_class(weights, False, levels)
        offsets = None if levels is None else levels - self._leaf_values.centre
        return _by_sums(replace(self._leaf_values, weights=weights, offsets=offsets), self._masses)

    def by_group(self, groups: int, count: Count, scan: Scan) -> np.ndarray:
        """`[numerator or denominator, group]`, of the rows that both of these read."""
        if self._target.is_by_class:
            counts = count(self._by_class(np.ones(groups), False).measure)[:, 0]
            positives, others = np.pad(counts, (0, 2 * groups - len(counts))).reshape(2, -1)
            return np.array([positives, positives + others], float)
        measure = FloatSums(self._leaf_values, {term: self._masses[term] for term in ("nz", "nd")})
        sums = np.zeros((2, groups), np.int64)
        for stats in scan():
            for own, lane in zip(sums, measure.of_leaves(stats)):
                np.add.at(own, stats[-1], lane.astype(np.int64))
        z, d = measure.floats(sums)
        return np.array([z + self._leaf_values.centre * d, d])

    @cached_property
    def _masses(self) -> dict[str, float]:
        return self._masses_of(self._leaf_values)

    def _masses_of(self, leaf_values: _Factors) -> dict[str, float]:
        return masses_of(leaf_values, ["m", *(f"n{term}" for term in _MOMENTS)], self._scan())

    def _by_class(self, weights: np.ndarray, is_total: bool, levels: np.ndarray | None = None) -> SideLanes:
        """The positives of each group, and then its other rows."""
        groups = np.arange(len(weights))
        lanes = [groups + len(groups) * (label != self._positive) for label in self._target.classes]
        w, y = np.tile(weights, 2), np.repeat([1.0, 0.0], len(groups))
        d, offsets = y if is_total else w, None if levels is None else np.tile(levels, 2)
        y = y if offsets is None else y - offsets
        moments = np.array([np.ones(len(w)), d, w * y, d * d, w * y * d, (w * y) ** 2])
        matrix = np.vstack([moments * (np.arange(len(w)) % 2 == side) for side in (0, 1)])
        measure = ByClass(np.concatenate(lanes))
        return SideLanes(
            measure,
            matrix[:, : measure.lanes],
            0.0,
            None if offsets is None else (w * offsets)[: measure.lanes],
        )


def _by_sums(leaf_values: _Factors, masses: dict[str, float], moments: Sequence[str] = _MOMENTS) -> SideLanes:
    """Moments that are the same term share a lane."""
    terms = [side + term for side in "ba" for term in moments]
    own = {term: masses[f"n{term[1:]}"] for term in terms}
    if leaf_values.offsets is not None:
        reach = np.abs(leaf_values.offsets).max()
        own |= {
            f"{side}z{more}": masses[f"nz{more}"] + reach * masses[f"nd{more}"]
            for side in "ba"
            for more in ("", "d")
        }
        own |= {f"{side}zz": 2 * (masses["nzz"] + reach**2 * masses["ndd"]) for side in "ba"} | {
            "ndo": reach * masses["nd"]
        }
    sums = _SideSums(leaf_values, own)
    *matrix, offsets = np.array(
        [[sums.unit(lane) * (lane == term) for lane in own] for term in [*terms, "ndo"]]
    )
    return SideLanes(
        sums, np.array(matrix), leaf_values.centre, None if leaf_values.offsets is None else offsets
    )
