"""`--per`: the metric is sum(y) / sum(d). Weighted means and rates are such ratios too.

Lanes need the table's ratio R: a row's excess is z = y - R d, and a subgroup's ratio is R + sum(z) / sum(d).
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from oocsd.errors import DataError
from oocsd.options.query import Query
from oocsd.stats.distribution import Distribution, added_buckets, bucket_counts
from oocsd.stats.exact_sum import ONE, exact_sum
from oocsd.stats.intervals import student_interval
from oocsd.stats.means import log_p_of_mean
from oocsd.targets.amounts import AmountObjective
from oocsd.targets.float_sums import FloatSums, LeafValues, product
from oocsd.targets.lanes import Sums
from oocsd.targets.pairs import PairTarget, pairs_in
from oocsd.targets.target import Objective, Scan
from oocsd.targets.totals import Totals

_SEARCHED, _MOMENTS = ("d", "z"), ("y", "dd", "zz", "zd")


@dataclass(frozen=True, kw_only=True)
class RatioTarget(PairTarget):
    options: ClassVar[tuple[str | None, ...]] = ("per",)
    metric: ClassVar[str] = "ratio"

    def fractions(self, stats: np.ndarray, positive: str | None) -> tuple[np.ndarray, np.ndarray]:
        numerators, denominators = pairs_in(stats)
        return numerators, denominators

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        values = pairs_in(stats)[0]
        sums = tuple(exact_sum(stats[0] * one) for one in self.fractions(stats, None))
        return Totals(int(stats[0].sum()), sums, float(values.min()), float(values.max()))

    def has_level(self, totals: Totals) -> bool:
        return any(totals.sums[1::2])

    def ratio(self, totals: Totals, positive: str | None = None) -> float:
        if not self.has_level(totals):
            raise DataError(f"{self.companion!r} is 0 in every row, so {self.name!r} has no {self.metric}")
        return self.numerator(totals, positive) / sum(totals.sums[1::2])

    def numerator(self, totals: Totals, positive: str | None) -> int:
        return totals.sums[0]

    def summary(self, totals: Totals) -> dict[str, Any]:
        return {"mean": self.ratio(totals), "unit": self.shown_unit, "metric": self.metric}

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return RatioObjective(self, totals, query, scan)

    def variance_shares(self, d: float, dd: float, zz: float, spread: float) -> tuple[float, float]:
        """A subgroup's own part in the variance of the table's sum(z), and the part to expect of it.

        The arguments are its shares of the table's sums. A row's variance may grow as d, like a sum of d draws,
        or as d^2. Between those, the subgroup's own z decide.
        """
        return spread, max(d, min(dd, zz))


def _leaf_values(
    target: RatioTarget, positive: str | None, ratio: float, sign: int, stats: np.ndarray
) -> dict:
    y, d = target.fractions(stats, positive)
    return {"y": y, "d": d, "z": sign * (y - ratio * d)}


def _standard_excesses(leaf_values: LeafValues, scale: float, stats: np.ndarray) -> np.ndarray:
    return leaf_values(stats)["z"] / scale


@dataclass(frozen=True)
class _Excesses(Sums):
    """Rows, d, z and for bounds the positive z. Rounding d up and z down keeps every score under its bound."""

    sums: FloatSums
    has_bounds: bool

    @property
    def lanes(self) -> int:
        return 3 + self.has_bounds

    def of_leaves(self, stats: np.ndarray) -> list[np.ndarray]:
        own = self.sums.leaf_values(stats)
        excess = np.floor(stats[0] * own["z"] / self.sums.unit("z"))
        lanes = [stats[0], np.ceil(stats[0] * own["d"] / self.sums.unit("d")), excess]
        return [*lanes, np.maximum(excess, 0)] if self.has_bounds else lanes

    def traits(self, stats: np.ndarray) -> list[np.ndarray]:
        own = self.sums.leaf_values(stats)
        return [own["z"], own["d"]]


class RatioObjective(AmountObjective):
    def __init__(self, target: RatioTarget, totals: Totals, query: Query, scan: Scan) -> None:
        super().__init__(target, query, target.ratio(totals, query.positive), (totals.lowest or 0) < 0, scan)
        self.target = target
        leaf_values = partial(_leaf_values, target, query.positive, self.baseline, query.sign)
        sums, buckets, reach, heaviest = Counter[str](), [], 0.0, 0.0
        for stats in scan():
            own = leaf_values(stats)
            sums.update(
                {term: exact_sum(np.abs(stats[0] * product(own, term))) for term in _SEARCHED + _MOMENTS}
            )
            buckets.append(bucket_counts(own["z"], stats[0]))
            is_above, heaviest = own["z"] > 0, own["d"].max(initial=heaviest)
            with np.errstate(divide="ignore"):
                reach = float((own["z"][is_above] / own["d"][is_above]).max(initial=reach))
        self.masses = {term: sums[term] / ONE for term in _SEARCHED + _MOMENTS}
        self._sums, self.spread = FloatSums(leaf_values, self.masses), self.masses["zz"]
        self._excesses = Distribution.of_buckets(added_buckets(buckets)).residuals(
            1 / math.sqrt(self.spread or 1)
        )
        self._leverage = float(heaviest) / self.masses["d"]
        self._unevenness = totals.rows * self.masses["dd"] / self.masses["d"] ** 2  # Kish's design effect
        # A row without a denominator can have an endless residual. At the exponent 1, the reach cancels.
        self.reach = 1.0 if query.exponent == 1 or not reach else reach
        self.measure, self._bounding = _Excesses(self._sums, False), _Excesses(self._sums, True)
        self.moments = FloatSums(leaf_values, {term: self.masses[term] for term in _MOMENTS})
        d, z = (int(self.masses[term] / self._sums.unit(term)) for term in _SEARCHED)
        self.whole, self._potential = np.array([[totals.rows, d, 0]]).T, z

    def weights(self, counts: np.ndarray) -> np.ndarray:
        return counts[1] * self._sums.unit("d")

    def residuals(self, counts: np.ndarray) -> np.ndarray:
        z, d = counts[2] * self._sums.unit("z"), self.weights(counts)
        rounding = (counts[0] + 2**11) * self._sums.unit("z") + 2.0**-50 * abs(self.baseline) * d
        return np.divide(z, d, out=np.zeros(len(z)), where=(d > 0) & (np.abs(z) > rounding))

    def potentials(self, counts: np.ndarray) -> np.ndarray:
        return counts[3] * self._sums.unit("z") / self.reach if self.reach < math.inf else np.sign(counts[3])

    def standard_residuals(self) -> Distribution:
        return self._excesses

    def standard_residual_of_leaves(self) -> Callable[[np.ndarray], np.ndarray]:
        return partial(_standard_excesses, self._sums.leaf_values, math.sqrt(self.spread))

    def levels(self, counts: np.ndarray) -> np.ndarray:
        return self.residuals(counts)

    def tested(self, sums: np.ndarray, hypotheses: int) -> tuple[dict[str, Any], float]:
        rows, lanes = int(sums[0]), sums[:, None]
        d, z, y, dd, zz, zd = self._sums.floats(lanes[1:])[:, 0].tolist()
        if not d:
            return {}, 0.0
        size = min(rows, d**2 / dd) if dd else rows  # Kish's: so many equal rows would hold as much evidence
        spread = zz - 2 * (z / d) * zd + (z / d) ** 2 * dd  # sum(z^2) about the subgroup's own ratio
        error = math.sqrt(spread / (1 - 1 / size)) / d if spread > 1e-9 * zz and size > 1 else 0.0
        figures = self.level_figures(y, d, error, size)
        if rows == self.all_rows or not self.residuals(lanes)[0]:
            return figures, 0.0
        if (variance := self._variance_share(d, dd, zz, spread)) <= 0:
            return figures, 0.0
        # The permutation test of sum(z), for a random set that is made as noisy and as lumpy as the subgroup.
        drawn = max(1, min(rows, round(size * self._unevenness)))
        share = drawn / self.all_rows
        total = z / math.sqrt(self.spread) * math.sqrt(share * (1 - share) / variance)
        total *= 1 - self._leverage  # a heavy row pulls the table's ratio to itself, and so hides its own z
        return figures, log_p_of_mean(total / drawn, drawn, self._excesses, hypotheses)

    def _variance_share(self, d: float, dd: float, zz: float, spread: float) -> float:
        """The variance of a subgroup's sum(z), as a share of the table's sum(z^2).

        A few heavy rows may make up the table's variance, and then say little of the light ones. So the more
        uneven the rows, the more a subgroup's own variance may count.
        """
        share, of_squares = d / self.masses["d"], dd / self.masses["dd"]
        own, expected = self.target.variance_shares(share, of_squares, zz / self.spread, spread / self.spread)
        part = max(expected, min(own, max(expected, share) * self._unevenness))
        return (1 - share) ** 2 * part + share**2 * (1 - part)

    def level_figures(self, y: float, d: float, error: float, size: float) -> dict[str, Any]:
        """`error` is the standard error of y / d, or 0 where the rows show no spread."""
        interval = student_interval(y / d, error, size, self._excesses.skew) if error else None
        return self.mean_figures(y / d, y, self.masses["y"]) | {"interval": interval}
