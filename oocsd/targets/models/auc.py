"""The area under the ROC curve, from each class's rows in bins of the score. Pairs in one bin count as ties."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from oocsd.options.query import Query
from oocsd.results.findings import Figures
from oocsd.stats.intervals import rate_interval
from oocsd.stats.sketch import sketch_values
from oocsd.targets.classes import ClassTarget
from oocsd.targets.contrasts import Contrast, nan_allowed, ranked_by_evidence
from oocsd.targets.lanes import ByClass
from oocsd.targets.models.model_target import ModelTarget
from oocsd.targets.probe import Probe
from oocsd.targets.target import Count, Objective, Scan
from oocsd.targets.totals import Totals

BINS = 256  # for figures and tests
BANDS = 16  # of neighbouring bins, for the search

_DOUBT = 20  # so many rows of each class are assumed to vary as much as any could


@dataclass(frozen=True, kw_only=True)
class AucTarget(ModelTarget):
    """A leaf's first level is twice its bin, plus 1 if it is positive."""

    metrics: ClassVar[tuple[str, ...]] = ("auc",)
    is_by_class: ClassVar[bool] = True

    cuts: tuple[float, ...] = ()

    @classmethod
    def from_probe(cls, probe: Probe) -> Self:
        """Each class gives half of the cuts, so that a rare one's scores are told apart too."""
        target = super().from_probe(probe)
        judge = target.judge
        cuts = set[float]()
        for side in (0, 1):
            batches = map(judge.by_model, probe.cells(judge.classes))
            sketch = sketch_values(
                [judge.numbers(cells)[judge.observed(truth) == side]] for truth, cells in batches
            )
            if len(sketch.counts):
                cuts.update(sketch.quantile(step / (BINS // 2)) for step in range(1, BINS // 2))
        return replace(target, cuts=tuple(sorted(cuts)))

    @property
    def first_level_codes(self) -> int:
        return 2 * len(self.cuts) + 2

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        truth, cells = self.judge.by_model(columns)
        codes = 2 * np.searchsorted(self.cuts, self.judge.numbers(cells)) + (self.judge.observed(truth) > 0)
        yield codes, np.ones((1, len(codes)), np.int64)

    totals = ClassTarget.totals

    def has_level(self, totals: Totals) -> bool:
        return any(totals.sums[::2]) and any(totals.sums[1::2])

    def by_bin(self, totals: Totals) -> np.ndarray:
        """`[code, 1]`."""
        return np.pad(totals.sums, (0, self.first_level_codes - len(totals.sums)))[:, None]

    def levels(self, totals: Totals) -> dict[str, float]:
        return dict.fromkeys(("mean", "value"), float(_area(self.by_bin(totals))[0]))

    def with_quality(self, query: Query) -> Query:
        return ranked_by_evidence(query, "--metric auc")

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return _AucObjective(self, totals, query.sign)


class _AucObjective(Contrast):
    def __init__(self, target: AucTarget, totals: Totals, sign: int) -> None:
        self.sign, codes = sign, np.arange(target.first_level_codes)
        bands = codes // 2 * min(BANDS, len(codes) // 2) // (len(codes) // 2)
        self._target, self._by_bin, self._fine_whole = target, ByClass(codes), target.by_bin(totals)
        self.measure = ByClass(2 * bands + codes % 2)
        self.whole = np.bincount(2 * bands + codes % 2, self._fine_whole[:, 0]).astype(np.int64)[:, None]

    def sizes(self, counts: np.ndarray) -> np.ndarray:
        return counts.sum(axis=0)

    def plain_levels(self, counts: np.ndarray, label: str | None) -> np.ndarray:
        return _area(counts)

    def z(self, counts: np.ndarray) -> np.ndarray:
        return _z(counts, self.whole - counts)

    def tested_z(self, count: Count, counts: np.ndarray) -> np.ndarray:
        fine = count(self._by_bin)
        return _z(fine, self._fine_whole - fine)

    def variance_between(self, counts: np.ndarray) -> np.ndarray:
        """Of each row's placement among the table's rows of the other class."""
        residuals = np.empty(len(self.whole))
        residuals[::2], residuals[1::2] = (own[:, 0] - _area(self.whole) for own in _placements(self.whole))
        return (residuals @ counts) ** 2 / self.sizes(counts) / (residuals**2 @ self.whole)

    def figures(self, count: Count, counts: np.ndarray) -> list[Figures]:
        fine, [baseline] = count(self._by_bin), _area(self._fine_whole).tolist()
        areas, pairs = _area(fine).tolist(), _effective_pairs(fine).tolist()
        found, scores = super().figures(count, fine), self.reported_scores(counts)
        for place, (area, size) in enumerate(zip(areas, pairs)):
            if not np.isnan(area):
                interval = rate_interval(area * size, size)
                found[place] = replace(found[place], mean=area, baseline=baseline, interval=interval)
        return [self._target.as_metric(figures, quality=score) for figures, score in zip(found, scores)]


def _placements(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the negatives and the positives of each bin: the share of the other class that they are rightly ranked by."""
    negatives, positives = (own / own.sum(axis=0) for own in (counts[::2], counts[1::2]))
    return 1 - positives.cumsum(axis=0) + positives / 2, negatives.cumsum(axis=0) - negatives / 2


@nan_allowed
def _area(counts: np.ndarray) -> np.ndarray:
    negatives, positives = counts[::2].astype(float), counts[1::2]
    pairs = negatives.sum(axis=0) * positives.sum(axis=0)
    return (positives * (negatives.cumsum(axis=0) - negatives / 2)).sum(axis=0) / pairs


def _effective_pairs(counts: np.ndarray) -> np.ndarray:
    """So many independent pairs would give as precise an area, by DeLong's variance."""
    area, inverse = _area(counts), 0.0
    for own, placements in zip((counts[::2], counts[1::2]), _placements(counts)):
        rows = own.sum(axis=0)
        spread = np.nan_to_num((own * (placements - area) ** 2).sum(axis=0) / (area * (1 - area)), posinf=0)
        inverse = inverse + (np.where(spread > 0, spread, rows) + _DOUBT) / (rows + _DOUBT) / rows
    return 1 / np.asarray(inverse)


def _z(own: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """From the G statistic of their effective pairs, which unlike a difference holds for few of them."""
    areas, pairs = (np.array([of(own), of(rest)]) for of in (_area, _effective_pairs))
    pooled, half = (areas * pairs).sum(axis=0) / pairs.sum(axis=0), 0.0
    for share, expected in ((areas, pooled), (1 - areas, 1 - pooled)):
        half += (pairs * np.where(share > 0, share * np.log(share / expected), 0)).sum(axis=0)
    return np.sign(areas[0] - areas[1]) * np.sqrt(2 * np.maximum(half, 0))
