"""Targets whose every leaf is on both sides of a comparison: a row with its forecast, or a cell of a cube."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from oocsd.options.groups import Scale
from oocsd.options.query import Query
from oocsd.stats.cell_noise import CellMoves, CellNoise, fit_noise
from oocsd.stats.exact_sum import ONE, exact_sum
from oocsd.stats.two_samples import Moments
from oocsd.targets.contrasts import ContrastOfSums, nan_allowed
from oocsd.targets.float_sums import FloatSums, masses_of
from oocsd.targets.pairs import PairTarget, pairs_in
from oocsd.targets.sides import SideLanes, SideMetric
from oocsd.targets.target import Objective, Scan
from oocsd.targets.totals import Totals

# What is compared: the last two are its numerator and its denominator.
Aspect = Literal["level", "total", "volume"]

_MOST_CELLS = 300_000  # that the noise is fitted to
_SMALL_COUNT = 8.0
_MOMENTS = "abcdefghijkl"  # a letter for each of both sides' moments


@dataclass(frozen=True, kw_only=True)
class CellTarget(PairTarget):
    @abstractmethod
    def moments(self, stats: np.ndarray) -> tuple[Moments, Moments]:
        """Of each leaf, before and after."""

    @abstractmethod
    def moves(self, stats: np.ndarray, aspect: Aspect) -> CellMoves:
        """Their floors do not yet allow for rounding."""

    def known_freedom(self, aspect: Aspect) -> float | None:
        """As `fit_noise` takes it."""
        return None

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        raise NotImplementedError("cells have no level of their own, but only changes")


@dataclass(frozen=True, kw_only=True)
class ExpectedTarget(CellTarget):
    """`--expected`. The forecast is the first side."""

    options: ClassVar[tuple[str | None, ...]] = ("expected",)

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        return Totals(stats.shape[1], (exact_sum(pairs_in(stats)[0]),))

    def summary(self, totals: Totals) -> dict[str, Any]:
        return {"mean": totals.sums[0] / (ONE * totals.rows), "unit": self.shown_unit}

    def moments(self, stats: np.ndarray) -> tuple[Moments, Moments]:
        after, before = (Moments(one := np.ones(len(y)), one, y, one, y, y * y) for y in pairs_in(stats))
        return before, after

    def moves(self, stats: np.ndarray, aspect: Aspect) -> CellMoves:
        actual, expected = pairs_in(stats)
        return CellMoves(
            actual - expected, expected, np.ones(len(actual)), np.abs(expected), np.zeros(len(actual))
        )


@dataclass(frozen=True, kw_only=True)
class CubeTarget(CellTarget):
    """It is made in memory from another target, and never stored. A leaf has both sides' moments, as floats."""

    options: ClassVar[tuple[str | None, ...]] = ()

    has_trials: bool
    periods: tuple[int, int] | None = None  # of each side, if the cells are too few to show the noise

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        yield 0, np.array([np.ones(len(columns[0]), np.int64), *(one.view(np.int64) for one in columns)])

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        return Totals(round(sum(side.rows.sum() for side in self.moments(stats))))

    def summary(self, totals: Totals) -> dict[str, Any]:
        return {}

    def moments(self, stats: np.ndarray) -> tuple[Moments, Moments]:
        before, after = np.split(stats[1:].astype(np.int64, copy=False).view(float), 2)
        return Moments(*before), Moments(*after)

    def known_freedom(self, aspect: Aspect) -> float | None:
        return min(self.periods) - 1 if self.periods else None

    @nan_allowed
    def moves(self, stats: np.ndarray, aspect: Aspect) -> CellMoves:
        sides = [one.of_denominators() if aspect == "volume" else one for one in self.moments(stats)]
        before, after = sides
        if aspect != "level":
            level, ones = (before.z + after.z) / 2, np.ones(len(before.z))
            within = (
                (side.zz - side.z**2 / count) * count / (count - 1)
                for side, count in zip(sides, self.periods or ())
            )
            floor = sum(within, 2 * level * self.has_trials)
            return CellMoves(after.z - before.z, level, ones, np.abs(level), np.maximum(floor, 0))
        weight, level = np.nan_to_num([before.d * after.d, before.z + after.z] / (before.d + after.d))
        change = np.where(weight > 0, after.z / after.d - before.z / before.d, 0)
        size = weight * (level * (1 - level) if self.has_trials else np.abs(level))
        return CellMoves(change, level, weight, size, size * self.has_trials)


class CellMetric(SideMetric):
    def __init__(self, target: CellTarget, scan: Scan) -> None:
        self._target, self._scan = target, scan
        self.is_rate = isinstance(target, CubeTarget) and target.has_trials

    @property
    def has_negatives(self) -> bool:
        return any((side.z < 0).any() for stats in self._scan() for side in self._target.moments(stats))

    def _lanes(self, is_total: bool) -> SideLanes:
        leaf_values = partial(_moments_by_letter, self._target, is_total)
        sums = FloatSums(leaf_values, masses_of(leaf_values, _MOMENTS, self._scan()))
        return SideLanes(sums, np.diag(list(map(sums.unit, _MOMENTS))))


def _moments_by_letter(target: CellTarget, is_total: bool, stats: np.ndarray) -> dict[str, np.ndarray]:
    sides = (side._replace(d=np.abs(side.z)) if is_total else side for side in target.moments(stats))
    return dict(zip(_MOMENTS, (one for side in sides for one in side)))


@dataclass(frozen=True)
class CellScores:
    """The leaf values of one aspect of some cells, under a noise that may have been fitted to others."""

    target: CellTarget
    aspect: Aspect
    step: float  # to which the numbers are rounded
    noise: CellNoise

    @classmethod
    def fitted(
        cls, target: CellTarget, aspect: Aspect, scales: Iterable[Scale], scan: Scan
    ) -> "CellScores | None":
        parts, cells = [], 0
        for stats in scan():
            parts.append(stats)
            if (cells := cells + stats.shape[1]) > _MOST_CELLS:
                parts, cells = [np.hstack(parts)[:, ::2]], cells // 2
        if not parts:
            return None
        stats = np.hstack(parts)
        step = max(_step((side.d if aspect == "volume" else side.z)[:2000]) for side in target.moments(stats))
        noise = fit_noise(_moves(target, aspect, step, stats), list(scales), target.known_freedom(aspect))
        return cls(target, aspect, step, noise) if noise else None

    def __call__(self, stats: np.ndarray) -> dict[str, np.ndarray]:
        """u is the score and w its weight; e is the residual, v its variance, g its base and h its denominator."""
        cells, noise = _moves(self.target, self.aspect, self.step, stats), self.noise
        before, after = self.target.moments(stats)
        moved = np.abs(cells.change) / np.maximum(np.abs(cells.change), np.abs(cells.level) + 1e-300)
        return {
            "n": after.rows + before.rows * isinstance(self.target, CubeTarget),
            "u": noise.scores(cells),
            "w": noise.weights(cells),
            "m": moved,
            "e": noise.residuals(cells),
            "v": noise.variances(cells) * (cells.weight > 0),
            "g": noise.bases(cells),
            "h": cells.weight,
        }


class CellChange(ContrastOfSums):
    """The subgroup's cells moved further than the others, by more than cells of their sizes move by themselves."""

    claims_offered = 8  # up or down, and four times that, as the noise is only estimated

    def __init__(self, scores: CellScores, scan: Scan) -> None:
        super().__init__(scores, ("n", "wu", "ww", "wwm"), scan)

    def z(self, counts: np.ndarray) -> np.ndarray:
        (_, score, weight, moved), (_, scores, weights, all_moved) = map(
            self.measure.floats, (counts, self.whole)
        )
        share = weight / weights
        z = np.where(share < 1 - 1e-9, (score - share * scores) / np.sqrt(weight * (1 - share)), 0)
        # A half and the other half have the same evidence. The finding is the one that moved.
        return z * np.where((share > 1 / 3) & (moved < share * all_moved), 0.9, 1)

    @nan_allowed
    def plain_levels(self, counts: np.ndarray, label: str | None) -> np.ndarray:
        return np.divide(*self.measure.floats(counts)[1:3])

    def variance_between(self, counts: np.ndarray) -> np.ndarray:
        return self.z(counts) ** 2 / self.all_rows


def _moves(target: CellTarget, aspect: Aspect, step: float, stats: np.ndarray) -> CellMoves:
    """Small whole numbers are mostly counts, whose skew would hide their noise from a robust fit."""
    cells = target.moves(stats, aspect)
    of_counts = np.minimum(cells.size, _SMALL_COUNT) * (step == 1 and aspect != "level")
    rounding = step**2 / 4 + (1e-6 * cells.weight * cells.level) ** 2
    return cells._replace(floor=np.maximum(cells.floor, of_counts) + rounding)


def _step(numbers: np.ndarray) -> float:
    """The largest power of ten, up to 1, that they are all multiples of. Single precision may have blurred them."""
    sizes = np.abs(numbers)
    for digits in range(7):
        if (np.abs(sizes * 10**digits - np.rint(sizes * 10**digits)) <= 1e-7 * sizes * 10**digits).all():
            return min(10.0**-digits, float(sizes[sizes > 0].min(initial=1)))
    return 1e-6 * float(np.median(sizes[sizes > 0]))
