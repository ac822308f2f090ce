"""`--weight` on classes: the rate is the weighted mean of being positive. A leaf's value is its class's code."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from oocsd.errors import UsageError
from oocsd.options.query import Query
from oocsd.qualities.mean import Mean
from oocsd.results.findings import Figures
from oocsd.stats.exact_sum import ONE, exact_sum
from oocsd.stats.intervals import rate_interval
from oocsd.targets.classes import ClassTarget
from oocsd.targets.lanes import Sums
from oocsd.targets.probe import Probe
from oocsd.targets.ratios import RatioObjective, RatioSums, Shares, cells_of
from oocsd.targets.target import Assessment, Count, Input, Objective, Scan
from oocsd.targets.totals import Totals
from oocsd.targets.weighted_means import WeightedMeanTarget


@dataclass(frozen=True, kw_only=True)
class WeightedRateTarget(WeightedMeanTarget):
    metric: ClassVar[str] = "rate"

    @classmethod
    def fits(cls, probe: Probe) -> bool:
        return True

    @property
    def _unweighted(self) -> ClassTarget:
        return ClassTarget(name=self.name, kind=self.kind, classes=self.classes)

    def extended(self, probe: Probe) -> Self:
        return replace(self, classes=self._unweighted.extended(probe).classes, blanks=probe.blanks)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return ("class", "companion")

    def numerators(
        self, values: np.ndarray, denominators: np.ndarray, positive: str | None = None
    ) -> np.ndarray:
        return denominators * (values == (self.classes.index(positive) if positive in self.classes else -1))

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        """Each class's rows, and then its weight."""
        classes, weights = cells_of(stats)
        parts = [weights[classes == code] for code in range(int(classes.max()) + 1)]
        return Totals(
            stats.shape[1], tuple(total for part in parts for total in (len(part), exact_sum(part)))
        )

    def variance_share(self, shares: Shares) -> float:
        """Rows that are all positive have no spread, so it is taken about the table's rate."""
        return shares.heeding(shares.zz, shares.dd)

    def ratio(self, totals: Totals, positive: str | None = None) -> float:
        weights = dict(zip(self.classes, totals.sums[1::2]))
        return self._divided(weights.get(positive, 0) if positive is not None else 0, sum(weights.values()))

    def summary(self, totals: Totals) -> dict[str, Any]:
        rows, weights = (
            self._unweighted.rows_by_label(Totals(sums=totals.sums[start::2])) for start in (0, 1)
        )
        return {"totals": rows, "weights": {label: weight / ONE for label, weight in weights.items()}}

    def settle(self, query: Query, totals: Totals) -> tuple[Query, list[str]]:
        by_weight = Totals(sums=totals.sums[1::2])
        settled, notes = self._unweighted.settle(replace(query, quality=query.quality or "ps"), by_weight)
        if settled.quality_class.name != "ps":
            raise UsageError(
                f"--weight works with the qualities ps and mean, not with {settled.quality_class.name}"
            )
        return replace(query, positive=settled.positive), notes

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        """ps is the quality `mean` of a target that is 1 or 0."""
        return _RateObjective(self, totals, replace(query, quality=Mean), scan)


@dataclass(frozen=True)
class _RowsByClass(Sums):
    classes: int

    @property
    def lanes(self) -> int:
        return self.classes

    def of_leaves(self, stats: np.ndarray) -> list[np.ndarray]:
        return list(cells_of(stats)[0] == np.arange(self.classes)[:, None])


class _RateObjective(RatioObjective):
    def assess(
        self,
        count: Count,
        counts: np.ndarray | None = None,
        claims: Sequence[Figures] = (),
        hypotheses: Iterable[int] = (),
    ) -> list[Assessment]:
        classes, label = self.target.classes, self.query.positive
        by_class = (dict(sorted(zip(classes, rows))) for rows in count(_RowsByClass(len(classes))).T.tolist())
        return [
            replace(one, figures=replace(one.figures, counts=rows, label=label))
            for one, rows in zip(super().assess(count, counts, claims, hypotheses), by_class)
        ]

    def level_figures(self, sums: RatioSums) -> dict[str, Any]:
        """Wilson's interval, for as many equal rows as would be this precise."""
        rate, rows = min(1.0, sums.y / sums.d), sums.effective_rows
        if sums.error and 0 < rate < 1:
            rows = min(rows, 1 + rate * (1 - rate) / sums.error**2)
        return {
            "rate": rate,
            "baseline": self.baseline,
            "lift": rate / self.baseline if self.baseline else None,
            "capture": sums.y / self.masses["y"] if self.masses["y"] else None,
            "interval": rate_interval(rate * rows, rows),
        }
