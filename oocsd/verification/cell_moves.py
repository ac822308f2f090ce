"""A comparison of paired cells."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.options.groups import Scale
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.results.findings import Move
from oocsd.search.cells import Judge
from oocsd.search.leads import Lead
from oocsd.stats.intervals import normal_interval
from oocsd.stats.two_samples import Moments
from oocsd.targets.cells import CellMetric, CellScores, CellTarget
from oocsd.targets.float_sums import FloatSums
from oocsd.targets.pairs import pairs_in
from oocsd.targets.sides import SideMetric
from oocsd.tree.schema import Item
from oocsd.verification.moves import Comparison
from oocsd.verification.periods import Series

_LEAST_OF_EACH, _MOST_WRONG = (
    10,
    0.1,
)  # rows above and below the forecast, and the share of the fewer on the wrong side


class CellComparison(Comparison):
    series: Series | None = None  # of the rows that the cells were made from, if they have many periods

    def __init__(self, data: Data, query: Query, having: str = " that have the target") -> None:
        target = data.forest.schema.target
        assert isinstance(target, CellTarget)
        super().__init__(data, query, data.counter, CellMetric(target, data.forest.scan), having)

    @cached_property
    def whole(self) -> Move:
        whole = self._move(self._table)
        return replace(whole, interval=self.series.widened(whole.interval)) if self.series else whole

    def leaks(self) -> list[str]:
        """Under --expected: the numbers on which one threshold tells the rows over the forecast from those under it."""
        schema, found = self.counter.forest.schema, []
        signs = FloatSums(_signs, dict.fromkeys("ud", self.counter.forest.totals.rows))
        places = [place for place in self.data.columns if schema.columns[place].cuts]
        for place, cells in zip(places, histograms(self.counter, signs, (((), place) for place in places))):
            (up, down), rows = np.cumsum(cells := signs.floats(cells), axis=1), cells.sum()
            right = np.abs(up - down - (up[-1] - down[-1]) / 2).max() + rows / 2
            is_leak = min(up[-1], down[-1]) >= _LEAST_OF_EACH and rows - right <= _MOST_WRONG * min(
                up[-1], down[-1]
            )
            found += [schema.columns[place].name] * bool(is_leak)
        return found

    def _log_p(self, leads: Sequence[Lead]) -> list[float]:
        found = []
        for place, one in enumerate(leads):
            left = self.left_after([other for other in leads[:place] if other.kind != "mix"])
            judge = Judge(self.counter, "volume", ()) if one.kind == "mix" else self._judge(left, one.scales)
            found.append(judge.log_p(self.box(one), one.is_down))
        return found

    def _surprises(self, leads: Sequence[Lead], are_whole: bool) -> list[float]:
        """Cell by cell, so that no shift of mix has a part in it."""
        rest, found = self.left_after([one for one in leads if one.scales]), []
        for place, one in enumerate(leads):
            if not one.scales or not (scores := self._judge(rest, one.scales).scores()):
                found.append(math.nan)
                continue
            own = self._judge(self.left_after(leads[: place * (not are_whole)]), one.scales)
            [residual], [weight] = own.sums(scores, "eh", [self.box(one)])
            found.append(float(residual / weight) if weight else math.nan)
        return found

    def _interval(
        self, counter: Counter, metric: SideMetric, box: Sequence[Item], own: Moments
    ) -> tuple[float, float] | None:
        if not self._scores or not own.rows.any():
            return None
        [variance], [weight] = self._judge(counter, ()).sums(self._scores, "vh", [box])
        if self.is_total:
            return normal_interval(float(own.z[1] - own.z[0]), math.sqrt(variance))
        return (
            normal_interval(float(np.diff(own.z / own.d)[0]), math.sqrt(variance) / weight)
            if weight
            else None
        )

    @cached_property
    def _scores(self) -> CellScores | None:
        return self._judge(self.counter, self.metric.possible_scales(self.metric.lanes, self.counts)).scores()

    def _judge(self, counter: Counter, scales: Sequence[Scale]) -> Judge:
        return Judge(counter, "total" if self.is_total else "level", scales)


def _signs(stats: np.ndarray) -> dict[str, np.ndarray]:
    actual, expected = pairs_in(stats)
    return {"u": 1.0 * (actual > expected), "d": 1.0 * (actual < expected)}
