"""Calibration, and one model against another: each row has two numbers, whose means should be equal.

A gap is a finding only as far as it lies beyond both 0 and the gap of the other rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oocsd.options.query import Query
from oocsd.results.findings import Figures
from oocsd.stats.exact_sum import exact_sum
from oocsd.stats.intervals import student_interval
from oocsd.targets.contrasts import Contrast, ZEvidence
from oocsd.targets.float_sums import FloatSums, masses_of, unit_for
from oocsd.targets.models.judging import Judge
from oocsd.targets.models.model_target import ModelTarget, ranked_by_evidence
from oocsd.targets.ratios import cells_of
from oocsd.targets.target import Count, Objective, Scan
from oocsd.targets.totals import Totals

_SEARCHED = ("counted", "gap", "squares", "promised")
_REPORTED = ("rows", "first", "second")
_PAST_DOUBT = 60.0  # in evidence


@dataclass(frozen=True, kw_only=True)
class GapTarget(ModelTarget):
    """A leaf is one row. It holds the predicted and the observed, or else the terms of the model and its baseline."""

    is_merged: bool = False

    @classmethod
    def takes(cls, judge: Judge) -> bool:
        return judge.metric == "calibration" or len(judge.outputs) > 1

    @property
    def is_calibration(self) -> bool:
        return self.judge.metric == "calibration"

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        judge, (truth, *predicted) = self.judge, columns
        if self.is_calibration:
            pair = [judge.numbers(predicted[0]), judge.observed(truth)]
        else:
            pair = [judge.terms(truth, cells, output=output) for output, cells in enumerate(predicted)]
        yield 0, np.vstack([np.ones(len(truth), np.int64), np.array(pair, float).view(np.int64)])

    def terms(self, stats: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        """`promised` is the variance that a probability should have."""
        cells = cells_of(stats)
        first, second = np.nan_to_num(cells)
        terms = {"rows": stats[0], "counted": ~np.isnan(cells[0]), "first": first, "second": second}
        terms |= {"gap": first - second, "squares": (first - second) ** 2}
        terms |= {"promised": first * (1 - first) * (self.is_calibration and bool(self.classes))}
        return [terms[name].astype(float) for name in names]

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        return Totals(
            stats.shape[1], tuple(map(exact_sum, self.terms(stats, ("counted", "first", "second"))))
        )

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
        return ranked_by_evidence(query, ZEvidence, "calibration" if self.is_calibration else "--baseline")

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return _GapObjective(self, totals, query, scan)


class _GapObjective(Contrast):
    def __init__(self, target: GapTarget, totals: Totals, query: Query, scan: Scan) -> None:
        self._target, self._rows = target, totals.rows
        self.sign, self.claims_offered = (0, 2) if target.is_calibration else (query.sign, 1)
        masses = masses_of(target.terms, (*_SEARCHED, *_REPORTED), scan())
        self._searched, self._reported = (
            FloatSums(target.terms, names, tuple(unit_for(masses[name]) for name in names))
            for names in (_SEARCHED, _REPORTED)
        )
        self.measure = self._searched
        self.whole = np.sum(
            [np.array(self.measure.of_leaves(stats), np.int64).sum(axis=1) for stats in scan()], 0
        )[:, None]
        counted, gap, squares, promised = self._searched.floats(self.whole)[:, 0]
        self._gap, self._variance = gap / counted, max(0, squares / counted - (gap / counted) ** 2)
        self._is_promised = promised > 0

    def sizes(self, counts: np.ndarray) -> np.ndarray:
        return np.rint(counts[0] * self._searched.units[0]).astype(np.int64)

    def plain_levels(self, counts: np.ndarray, label: str | None) -> np.ndarray:
        counted, gap, _, _ = self._searched.floats(counts)
        with np.errstate(all="ignore"):
            return gap / counted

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
        with np.errstate(all="ignore"):
            return np.nan_to_num(self._careful_and_usual_z(counts)[0], posinf=0, neginf=0)

    def _careful_and_usual_z(self, counts: np.ndarray) -> list[np.ndarray]:
        """The first takes the subgroup's own variance, about the gap that it should have, where that is larger."""
        counted, gap, squares, promised = self._searched.floats(counts)
        lead, of_rest = self.leads(counts, self.whole, None), self._variance / (self.all_rows - counted)
        own = squares / counted - (gap / counted) ** 2 + lead**2
        careful = np.maximum(own, promised / counted if self._is_promised else self._variance)
        return [lead / np.sqrt(variance / counted + of_rest) for variance in (careful, self._variance)]

    def explained_by_each(self, counts: np.ndarray) -> np.ndarray:
        return (
            self.sizes(counts)
            * (self.plain_levels(counts, None) - self._gap) ** 2
            / (self._variance * self.all_rows)
        )

    def figures(self, count: Count, counts: np.ndarray) -> list[Figures]:
        sums = np.vstack([self._searched.floats(counts), self._reported.floats(count(self._reported))])
        found = []
        for (counted, gap, squares, _, rows, first, second), score in zip(
            sums.T.tolist(), self.reported_scores(counts)
        ):
            figures = Figures(size=round(rows), share=rows / self._rows, quality=score)
            if counted:
                error = max(0, squares / counted - (gap / counted) ** 2) ** 0.5 / max(1, counted - 1) ** 0.5
                interval = student_interval(gap / counted, error, counted, 0) if error else None
                figures = replace(figures, baseline=float(self._gap), interval=interval)
                figures = self._target.as_metric(
                    figures, **self._target.named(first / counted, second / counted)
                )
            found.append(figures)
        return found
