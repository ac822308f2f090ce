"""Sums of floats as integer lanes, so that they do not depend on the order of their terms."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.targets.lanes import Sums

Terms = Callable[
    [np.ndarray, Sequence[str]], Sequence[np.ndarray]
]  # from leaves' `stats`; it travels to workers


@dataclass(frozen=True)
class FloatSums(Sums):
    """A lane for each of the named terms, in whole `units`."""

    terms: Terms
    names: tuple[str, ...]
    units: tuple[float, ...]

    @property
    def lanes(self) -> int:
        return len(self.names)

    def of_leaves(self, stats: np.ndarray) -> list[np.ndarray]:
        return self.only(slice(None), stats)

    def only(self, lanes: slice, stats: np.ndarray) -> list[np.ndarray]:
        return [
            np.rint(term / unit)
            for term, unit in zip(self.terms(stats, self.names[lanes]), self.units[lanes])
        ]

    def floats(self, counts: np.ndarray) -> np.ndarray:
        return counts * np.array(self.units)[:, None]


def unit_for(mass: float) -> float:
    """The finest in which terms fit whose sum without signs is `mass`."""
    return math.ldexp(1, max(-1000, math.frexp(mass)[1] - 61))


def masses_of(terms: Terms, names: Sequence[str], scan: Iterable[np.ndarray]) -> dict[str, float]:
    """Each term's sum without signs."""
    masses = np.zeros(len(names))
    for stats in scan:
        masses += [np.abs(term).sum() for term in terms(stats, names)]
    return dict(zip(names, masses.tolist()))
