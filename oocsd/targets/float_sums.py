"""Sums of floats as integer lanes, so that they do not depend on the order of their terms.

A leaf has some values, each named by a letter. A term is a product of them, such as "zz" for z squared.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from oocsd.targets.lanes import Sums

LeafValues = Callable[[np.ndarray], Mapping[str, np.ndarray]]  # from leaves' `stats`; it travels to workers


@dataclass(frozen=True)
class FloatSums(Sums):
    """A lane for each term."""

    leaf_values: LeafValues
    masses: Mapping[str, float]  # at least each term's sum without signs

    @property
    def lanes(self) -> int:
        return len(self.masses)

    def unit(self, term: str) -> float:
        """The finest in which its sum fits a lane."""
        return math.ldexp(1, max(-1000, math.frexp(self.masses[term])[1] - 61))

    def of_leaves(self, stats: np.ndarray) -> list[np.ndarray]:
        return self.only(slice(None), stats)

    def only(self, lanes: slice, stats: np.ndarray) -> list[np.ndarray]:
        leaf_values = self.leaf_values(stats)
        return [np.rint(product(leaf_values, term) / self.unit(term)) for term in list(self.masses)[lanes]]

    def floats(self, counts: np.ndarray) -> np.ndarray:
        return counts * np.array(list(map(self.unit, self.masses)))[:, None]


def product(leaf_values: Mapping[str, np.ndarray], term: str) -> np.ndarray:
    return reduce(np.multiply, map(leaf_values.__getitem__, term))


def masses_of(leaf_values: LeafValues, terms: Sequence[str], scan: Iterable[np.ndarray]) -> dict[str, float]:
    masses = np.zeros(len(terms))
    for own in map(leaf_values, scan):
        masses += [np.abs(product(own, term)).sum() for term in terms]
    return dict(zip(terms, masses.tolist()))
