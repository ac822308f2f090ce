"""Calibration, and one model against another: each row has two numbers, whose means should be equal.

A gap is a finding only as far as it lies beyond both 0 and the gap of the other rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.options.query import Query
from oocsd.results.findings import Figures
from oocsd.stats.exact_sum import exact_sum
from oocsd.stats.intervals import student_interval
from oocsd.targets.contrasts import ContrastOfSums, nan_allowed, ranked_by_evidence
from oocsd.targets.float_sums import FloatSums, masses_of
from oocsd.targets.models.judging import Judge
from oocsd.targets.models.model_target import ModelTarget
from oocsd.targets.pairs import PairTarget, pairs_in
from oocsd.targets.target import Count, Objective, Scan
from oocsd.targets.totals import Totals

_PAST_DOUBT = 60.0  # in evidence, which is well past the critical value of a usual search


@dataclass(frozen=True, kw_only=True)
class GapTarget(ModelTarget, PairTarget):
    """A leaf holds the predicted and the observed, or else the terms of the model and its baseline."""

    is_merged: bool = False

    @classmethod
    def takes(cls, judge: Judge) -> bool:
        return judge.metric == "calibration" or len(judge.outputs) > 1

    @property
    def is_calibration(self) -> bool:
        return self.judge.metric == "calibration"

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        judge, (truth, *predicted) = self.judge, self.judge.by_model(columns)
        if self.is_calibration:
            pair = [judge.numbers(predicted[0]), judge.observed(truth)]
        else:
            pair = [judge.terms(truth, cells, output=output) for output, cells in enumerate(predicted)]
        return super().encode(*pair)

    def leaf_values(self, stats: np.ndarray) -> dict[str, np.ndarray]:
        """n is 1, and c is 1 if the row is counted. g is the gap a - b, and p the variance of a probability a."""
        cells = pairs_in(stats)
        a, b = np.nan_to_num(cells)
        promised = a * (1 - a) * (self.is_calibration and bool(self.classes))
        return {"n": stats[0], "c": 1.0 - np.isnan(cells[0]), "a": a, "b": b, "g": a - b, "p": promised}

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        leaf_values = self.leaf_values(stats)
        return Totals(stats.shape[1], tuple(exact_sum(leaf_values[name]) for name in "cab"))

    def has_level(self, totals: Totals) -> bool:
        return bool(totals.rows and totals.sums[0])

    def levels(self, totals: Totals) -> dict[str, float]:
        counted, first, second = totals.sums
        return self.named(first / counted, second / counted)

    def named(self, first: float, second: float) -> dict[str, float]:
        if self.is_calibration:
            return {"mean": first - second, "value": first - second, "predicted": first, "observed": second}
        return {"mean": first - second, "value": first, "baseline_value": second}

    def with_quality(self, query: Query) -> Query:
        return ranked_by_evidence(query, "calibration" if self.is_calibration else "--baseline")

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return _GapObjective(self, totals, query, scan)


class _GapObjective(ContrastOfSums):
    def __init__(self, target: GapTarget, totals: Totals, query: Query, scan: Scan) -> None:
        super().__init__(target.leaf_values, ("c", "g", "gg", "p"), scan)
        self._target, self._rows = target, totals.rows
        self._reported = FloatSums(target.leaf_values, masses_of(target.leaf_values, "nab", scan()))
        self.sign, self.claims_offered = (0, 2) if target.is_calibration else (query.sign, 1)
        counted, gap, squares, promised = self.measure.floats(self.whole)[:, 0]
        self._gap, self._variance = gap / counted, max(0, squares / counted - (gap / counted) ** 2)
        self._is_promised = promised > 0

    @nan_allowed
    def plain_levels(self, counts: np.ndarray, label: str | None) -> np.ndarray:
        counted, gap, _, _ = self.measure.floats(counts)
        return gap / counted

    def row_terms(self, classes: np.ndarray, stats: np.ndarray) -> Sequence[np.ndarray]:
        own = self._target.leaf_values(stats)
        return own["g"], own["c"]

    def leads(self, counts: np.ndarray, whole: np.ndarray, label: str | None) -> np.ndarray:
        own, rest = self.plain_levels(counts, None), self.plain_levels(whole - counts, None)
        return np.sign(own) * np.maximum(np.abs(own) - np.maximum(np.sign(own) * rest, 0), 0)

    def z(self, counts: np.ndarray) -> np.ndarray:
        """A subgroup's own variance keeps outliers from winning, but takes no account of rows without a gap.

        So among subgroups that are past doubt, the variance to be expected takes its place.
        """
        careful, usual = self._careful_and_usual_z(counts)
        certainty = np.clip(careful**2 / _PAST_DOUBT * 1.5 - 0.5, 0, 1)
        return careful * (usual / careful) ** certainty

    def tested_z(self, count: Count, counts: np.ndarray) -> np.ndarray:
        return self._careful_and_usual_z(counts)[0]

    def _careful_and_usual_z(self, counts: np.ndarray) -> list[np.ndarray]:
        """The first takes the subgroup's own variance, about the gap that it should have, where that is larger."""
        counted, gap, squares, promised = self.measure.floats(counts)
        lead, of_rest = self.leads(counts, self.whole, None), self._variance / (self.all_rows - counted)
        own = squares / counted - (gap / counted) ** 2 + lead**2
        careful = np.maximum(own, promised / counted if self._is_promised else self._variance)
        return [lead / np.sqrt(variance / counted + of_rest) for variance in (careful, self._variance)]

    def variance_between(self, counts: np.ndarray) -> np.ndarray:
        distances = self.plain_levels(counts, None) - self._gap
        return self.sizes(counts) * distances**2 / (self._variance * self.all_rows)

    def figures(self, count: Count, counts: np.ndarray) -> list[Figures]:
        def figures(sums: list[float], score: float | None) -> Figures:
            counted, gap, squares, _, rows, a, b = sums
            plain = Figures(size=round(rows), share=rows / self._rows, quality=score)
            if not counted:
                return plain
            error = max(0, squares / counted - (gap / counted) ** 2) ** 0.5 / max(1, counted - 1) ** 0.5
            interval = student_interval(gap / counted, error, counted, 0) if error else None
            levels = self._target.named(a / counted, b / counted)
            return self._target.as_metric(plain, baseline=float(self._gap), interval=interval, **levels)

        sums = np.vstack([self.measure.floats(counts), self._reported.floats(count(self._reported))])
        return list(map(figures, sums.T.tolist(), self.reported_scores(counts)))
