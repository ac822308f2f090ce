"""Which estimate to use: the one asked for, or the one that costs least for what it saves."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from oocsd.counting.meter import Meter
from oocsd.errors import UsageError
from oocsd.search.formula import (
    CLASSIC,
    DEFAULT_STEP_BUDGET,
    MEAN,
    NONE,
    PS,
    TIGHT,
    Formula,
    bounds,
)

MOST_ENUMERATED_CLASSES = 24
AUTO_LEVELS = {"1": 1, "2": 2, "4": 4, "tight": TIGHT}  # from loosest to tightest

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


def fixed_level(estimate: str, formula: Formula) -> int:
    if formula.kind == MEAN and estimate not in ("auto", "none", "tight"):
        raise UsageError(f"--estimate {estimate} is for classes; with the quality mean, use tight or none")
    if estimate == "classic" and formula.kind != PS:
        raise UsageError("--estimate classic is a bound for the quality ps only")
    if estimate in ("auto", "none", "classic", "tight"):
        return {"none": NONE, "classic": CLASSIC}.get(estimate, TIGHT)
    classes = len(formula.totals)
    level = classes if estimate == "corners" else min(int(estimate), classes)
    if level > MOST_ENUMERATED_CLASSES:
        raise UsageError(
            f"--estimate {estimate} would try 2^{level} corners for each node, and the limit is "
            f"2^{MOST_ENUMERATED_CLASSES}; --estimate tight gives the same bound as corners, quickly"
        )
    return level


class Estimator:
    """Bounds batches of nodes, and charges the meter for it."""

    def __init__(self, estimate: str, formula: Formula, meter: Meter, stop: np.ndarray) -> None:
        self.level = fixed_level(estimate, formula)
        self.is_adaptive = estimate == "auto" and len(formula.totals) > 2
        self.reason = (
            "it was asked for"
            if estimate != "auto"
            else "no choice arose: the tight bound costs no more here"
        )
        self._asked, self._formula, self._meter, self._stop = estimate, formula, meter, stop
        self._choices: dict[int, Choice] = {}
        self._next_trial = 0.0
        self._history: list[Choice] = []
        self._uses = dict.fromkeys(reversed(AUTO_LEVELS), 0)
        self._step_seconds = 2e-8

    @property
    def name(self) -> str:
        """The estimate that bounded the most nodes."""
        return self._asked if self._asked != "auto" else max(self._uses, key=lambda name: self._uses[name])

    @property
    def history(self) -> list[dict[str, Any]]:
        """The first choice at each depth, and each change of mind."""
        return [asdict(choice) for choice in self._history]

    def bound(self, counts: np.ndarray, cutoff: float, depth: int, expansion_seconds: float) -> np.ndarray:
        started, level, budget = time.perf_counter(), self.level, DEFAULT_STEP_BUDGET
        if level == NONE or not counts.shape[1]:
            return np.full(counts.shape[1], np.inf)
        if self.is_adaptive:
            choice = self._choose(counts, cutoff, depth, expansion_seconds)
            level, budget = AUTO_LEVELS[choice.estimate], choice.step_budget
            self._uses[choice.estimate] += counts.shape[1]
        values, _ = bounds(self._formula, counts, level, cutoff, budget, self._stop)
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
        # A classic bound is next to free, so its time is that of the call itself.
        overhead = min(
            self._time(self._formula._replace(kind=PS), sample, CLASSIC, cutoff, 0)[0] for _ in range(2)
        )
        trials = []
        for name, level in AUTO_LEVELS.items():
            seconds, values, steps = self._time(self._formula, sample, level, cutoff, budget)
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

    def _time(
        self, formula: Formula, sample: np.ndarray, level: int, cutoff: float, budget: int
    ) -> tuple[float, np.ndarray, int]:
        started = time.perf_counter()
        values, steps = bounds(formula, sample, level, cutoff, budget, self._stop)
        return time.perf_counter() - started, values, steps
