"""Which estimate to use: the one asked for, or the one that costs least for what it saves."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from oocsd.counting.meter import Meter
from oocsd.qualities.quality import Limits, Quality

_TRIAL_NODES = 96
_TRIAL_SHARE = 0.03  # of the search's time
_PETTY_SECONDS = 0.002
_STEP_BUDGETS = (256, 1_000_000)
# Estimates are kept and checked again as the threshold rises, so a tighter one prunes more than a trial
# can show. It is therefore preferred wherever it costs at most this share more.
_MARGIN = 0.05


@dataclass(frozen=True)
class Trial:
    estimate: str
    seconds: float  # for one bound
    survivors: float  # the share of nodes that it fails to prune

    def cost(self, expansion_seconds: float) -> float:
        return self.seconds + self.survivors * expansion_seconds


@dataclass(frozen=True)
class Choice:
    depth: int
    estimate: str
    step_budget: int
    expansion_seconds: float  # what it is expected to cost if a node is not pruned
    trials: Sequence[Trial]


def cheapest(trials: Sequence[Trial], expansion_seconds: float) -> Trial:
    """`trials` run from loosest to tightest."""
    least = min(trial.cost(expansion_seconds) for trial in trials)
    return [trial for trial in trials if trial.cost(expansion_seconds) <= least * (1 + _MARGIN)][-1]


def step_budget(expansion_seconds: float, step_seconds: float) -> int:
    """The tight bound gives up once it has spent what pruning the node would save."""
    return int(np.clip(expansion_seconds / step_seconds, *_STEP_BUDGETS))


class Estimator:
    """Bounds batches of nodes, and charges the meter for it."""

    def __init__(self, estimate: str, quality: Quality, meter: Meter, stop: np.ndarray) -> None:
        if estimate not in ("auto", "none"):
            quality.check_estimate(estimate)
        self._offered = quality.estimates if estimate == "auto" else (estimate,)
        self.is_adaptive = len(self._offered) > 1
        self._quality, self._meter, self._stop = quality, meter, stop
        self._choices: dict[int, Choice] = {}
        self._next_trial = 0.0
        self._history: list[Choice] = []
        self._uses = dict.fromkeys(reversed(self._offered), 0)
        self._step_seconds = 2e-8

    @property
    def name(self) -> str:
        """The estimate that bounded the most nodes."""
        return max(self._uses, key=lambda name: self._uses[name])

    @property
    def history(self) -> list[dict[str, Any]]:
        """The first choice at each depth, and each change of mind."""
        return [asdict(choice) for choice in self._history]

    def bound(self, counts: np.ndarray, cutoff: float, depth: int, expansion_seconds: float) -> np.ndarray:
        started, name, limits = time.perf_counter(), self._offered[0], Limits(cutoff, stop=self._stop)
        if name == "none" or not counts.shape[1]:
            return np.full(counts.shape[1], np.inf)
        if self.is_adaptive:
            choice = self._choose(counts, cutoff, depth, expansion_seconds)
            name, limits = choice.estimate, Limits(cutoff, choice.step_budget, self._stop)
        self._uses[name] += counts.shape[1]
        values, _ = self._quality.bound_keys(name, counts, limits)
        self._meter.charge_estimates(len(values), time.perf_counter() - started)
        return values

    def _choose(self, counts: np.ndarray, cutoff: float, depth: int, expansion_seconds: float) -> Choice:
        started = time.perf_counter()
        if depth in self._choices and started < self._next_trial:
            return self._choices[depth]
        sample = np.ascontiguousarray(counts[:, :: max(4, counts.shape[1] // _TRIAL_NODES)])
        # A forecast can be far out, so a batch's bounds may not cost much more than all counting so far.
        affordable = (self._meter.charged_seconds + _PETTY_SECONDS) / counts.shape[1]
        budget = step_budget(min(expansion_seconds, affordable), self._step_seconds)
        limits, trials = Limits(cutoff, budget, self._stop), []
        overhead = min(self._time(self._offered[0], sample[:, :0], limits)[0] for _ in range(2))
        for name in self._offered:
            seconds, values, steps = self._time(name, sample, limits)
            seconds = max(seconds - overhead, 1e-9)
            trials.append(Trial(name, seconds / len(values), float(np.mean(values >= cutoff))))
            if steps > 1000:
                self._step_seconds = seconds / steps
        choice = Choice(
            depth, cheapest(trials, expansion_seconds).estimate, budget, expansion_seconds, trials
        )
        if depth not in self._choices or self._choices[depth].estimate != choice.estimate:
            self._history.append(choice)
        self._choices[depth] = choice
        self._next_trial = max(started, self._next_trial) + (time.perf_counter() - started) / _TRIAL_SHARE
        return choice

    def _time(self, name: str, sample: np.ndarray, limits: Limits) -> tuple[float, np.ndarray, int]:
        started = time.perf_counter()
        values, steps = self._quality.bound_keys(name, sample, limits)
        return time.perf_counter() - started, values, steps
