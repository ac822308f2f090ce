"""L, the likelihood ratio statistic of a subgroup against the other rows, in the direction sought."""

from abc import abstractmethod
from collections.abc import Iterable

import numpy as np

from oocsd.qualities.mean import Mean
from oocsd.qualities.quality import AmountQuality, Amounts, BoundLimits, ClassQuality, Quality

_NEARLY_ALL = 0.99  # of the variance; past this, L grows in a straight line and not to infinity
_SIGNS = np.array([[-1.0], [1.0], [1.0], [-1.0]])


class Evidence(Quality):
    name = "evidence"
    has_bound = True  # without one, a full search would count every description

    def score(self, counts: np.ndarray) -> np.ndarray:
        return self.score_from(counts, 0.0)

    @abstractmethod
    def score_from(self, counts: np.ndarray, least: float) -> np.ndarray:
        """Those under `least` may be given as 0."""

    @abstractmethod
    def heights(self, counts: np.ndarray) -> np.ndarray:
        """`[claim, subgroup]`: the level for each class or direction on offer, negated where it is sought low."""

    def leading_claims(self, counts: np.ndarray) -> np.ndarray:
        """For each subgroup, the claim that gives its score."""
        return np.zeros(counts.shape[1], int)

    @property
    def class_rows(self) -> dict[int, float]:
        """By claim, for the classes that are sought and vary."""
        return {}

    def against(
        self, levels: np.ndarray, counts: np.ndarray, whole: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """The lesser of its `scores` and the evidence that each subgroup is above a fixed level, one for each claim."""
        claims = self.leading_claims(counts)
        own, rest = (np.choose(claims, self.heights(one)) for one in (counts, whole - counts))
        with np.errstate(all="ignore"):
            # L is a z^2, which grows as the product of the leads over the rest and over all of these rows.
            share = (
                np.maximum(own - levels[claims], 0) ** 2
                / (own - rest)
                / (own - self.heights(whole)[claims, 0])
            )
        return scores * np.minimum(np.nan_to_num(np.abs(share)), 1)

    @abstractmethod
    def excess(self, counts: np.ndarray) -> np.ndarray:
        """How much of the target a subgroup has, beyond what the level of the other rows would give it."""

    @abstractmethod
    def explained_by_each(self, counts: np.ndarray) -> np.ndarray:
        """The share of the target's variance that lies in the distance of each group's level from the table's."""

    def explained(self, counts: np.ndarray) -> float:
        """The share that lies between these groups, which hold each row once."""
        return min(1.0, float(self.explained_by_each(counts).sum()))


class ClassEvidence(Evidence, ClassQuality):
    """The G statistic of a class against all others. Of the `sought` classes, the one with the most."""

    def __init__(self, totals: np.ndarray, sought: Iterable[int]) -> None:
        super().__init__(totals)
        self._sought = [lane for lane in sought if 0 < totals[lane] < totals.sum()]
        self.is_bound_by_positives = len(totals) == 2 and 1 not in self._sought

    def score_from(self, counts: np.ndarray, least: float) -> np.ndarray:
        scores, n = np.zeros(counts.shape[1]), counts.sum(axis=0, dtype=float)
        for lane in self._sought:
            m, p0 = counts[lane], self.totals[lane] / self.rows
            excess, needed = m - n * p0, max(least, 0) * p0 * (1 - p0) / self.rows
            # G is at most twice Pearson's statistic, which needs no logarithms.
            places = np.flatnonzero(excess * np.abs(excess) > n * (self.rows - n) * (needed / 2.001))
            if len(places):
                scores[places] = np.maximum(scores[places], self._g(lane, m[places], n[places]))
        return scores

    def heights(self, counts: np.ndarray) -> np.ndarray:
        return counts / np.maximum(counts.sum(axis=0), 1)

    @property
    def class_rows(self) -> dict[int, float]:
        return {lane: self.totals[lane] for lane in self._sought}

    def against(
        self, levels: np.ndarray, counts: np.ndarray, whole: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        claims, n = self.leading_claims(counts), counts.sum(axis=0)
        m, expected = counts[claims, np.arange(len(n))], n * levels[claims]
        with np.errstate(all="ignore"):
            cells = ((m, expected), (n - m, n - expected))
            g = 2 * sum(np.where(seen > 0, seen * np.log(seen / due), 0) for seen, due in cells)
        return np.minimum(scores, np.where(m > expected, g, 0))

    def leading_claims(self, counts: np.ndarray) -> np.ndarray:
        if len(self._sought) == 1:
            return np.full(counts.shape[1], self._sought[0])
        scores = np.full(counts.shape, -1.0)
        for lane in self._sought:
            scores[lane] = self._g(lane, counts[lane], counts.sum(axis=0))
        return scores.argmax(axis=0)

    def bound(self, counts: np.ndarray) -> np.ndarray:
        """G is convex, and the best corner is the one class alone."""
        bounds = np.zeros(counts.shape[1])
        for lane in self._sought:
            np.maximum(bounds, self._g(lane, counts[lane], counts[lane]), out=bounds)
        return bounds * (1 + 1e-12)

    def estimate(self, name: str, counts: np.ndarray, limits: BoundLimits) -> np.ndarray:
        """As for `ps`, whose `classic` bound takes every row as of the class."""
        return self.bound(
            np.minimum(counts.sum(axis=0), self.totals[:, None]) if name == "classic" else counts
        )

    def excess(self, counts: np.ndarray) -> np.ndarray:
        lanes, n = self.leading_claims(counts), counts.sum(axis=0)
        m = np.take_along_axis(counts, lanes[None], axis=0)[0]
        return m - n * (self.totals[lanes] - m) / np.maximum(self.rows - n, 1)

    def explained_by_each(self, counts: np.ndarray) -> np.ndarray:
        n, p0 = counts.sum(axis=0), self.totals[:, None] / self.rows
        between = ((counts - n * p0) ** 2 / np.maximum(n, 1)).sum(axis=0)
        return between / (self.rows * (p0 * (1 - p0)).sum()) if self._sought else 0 * between

    def _g(self, lane: int, m: np.ndarray, n: np.ndarray) -> np.ndarray:
        """2 * sum of observed * log(observed / expected) over the four cells, or 0 if the class is not in excess."""
        total, others = self.totals[lane], self.rows - self.totals[lane]
        excess = (m * self.rows - n * total) / self.rows
        observed = np.array([m, n - m, total - m, others - n + m], float)
        # The expected count is the observed one less its part of the excess.
        shortfalls = _SIGNS * np.maximum(excess, 0) / np.where(observed > 0, observed, np.inf)
        return 2 * np.maximum(-(observed * np.log1p(shortfalls)).sum(axis=0), 0)


class AmountEvidence(Evidence, AmountQuality):
    """-N log(1 - R^2), for the share R^2 of the variance that lies between the subgroup and the other rows."""

    EXPONENT = 0.5  # that of the potentials which its bound needs

    def __init__(self, amounts: Amounts) -> None:
        super().__init__(amounts, self.EXPONENT)
        self._rows, self._weight = float(amounts.whole[0, 0]), float(amounts.weights(amounts.whole)[0])

    def score_from(self, counts: np.ndarray, least: float) -> np.ndarray:
        weights = self.amounts.weights(counts)
        z_squared = self._z_squared(weights * np.maximum(self.amounts.residuals(counts), 0) ** 2, weights)
        return self.from_z_squared(np.where(counts[0] < self._rows, np.nan_to_num(z_squared, posinf=0), 0))

    def bound(self, counts: np.ndarray) -> np.ndarray:
        """No subset has more weight, nor a larger weight * residual^2 than the bound of `mean` allows."""
        squares = Mean(self.amounts, self.EXPONENT).bound(counts) ** 2
        return self.from_z_squared(self._z_squared(squares, self.amounts.weights(counts))) * (1 + 1e-12)

    def heights(self, counts: np.ndarray) -> np.ndarray:
        return self.amounts.height + self.amounts.residuals(counts)[None]

    def from_z_squared(self, z_squared: np.ndarray) -> np.ndarray:
        """z is the subgroup's sum of residuals, in standard deviations of a random set's."""
        share = z_squared / self._rows
        beyond = np.maximum(share - _NEARLY_ALL, 0) / (1 - _NEARLY_ALL)
        return self._rows * (beyond - np.log1p(-np.minimum(share, _NEARLY_ALL)))

    def excess(self, counts: np.ndarray) -> np.ndarray:
        weights = self.amounts.weights(counts)
        return weights * self.amounts.residuals(counts) / np.maximum(1 - weights / self._weight, 1e-12)

    def explained_by_each(self, counts: np.ndarray) -> np.ndarray:
        squares = self.amounts.weights(counts) * self.amounts.residuals(counts) ** 2
        return self._z_squared(squares, np.zeros(len(squares))) / self._rows

    def _z_squared(self, squares: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if not self.amounts.spread:
            return np.zeros(len(squares))
        others = np.maximum(1 - weights / self._weight, 0)
        with np.errstate(divide="ignore"):
            return np.divide(
                squares / self.amounts.spread * self._weight,
                others,
                out=np.zeros(len(squares)),
                where=squares > 0,
            )
