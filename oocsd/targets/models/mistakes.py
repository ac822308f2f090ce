"""Error rate, fpr, fnr, precision and recall. Each row is right, wrong or of no account, so rows are popcounted."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import numpy as np

from oocsd.errors import UsageError
from oocsd.options.query import Query
from oocsd.results.findings import Figures
from oocsd.targets.classes import ClassObjective, ClassTarget
from oocsd.targets.lanes import ByClass
from oocsd.targets.models.judging import HIGHER_IS_BETTER, OF_LABELS
from oocsd.targets.models.model_target import ModelTarget
from oocsd.targets.target import Assessment, Count, Objective, Scan, lift_of
from oocsd.targets.totals import Totals

Share = TypeVar("Share", float, np.ndarray)

_OUTCOMES = ("right", "wrong")
_NO_ACCOUNT = len(_OUTCOMES)


@dataclass(frozen=True, kw_only=True)
class MistakeTarget(ModelTarget):
    metrics: ClassVar[tuple[str, ...]] = OF_LABELS
    is_by_class: ClassVar[bool] = True

    @property
    def first_level_codes(self) -> int:
        return _NO_ACCOUNT + 1

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        terms = self.judge.terms(*self.judge.by_model(columns))
        codes = np.nan_to_num(self.as_level(terms), nan=_NO_ACCOUNT).astype(np.uint8)
        yield codes, np.ones((1, len(codes)), np.int64)

    totals = ClassTarget.totals

    def has_level(self, totals: Totals) -> bool:
        return any(totals.sums[:_NO_ACCOUNT])

    def levels(self, totals: Totals) -> dict[str, float]:
        right, wrong = (*totals.sums, 0)[:_NO_ACCOUNT]
        return dict.fromkeys(("mean", "value"), self.as_level(wrong / (right + wrong)))

    def as_level(self, wrong: Share) -> Share:
        """From the share of mistakes to the metric, and back."""
        return 1 - wrong if self.judge.metric in HIGHER_IS_BETTER else wrong

    def with_quality(self, query: Query) -> Query:
        if (query := query.ranked_by("ps")).quality_class.target != "one class":
            raise UsageError(
                f"--metric {self.judge.metric} works with the quality ps, not with {query.quality_class.name}"
            )
        return query

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return _MistakeObjective(self, totals, query)


class _MistakeObjective(ClassObjective):
    def __init__(self, target: MistakeTarget, totals: Totals, query: Query) -> None:
        seeks_best = (query.sign < 0) != (target.judge.metric in HIGHER_IS_BETTER)  # only `check` does
        super().__init__(
            _OUTCOMES,
            dict(zip(_OUTCOMES, (*totals.sums, 0))),
            replace(query, positive="wrong", direction="low" if seeks_best else None),
        )
        self._target, self._all_rows = target, totals.rows
        assert isinstance(self.measure, ByClass)
        self.measure, self._by_label = (
            ByClass(np.append(one.lane_of_class, -1)) for one in (self.measure, self._by_label)
        )

    def claims(self, counts: np.ndarray) -> Sequence[Figures]:
        return ()

    def plain_levels(self, counts: np.ndarray, label: str | None) -> np.ndarray:
        return self._target.as_level(super().plain_levels(counts, label))

    def assess(
        self,
        count: Count,
        counts: np.ndarray | None = None,
        claims: Sequence[Figures] = (),
        hypotheses: Iterable[int] = (),
    ) -> list[Assessment]:
        found = super().assess(count, counts)
        is_all = self._rows == self._all_rows
        sizes = [one.figures.size for one in found] if is_all else count(self._target.row_measure)[0].tolist()
        return [replace(one, figures=self._as_metric(one.figures, size)) for one, size in zip(found, sizes)]

    def _as_metric(self, mistakes: Figures, size: int) -> Figures:
        figures = Figures(size=size, share=size / self._all_rows, quality=mistakes.quality)
        if mistakes.rate is None or mistakes.baseline is None or mistakes.interval is None:
            return figures
        level, baseline, *ends = map(
            self._target.as_level, (mistakes.rate, mistakes.baseline, *mistakes.interval)
        )
        figures = replace(figures, mean=level, baseline=baseline, lift=lift_of(level, baseline, False))
        return self._target.as_metric(figures, interval=(min(ends), max(ends)), capture=mistakes.capture)
