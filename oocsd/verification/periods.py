"""A cube's findings by its days, since the cells of a segment may share a good or a bad day."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from oocsd.counting.histograms import histograms
from oocsd.query.groupings import periods_of
from oocsd.search.leads import Lead
from oocsd.stats.clusters import long_run_variance
from oocsd.stats.intervals import normal_interval, student_quantile, usual_error
from oocsd.stats.normal import as_normal, log_normal_tail
from oocsd.verification.row_moves import RowComparison

_LEAST_PERIODS = 7  # on each side. With fewer, no change could be sure enough for a corrected test


class PeriodCheck:
    """Of the column that tells most periods apart."""

    def __init__(self, rows: RowComparison, place: int) -> None:
        self._rows = rows
        self._periods = periods_of(rows.counter.forest.schema, place, least_days=_LEAST_PERIODS)
        self._is_filled = self._sums((), ())[1] > 0
        self.length = int(self._is_filled.sum(axis=1).min())

    @classmethod
    def of(cls, rows: RowComparison, places: Sequence[int]) -> "PeriodCheck | None":
        columns = rows.counter.forest.schema.columns
        found = [cls(rows, place) for place in places if not columns[place].cycle]
        best = max(found, key=lambda one: one.length, default=None)
        return best if best and best.length >= _LEAST_PERIODS else None

    def retested(self, leads: Sequence[Lead]) -> list[Lead]:
        """None is more significant than the change in its daily lead over the rows that earlier ones left."""
        tested = []
        for place, one in enumerate(leads):
            earlier = [other for other in leads[:place] if other.kind != "mix"]
            (y, d), (all_y, all_d) = self._sums(earlier, [one]), self._sums(earlier, ())
            with np.errstate(all="ignore"):
                leads_by_kind = {
                    "mix": d / all_d,
                    "rate": y / d - (all_y - y) / (all_d - d),
                    None: y / np.abs(all_y),
                }
            change, variance, freedom = self._change(leads_by_kind[one.kind])
            evidence = as_normal(change**2 / variance, freedom) if variance else math.inf
            # A segment that too few days have is left to the test by cells.
            tested.append(
                replace(one, log_p=max(one.log_p, log_normal_tail(evidence))) if evidence < math.inf else one
            )
        return tested

    def widened(self, interval: tuple[float, float] | None) -> tuple[float, float] | None:
        """That of the overall change."""
        (y, d), is_total = self._sums((), ()), self._rows.is_total
        periods = self._is_filled.sum(axis=1, keepdims=True)
        level = y.sum(axis=1, keepdims=True) / d.sum(axis=1, keepdims=True)
        _, variance, freedom = self._change(
            periods * (y if is_total else (y - level * d) / d.sum(axis=1, keepdims=True))
        )
        error = math.sqrt(variance) * student_quantile(max(1, round(freedom))) / student_quantile(10**9)
        return interval and normal_interval(sum(interval) / 2, max(error, usual_error(interval)))

    def _change(self, values: np.ndarray) -> tuple[float, float, float]:
        """Of the mean of `[side, period]`, with its variance and degrees of freedom."""
        is_known = self._is_filled & np.isfinite(values)
        if (lengths := is_known.sum(axis=1, keepdims=True)).min() < _LEAST_PERIODS:
            return 0.0, 0.0, 1.0
        means = np.where(is_known, values, 0).sum(axis=1, keepdims=True) / lengths
        before, after = np.where(is_known, values - means, 0) / np.sqrt(lengths * (lengths - 1))
        variance, freedom = long_run_variance((after - before)[is_known.any(axis=0)])
        return float(means[1, 0] - means[0, 0]), variance, min(freedom, 2 * float(lengths.min()) - 2)

    def _sums(self, earlier: Sequence[Lead], own: Sequence[Lead]) -> np.ndarray:
        """`[numerator or denominator, side, period]`."""
        rows, periods, lanes = self._rows, self._periods, self._rows.metric.lanes
        [cells] = histograms(rows.left_after(earlier), lanes.measure, [(rows.box(*own), periods.place)])
        sides = lanes.moments(np.add.reduceat(cells, periods.starts, axis=1))
        return np.array([[side.z + lanes.centre * side.d for side in sides], [side.d for side in sides]])
