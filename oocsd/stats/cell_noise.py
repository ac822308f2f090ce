"""How far the cells of a cube move by themselves. docs/methods/diff.md gives the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from oocsd.options.groups import Scale

LEAST_CELLS = 4  # fewer show no spread at all

_FITTED_CELLS = 2000  # they give a spread to within 3%
_CELLS_FOR_SHAPE = 100  # with fewer, the variance is just constant, or grows as the size or its square
_CLIP = 1.5  # Huber's, in standard deviations
_CLIPPED_SQUARE = 0.7785  # the mean of a normal variable's square, when so clipped
_EFFICIENCY = 0.4  # a spread so found is about as sure as a plain one from this share of the cells
_CLEAR_MISFIT = 10.0  # a later scale must fit better by this much evidence
_MOST_CAUSES = 15  # so many of the oddest cells may be causes, and do not count as the noise's tail
_HEAVIEST_TAIL, _LIGHTEST_TAIL = 2.0, 30.0  # in Student's degrees of freedom
_LEAST_WEIGHT = 0.05  # of the cap, so that a cell from which nothing was expected can still be a finding


class CellMoves(NamedTuple):
    """Each array has a number for each cell."""

    change: np.ndarray
    level: np.ndarray  # what the change is from
    weight: np.ndarray  # the effective denominator of a level, or 1 for a total
    size: np.ndarray  # what the variance of weight * change grows with
    floor: np.ndarray  # the part of that variance which is known

    def take(self, places: np.ndarray | slice) -> "CellMoves":
        return CellMoves(*(one[places] for one in self))


@dataclass(frozen=True)
class CellNoise:
    """A cell's residual has the variance floor + spread * (size + one offset) * (size + the other)."""

    scale: Scale
    pace: float  # of the change that all cells share
    spread: float = 0.0
    offsets: tuple[float, float] = (0.0, 0.0)
    freedoms: tuple[float, float] = (_HEAVIEST_TAIL, _HEAVIEST_TAIL)  # of its upper and its lower tail
    cap: float = 1.0  # on a cell's weight

    def bases(self, cells: CellMoves) -> np.ndarray:
        """What a change that is uniform on the scale is in proportion to."""
        spans = {"difference": 1.0, "ratio": np.abs(cells.level), "odds": cells.level * (1 - cells.level)}
        return cells.weight * spans[self.scale]

    def residuals(self, cells: CellMoves) -> np.ndarray:
        return cells.weight * cells.change - self.pace * self.bases(cells)

    def variances(self, cells: CellMoves) -> np.ndarray:
        return cells.floor + self.spread * (cells.size + self.offsets[0]) * (cells.size + self.offsets[1])

    def standard(self, cells: CellMoves) -> np.ndarray:
        return self.residuals(cells) / np.sqrt(self.variances(cells))

    def scores(self, cells: CellMoves) -> np.ndarray:
        """The normal values that are as rare as the residuals are in their tails, by Wallace's formula."""
        standard = self.standard(cells)
        freedom = np.where(standard > 0, *self.freedoms)
        return np.sign(standard) * np.sqrt((freedom - 0.5) * np.log1p(standard**2 / freedom))

    def weights(self, cells: CellMoves) -> np.ndarray:
        """How well each would show a change. Without the cap, a few large cells would speak for a whole segment."""
        return np.clip(self._sharpness(cells) / self.cap, _LEAST_WEIGHT, 1) * (cells.weight > 0)

    def _sharpness(self, cells: CellMoves) -> np.ndarray:
        return self.bases(cells) / np.sqrt(self.variances(cells))


def fit_noise(
    cells: CellMoves, scales: Sequence[Scale], known_freedom: float | None = None
) -> CellNoise | None:
    """None if they are too few. Given `known_freedom`, the floors are the whole noise, and are that sure."""
    cells = cells.take((cells.weight > 0) & ((cells.size > 0) | (cells.change != 0)))
    if (count := len(cells.size)) < (1 if known_freedom else LEAST_CELLS):
        return None
    some, best, least = cells.take(slice(None, None, 1 + count // _FITTED_CELLS)), None, math.inf
    for scale in scales:
        noise = _with_median_pace(CellNoise(scale, 0.0), some)
        for _ in range(2):
            noise = _with_huber_pace(noise if known_freedom else _with_spread(noise, some), some)
        if (misfit := _misfit(noise.residuals(some) ** 2, noise.variances(some))) < least or not best:
            best, least = noise, misfit - _CLEAR_MISFIT
    assert best
    standard, freedom = best.standard(cells), known_freedom or min(_EFFICIENCY * count, _LIGHTEST_TAIL)
    freedoms = _tail_freedom(standard, freedom), _tail_freedom(-standard, freedom)
    return replace(best, freedoms=freedoms, cap=float(np.quantile(best._sharpness(some), 0.75)) or 1.0)


def _with_median_pace(noise: CellNoise, cells: CellMoves) -> CellNoise:
    bases = noise.bases(cells)
    if not (is_moved := bases > 0).any():
        return noise
    paces = (cells.weight * cells.change)[is_moved] / bases[is_moved]
    weights = np.sqrt(cells.weight[is_moved])
    return replace(noise, pace=float(np.quantile(paces, 0.5, weights=weights, method="inverted_cdf")))


def _with_huber_pace(noise: CellNoise, cells: CellMoves) -> CellNoise:
    """The median is far off where most cells are small counts."""
    sharpness = noise._sharpness(cells)
    weights = np.minimum(sharpness, np.quantile(sharpness, 0.75))
    for _ in range(3 if weights @ sharpness else 0):
        step = weights @ noise.standard(cells).clip(-_CLIP, _CLIP) / (weights @ sharpness)
        noise = replace(noise, pace=noise.pace + float(step))
    return noise


def _with_spread(noise: CellNoise, cells: CellMoves) -> CellNoise:
    """Each pair of offsets gets Huber's estimate of the spread, and the likeliest pair is taken."""
    inner = np.quantile(cells.size, [0.1, 0.5, 0.9]) if len(cells.size) >= _CELLS_FOR_SHAPE else ()
    offsets = np.array(list(combinations_with_replacement([0, *inner, 1000 * cells.size.max() or 1], 2)))
    shapes = (cells.size + offsets[:, :1]) * (cells.size + offsets[:, 1:])
    squares = noise.residuals(cells) ** 2
    usual = np.median(
        np.maximum(squares, cells.floor) / np.where(shapes > 0, shapes, np.inf), axis=1, keepdims=True
    )
    low, high = usual / 1000, usual * 100
    for _ in range(12):
        spreads = np.sqrt(low * high)
        variances = cells.floor + spreads * shapes
        # A cell whose noise is mostly its floor says little of the rest.
        excess = (1 - cells.floor / variances) * (np.minimum(squares / variances, _CLIP**2) - _CLIPPED_SQUARE)
        is_low = excess.sum(axis=1, keepdims=True) > 0
        low, high = np.where(is_low, spreads, low), np.where(is_low, high, spreads)
    best = int(np.argmin([_misfit(squares, own) for own in variances]))
    return replace(noise, spread=float(spreads[best, 0]), offsets=tuple(offsets[best].tolist()))


def _misfit(squares: np.ndarray, variances: np.ndarray) -> float:
    """Twice the negative log-likelihood under Student's t with 4 degrees of freedom, which odd cells sway little."""
    return float((np.log(variances) + 5 * np.log1p(squares / variances / 4)).sum())


def _tail_freedom(standard: np.ndarray, most: float) -> float:
    """The most at which the first cell after the very oddest is no further out than it should be."""
    count, freedom = len(standard), max(most, _HEAVIEST_TAIL)
    if 2 * (rank := min(_MOST_CAUSES, max(2, count // 20))) + 1 >= count:
        return freedom
    seen, due = max(0.0, -np.partition(-standard, rank)[rank]), NormalDist().inv_cdf((rank + 0.5) / count)
    due -= math.sqrt(rank) / count / NormalDist().pdf(due)  # its standard error
    while freedom > _HEAVIEST_TAIL and (freedom - 0.5) * math.log1p(seen**2 / freedom) > due**2:
        freedom = max(freedom / 1.15, _HEAVIEST_TAIL)
    return freedom
