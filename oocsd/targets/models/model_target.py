"""What the targets of all metrics share."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from oocsd.errors import UsageError
from oocsd.options.groups import ModelOptions
from oocsd.options.query import Query
from oocsd.results.findings import Figures
from oocsd.targets.models.judging import HIGHER_IS_BETTER, OF_LABELS, Judge, read_model
from oocsd.targets.probe import Probe
from oocsd.targets.target import Input, Target
from oocsd.targets.totals import Totals
from oocsd.text import listing


@dataclass(frozen=True, kw_only=True)
class ModelTarget(Target):
    """No store is built for one, so it is never in a manifest."""

    options: ClassVar[tuple[str | None, ...]] = (None,)
    metrics: ClassVar[tuple[str, ...]]  # those that it is for

    judge: Judge

    @classmethod
    def takes(cls, judge: Judge) -> bool:
        return judge.metric in cls.metrics and len(judge.outputs) == 1

    @classmethod
    def fits(cls, probe: Probe) -> bool:
        return bool(probe.query.predictions) and cls.takes(probe.once(read_model))

    @classmethod
    def from_probe(cls, probe: Probe) -> Self:
        judge = probe.once(read_model)
        return cls(name=probe.name, kind=probe.kind, classes=judge.classes, blanks=probe.blanks, judge=judge)

    @abstractmethod
    def levels(self, totals: Totals) -> dict[str, float]:
        """The fields of `Population` that hold the metric."""

    @abstractmethod
    def with_quality(self, query: Query) -> Query:
        """With the quality."""

    @property
    def inputs(self) -> tuple[Input, ...]:
        return ("class" if self.classes else "amount", *self.predicted_labels)

    @property
    def measures(self) -> dict[Input, str]:
        return super().measures | {one.role: one.name for one in self.judge.columns if not one.labels}

    @property
    def predicted_labels(self) -> dict[Input, tuple[str, ...]]:
        return {one.role: one.labels for one in self.judge.columns}

    @property
    def shown_unit(self) -> str | None:
        metric = self.judge.metric
        if metric in OF_LABELS or (metric == "calibration" and self.classes):
            return "share"
        return None if metric == "mse" else super().shown_unit

    def notes(self, probe: Probe) -> list[str]:
        return [*probe.notes(self.classes), *self.judge.notes]

    def summary(self, totals: Totals) -> dict[str, Any]:
        judge = self.judge
        names = ([column.name for column in one.columns] for one in judge.outputs)
        model = ModelOptions(**dict(zip(("prediction", "baseline"), names))).model_columns  # type: ignore[arg-type]
        stated = {"metric": judge.metric} | (
            {} if judge.threshold is None else {"threshold": judge.threshold}
        )
        self._require_level(totals)
        return {
            "model": model | stated,
            "metric": judge.metric,
            "unit": self.shown_unit,
            **self.levels(totals),
        }

    def settle(self, query: Query, totals: Totals) -> tuple[Query, list[str]]:
        worst = "low" if self.judge.metric in HIGHER_IS_BETTER else "high"
        if query.direction is not None:
            raise UsageError("--prediction finds where a model is worst, and takes no --direction")
        self._require_level(totals)
        return replace(self.with_quality(query), positive=self.judge.positive, direction=worst), []

    def as_metric(self, figures: Figures, **more: Any) -> Figures:
        """Its `mean` is what the search went by, and usually the metric."""
        return replace(replace(figures, value=figures.mean, unit=self.shown_unit), **more)

    def _require_level(self, totals: Totals) -> None:
        if not self.has_level(totals):
            lacking = {"precision": "no row is predicted to be", "fpr": "every row is"}
            reason = lacking.get(self.judge.metric, "no row, or every row, is")
            raise UsageError(f"there is no {self.judge.metric}, as {reason} {listing([self.judge.positive])}")
