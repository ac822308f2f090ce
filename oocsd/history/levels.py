"""From a segment's sums to its level in each period, beside that of the other rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oocsd.history.leaves import PeriodSums

_OUTLYING = 4  # a period whose rows scatter so many times more than usual counts for less
_LEAST_NOISE = 1e-3  # of the level; a series that is flat to the last digit still moves by rounding
_CLEARLY = 3  # standard errors
_LEAST_SWING = 0.05  # so that a period in which the others have nothing does not outweigh all the rest


class Levels(NamedTuple):
    """Each is `[series, period]`."""

    own: np.ndarray  # without what earlier findings explain
    relative: np.ndarray  # and without the swing that the other rows share
    swing: np.ndarray  # what a unit of `relative` is in `own`
    size: np.ndarray  # what a level is multiplied by to give y; 0 where there is none
    usual: np.ndarray  # the variance of `relative` that the draw of its rows would cause
    seen: np.ndarray  # the same, by how this period's own rows scatter
    explained: np.ndarray  # what earlier findings have taken from `relative`

    @property
    def mean(self) -> np.ndarray:
        return _pooled(np.abs(self.relative) * self.size, self.size)

    @property
    def drawn(self) -> np.ndarray:
        return np.maximum(self.usual, self.seen / _OUTLYING) + (_LEAST_NOISE * self.mean) ** 2


@dataclass(frozen=True)
class Metric:
    is_total: bool
    is_proportional: bool  # segments swing by one factor, and not by one amount
    is_drawn: bool  # its rows come by chance, unlike the cells of an aggregated table
    least_dispersion: float = 0.0  # the least noise, over that of such a draw
    centre: float = 0.0  # as in `PeriodSums.squares`
    is_of_rows: bool = False
    has_outliers: bool = False  # its rows are single amounts, and one may outweigh a whole period

    def levels(self, series: PeriodSums, whole: PeriodSums) -> Levels:
        own, everything = self._sums(series, whole), self._sums(whole, whole)
        y, size, _, rows = own
        other_y, other_size, other_squares, other_rows = (every - one for every, one in zip(everything, own))
        other_size = (size if self.is_total else other_size) * other_rows.any(axis=1, keepdims=True)
        level, usual, seen = self._levels(*own)
        others, other_usual, _ = self._levels(other_y, other_size, other_squares, other_rows)
        other_usual, other_mean = other_usual * self.is_drawn, _pooled(other_y, other_size)
        swing = others - other_mean
        # Where the others' own draw makes most of their swing, it says little of this segment's.
        spread = np.maximum(_pooled((swing**2 - other_usual) * other_size, other_size), 0)
        trust = (other_size > 0) * over(spread, spread + other_usual)
        if self.is_proportional:
            scale = over(_pooled(y, size), other_mean)
        else:
            scale = _pooled(rows, other_rows) if self.is_total else np.ones_like(other_mean)
        trust *= _most_shared(level - _pooled(y, size), trust * scale * swing, size)
        factor, shift = np.ones_like(y), 0.0 * y
        if self.is_proportional:
            factor = np.maximum(1 + trust * over(swing, other_mean), _LEAST_SWING)
            trust = trust * scale / factor
        else:
            trust = trust * scale
            shift = trust * swing
        usual, explained = usual / factor + trust**2 * other_usual, over(series.explained, size * factor)
        return Levels(level, level / factor - shift, factor, size, usual, seen / factor**2, explained)

    def deviance(self, level: np.ndarray, change: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """What a change up to this level explains, for each unit of size: Poisson's, or else its square."""
        if not self.is_proportional:
            return change**2 / (rows if self.is_total else 1)
        actual = np.maximum(level, 0)
        expected = np.maximum(actual - change, _LEAST_NOISE * actual)
        return 2 * (actual * np.log(over(actual, expected) + 1e-300) - actual + expected)

    def _sums(self, series: PeriodSums, whole: PeriodSums) -> list[np.ndarray]:
        """y, size, squares and rows, in the periods that the whole has."""
        y, squares = (series.rows,) * 2 if self.is_of_rows else (series.y - series.explained, series.squares)
        size = np.ones_like(y) if self.is_total else series.d
        return [one * (whole.rows > 0) for one in (y, size, squares, series.rows)]

    def _levels(
        self, y: np.ndarray, size: np.ndarray, squares: np.ndarray, rows: np.ndarray
    ) -> list[np.ndarray]:
        """With their `usual` and `seen` variances."""
        if self.is_total:
            return [y, _pooled(squares, size) * size, squares]
        within = np.maximum(squares - over((y - self.centre * size) ** 2, rows), 0)
        between = over((y - _pooled(y, size) * size) ** 2, rows)
        return [over(y, size), over(_pooled(within + between, size), size), over(within, size**2)]


def _most_shared(own: np.ndarray, swing: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The part of the others' swing that a series may follow: all, unless its slope on that is clearly less.

    Rain in Seattle is no reason to expect it in New York.
    """
    squares = _pooled(swing**2 * size, size)
    slope = over(_pooled(own * swing * size, size), squares)
    left = _pooled((own - slope * swing) ** 2 * size, size)
    error = np.sqrt(over(left, squares * (size > 0).sum(axis=1, keepdims=True)))
    return np.clip(slope + _CLEARLY * error, 0, 1)


def over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 where the bottom is not above 0."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def _pooled(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return over(top.sum(axis=1, keepdims=True), bottom.sum(axis=1, keepdims=True))
