"""Each series' best window, and how sure it is. docs/methods/history.md has the method."""

import numpy as np

from oocsd.history.levels import Levels, Metric, over
from oocsd.history.windows_kernel import MOST_OTHERS, find_windows

_MOST_SKEW = 2  # noise grows with the level, so a rise needs more evidence than a fall: up to twice as much
_FADING = 0.85  # what is left of a slow swing after one period
_LEAST_LENDERS, _MOST_LENT_FREEDOM = 6, 20


class WindowFit:
    """Of the course and one window to each series, by weighted least squares."""

    def __init__(self, levels: Levels, variances: np.ndarray, course: np.ndarray, earliest: int) -> None:
        self.levels, self.weights = levels, over(levels.size > 0, variances)
        self._roots, (terms, periods) = np.sqrt(self.weights), course.shape
        left, self.shape = levels.relative * self._roots, np.empty_like(self._roots)
        basis = np.empty((terms + MOST_OTHERS + 1, periods))
        sums = np.zeros((periods + 1, terms + MOST_OTHERS + 2))
        windows = np.empty((len(left), 3), np.int64)
        find_windows(left, self._roots, course, earliest, basis, sums, windows, self.shape)
        self.start, self.end, self.freedom = windows.T
        self.inside = marked(periods, self.start[:, None], self.end[:, None]) & (levels.size > 0)
        self.length = _dots(self.shape, self.shape)
        self.effect = over(_dots(self.shape, left), self.length)  # on the relative level
        self.left = left - self.effect[:, None] * self.shape
        self.noise = over(_dots(self.left, self.left), self.freedom)

    @property
    def change(self) -> np.ndarray:
        """Of the level, against the other rows."""
        return self.effect * self.average(self.levels.swing)

    @property
    def own_change(self) -> np.ndarray:
        return over(_dots(self.shape, self._roots * self.levels.own), self.length)

    @property
    def surprises(self) -> np.ndarray:
        """How far the relative level lies from its course."""
        return over(self.left, self._roots) + self.effect[:, None] * self.inside

    @property
    def jump(self) -> np.ndarray:
        """Of those across the window's start, with what earlier findings explain. A bend in the course has none."""
        start, periods = self.start[:, None], self.left.shape[1]
        reach = np.maximum(np.minimum(self.end[:, None] - start, start) // 4, 1)
        sides = (
            marked(periods, *ends) * self.weights
            for ends in ((start - 2 * reach, start), (start, start + reach))
        )
        before, after = (
            over(_dots(self.surprises + self.levels.explained, side), side.sum(axis=1)) for side in sides
        )
        return after - before

    @property
    def likeness(self) -> np.ndarray:
        """The correlation of each period's residual with the next one's."""
        return over(_dots(self.left[:, 1:], self.left[:, :-1]), _dots(self.left, self.left))

    def average(self, values: np.ndarray) -> np.ndarray:
        sizes = self.levels.size * self.inside
        return over(_dots(values, sizes), sizes.sum(axis=1))

    def as_noise(self, variances: np.ndarray) -> np.ndarray:
        """What `noise` would be for the window, if the periods had these."""
        return over(_dots(self.shape**2 * self.weights, variances), self.length)


def fitted(levels: Levels, course: np.ndarray, earliest: int) -> tuple[WindowFit, WindowFit]:
    """With periods weighted by their rows, and then also by the further noise that this shows."""
    drawn = levels.drawn
    first = WindowFit(levels, drawn, course, earliest)
    further = over(np.maximum(first.noise - 1, 0) * (levels.size > 0).sum(axis=1), first.weights.sum(axis=1))
    return first, WindowFit(levels, drawn + further[:, None], course, earliest)


def evidence(first: WindowFit, fit: WindowFit, metric: Metric, rows: np.ndarray) -> np.ndarray:
    """As a z^2. No series is taken to be calmer than most of these, or than the draw of its rows if that is less."""
    levels, least = fit.levels, np.clip(np.median(first.noise), metric.least_dispersion, 1)
    lent_noise, lent_freedom = _usual_noise(first, least)
    own_freedom = np.maximum(fit.freedom, 0)
    freedom = np.maximum(own_freedom + lent_freedom, 1)
    noise = (own_freedom * fit.noise + lent_freedom * lent_noise * fit.as_noise(levels.drawn)) / freedom
    rise = np.maximum(over(fit.effect, levels.mean[:, 0]), 0) * metric.is_proportional + 1e-4
    noise *= np.minimum(1 + rise, _MOST_SKEW) * np.maximum(_wandering(fit), _lingering(fit))
    poisson_skew = rise**2 / (2 * ((1 + rise) * np.log1p(rise) - rise))
    drawn = least * np.maximum(fit.as_noise(levels.drawn) * poisson_skew, fit.as_noise(levels.seen))
    t_squared = over(fit.effect**2 * fit.length, np.maximum(noise, drawn))
    if metric.has_outliers and not metric.is_total:  # a few rows do not show how far such rows scatter
        fewest = np.minimum(_dots(rows, fit.inside), _dots(rows, ~fit.inside))
        freedom = np.clip(fewest - 1, 0.5, freedom)
    return (own_freedom > 1) * (freedom - 0.5) * np.log1p(t_squared / freedom)


def marked(periods: int, start: int | np.ndarray, end: int | np.ndarray) -> np.ndarray:
    return (np.arange(periods) >= start) & (np.arange(periods) < end)


def _usual_noise(fit: WindowFit, least: float) -> tuple[np.ndarray | float, float]:
    """For series of each one's size, and the degrees of freedom that this is worth.

    A short series tells little of its own noise, so it borrows from the others as far as they agree (Smyth, 2004).
    """
    is_usable = (fit.freedom > 1) & (fit.noise > 0)
    if is_usable.sum() < _LEAST_LENDERS:
        return 0.0, 0.0
    sizes = np.log1p((fit.levels.mean**2 * fit.weights).sum(axis=1))
    terms, freedom = np.transpose([np.ones_like(sizes), sizes]), fit.freedom[is_usable]
    logs = np.log(np.maximum(fit.noise[is_usable], least)) + 1 / freedom
    line = terms @ np.linalg.lstsq(terms[is_usable], logs)[0]
    spread = np.sum((logs - line[is_usable]) ** 2) / (len(logs) - 2) - np.mean(2 / freedom)
    return np.exp(line), 2 / max(spread, 2 / _MOST_LENT_FREEDOM)


def _lingering(fit: WindowFit) -> np.ndarray:
    """How many times more the window's level varies, if the likeness of neighbouring periods fades only slowly."""
    periods, own = fit.left.shape[1], fit.likeness
    slow = np.minimum(_memory(np.maximum(np.median(own), own - periods**-0.5), periods) / _FADING, 1)
    likeness = _FADING ** np.abs(np.arange(periods) - np.arange(periods)[:, None])
    return 1 - slow + slow * over(_dots(fit.shape @ likeness, fit.shape), fit.length)


def _wandering(fit: WindowFit) -> np.ndarray:
    """The same after Cochrane and Orcutt's transform: the more a series wanders, the more must show at the edges."""
    memory = _memory(fit.likeness, fit.left.shape[1])[:, None]
    shape, left = (one[:, 1:] - memory * one[:, :-1] for one in (fit.shape, fit.left))
    length, along = _dots(shape, shape), _dots(shape, left)
    noise = over(_dots(left, left) - over(along**2, length), fit.freedom - 1)
    explained = over(np.maximum(np.sign(fit.effect) * (fit.effect * length + along), 0) ** 2, length)
    return np.maximum(
        1, fit.effect**2 * fit.length * (noise + 1e-12) / (explained * (fit.noise + 1e-12) + 1e-30)
    )


def _memory(likeness: np.ndarray, periods: int) -> np.ndarray:
    """A fit takes up some of it, and the window was chosen to take most."""
    return np.clip(likeness + (3 + 9 * np.maximum(likeness, 0)) / periods, 0, 1)


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", first, second)
