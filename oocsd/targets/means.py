"""A numeric target, kept as integers so that a sum does not depend on the order of its terms.

A value is a whole number of units from the centre, 52 bits at most, split into limbs of 26 bits. Each limb
can be summed over 100 billion rows in 64 bits.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial, reduce
from typing import Any, ClassVar, Self

import numpy as np

from oocsd.errors import DataError
from oocsd.options.query import Query
from oocsd.stats.distribution import Distribution, added_buckets, bucket_counts
from oocsd.stats.intervals import mean_interval
from oocsd.stats.means import log_p_of_mean
from oocsd.stats.sketch import Sketch
from oocsd.targets.amounts import AmountObjective
from oocsd.targets.lanes import Sums
from oocsd.targets.probe import Probe
from oocsd.targets.target import Objective, Scan, Target
from oocsd.targets.totals import Totals

LIMB = 1 << 26
ROWS, HIGH, LOW, SQUARES = 0, 1, 2, slice(3, 6)  # the statistics of a leaf
_POTENTIAL = 3  # the search's lanes are the first three statistics, and for its bounds this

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

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        values, *rows = columns
        units = np.rint((values - self.centre) / self.unit)
        squares = np.rint(units * units * (1 / LIMB))
        if not (squares @ rows[0] if rows else squares.sum()) / LIMB**2 < _SUM_LIMIT:
            raise self._out_of_range()
        stats = np.empty((SQUARES.stop, len(units)), np.int64)
        stats[ROWS] = 1
        _split(units, stats[HIGH : LOW + 1])
        _split(squares, stats[SQUARES])
        yield 0, stats * rows[0].astype(np.int64) if rows else stats

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        units, sums = _leaf_units(stats), tuple(stats.sum(axis=1).tolist())
        return Totals(
            sums[ROWS], sums, float(units.min()), float(units.max()), bucket_counts(units, stats[ROWS])
        )

    def fractions(self, stats: np.ndarray, positive: str | None) -> tuple[np.ndarray, np.ndarray | float]:
        return self.centre + self.unit * _leaf_units(stats), 1.0

    def repeated(self, stats: np.ndarray, times: np.ndarray) -> np.ndarray:
        return np.vstack([stats[: SQUARES.stop] * times, stats[SQUARES.stop :]])

    def is_centred(self, totals: Totals) -> bool:
        """As a whole table is, whose median is never over one deviation from its mean."""
        sums = totals.sums
        return not sums or _join_limbs(sums[HIGH : LOW + 1]) ** 2 <= totals.rows * _squared_deviations(sums)

    def check_totals(self, totals: Totals) -> None:
        if max(map(abs, totals.sums), default=0) >= _SUM_LIMIT:
            raise self._out_of_range()

    @property
    def only_value(self) -> str | None:
        return str(self.centre) if self.unit <= _unit_for(0) else None

    def summary(self, totals: Totals) -> dict[str, Any]:
        return {"mean": self.mean(totals.sums), "unit": self.shown_unit}

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return MeanObjective(self, totals, query, scan)

    def mean(self, sums: Sequence[int]) -> float:
        units = Fraction(_join_limbs(sums[HIGH : LOW + 1]), sums[ROWS])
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


@dataclass(frozen=True)
class _Stored(Sums):
    lanes = 3

    first: int

    def of_leaves(self, stats: np.ndarray) -> np.ndarray:
        return stats[self.first : self.first + self.lanes]

    def traits(self, stats: np.ndarray) -> list[np.ndarray]:
        return [_mean_units(stats)]


class MeanObjective(AmountObjective):
    measure, moments = _Stored(ROWS), _Stored(SQUARES.start)

    def __init__(self, target: MeanTarget, totals: Totals, query: Query, scan: Scan) -> None:
        assert totals.lowest is not None and totals.highest is not None
        has_negatives = target.centre + totals.lowest * target.unit < -target.unit
        super().__init__(target, query, target.mean(totals.sums), has_negatives, scan)
        self._target, self._totals = target, totals
        self._mean = float(_mean_units(np.array(totals.sums)))
        self._squares, self._scale = _squared_deviations(totals.sums), 2.0 ** (60 - totals.rows.bit_length())
        reach = max(2.0, totals.highest - self._mean if query.sign > 0 else self._mean - totals.lowest)
        self.reach, self.spread = (reach + 4) * target.unit, self._squares * target.unit**2
        self._bounding = _SumsAndPotential(self._mean, query.sign * reach, query.exponent, self._scale)
        self.whole, self._potential = np.array([totals.sums[: LOW + 1]]).T, int(totals.rows * self._scale)

    def weights(self, counts: np.ndarray) -> np.ndarray:
        return counts[ROWS]

    def residuals(self, counts: np.ndarray) -> np.ndarray:
        units = self.levels(counts) - self.query.sign * self._mean
        # Within two units, the means are equal but for rounding.
        return np.where((np.abs(units) > 2) & (counts[ROWS] > 0), units, 0) * self._target.unit

    def potentials(self, counts: np.ndarray) -> np.ndarray:
        return counts[_POTENTIAL] / self._scale

    def levels(self, counts: np.ndarray) -> np.ndarray:
        return self.query.sign * _mean_units(counts)

    def standard_residuals(self) -> Distribution:
        deviation = math.sqrt(self._squares / self._totals.rows * self._values.rows)
        return self._values.residuals(self.query.sign * self._widening / deviation)

    def standard_residual_of_leaves(self) -> Callable[[np.ndarray], np.ndarray]:
        return partial(_standard_units, self._mean, math.sqrt(self._squares))

    @cached_property
    def _values(self) -> Distribution:
        """In units."""
        if self._totals.buckets:
            return Distribution.of_buckets(self._totals.buckets)
        buckets = (bucket_counts(_leaf_units(stats) - self._mean, stats[ROWS]) for stats in self._scan())
        about_mean = Distribution.of_buckets(added_buckets(buckets))
        return replace(about_mean, values=about_mean.values + self._mean)

    @cached_property
    def _widening(self) -> float:
        """From the spread of `_values` to that of these rows, if they are those of a larger table."""
        values, rows = self._values, self._totals.rows
        is_own = values.rows == rows or not values.variance
        return 1.0 if is_own else math.sqrt(self._squares / rows / values.variance)

    @cached_property
    def _residuals(self) -> Distribution:
        return self._values.residuals(self.query.sign * self._widening)

    def of_any_part(self, counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """A leaf's potential says nothing of single rows in it."""
        return np.vstack([counts[:_POTENTIAL], rows * int(self._scale)])

    def tested(self, sums: np.ndarray, hypotheses: int) -> tuple[dict[str, Any], float]:
        stats, target = sums.tolist(), self._target
        if not (size := stats[ROWS]):
            return {}, 0.0
        mean, units = target.mean(stats), _join_limbs(stats[HIGH : LOW + 1]) / size
        figures = self.mean_figures(mean, mean * size, self.baseline * self._totals.rows)
        deviations = _squared_deviations(stats)  # equal values say nothing of the spread
        if deviations and (ends := mean_interval(units, deviations / (size - 1), size, self._values)):
            figures["interval"] = tuple(target.centre + end * target.unit for end in ends)
        return figures, log_p_of_mean(
            self.query.sign * (units - self._mean), size, self._residuals, hypotheses
        )


def _squared_deviations(stats: Sequence[int]) -> float:
    """Their sum about the mean, or 0 if that could be just the rounding of the squares."""
    size, total = stats[ROWS], _join_limbs(stats[HIGH : LOW + 1])
    spread = size * _join_limbs(stats[SQUARES]) * LIMB - total**2
    return spread / size if spread > 100 * (LIMB * size**2 + (total**2 >> 52)) else 0.0


def _choose_unit(name: str, sketch: Sketch) -> float:
    extreme = max(sketch.lows[0], sketch.highs[-1], key=lambda end: abs(end - sketch.median))
    reach = abs(extreme - sketch.median)
    if not reach < 1e150:
        raise DataError(f"the target {name!r} has values past the limit of 1e150")
    unit, distances = _unit_for(reach), np.abs(sketch.highs - sketch.median)
    counts = sketch.counts * (distances > 0)
    usual = np.quantile(distances, 0.9, weights=counts, method="inverted_cdf") if counts.any() else 0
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
    if stats[ROWS].max(initial=1) == 1:
        return stats[HIGH] * float(LIMB) + stats[LOW]
    if not (stats[ROWS] & stats[ROWS] - 1).any():  # powers of two divide exactly
        return _mean_units(stats)
    whole, rest = np.divmod(stats[: LOW + 1], stats[ROWS])
    return _mean_units(whole) + (rest[HIGH] * float(LIMB) + rest[LOW]) / stats[ROWS]


def _standard_units(mean: float, scale: float, stats: np.ndarray) -> np.ndarray:
    return (_mean_units(stats) - mean) / scale


def _join_limbs(limbs: Sequence[int]) -> int:
    """The exact integer that limbs stand for, the most significant first."""
    return reduce(lambda total, limb: total * LIMB + limb, limbs)


def _split(whole: np.ndarray, limbs: np.ndarray) -> None:
    """Fill the limbs, and use up `whole`. Fresh arrays would cost more than the arithmetic."""
    part = np.empty_like(whole)
    for power in range(len(limbs) - 1, 0, -1):
        limbs[-1 - power] = np.floor(np.multiply(whole, 1 / LIMB**power, out=part), out=part)
        whole -= np.multiply(part, LIMB**power, out=part)
    limbs[-1] = whole
