"""Which estimate to use: the one asked for, or the one that costs least for what it saves."""

import time
from dataclasses import dataclass

import numpy as np

from oocsd.counting.meter import Meter
from oocsd.qualities.quality import BoundLimits, Quality

_TRIAL_NODES = 96  # which tell the share of survivors to about a twentieth
_TRIAL_SHARE = 0.03  # of the search's time
_PETTY_SECONDS = 0.002  # a batch's bounds may always take so long
_STEP_SECONDS = 2e-8  # of the search among the corners, as measured
_STEP_BUDGETS = (256, 1_000_000)  # with fewer steps it is no better than oe^1, and with more a stop must wait
# Estimates are kept and checked again as the threshold rises, so a tighter one prunes more than a trial
# can show. It is therefore preferred wherever it costs at most this share more.
_MARGIN = 0.05


@dataclass(frozen=True)
class EstimateTrial:
    estimate: str
    seconds: float  # for one bound
    survivors: float  # the share of nodes that it fails to prune


@dataclass(frozen=True)
class EstimateChoice:
    depth: int
    estimate: str
    step_budget: int
    expansion_seconds: float  # what it is expected to cost if a node is not pruned
    trials: list[EstimateTrial]


class Estimator:
    """Bounds batches of nodes, and charges the meter for it."""

    def __init__(
        self, estimate: str, quality: Quality, meter: Meter, stop: np.ndarray, history: list[EstimateChoice]
    ) -> None:
        """`history` gets the first choice at each depth, and each change of mind."""
        self._offered = quality.estimates if estimate == "auto" else (estimate,)
        self.is_adaptive = len(self._offered) > 1
        self._quality, self._meter, self._stop, self._history = quality, meter, stop, history
        self._choices: dict[int, EstimateChoice] = {}
        self._next_trial = 0.0
        self._uses = dict.fromkeys(reversed(self._offered), 0)

    @property
    def name(self) -> str:
        """The estimate that bounded the most nodes."""
        return max(self._uses, key=lambda name: self._uses[name])

    def bound(self, counts: np.ndarray, cutoff: float, depth: int, expansion_seconds: float) -> np.ndarray:
        started, name, limits = time.perf_counter(), self._offered[0], BoundLimits(cutoff, stop=self._stop)
        if name == "none" or not counts.shape[1]:
            return np.full(counts.shape[1], np.inf)
        if self.is_adaptive:
            if depth not in self._choices or started >= self._next_trial:
                self._choose(counts, cutoff, depth, expansion_seconds)
                self._next_trial = (
                    max(started, self._next_trial) + (time.perf_counter() - started) / _TRIAL_SHARE
                )
            choice = self._choices[depth]
            name, limits = choice.estimate, BoundLimits(cutoff, choice.step_budget, self._stop)
        self._uses[name] += counts.shape[1]
        values = self._quality.bound_keys(name, counts, limits)
        self._meter.charge_estimates(len(values), time.perf_counter() - started)
        return values

    def _choose(self, counts: np.ndarray, cutoff: float, depth: int, expansion_seconds: float) -> None:
        sample = np.ascontiguousarray(counts[:, :: max(4, counts.shape[1] // _TRIAL_NODES)])
        # The tight bound gives up once it has spent what pruning the node would save. A forecast of that
        # can be far out, so a batch's bounds may not cost much more than all counting so far.
        affordable = (self._meter.charged_seconds + _PETTY_SECONDS) / counts.shape[1]
        steps = int(np.clip(min(expansion_seconds, affordable) / _STEP_SECONDS, *_STEP_BUDGETS))
        limits, trials = BoundLimits(cutoff, steps, self._stop), []
        overhead = min(self._time(self._offered[0], sample[:, :0], limits)[0] for _ in range(2))
        for name in self._offered:
            seconds, values = self._time(name, sample, limits)
            each = max(seconds - overhead, 1e-9) / len(values)
            trials.append(EstimateTrial(name, each, float(np.mean(values >= cutoff))))
        costs = {one.estimate: one.seconds + one.survivors * expansion_seconds for one in trials}
        *_, tightest = (name for name, cost in costs.items() if cost <= min(costs.values()) * (1 + _MARGIN))
        choice = EstimateChoice(depth, tightest, steps, expansion_seconds, trials)
        if depth not in self._choices or self._choices[depth].estimate != tightest:
            self._history.append(choice)
        self._choices[depth] = choice

    def _time(self, name: str, sample: np.ndarray, limits: BoundLimits) -> tuple[float, np.ndarray]:
        started = time.perf_counter()
        values = self._quality.bound_keys(name, sample, limits)
        return time.perf_counter() - started, values
