"""The effects of the chosen columns' bands, and each column's share of what they explain."""

import math
from dataclasses import dataclass

import numpy as np

from oocsd.factors.bands import Bands
from oocsd.factors.design import Design, Outcomes

_MOST_STEPS = 12  # only a column that parts the classes outright takes so many
_SMOOTHING_STEPS = 3  # more change no held-out score
_FIRST_STRENGTH = 10.0  # of a penalty, in rows
_MOST_CHANGE = 1e3  # of a penalty's strength in one step, which keeps the equations well conditioned
_LONGEST_STEP = 4.0  # in log odds. From a rare class's base rate, Newton's first step would overshoot far
_SETTLED = 2.0  # a step that gains less evidence is lost in the noise
_SLOPE_PENALTY = 0.1  # of that on the bends: a steady rise is cheap, so that smoothing does not flatten it
_APART_PENALTY = 0.1  # on a band beside a scale, such as the missing cells, which may lie far off
_DIGITS = 7  # of the target's spread, or of a rate
_RIDGE = 1e-4  # it only settles which column carries the constant


@dataclass(frozen=True)
class Fit:
    base: float
    effects: list[list[float]]  # of each column's bands, about their mean over the rows
    adjusted: list[list[float]]  # the level if all rows were in that band, with the other columns as they are
    shares: list[float]


def fit_effects(design: Design, outcomes: Outcomes, is_logit: bool) -> Fit:
    model = _Model(design, outcomes, is_logit)
    terms, weights = design.terms(model.solve()), outcomes.weights
    scores, means = model.start + np.sum(terms, axis=0), np.array(terms) @ weights / weights.sum()
    effects = [model.effects[block] - mean for block, mean in zip(design.blocks, means)]
    base, terms = model.start + means.sum(), [term - mean for term, mean in zip(terms, means)]
    adjusted = [
        _mean_rates(scores - term, weights, own) if is_logit else base + own
        for term, own in zip(terms, effects)
    ]
    left = outcomes.squares(_rates(scores) if is_logit else scores)
    explained = max(0.0, 1 - outcomes.noise(left, model.freedom) / outcomes.noise(outcomes.total, 1))
    # The last digits depend on the order of the leaves, and no answer may.
    digits = _DIGITS - (0 if is_logit else math.floor(math.log10(outcomes.total / weights.sum()) / 2))
    return Fit(
        round(float(base), digits),
        [[round(value, digits) for value in own.tolist()] for own in effects],
        [[round(value, digits) for value in own.tolist()] for own in adjusted],
        np.round(explained * _parts(np.array(terms), outcomes), _DIGITS).tolist(),
    )


class _Model:
    """Penalised least squares, in Newton's steps if the scale is that of log odds."""

    def __init__(self, design: Design, outcomes: Outcomes, is_logit: bool) -> None:
        self._design, self._outcomes, self._is_logit, level = design, outcomes, is_logit, outcomes.level
        self.start, slope = (math.log(level / (1 - level)), level * (1 - level)) if is_logit else (level, 1.0)
        self.effects, self.freedom = np.zeros(design.blocks[-1].stop), 1.0
        self._noise = outcomes.noise(outcomes.total, 1) / slope
        self._penalties = list(map(_penalty, design.bands))
        self._strengths = np.full(
            len(design.bands), _FIRST_STRENGTH * slope * outcomes.weights.sum() / outcomes.rows.sum()
        )

    def solve(self) -> np.ndarray:
        pairs, sums = self._equations()
        for step in range(_MOST_STEPS):
            system = pairs.copy()
            for block, penalty, strength in zip(self._design.blocks, self._penalties, self._strengths):
                system[block, block] += strength * penalty
            inverse = np.linalg.inv(system) if step < _SMOOTHING_STEPS else None
            move = (np.linalg.solve(system, sums) if inverse is None else inverse @ sums) - self.effects
            self.effects += move / max(1, np.abs(move).max() / _LONGEST_STEP if self._is_logit else 1)
            if inverse is not None:
                self._smooth(pairs, sums, inverse)
            elif not self._is_logit or move @ system @ move < _SETTLED * self._noise:
                break
            pairs, sums = self._equations() if self._is_logit else (pairs, sums)
        return self.effects

    def _equations(self) -> tuple[np.ndarray, np.ndarray]:
        """For the next effects, but for the penalties."""
        outcomes, weights = self._outcomes, self._outcomes.weights
        fitted = (
            _rates(self.start + np.sum(self._design.terms(self.effects), axis=0))
            if self._is_logit
            else self.start
        )
        slopes = weights * fitted * (1 - fitted) if self._is_logit else weights
        pairs, sums = self._design.normal_equations(slopes, outcomes.rows * outcomes.y - weights * fitted)
        return pairs, sums + pairs @ self.effects

    def _smooth(self, pairs: np.ndarray, sums: np.ndarray, inverse: np.ndarray) -> None:
        """Fellner and Schall's update: each penalty goes towards the strength that makes the data likeliest."""
        effects, self.freedom = self.effects, float((inverse * pairs).sum())
        if not self._is_logit:
            self._noise = self._outcomes.noise(
                self._outcomes.total - effects @ (2 * sums - pairs @ effects), self.freedom
            )
        for column, (block, penalty) in enumerate(zip(self._design.blocks, self._penalties)):
            strength, has_free_level = self._strengths[column], self._design.bands[column].on_scale > 0
            freedom = max(
                0.5, len(penalty) - has_free_level - strength * (inverse[block, block] * penalty).sum()
            )
            roughness = effects[block] @ penalty @ effects[block]
            self._strengths[column] = min(
                _MOST_CHANGE * strength, self._noise * freedom / max(roughness, 1e-300)
            )


def _penalty(bands: Bands) -> np.ndarray:
    """On the bends of a scale, and on each other band's distance from 0."""
    scale, penalty = bands.on_scale, np.eye(len(bands)) * (_APART_PENALTY if bands.on_scale > 1 else 1)
    if scale > 1:
        steps = np.diff(np.eye(scale), axis=0)
        mean_step = steps.sum(axis=0)
        penalty[:scale, :scale] = steps.T @ steps - (1 - _SLOPE_PENALTY) * np.outer(mean_step, mean_step) / (
            scale - 1
        )
    return penalty + _RIDGE * np.eye(len(bands))


def _rates(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))


def _mean_rates(others: np.ndarray, weights: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """With each effect added to the log odds of the `others`, which are pooled by the eighth."""
    pools = ((others - others.min()) * 8).astype(np.intp)
    sizes, sums = np.bincount(pools, weights), np.bincount(pools, weights * others)
    return _rates(effects[:, None] + sums[sizes > 0] / sizes[sizes > 0]) @ sizes[sizes > 0] / sizes.sum()


def _parts(terms: np.ndarray, outcomes: Outcomes) -> np.ndarray:
    """Each term's gain, averaged over all orders of entry (Lindeman, Merenda and Gold). They add up to 1."""
    count = len(terms)
    pairs, sums = (terms * outcomes.weights) @ terms.T, terms @ (outcomes.rows * outcomes.y)
    ridge = 1e-9 * pairs.trace() * np.eye(count)
    sets = np.arange(1 << count)
    holds = sets[:, None] >> np.arange(count) & 1
    solved = np.linalg.solve(pairs * holds[:, None] * holds[:, :, None] + ridge, (sums * holds)[:, :, None])
    explained = (solved[:, :, 0] * sums).sum(axis=1)
    orders = np.array([1 / math.comb(count - 1, size) for size in range(count)] + [0])[holds.sum(axis=1)]
    gains = np.array([orders @ (explained[sets | 1 << one] - explained) for one in range(count)])
    return gains / gains.sum()
