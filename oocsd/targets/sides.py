"""Any target's lanes for the two sides of a comparison.

The forest is grouped by stratum and side: group 2 s is stratum s before, and group 2 s + 1 is the same after.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from oocsd.stats.two_samples import Moments
from oocsd.targets.float_sums import FloatSums, masses_of, unit_for
from oocsd.targets.lanes import ByClass, Measure
from oocsd.targets.target import Scan, Target

SIDES = ("before", "after")
UNWEIGHTED = np.ones(2)

_WHERE_D_IS_ONE = {"d": "rows", "dd": "rows", "zd": "z"}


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
class _Terms:
    """What each leaf adds to the moments. A name may start with a side, and then is 0 on the other."""

    target: Target
    positive: str | None
    centre: float
    is_total: bool = False  # then d is the size of the numerator
    weights: np.ndarray | None = None  # by group

    def __call__(self, stats: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        y, d = self.target.fractions(stats, self.positive)
        weights = 1.0 if self.weights is None else self.weights.take(stats[-1])
        factors = {
            "y": y,
            "d": (np.abs(y) if self.is_total else d) * weights,
            "z": (y - self.centre * d) * weights,
        }

        def term(name: str) -> np.ndarray:
            side, _, moment = name.rpartition(" ")
            found = stats[0] * ((stats[-1] & 1) == SIDES.index(side)) if side else stats[0]
            if moment == "negatives":
                return found * (y < 0)
            for letter in "" if moment == "rows" else moment:
                found = found * factors[letter]
            return found

        return list(map(term, names))


class Metric:
    """A target's rate, mean or ratio on one forest, whose overall `level` is known."""

    def __init__(self, target: Target, positive: str | None, level: float, scan: Scan) -> None:
        self._target, self._positive, self._scan = target, positive, scan
        self._terms = _Terms(target, positive, level)  # about that level, squares lose no digits
        self.is_rate = bool(target.classes)

    @property
    def has_negatives(self) -> bool:
        return not self.is_rate and self._masses["negatives"] > 0

    @property
    def jump(self) -> float:
        """How far one of the rows that make up the variance typically lies from the level."""
        if self.is_rate:
            return 1.0
        masses = self._masses
        return 2 * masses["zz"] / masses["z"] * masses["rows"] / masses["d"] if masses["z"] else 0.0

    def lanes(self, weights: np.ndarray = UNWEIGHTED) -> SideLanes:
        """Each group's rows count by its weight, which is at most 1."""
        if self._target.is_by_class:
            return self._by_class(weights, is_total=False)
        if weights is UNWEIGHTED:
            return self._by_sums(self._terms, self._masses, _WHERE_D_IS_ONE if self._target.has_sums else {})
        return self._by_sums(replace(self._terms, weights=weights), self._masses, {})

    @cached_property
    def lanes_of_total(self) -> SideLanes:
        """Here z is the numerator itself, and d the same without its sign."""
        if self._target.is_by_class:
            return self._by_class(UNWEIGHTED, is_total=True)
        terms = replace(self._terms, centre=0.0, is_total=True)
        return self._by_sums(terms, masses_of(terms, Moments._fields, self._scan()), {})

    @cached_property
    def _masses(self) -> dict[str, float]:
        return masses_of(self._terms, (*Moments._fields, "negatives"), self._scan())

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

    @staticmethod
    def _by_sums(terms: _Terms, masses: dict[str, float], alike: dict[str, str]) -> SideLanes:
        """A moment that is `alike` another needs no lane of its own."""
        wanted = [f"{side} {alike.get(moment, moment)}" for side, moment in product(SIDES, Moments._fields)]
        units = {name: unit_for(masses[name.split()[1]]) for name in wanted}
        matrix = np.array([[unit * (name == own) for own, unit in units.items()] for name in wanted])
        return SideLanes(FloatSums(terms, tuple(units), tuple(units.values())), matrix, terms.centre)
