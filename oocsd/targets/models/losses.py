"""Log loss, mae and mse: the mean of a loss, which is a ratio whose denominators are all 1."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from oocsd.options.query import Query
from oocsd.targets.models.model_target import ModelTarget
from oocsd.targets.ratios import RatioObjective, RatioTarget
from oocsd.targets.target import Objective, Scan, settle_amounts
from oocsd.targets.totals import Totals


@dataclass(frozen=True, kw_only=True)
class LossTarget(ModelTarget, RatioTarget):
    metrics: ClassVar[tuple[str, ...]] = ("logloss", "mae", "mse")
    is_merged: bool = False

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        return super().encode(self.judge.terms(*self.judge.by_model(columns)), np.ones(len(columns[0])))

    def levels(self, totals: Totals) -> dict[str, float]:
        return dict.fromkeys(("mean", "value"), self.ratio(totals))

    def with_quality(self, query: Query) -> Query:
        return settle_amounts(replace(query, positive=None), self.judge.metric)

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return _LossObjective(self, totals, query, scan)


class _LossObjective(RatioObjective):
    def level_figures(self, y: float, d: float, error: float, size: float) -> dict[str, Any]:
        return super().level_figures(y, d, error, size) | {"value": y / d}
