"""How far an exact search has come, from a few random descriptions of its greatest length."""

import numpy as np

from oocsd.qualities.quality import BoundLimits
from oocsd.runtime.progress import Advance
from oocsd.search.plan import work
from oocsd.search.problem import Problem

_PROBES = 500  # which tell the share that is counted to a few points
# Nanoseconds of counting before the first probes, which come again each time it has doubled.
_FIRST_WORK = 300e6


class Forecast:
    def __init__(self, problem: Problem, advance: Advance) -> None:
        """`advance` gets shares of the whole, which may be negative."""
        self._problem, self._advance = problem, advance
        per_candidate = work(problem, 1, len(problem.places) / max(1, len(problem.space.conditions)) / 100)
        self._next_probes, self._counted, self._shown = _FIRST_WORK / per_candidate, 0.0, 0.0
        self._expected = 0.0

    def count(self, candidates: float) -> None:
        """With no forecast, or one that has been overtaken, it is said to be a half or four fifths done."""
        self._counted += candidates
        share = self._counted / max(self._expected or 2 * self._counted, 1.25 * self._counted, 1)
        self._advance(share - self._shown)
        self._shown = share

    def revise(self, item_bounds: np.ndarray, cutoff: float, estimate: str) -> None:
        """A description is counted if both of the shorter ones that it is made from reach the cutoff."""
        problem, depth = self._problem, self._problem.query.depth
        if self._counted < self._next_probes or depth < 2:
            return
        self._next_probes = 2 * self._counted
        alive = np.flatnonzero(item_bounds >= cutoff)
        alive = alive[np.argsort(item_bounds[alive])]
        drawn = np.sort(np.random.default_rng(0).integers(max(1, len(alive)), size=(_PROBES, depth)))
        if not len(alive) or not len(drawn := drawn[np.diff(drawn).all(axis=1)]):
            return
        is_counted = np.ones(len(drawn), bool)
        if estimate != "none":
            parts = alive[np.vstack([np.delete(drawn, place, axis=1) for place in (-1, -2)])]
            counts = problem.batch_counter.count_each(
                problem.space.items, parts, problem.objective.bounding_measure
            )
            limits = BoundLimits(problem.scoring.quality_needed(cutoff, depth), 1000)
            bounds = problem.scoring.ceilings(
                problem.scoring.quality.bound_keys(estimate, counts, limits), depth
            )
            is_alive = (bounds >= cutoff) & (problem.objective.sizes(counts) >= problem.min_size)
            is_counted = is_alive[: len(drawn)] & is_alive[len(drawn) :]
        offered = min(problem.space.count_searched(depth)[-1], 10**100)
        self._expected = offered * (len(alive) / len(item_bounds)) ** depth * float(is_counted.mean())
