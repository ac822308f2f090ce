"""A comparison of paired cells."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.options.groups import Scale
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.search.cells import Judge
from oocsd.search.leads import Lead
from oocsd.stats.intervals import normal_interval
from oocsd.stats.two_samples import Moments
from oocsd.targets.cells import CellMetric, CellScores, CellTarget
from oocsd.targets.sides import SideMetric
from oocsd.tree.schema import Item
from oocsd.verification.moves import Comparison


class CellComparison(Comparison):
    def __init__(self, data: Data, query: Query, having: str = " that have the target") -> None:
        target = data.forest.schema.target
        assert isinstance(target, CellTarget)
        super().__init__(data, query, data.counter, CellMetric(target, data.forest.scan), having)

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
