"""How far the rates of some rows vary by themselves, beyond their trials' chance and all that their columns explain."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from oocsd.stats.normal import log_chi_squared_tail, log_normal_tail

LEAST_ROWS = 20  # with fewer, a row's own rate cannot be told from what its labels do
_LEAST_FREEDOM = 10  # likewise, once columns have been fitted
_CROSSED_COLUMNS = 7  # the strongest; they give 21 pairs and 35 triples
# Of one row's residual, in deciding whether there is any. A lone odd row is then a finding.
_MOST_SQUARE = 9.0
_CLEAR = math.log(0.01)
_SWEEPS = 6


def estimate_dispersion(
    successes: np.ndarray, trials: np.ndarray, columns: Sequence[np.ndarray]
) -> tuple[float, float, float] | None:
    """Williams' correlation within a row, its degrees of freedom, and the rows' skew. None if too few rows can tell.

    `columns` give each row a small code. Those that matter, alone or crossed, join a logistic model one at a time.
    """
    if len(trials) < LEAST_ROWS or not 0 < successes.sum() < trials.sum():
        return None
    model = _Model(successes, trials)
    while model.is_dispersed() and (term := model.best_term(columns)):
        model.add(*term)
        if model.freedom < _LEAST_FREEDOM:
            return None
    return (
        (model.correlation, model.freedom, model.skew())
        if model.is_dispersed()
        else (0.0, model.freedom, 0.0)
    )


class _Model:
    def __init__(self, successes: np.ndarray, trials: np.ndarray) -> None:
        self._rates, self._trials, level = successes / trials, trials, successes.sum() / trials.sum()
        self._logits = np.full(len(trials), math.log(level / (1 - level)))
        self._terms: dict[frozenset[int], np.ndarray] = {}
        self._costs: dict[frozenset[int], int] = {}  # the freedom that each term took
        self.freedom, self.correlation = len(trials), 0.0
        self.add(frozenset(), np.zeros(len(trials), np.intp))

    def add(self, places: frozenset[int], codes: np.ndarray) -> None:
        self._costs[places], self._terms[places] = self._cost(places, codes), codes
        self.freedom -= self._costs[places]
        for _ in range(_SWEEPS):
            for own in self._terms.values():
                scores, information = self._sums(own)
                self._logits += np.clip(scores / information, -2, 2)[own]
                self._logits = self._logits.clip(-12, 12)
            self._settle_correlation()

    def is_dispersed(self) -> bool:
        squares = np.minimum(self._trials * self._squares(), _MOST_SQUARE)
        return self.correlation > 0 and log_chi_squared_tail(float(squares.sum()), self.freedom) < _CLEAR

    def best_term(self, columns: Sequence[np.ndarray]) -> tuple[frozenset[int], np.ndarray] | None:
        """The most significant, if it is so after a correction for all. Single columns go first."""
        singles = {frozenset([place]): codes for place, codes in enumerate(columns)}
        log_p = {places: self._log_p(places, codes) for places, codes in singles.items()}
        by_strength = sorted(singles, key=lambda places: (places not in self._terms, log_p[places]))
        strongest = [place for [place] in by_strength[:_CROSSED_COLUMNS]]
        for size in (1, 2, 3):
            terms = singles if size == 1 else dict(_crossed(columns, strongest, size))
            log_p = {places: self._log_p(places, codes) for places, codes in terms.items()}
            if terms and log_p[best := min(terms, key=log_p.__getitem__)] + math.log(len(terms)) < _CLEAR:
                return best, terms[best]
        return None

    def skew(self) -> float:
        """Of the deviance residuals, in which the evidence is measured. A third of the skewness is about Tukey's g."""
        fitted, rates = self._fitted(), self._rates
        with np.errstate(all="ignore"):
            parts = [
                np.nan_to_num(seen * np.log(seen / due))
                for seen, due in ((rates, fitted), (1 - rates, 1 - fitted))
            ]
        residuals = np.sign(rates - fitted) * np.sqrt(np.maximum(2 * sum(parts), 0) * self._weights())
        residuals -= residuals.mean()
        return abs(float(np.mean(residuals**3) / np.mean(residuals**2) ** 1.5)) / 3

    def _log_p(self, places: frozenset[int], codes: np.ndarray) -> float:
        """Of its F test, by Paulson's approximation."""
        cost = self._cost(places, codes)
        if places in self._terms or not 0 < cost < self.freedom:
            return 0.0
        scores, information = self._sums(codes)
        gain, total = float((scores**2 / information).sum()), float(self._weights() @ self._squares())
        ratio = (gain / cost / max(total - gain, 1e-9 * total) * (self.freedom - cost)) ** (1 / 3)
        own, left = 2 / (9 * cost), 2 / (9 * (self.freedom - cost))
        z = ((1 - left) * ratio - (1 - own)) / math.sqrt(own + left * ratio**2)
        return log_normal_tail(z * z) if z > 0 else 0.0

    def _cost(self, places: frozenset[int], codes: np.ndarray) -> int:
        return max(
            0, int(codes.max()) + 1 - sum(cost for other, cost in self._costs.items() if other < places)
        )

    def _settle_correlation(self) -> None:
        """So that the weighted squares add up to the freedom (Paule and Mandel)."""
        squares, low, high = self._squares(), 1e-12, 1.0
        for _ in range(16):
            self.correlation = math.sqrt(low * high)
            is_over = self._weights() @ squares > self.freedom
            low, high = (self.correlation, high) if is_over else (low, self.correlation)
        self.correlation *= low > 1e-12

    def _sums(self, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fitted, weights = self._fitted(), self._weights()
        return np.bincount(codes, weights * (self._rates - fitted)), np.bincount(
            codes, weights * fitted * (1 - fitted)
        )

    def _fitted(self) -> np.ndarray:
        return 1 / (1 + np.exp(-self._logits))

    def _squares(self) -> np.ndarray:
        fitted = self._fitted()
        return (self._rates - fitted) ** 2 / (fitted * (1 - fitted))

    def _weights(self) -> np.ndarray:
        return self._trials / (1 + self.correlation * (self._trials - 1))


def _crossed(
    columns: Sequence[np.ndarray], places: Sequence[int], size: int
) -> Iterator[tuple[frozenset[int], np.ndarray]]:
    for own in combinations(places, size):
        codes = sum(columns[place] << 16 * step for step, place in enumerate(own))
        yield frozenset(own), np.unique(codes, return_inverse=True)[1]
