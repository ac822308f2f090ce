"""Objectives whose evidence is the square of a z statistic. That has no bound, so they are searched by a beam."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from oocsd.errors import UsageError
from oocsd.options.query import Query
from oocsd.qualities.evidence import Evidence
from oocsd.results.findings import Figures
from oocsd.stats.normal import log_normal_tail
from oocsd.targets.float_sums import FloatSums, LeafValues, masses_of
from oocsd.targets.target import Assessment, Count, Objective, Scan

_CHUNK = 1 << 12  # subgroups; the many arrays behind a z then stay in the cache

# For arithmetic on subgroups that may be empty, whose figures are then NaN.
nan_allowed = np.errstate(all="ignore")


class Contrast(Objective, Evidence):
    """It is its own evidence and quality."""

    target = "amounts"
    has_bound = False
    sign: int = 0  # of the z that is sought; 0 for either

    @abstractmethod
    def z(self, counts: np.ndarray) -> np.ndarray:
        """A subgroup's lead, in standard errors. It may be NaN where there is none."""

    @abstractmethod
    def variance_between(self, counts: np.ndarray) -> np.ndarray:
        """As `explained_by_each`, but it may be NaN."""

    def figures(self, count: Count, counts: np.ndarray) -> list[Figures]:
        return [Figures(size=size, share=size / self.all_rows) for size in self.sizes(counts).tolist()]

    def tested_z(self, count: Count, counts: np.ndarray) -> np.ndarray:
        """The search may do with a rougher one."""
        return self.z(counts)

    @property
    def evidence(self) -> Evidence:
        return self

    quality = evidence

    def score_from(self, counts: np.ndarray, least: float) -> np.ndarray:
        z = self.sure_z(counts)
        return np.square(np.maximum(self.sign * z, 0) if self.sign else z)

    @nan_allowed
    def heights(self, counts: np.ndarray) -> np.ndarray:
        return np.outer([self.sign] if self.sign else [1, -1], self.plain_levels(counts, None))

    def leading_claims(self, counts: np.ndarray) -> np.ndarray:
        return super().leading_claims(counts) if self.sign else (self.sure_z(counts) < 0).astype(int)

    def excess(self, counts: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.abs(self.leads(counts, self.whole, None)) * self.sizes(counts))

    @nan_allowed
    def explained_by_each(self, counts: np.ndarray) -> np.ndarray:
        return _finite(self.variance_between(counts))

    def levels(self, counts: np.ndarray) -> np.ndarray:
        return (self.sign or 1) * np.nan_to_num(self.leads(counts, self.whole, None))

    def claims(self, counts: np.ndarray) -> Sequence[Figures]:
        signs = [] if self.sign else np.sign(self.sure_z(counts)).tolist()
        return [Figures(size=0, share=0, mean=sign, baseline=0) for sign in signs]

    @nan_allowed
    def assess(
        self,
        count: Count,
        counts: np.ndarray | None = None,
        claims: Sequence[Figures] = (),
        hypotheses: Iterable[int] = (),
    ) -> list[Assessment]:
        counts = count(self.measure) if counts is None else counts
        z, tails = _finite(self.tested_z(count, counts)), 1 if self.sign or claims else 2
        signs = self.sign or ([-1 if claim.is_low else 1 for claim in claims] if claims else np.sign(z))
        return [
            Assessment(figures, min(0.0, log_normal_tail(own**2) + np.log(tails)) if own > 0 else 0.0)
            for figures, own in zip(self.figures(count, counts), (z * signs).tolist())
        ]

    @nan_allowed
    def sure_z(self, counts: np.ndarray) -> np.ndarray:
        """0 where there is none."""
        parts = [self.z(counts[:, start : start + _CHUNK]) for start in range(0, counts.shape[1], _CHUNK)]
        return _finite(np.concatenate([np.empty(0), *parts]))


class ContrastOfSums(Contrast):
    """Its lanes are sums of `terms`. The first of those counts the rows that bear on the level."""

    measure: FloatSums

    def __init__(self, leaf_values: LeafValues, terms: Sequence[str], scan: Scan) -> None:
        self.measure = FloatSums(leaf_values, masses_of(leaf_values, terms, scan()))
        by_segment = [np.array(self.measure.of_leaves(stats), np.int64).sum(axis=1) for stats in scan()]
        self.whole = np.sum(by_segment, axis=0)[:, None]

    def sizes(self, counts: np.ndarray) -> np.ndarray:
        return np.rint(self.measure.floats(counts)[0]).astype(np.int64)


def ranked_by_evidence(query: Query, metric: str) -> Query:
    if query.quality is not None or query.size_exponent is not None:
        raise UsageError(f"{metric} is ranked by its evidence, and takes no --quality or --size-exponent")
    return query.ranked_by(Contrast)


def _finite(values: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(values), values, 0)
