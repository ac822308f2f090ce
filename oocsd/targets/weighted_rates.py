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
from oocsd.targets.pairs import pairs_in
from oocsd.targets.probe import Probe
from oocsd.targets.ratios import RatioObjective, RatioTarget
from oocsd.targets.target import Assessment, Count, Input, Objective, Scan
from oocsd.targets.totals import Totals


@dataclass(frozen=True, kw_only=True)
class WeightedRateTarget(RatioTarget):
    options: ClassVar[tuple[str | None, ...]] = ("weight",)
    metric: ClassVar[str] = "rate"
    reads: ClassVar[Input] = "class"

    @property
    def _unweighted(self) -> ClassTarget:
        return ClassTarget(name=self.name, kind=self.kind, classes=self.classes, rarer=self.rarer)

    def extended(self, probe: Probe) -> Self:
        plain = self._unweighted.extended(probe)
        return replace(self, classes=plain.classes, blanks=plain.blanks, rarer=plain.rarer)

    def rarer_class(self, totals: Totals) -> str | None:
        return self._unweighted.rarer_class(Totals(sums=totals.sums[1::2]))

    def fractions(self, stats: np.ndarray, positive: str | None) -> tuple[np.ndarray, np.ndarray]:
        codes, weights = pairs_in(stats)
        return weights * (
            codes == (self.classes.index(positive) if positive in self.classes else -1)
        ), weights

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        """Each class's rows, and then its weight."""
        classes, weights = pairs_in(stats)
        parts = [
            (stats[0][own], weights[own])
            for own in (classes == code for code in range(int(classes.max()) + 1))
        ]
        sums = (total for rows, own in parts for total in (int(rows.sum()), exact_sum(rows * own)))
        return Totals(int(stats[0].sum()), tuple(sums))

    def variance_shares(self, d: float, dd: float, zz: float, spread: float) -> tuple[float, float]:
        """Rows that are all positive have no spread, so it is taken about the table's rate."""
        return zz, dd

    def numerator(self, totals: Totals, positive: str | None) -> int:
        return sum(weight for label, weight in zip(self.classes, totals.sums[1::2]) if label == positive)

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
        return list(pairs_in(stats)[0] == np.arange(self.classes)[:, None])


class _RateObjective(RatioObjective):
    is_rate = True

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

    def level_figures(self, y: float, d: float, error: float, size: float) -> dict[str, Any]:
        """Wilson's interval, for as many equal rows as would be this precise."""
        rate = min(1.0, y / d)
        if error and 0 < rate < 1:
            size = min(size, 1 + rate * (1 - rate) / error**2)
        figures = self.mean_figures(rate, y, self.masses["y"])
        return figures | {
            "mean": None,
            "unit": None,
            "rate": rate,
            "interval": rate_interval(rate * size, size),
        }
