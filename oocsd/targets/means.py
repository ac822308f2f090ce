"""A numeric target, kept as integers so that a sum does not depend on the order of its terms.

A value is a whole number of units from the centre, 52 bits at most, split into limbs of 26 bits. Each limb
can be summed over 100 billion rows in 64 bits.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from itertools import repeat
from typing import Any, ClassVar, Self

import numpy as np

from oocsd.errors import DataError
from oocsd.options.query import Query
from oocsd.qualities.quality import AmountQuality
from oocsd.results.findings import Figures
from oocsd.stats.distribution import Distribution, bucket_counts
from oocsd.stats.intervals import mean_interval
from oocsd.stats.means import log_p_of_mean
from oocsd.stats.sketch import Sketch
from oocsd.targets.amounts import AmountObjective
from oocsd.targets.lanes import Sums
from oocsd.targets.probe import Probe
from oocsd.targets.target import Assessment, Count, Input, Objective, Scan, Target, lift_of, settle_amounts
from oocsd.targets.totals import Totals

LIMB = 1 << 26
ROWS, HIGH, LOW, SQUARES = 0, 1, 2, slice(3, 6)  # the statistics of a leaf
_POTENTIAL = 3  # the search's lanes are the first three statistics, and this

_SUM_LIMIT = 1 << 62
_MOST_BLUR = 1e-5  # the unit, as a share of how far the values usually lie from their median


@dataclass(frozen=True, kw_only=True)
class MeanTarget(Target):
    options: ClassVar[tuple[str | None, ...]] = (None, "count")
    has_sums: ClassVar[bool] = True

    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def fits(cls, probe: Probe) -> bool:
        return probe.holds_amounts

    @classmethod
    def from_probe(cls, probe: Probe) -> Self:
        """A grouped table has little left to merge, so its rows stay apart for hold-outs."""
        centre, unit = probe.sketch.median, _choose_unit(probe.name, probe.sketch)
        is_merged = probe.option is None and not probe.query.keeps_rows_apart
        return replace(super().from_probe(probe), centre=centre, unit=unit, is_merged=is_merged)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return ("amount", "companion") if self.option else ("amount",)

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        values, *rows = columns
        units = np.rint((values - self.centre) / self.unit)
        squares = np.rint(units * units / LIMB)
        if not (squares @ rows[0] if rows else squares.sum()) / LIMB**2 < _SUM_LIMIT:
            raise self._out_of_range()
        square_top, square_rest = _split(squares, LIMB**2)
        stats = np.array(
            [np.ones(len(units)), *_split(units, LIMB), square_top, *_split(square_rest, LIMB)], np.int64
        )
        yield 0, stats * rows[0].astype(np.int64) if rows else stats

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        units, sums = _leaf_units(stats), tuple(stats.sum(axis=1).tolist())
        return Totals(
            sums[ROWS], sums, float(units.min()), float(units.max()), bucket_counts(units, stats[ROWS])
        )

    def fractions(self, stats: np.ndarray, positive: str | None) -> tuple[np.ndarray, np.ndarray | float]:
        return self.centre + self.unit * _leaf_units(stats), 1.0

    def check_totals(self, totals: Totals) -> None:
        if max(map(abs, totals.sums), default=0) >= _SUM_LIMIT:
            raise self._out_of_range()

    @property
    def only_value(self) -> str | None:
        return str(self.centre) if self.unit <= _unit_for(0) else None

    def summary(self, totals: Totals) -> dict[str, Any]:
        return {"mean": self.mean(totals.sums), "unit": self.shown_unit}

    def settle(self, query: Query, totals: Totals) -> tuple[Query, list[str]]:
        return settle_amounts(query, self.name), []

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return MeanObjective(self, totals, query, scan)

    def mean(self, sums: Sequence[int]) -> float:
        units = Fraction(_join_limbs([sums[HIGH], sums[LOW]]), sums[ROWS])
        return float(Fraction(self.centre) + units * Fraction(self.unit))

    def _out_of_range(self) -> DataError:
        return DataError(
            f"the new values of {self.name!r} dwarf those that the store was built for; build it again"
        )


@dataclass(frozen=True)
class _SumsAndPotential(Sums):
    """The potential is the sum of (residual / reach)^(1 / exponent) over leaves on the wanted side of the mean.

    It is times `scale`, and rounded up. It is worked out here, not stored, because appending moves the mean.
    """

    lanes = 4

    mean: float
    reach: float  # the largest residual, negative when low values are wanted
    exponent: float
    scale: float

    def of_leaves(self, stats: np.ndarray) -> list[np.ndarray]:
        # Two units more than the residual, for the rounding of both means.
        share = np.clip((_mean_units(stats) - self.mean) / self.reach + 2 / abs(self.reach), 0, None)
        powered = share if self.exponent == 1 else np.minimum(share, 1) ** (1 / max(self.exponent, 1e-9))
        return [*stats[: LOW + 1], np.ceil(powered * stats[ROWS] * self.scale) + (share > 0)]


class _Squares(Sums):
    lanes = 3

    def of_leaves(self, stats: np.ndarray) -> list[np.ndarray]:
        return list(stats[SQUARES])


class MeanObjective(AmountObjective):
    def __init__(self, target: MeanTarget, totals: Totals, query: Query, scan: Scan) -> None:
        assert (
            totals.lowest is not None
            and totals.highest is not None
            and issubclass(query.quality_class, AmountQuality)
        )
        self._target, self._totals, self._sign = target, totals, query.sign
        self.query, self.baseline, self._scan = query, target.mean(totals.sums), scan
        squares = _join_limbs(totals.sums[SQUARES]) * LIMB
        self._squares = _squared_deviations(totals.rows, _join_limbs(totals.sums[HIGH : LOW + 1]), squares)
        self.spread = self._squares * target.unit**2
        self._mean, self._scale = (
            float(_mean_units(np.array(totals.sums))),
            2.0 ** (60 - totals.rows.bit_length()),
        )
        self._has_negatives = target.centre + totals.lowest * target.unit < -target.unit
        reach = max(2.0, totals.highest - self._mean if query.sign > 0 else self._mean - totals.lowest)
        self.reach = (reach + 4) * target.unit
        self.measure = _SumsAndPotential(self._mean, query.sign * reach, query.exponent, self._scale)
        self.whole = np.array([[*totals.sums[: LOW + 1], int(totals.rows * self._scale)]]).T
        self.quality = query.quality_class(self, query.exponent)

    def weights(self, counts: np.ndarray) -> np.ndarray:
        return counts[ROWS]

    def residuals(self, counts: np.ndarray) -> np.ndarray:
        units = self.levels(counts) - self._sign * self._mean
        # Within two units, the means are equal but for rounding.
        return np.where((np.abs(units) > 2) & (counts[ROWS] > 0), units, 0) * self._target.unit

    def potentials(self, counts: np.ndarray) -> np.ndarray:
        return counts[_POTENTIAL] / self._scale

    def levels(self, counts: np.ndarray) -> np.ndarray:
        return self._sign * _mean_units(counts)

    def standard_residuals(self) -> Distribution:
        values = self._values
        return values.residuals(
            self._sign * self._widening / math.sqrt(self._squares / self._totals.rows * values.rows)
        )

    def standard_residual_of_leaves(self) -> Callable[[np.ndarray], np.ndarray]:
        return partial(_standard_units, self._mean, math.sqrt(self._squares))

    @cached_property
    def _values(self) -> Distribution:
        """In units."""
        if self._totals.buckets:
            return Distribution.of_buckets(self._totals.buckets)
        buckets = Counter[int]()
        for stats in self._scan():
            buckets.update(bucket_counts(_leaf_units(stats) - self._mean, stats[ROWS]))
        about_mean = Distribution.of_buckets(buckets)
        return replace(about_mean, values=about_mean.values + self._mean)

    @property
    def _widening(self) -> float:
        """From the spread of `_values` to that of these rows, if they are those of a larger table."""
        values, rows = self._values, self._totals.rows
        return (
            1.0
            if values.rows == rows or not values.variance
            else math.sqrt(self._squares / rows / values.variance)
        )

    def of_any_part(self, counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A leaf's potential says nothing of single rows in it."""
        return np.vstack([counts[:_POTENTIAL], rows * int(self._scale)])

    def assess(
        self,
        count: Count,
        counts: np.ndarray | None = None,
        claims: Sequence[Figures] = (),
        hypotheses: Iterable[int] = (),
    ) -> list[Assessment]:
        counts = count(self.measure) if counts is None else counts
        target, rows, baseline, values = self._target, self._totals.rows, self.baseline, self._values
        residuals = values.residuals(self._sign * self._widening)

        def assess(sums: list[int], squares: np.ndarray, score: float | None, tried: int) -> Assessment:
            size, total = sums[ROWS], _join_limbs(sums[HIGH : LOW + 1])
            if not size:
                return Assessment(Figures(size=0, share=0.0, quality=0.0))
            mean = target.mean(sums)
            figures = Figures(
                size=size,
                share=size / rows,
                quality=score,
                mean=mean,
                unit=target.shown_unit,
                baseline=baseline,
                lift=lift_of(mean, baseline, self._has_negatives),
                capture=mean * size / (baseline * rows) if baseline and not self._has_negatives else None,
                interval=self._interval(size, total, _join_limbs(squares) * LIMB, values),
            )
            excess = self._sign * (total / size - self._mean)
            return Assessment(figures, log_p_of_mean(excess, size, residuals, tried))

        sums, scores = map(np.ndarray.tolist, counts.T), self.reported_scores(counts)
        return list(map(assess, sums, count(_Squares()).T, scores, hypotheses or repeat(1)))

    def _interval(
        self, size: int, total: int, squares: int, table: Distribution
    ) -> tuple[float, float] | None:
        """From sums in units. Equal values say nothing of the spread."""
        centre, unit = self._target.centre, self._target.unit
        if not (deviations := _squared_deviations(size, total, squares)):
            return None
        ends = mean_interval(total / size, deviations / (size - 1), size, table)
        return ends and (centre + ends[0] * unit, centre + ends[1] * unit)


def _squared_deviations(size: int, total: int, squares: int) -> float:
    """Their sum about the mean, or 0 if that could be just the rounding of the squares."""
    spread = size * squares - total**2
    return spread / size if spread > 100 * (LIMB * size**2 + (total**2 >> 52)) else 0.0


def _choose_unit(name: str, sketch: Sketch) -> float:
    extreme = max(sketch.lows[0], sketch.highs[-1], key=lambda end: abs(end - sketch.median))
    reach = abs(extreme - sketch.median)
    if not reach < 1e150:
        raise DataError(f"the target {name!r} has values past the limit of 1e150")
    unit = _unit_for(reach)
    distances = np.abs(sketch.highs - sketch.median)
    counts = sketch.counts[distances > 0]
    usual = (
        np.quantile(distances[distances > 0], 0.9, weights=counts, method="inverted_cdf")
        if len(counts)
        else 0
    )
    if unit > _MOST_BLUR * usual > 0 and (sketch.highs % unit).any():
        raise DataError(
            f"the target {name!r} reaches {extreme:.4g}, beside which its usual values cannot be told apart; "
            "if that is a placeholder, leave it out with --where"
        )
    return unit


def _unit_for(reach: float) -> float:
    return math.ldexp(1.0, math.frexp(max(reach, 1e-300))[1] - 52)


def _mean_units(stats: np.ndarray) -> np.ndarray:
    return (stats[HIGH] * float(LIMB) + stats[LOW]) / np.maximum(stats[ROWS], 1)


def _leaf_units(stats: np.ndarray) -> np.ndarray:
    """Each leaf's mean, which is exact where its rows are alike."""
    if stats[ROWS].max() == 1:
        units = stats[HIGH] * float(LIMB)
        units += stats[LOW]
        return units
    whole, rest = np.divmod(stats[: LOW + 1], stats[ROWS])
    return _mean_units(whole) + (rest[HIGH] * float(LIMB) + rest[LOW]) / stats[ROWS]


def _standard_units(mean: float, scale: float, stats: np.ndarray) -> np.ndarray:
    return (_mean_units(stats) - mean) / scale


def _join_limbs(limbs: Sequence[int] | np.ndarray) -> int:
    """The exact integer that limbs stand for, the most significant first."""
    total = 0
    for limb in limbs:
        total = total * LIMB + int(limb)
    return total


def _split(whole: np.ndarray, base: int) -> tuple[np.ndarray, np.ndarray]:
    high = np.floor(whole / base)
    return high, whole - high * base
