"""The course that a series may follow without having changed."""

import numpy as np

from oocsd.query.periods import Timeline

_LEAST_FOR_TREND = 12  # with fewer periods, a step and a slope look alike
# A long series is seldom straight, and has the periods to tell a bend from a step. A year's season takes four bends.
_PERIODS_A_WAVE, _MOST_WAVES = 150, 2
_LEAST_CYCLES = 2
_YEAR = 365.25


def course_of(periods: Timeline) -> np.ndarray:
    """`[term, period]`: a level, a trend, and each cycle that the periods go through often enough."""
    terms = [np.ones(len(periods))]
    if len(periods) >= _LEAST_FOR_TREND:
        bends = 2 * min(len(periods) // _PERIODS_A_WAVE, _MOST_WAVES)
        terms = list(np.polynomial.legendre.legvander(2 * periods.ticks / periods.ticks[-1] - 1, 1 + bends).T)
    if periods.unit is None:
        return np.array(terms)
    days = (periods.starts - periods.starts[0]) / np.timedelta64(1, "D")
    if periods.unit in ("hour", "day"):
        has_weeks = days[-1] + 1 >= 7 * _LEAST_CYCLES
        terms += _each(periods.weekdays if has_weeks else periods.weekdays >= 5)
    if periods.unit in ("hour", "month") and np.bincount(periods.seasons).max() > _LEAST_CYCLES:
        terms += _each(periods.seasons)
    elif periods.unit == "hour":
        terms += _waves(days)
    if periods.unit in ("day", "week") and days[-1] >= _YEAR * _LEAST_CYCLES:
        terms += _waves(days / _YEAR)
    return np.array(terms, float)


def _each(seasons: np.ndarray) -> list[np.ndarray]:
    return [seasons == one for one in np.unique(seasons)[1:]]


def _waves(cycles: np.ndarray) -> list[np.ndarray]:
    return [wave(2 * np.pi * times * cycles) for times in (1, 2) for wave in (np.sin, np.cos)]
