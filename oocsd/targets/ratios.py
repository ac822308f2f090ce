"""`--per`: the metric is sum(y) / sum(d). Weighted means and rates are such ratios too.

A leaf is one row, and holds its two cells as they are. Lanes are made from them when a question is asked, since
they need the table's ratio R: a row's excess is z = y - R d, and a subgroup's ratio is R + sum(z) / sum(d).
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any, ClassVar, Self

import numpy as np

from oocsd.errors import DataError
from oocsd.options.groups import MAX_RATIO_CELL
from oocsd.options.query import Query
from oocsd.qualities.quality import AmountQuality
from oocsd.results.findings import Figures
from oocsd.stats.distribution import Distribution, bucket_counts
from oocsd.stats.exact_sum import ONE, exact_sum
from oocsd.stats.intervals import student_interval
from oocsd.stats.means import log_p_of_mean
from oocsd.targets.amounts import AmountObjective
from oocsd.targets.float_sums import FloatSums, unit_for
from oocsd.targets.lanes import Sums
from oocsd.targets.probe import Probe
from oocsd.targets.target import Assessment, Count, Input, Objective, Scan, Target, lift_of, settle_amounts
from oocsd.targets.totals import Totals

ROWS, VALUE, COMPANION = range(3)  # the statistics of a leaf; the last two are the bits of floats

_MOMENTS = ("y", "dd", "zz", "zd")


@dataclass(frozen=True, kw_only=True)
class RatioTarget(Target):
    options: ClassVar[tuple[str | None, ...]] = ("per",)
    metric: ClassVar[str] = "ratio"

    is_merged: bool = False

    def extended(self, probe: Probe) -> Self:
        probe.refuse(
            {f"has values past the limit of {MAX_RATIO_CELL:g}": lambda y, _: np.abs(y) > MAX_RATIO_CELL}
        )
        return super().extended(probe)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return ("amount", "companion")

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        bits = [column.astype(float).view(np.int64) for column in columns]
        yield 0, np.array([np.ones(len(columns[0]), np.int64), *bits])

    def numerators(
        self, values: np.ndarray, denominators: np.ndarray, positive: str | None = None
    ) -> np.ndarray:
        return values

    def fractions(self, stats: np.ndarray, positive: str | None) -> tuple[np.ndarray, np.ndarray | float]:
        values, denominators = cells_of(stats)
        return self.numerators(values, denominators, positive), denominators

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        values, denominators = cells_of(stats)
        sums = exact_sum(self.numerators(values, denominators)), exact_sum(denominators)
        return Totals(stats.shape[1], sums, float(values.min()), float(values.max()))

    def has_level(self, totals: Totals) -> bool:
        return any(totals.sums[1::2])

    def ratio(self, totals: Totals, positive: str | None = None) -> float:
        return self._divided(*totals.sums)

    def summary(self, totals: Totals) -> dict[str, Any]:
        return {"mean": self.ratio(totals), "unit": self.shown_unit, "metric": self.metric}

    def settle(self, query: Query, totals: Totals) -> tuple[Query, list[str]]:
        return settle_amounts(query, self.name), []

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return RatioObjective(self, totals, query, scan)

    def variance_share(self, shares: "Shares") -> float:
        """A subgroup's part in the variance of the table's sum(z).

        A row's variance may grow as d, like a sum of d draws, or as d^2. Between those, the subgroup's own z decide.
        """
        return shares.heeding(shares.spread, max(shares.d, min(shares.dd, shares.zz)))

    def _divided(self, numerator: int, denominator: int) -> float:
        if not denominator:
            raise DataError(f"{self.companion!r} is 0 in every row, so {self.name!r} has no {self.metric}")
        return numerator / denominator


def cells_of(stats: np.ndarray) -> np.ndarray:
    return stats[VALUE : COMPANION + 1].astype(np.int64, copy=False).view(float)


@dataclass(frozen=True)
class _Terms:
    """What each row adds, as floats."""

    target: RatioTarget
    positive: str | None
    ratio: float
    sign: int

    def excesses(self, scale: float, stats: np.ndarray) -> np.ndarray:
        return self.of_leaves(stats, "z")[0] / scale

    def of_leaves(self, stats: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        values, d = cells_of(stats)
        y = self.target.numerators(values, d, self.positive)
        terms = {"y": y, "d": d, "z": self.sign * (y - self.ratio * d)}
        return [terms[name] if name in terms else terms[name[0]] * terms[name[1]] for name in names]


@dataclass(frozen=True)
class _Excesses(Sums):
    """Rows, d, z and the positive z. Rounding d up and z down keeps every score under its bound."""

    lanes = 4

    terms: _Terms
    units: dict[str, float]

    def of_leaves(self, stats: np.ndarray) -> list[np.ndarray]:
        d, z = self.terms.of_leaves(stats, "dz")
        excess = np.floor(z / self.units["z"])
        return [stats[ROWS], np.ceil(d / self.units["d"]), excess, np.maximum(excess, 0)]


@dataclass(frozen=True)
class RatioSums:
    """Of one subgroup."""

    rows: int
    d: float
    z: float  # positive in the direction sought
    y: float
    dd: float
    zz: float
    zd: float

    @property
    def effective_rows(self) -> float:
        """Kish's: so many equal rows would hold as much evidence."""
        return min(self.rows, self.d**2 / self.dd) if self.dd else self.rows

    @property
    def spread(self) -> float:
        """sum(z^2) about the subgroup's own ratio."""
        shift = self.z / self.d
        return self.zz - 2 * shift * self.zd + shift**2 * self.dd

    @property
    def error(self) -> float:
        """The standard error of y / d, or 0 where the rows show no spread."""
        if self.spread <= 1e-9 * self.zz or self.effective_rows <= 1:
            return 0.0
        return math.sqrt(self.spread / (1 - 1 / self.effective_rows)) / self.d


@dataclass(frozen=True)
class Shares:
    """A subgroup's sums, as shares of the table's."""

    d: float
    dd: float
    zz: float
    spread: float  # as a share of the table's sum(z^2)
    unevenness: float  # of the table's d: Kish's design effect, which is 1 if all are equal

    def heeding(self, own: float, expected: float) -> float:
        """The `expected` share of the variance, or the subgroup's `own` if that is larger.

        A few heavy rows may make up the table's variance, and then say little of the light ones. So the more
        uneven the rows, the more a subgroup's own may count.
        """
        return max(expected, min(own, max(expected, self.d) * self.unevenness))


class RatioObjective(AmountObjective):
    def __init__(self, target: RatioTarget, totals: Totals, query: Query, scan: Scan) -> None:
        self.target, self.query, self.rows = target, query, totals.rows
        self.baseline = target.ratio(totals, query.positive)
        self._has_negatives = (totals.lowest or 0) < 0
        terms = _Terms(target, query.positive, self.baseline, query.sign)
        self._survey = _Survey.of(terms, scan)
        self.masses, reach = self._survey.masses, self._survey.reach
        self.spread = self.masses["zz"]
        self._units = {name: unit_for(mass) for name, mass in self.masses.items()}
        # A row without a denominator can have an endless residual. At the exponent 1, the reach cancels.
        self.reach = 1.0 if query.exponent == 1 or not reach else reach
        self.measure, self._terms = _Excesses(terms, self._units), terms
        self._moments = FloatSums(terms.of_leaves, _MOMENTS, tuple(self._units[name] for name in _MOMENTS))
        d, z = (int(self.masses[name] / self._units[name]) for name in "dz")
        self.whole = np.array([[totals.rows, d, 0, z]]).T
        assert issubclass(query.quality_class, AmountQuality)
        self.quality = query.quality_class(self, query.exponent)

    def weights(self, counts: np.ndarray) -> np.ndarray:
        return counts[1] * self._units["d"]

    def residuals(self, counts: np.ndarray) -> np.ndarray:
        rows, _, excess, _ = counts
        z, d = excess * self._units["z"], self.weights(counts)
        rounding = (rows + 2**11) * self._units["z"] + 2.0**-50 * abs(self.baseline) * d
        return np.divide(z, d, out=np.zeros(len(z)), where=(d > 0) & (np.abs(z) > rounding))

    def potentials(self, counts: np.ndarray) -> np.ndarray:
        return counts[3] * self._units["z"] / self.reach if self.reach < math.inf else np.sign(counts[3])

    def standard_residuals(self) -> Distribution:
        return self._survey.excesses

    def standard_residual_of_leaves(self) -> Callable[[np.ndarray], np.ndarray]:
        return partial(self._terms.excesses, math.sqrt(self.spread))

    def levels(self, counts: np.ndarray) -> np.ndarray:
        return self.residuals(counts)

    def assess(
        self,
        count: Count,
        counts: np.ndarray | None = None,
        claims: Sequence[Figures] = (),
        hypotheses: Iterable[int] = (),
    ) -> list[Assessment]:
        counts = count(self.measure) if counts is None else counts
        units = np.array([[self._units[name]] for name in ("d", "z", *_MOMENTS)])
        floats = np.vstack([counts[1:3], count(self._moments)]) * units
        is_level = self.residuals(counts) == 0
        assessments = []
        for rows, rest, score, has_no_excess, tried in zip(
            counts[ROWS].tolist(), floats.T, self.reported_scores(counts), is_level, hypotheses or repeat(1)
        ):
            sums = RatioSums(rows, *rest.tolist())
            level = self.level_figures(sums) if sums.d else {}
            figures = Figures(size=rows, share=rows / self.rows, quality=score, **level)
            assessments.append(Assessment(figures, 0.0 if has_no_excess else self._log_p(sums, tried)))
        return assessments

    def level_figures(self, sums: RatioSums) -> dict[str, Any]:
        mean, skew = sums.y / sums.d, self._survey.excesses.skew
        return {
            "mean": mean,
            "unit": self.target.shown_unit,
            "baseline": self.baseline,
            "lift": lift_of(mean, self.baseline, self._has_negatives),
            "capture": sums.y / self.masses["y"] if self.masses["y"] and not self._has_negatives else None,
            "interval": student_interval(mean, sums.error, sums.effective_rows, skew) if sums.error else None,
        }

    def _log_p(self, sums: RatioSums, hypotheses: int) -> float:
        """The permutation test of sum(z), for a random set that is made as noisy and as lumpy as the subgroup."""
        masses, rows = self.masses, self.rows
        if sums.rows == rows:
            return 0.0
        share, unevenness = sums.d / masses["d"], rows * masses["dd"] / masses["d"] ** 2
        shares = Shares(
            share, sums.dd / masses["dd"], sums.zz / masses["zz"], sums.spread / masses["zz"], unevenness
        )
        part = self.target.variance_share(shares)
        variance = (1 - share) ** 2 * part + share**2 * (1 - part)  # as a share of the table's
        size = max(1, min(sums.rows, round(sums.effective_rows * unevenness)))
        if variance <= 0:
            return 0.0
        total = sums.z / math.sqrt(masses["zz"]) * math.sqrt(size / rows * (1 - size / rows) / variance)
        total *= (
            1 - self._survey.leverage
        )  # a heavy row pulls the table's ratio to itself, and so hides its own z
        return log_p_of_mean(total / size, size, self._survey.excesses, hypotheses)


@dataclass(frozen=True)
class _Survey:
    """What one scan of all leaves shows."""

    masses: dict[str, float]  # each term's sum without signs
    excesses: Distribution  # of z, over the root of sum(z^2)
    reach: float  # the largest z / d
    leverage: float  # the largest share of sum(d) in one row

    @classmethod
    def of(cls, terms: _Terms, scan: Scan) -> "_Survey":
        names = ("d", "z", *_MOMENTS)
        sums, buckets, reach, heaviest = Counter[str](), Counter[int](), 0.0, 0.0
        for stats in scan():
            found = dict(zip(names, terms.of_leaves(stats, names)))
            sums.update({name: exact_sum(np.abs(term)) for name, term in found.items()})
            buckets.update(bucket_counts(found["z"], stats[ROWS]))
            is_above, heaviest = found["z"] > 0, found["d"].max(initial=heaviest)
            with np.errstate(divide="ignore"):
                reach = (found["z"][is_above] / found["d"][is_above]).max(initial=reach)
        masses = {name: sums[name] / ONE for name in names}
        excesses = Distribution.of_buckets(buckets).residuals(1 / math.sqrt(masses["zz"] or 1))
        return cls(masses, excesses, float(reach), float(heaviest) / masses["d"])
