"""From a description's counts to the score that ranks it."""

import math

import numpy as np

from oocsd.options.query import Query
from oocsd.qualities.quality import Quality, keys
from oocsd.stats.critical import critical_value
from oocsd.targets.target import Objective

DISCOUNT = 0.8  # for each condition, which must so add a quarter to the evidence
_CUT_TOLERANCE = 7.35  # thresholds within this much evidence of the best form its 95% confidence set
_FAINT_CUT_TOLERANCE = 1.5  # less for a faint change, whose penalties already favour few and round cuts


class Scoring:
    """The quality itself."""

    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.quality: Quality = objective.quality  # the one whose bounds prune

    @property
    def floor(self) -> float:
        """What an improving description must beat."""
        return float(keys(self.quality.score(self.objective.whole))[0])

    def scores(
        self, counts: np.ndarray, length: int, penalties: np.ndarray | float, least: float
    ) -> np.ndarray:
        """For descriptions of one length. Scores under `least` may be given as lower still."""
        return self.quality.score(counts)

    def ceilings(self, bounds: np.ndarray, length: int) -> np.ndarray:
        """From bounds on the quality, those on the scores of descriptions of at least this length."""
        return bounds

    def quality_needed(self, score: float, length: int) -> float:
        """Under this quality, a description of at least this length stays under the score."""
        return score


class DriverScoring(Scoring):
    """(L - c) * 0.8^n for n conditions, where L is the evidence and c its critical value.

    Short of c, the score is just the negative L - c. That orders the candidates that could be chance.
    Given `levels`, L is the lesser of the evidence against the other rows and that against those.
    On a sample, L is an estimate for all rows, and c and the penalties are `inflation` times larger.
    """

    free_margin = 0.0  # so much of L - c is not discounted

    def __init__(
        self,
        objective: Objective,
        by_length: list[int],
        alpha: float,
        levels: np.ndarray | None = None,
        inflation: float = 1.0,
    ) -> None:
        super().__init__(objective)
        self.quality, self.levels = self._bounded(), levels
        self.free_margin, self._inflation = inflation * self.free_margin, inflation
        offered = [count for count in by_length if count]
        # Each length gets an equal part of alpha.
        self.hypotheses = [0, *(count * len(offered) * objective.claims_offered for count in offered)]
        critical = [inflation * critical_value(alpha, count) for count in self.hypotheses[1:]]
        self._critical = np.maximum.accumulate([0, *critical, 0]).tolist()

    @property
    def floor(self) -> float:
        return -1e300

    def scores(
        self, counts: np.ndarray, length: int, penalties: np.ndarray | float, least: float
    ) -> np.ndarray:
        return self._discounted(
            self._margins(counts, length, penalties, self.quality_needed(least, length)), length
        )

    def ceilings(self, bounds: np.ndarray, length: int) -> np.ndarray:
        margins = np.where(bounds > 0, bounds * (1 + 1e-10) - self._critical[length], -np.inf)
        return keys(self._discounted(margins, length))

    def quality_needed(self, score: float, length: int) -> float:
        margin = max(score, self.free_margin + (score - self.free_margin) / DISCOUNT**length)
        return (margin + self._critical[length]) * (1 - 1e-10)

    def evidence(self, counts: np.ndarray, against_rest: np.ndarray | None = None) -> np.ndarray:
        """L."""
        own = self.objective.evidence
        scores = own.score(counts) if against_rest is None else against_rest
        return (
            scores if self.levels is None else own.against(self.levels, counts, self.objective.whole, scores)
        )

    def by_evidence(self, evidence: float, length: int, score: float) -> float:
        """What becomes of a `score` if only this much evidence stands, penalties paid."""
        return float(self._discounted(np.array(evidence - self._critical[length]), length))

    def slack(self, counts: np.ndarray, length: int, score: float) -> float:
        """How far a score may fall, by moving a threshold, before the data can tell the difference."""
        return _CUT_TOLERANCE * DISCOUNT**length

    def allows(self, score: float) -> bool:
        """Whether a description may be a finding, should it pass the test against the other rows."""
        return self.levels is None or score > 0

    def _bounded(self) -> Quality:
        return self.objective.evidence

    def _discounted(self, margins: np.ndarray, length: int) -> np.ndarray:
        return np.minimum(margins, self.free_margin + (margins - self.free_margin) * DISCOUNT**length)

    def _margins(
        self, counts: np.ndarray, length: int, penalties: np.ndarray | float, least: float
    ) -> np.ndarray:
        """L - c, or minus infinity where L is 0 or under `least`."""
        evidence = self.objective.evidence.score_from(counts, least)
        places = np.flatnonzero((evidence > 0) & (evidence >= least))
        if self.levels is not None and len(places):
            evidence[places] = self.evidence(counts.take(places, axis=1), evidence[places])
            places = places[evidence[places] > 0]
        margins = np.full(len(evidence), -np.inf)
        usual = self._critical[length] / self._inflation
        critical = self.objective.critical_values(counts.take(places, axis=1), usual)
        margins[places] = evidence[places] - self._inflation * critical
        return margins - self._inflation * penalties


class ChangeScoring(DriverScoring):
    """For `diff`, whose conditions all pay penalties."""

    free_margin = 30.0  # changes are faint beside levels, and the penalties already favour short descriptions

    def slack(self, counts: np.ndarray, length: int, score: float) -> float:
        return super().slack(counts, length, score) if score > self.free_margin else _FAINT_CUT_TOLERANCE


class OppositeScoring(DriverScoring):
    """For subgroups at the other extreme, whose evidence is that of the rows outside them. It has no bounds."""

    def scores(
        self, counts: np.ndarray, length: int, penalties: np.ndarray | float, least: float
    ) -> np.ndarray:
        return super().scores(self.objective.whole - counts, length, penalties, least)


class OwnDriverScoring(DriverScoring):
    """The user's quality * 0.8^n, for descriptions whose evidence passes its critical value.

    Given `levels`, the quality shrinks as the evidence does, in its root, which goes with the lead.
    """

    def scores(
        self, counts: np.ndarray, length: int, penalties: np.ndarray | float, least: float
    ) -> np.ndarray:
        scores = self.quality.score(counts) * DISCOUNT**length
        places = np.flatnonzero(scores >= least) if least > 0 else np.arange(len(scores))
        own_penalties = penalties[places] if isinstance(penalties, np.ndarray) else penalties
        margins = self._margins(own := counts.take(places, axis=1), length, own_penalties, 0.0)
        if self.levels is not None and len(places):
            with np.errstate(invalid="ignore"):
                scores[places] *= np.sqrt(self.evidence(own) / self.objective.evidence.score(own))
        scores[places] = np.where(margins > 0, np.maximum(scores[places], 0), margins)
        return scores

    def ceilings(self, bounds: np.ndarray, length: int) -> np.ndarray:
        return keys(np.maximum(bounds * (1 + 1e-10), 0) * DISCOUNT**length)

    def quality_needed(self, score: float, length: int) -> float:
        return score / DISCOUNT**length * (1 - 1e-10) if score > 0 else -math.inf

    def by_evidence(self, evidence: float, length: int, score: float) -> float:
        return score if evidence > self._critical[length] else evidence - self._critical[length]

    def slack(self, counts: np.ndarray, length: int, score: float) -> float:
        """The same share of the score as the tolerance is of the evidence."""
        return abs(score) * _CUT_TOLERANCE / max(_CUT_TOLERANCE, self.evidence(counts[:, None])[0])

    def allows(self, score: float) -> bool:
        return score > 0

    def _bounded(self) -> Quality:
        return self.objective.quality


def scoring_for(
    query: Query, objective: Objective, by_length: list[int], levels: np.ndarray | None, inflation: float
) -> Scoring:
    """`by_length` has the descriptions of 1, 2, ... conditions."""
    if query.keep != "drivers":
        return Scoring(objective)
    kind = ChangeScoring if query.has_sides else OwnDriverScoring if has_own_quality(query) else DriverScoring
    return kind(objective, by_length, query.alpha, levels, inflation)


def has_own_quality(query: Query) -> bool:
    return query.quality is not None or query.size_exponent is not None
