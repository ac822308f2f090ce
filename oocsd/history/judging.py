"""Whether a segment's best window is beyond chance, and true as read."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from oocsd.history.course import course_of
from oocsd.history.leaves import PeriodSums, Segment
from oocsd.history.levels import Metric, over
from oocsd.history.panel import Panel
from oocsd.history.windows import WindowFit, evidence, fitted
from oocsd.search.scoring import DISCOUNT
from oocsd.stats.normal import log_normal_tail

NEARLY_NONE = 0.1  # of what is usual
LEAST_SHARE = 0.01  # of a period's rows; smaller segments come and go all the time
# A window's own change, that against the other rows and the jump at its start are this much of each other.
_AGREEING = 0.4
_CALM = 0.25
_LABEL_DISCOUNT = 0.98  # so that a label which nearly all of a segment has is left unsaid


class Window(NamedTuple):
    segment: Segment
    start: int
    end: int
    change: float  # of the level, on average over the window
    merit: float  # the deviance that it explains, discounted for each condition
    log_p: float  # corrected
    is_true: bool  # as read
    overlap: float  # the share of its rows that earlier findings have as it starts


class WindowJudge:
    def __init__(self, panel: Panel, conditions: np.ndarray, depth: int, last: int | None) -> None:
        self._course, self._periods = course_of(panel.periods), len(panel.periods)
        self._last = last or self._periods
        # A threshold or a stretch is one of many that are alike, and some always trims a little noise.
        self._discounts = [
            _LABEL_DISCOUNT if one.op in ("=", "is missing") else DISCOUNT for one in panel.conditions
        ]
        # Each length of description gets an equal part of alpha, and each segment a part of that by its rows.
        shares = np.ones(1)
        for own in np.bincount(panel.column_of[conditions], panel.shares[conditions]):
            shares = np.convolve(shares, [1, own])[: depth + 1]
        self._log_shares = np.log(np.maximum(shares, 1) * len(shares))

    def candidates(
        self, segments: list[Segment], series: PeriodSums, whole: PeriodSums, metric: Metric
    ) -> list[Window]:
        first, fit = fitted(levels := metric.levels(series, whole), self._course, self.earliest(whole))
        z_squared = evidence(first, fit, metric, series.rows)
        log_p = np.array(list(map(log_normal_tail, z_squared.tolist()))) + self._log_windows(fit, whole)
        log_p += self._log_shares[list(map(len, segments))] - np.log(
            series.rows.sum(axis=1) / whole.rows.sum()
        )

        sign, at_start = np.sign(fit.effect), (np.arange(len(segments)), fit.start)
        changes = np.maximum(sign * [fit.change, fit.own_change], 0)
        overlap = over(series.covered[at_start], series.rows[at_start])
        is_open = (fit.start >= self.earliest(whole)) & (overlap <= 0.5)
        is_true = is_open & (changes.min(axis=0) > _AGREEING * changes.max(axis=0))
        is_true &= sign * fit.jump >= _AGREEING * np.abs(fit.effect)
        if metric.is_of_rows and segments == [()]:
            is_true &= fit.average(levels.own) <= NEARLY_NONE * -fit.change
        elif metric.is_of_rows:
            is_true &= self._has_come_or_gone(series, whole, fit)
        merit = metric.deviance(fit.average(levels.own), sign * changes.min(axis=0), series.rows.mean(axis=1))
        merit *= is_open * (levels.size * fit.inside).sum(axis=1)
        merit *= [math.prod(self._discounts[one] for one in segment) for segment in segments]
        columns = (fit.start, fit.end, fit.change, merit, np.where(is_open, log_p, np.inf), is_true, overlap)
        return list(map(Window, segments, *(one.tolist() for one in columns)))

    def as_drawn(self, metric: Metric, whole: PeriodSums) -> Metric:
        """Rows that come by chance make a series as noisy as their draw. A far calmer whole shows they do not."""
        first, _ = fitted(metric.levels(whole, whole), self._course, 0)
        is_drawn = metric.is_drawn and (metric.has_outliers or first.noise[0] >= _CALM)
        return replace(
            metric, is_drawn=is_drawn, least_dispersion=1.0 if is_drawn else metric.least_dispersion
        )

    def expected(self, series: PeriodSums, whole: PeriodSums, metric: Metric) -> np.ndarray:
        """One segment's y or rows in each period, without its window. NaN where it has no level."""
        _, fit = fitted(levels := metric.levels(series, whole), self._course, self.earliest(whole))
        expected = (levels.own - fit.surprises * levels.swing) * levels.size
        return np.where(
            levels.size > 0, np.maximum(expected, 0 if metric.is_proportional else -np.inf), np.nan
        )[0]

    def earliest(self, whole: PeriodSums) -> int:
        """For a change to be reported. A last period that is not yet judged does not count."""
        return max(0, self._periods - self._last - int(not whole.rows[0, -1]))

    def _log_windows(self, fit: WindowFit, whole: PeriodSums) -> np.ndarray:
        """Rises and falls, lasting and passing, get equal parts of alpha, and windows get parts by 1 / length."""
        starts = self._periods - self.earliest(whole)
        lengths = (fit.end - fit.start) * (1 + math.log(starts))
        return np.log(4 * lengths * np.where(fit.end < self._periods, starts, 1))

    def _has_come_or_gone(self, series: PeriodSums, whole: PeriodSums, fit: WindowFit) -> np.ndarray:
        """Rows that came only for a while are no segment that started."""
        now, usual = (
            over((series.rows * one).sum(axis=1), one @ whole.rows[0]) for one in (fit.inside, ~fit.inside)
        )
        has_stopped = (now <= NEARLY_NONE * usual) & (usual >= LEAST_SHARE)
        return has_stopped | (
            (usual <= NEARLY_NONE * now) & (now >= LEAST_SHARE) & (fit.end == self._periods)
        )
