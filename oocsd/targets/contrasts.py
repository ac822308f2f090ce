"""Objectives whose evidence is the square of a z statistic. That has no bound, so they are searched by a beam."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from oocsd.qualities.evidence import Evidence
from oocsd.qualities.quality import Quality
from oocsd.results.findings import Figures
from oocsd.stats.normal import log_normal_tail
from oocsd.targets.target import Assessment, Count, Objective

_CHUNK = 1 << 12  # subgroups; the many arrays behind a z then stay in the cache


class Contrast(Objective):
    sign: int = 0  # of the z that is sought; 0 for either

    @abstractmethod
    def z(self, counts: np.ndarray) -> np.ndarray:
        """A subgroup's lead, in standard errors. It may be NaN where there is none."""

    @abstractmethod
    def explained_by_each(self, counts: np.ndarray) -> np.ndarray:
        """As `Evidence` has it."""

    def figures(self, count: Count, counts: np.ndarray) -> list[Figures]:
        return [Figures(size=size, share=size / self.all_rows) for size in self.sizes(counts).tolist()]

    def excess(self, counts: np.ndarray) -> np.ndarray:
        return np.nan_to_num(np.abs(self.leads(counts, self.whole, None)) * self.sizes(counts))

    @cached_property
    def evidence(self) -> Evidence:
        return ZEvidence(self)

    @property
    def quality(self) -> Quality:  # type: ignore[override]
        return self.evidence

    def levels(self, counts: np.ndarray) -> np.ndarray:
        return (self.sign or 1) * np.nan_to_num(self.leads(counts, self.whole, None))

    def claims(self, counts: np.ndarray) -> Sequence[Figures]:
        if self.sign:
            return ()
        return [
            Figures(size=0, share=0, mean=sign, baseline=0) for sign in np.sign(self.sure_z(counts)).tolist()
        ]

    def assess(
        self,
        count: Count,
        counts: np.ndarray | None = None,
        claims: Sequence[Figures] = (),
        hypotheses: Iterable[int] = (),
    ) -> list[Assessment]:
        counts = count(self.measure) if counts is None else counts
        z, tails = self.tested_z(count, counts), 1 if self.sign or claims else 2
        signs = self.sign or ([-1 if claim.is_low else 1 for claim in claims] if claims else np.sign(z))
        return [
            Assessment(figures, min(0.0, log_normal_tail(own**2) + np.log(tails)) if own > 0 else 0.0)
            for figures, own in zip(self.figures(count, counts), (z * signs).tolist())
        ]

    def tested_z(self, count: Count, counts: np.ndarray) -> np.ndarray:
        """The search may do with a rougher one."""
        return self.sure_z(counts)

    def sure_z(self, counts: np.ndarray) -> np.ndarray:
        """0 where there is none."""
        with np.errstate(all="ignore"):
            parts = [self.z(counts[:, start : start + _CHUNK]) for start in range(0, counts.shape[1], _CHUNK)]
        z = np.concatenate([np.empty(0), *parts])
        return np.where(np.isfinite(z), z, 0)


class ZEvidence(Evidence):
    target = "amounts"
    has_bound = False

    def __init__(self, contrast: Contrast) -> None:
        self._contrast = contrast

    def score_from(self, counts: np.ndarray, least: float) -> np.ndarray:
        z, sign = self._contrast.sure_z(counts), self._contrast.sign
        return np.square(np.maximum(sign * z, 0) if sign else z)

    def excess(self, counts: np.ndarray) -> np.ndarray:
        return self._contrast.excess(counts)

    def explained_by_each(self, counts: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.nan_to_num(self._contrast.explained_by_each(counts), posinf=0)
