"""The best descriptions so far."""

import math
from dataclasses import dataclass
from itertools import combinations

import numpy as np

_CHUNK_CELLS = 1 << 20  # sub-descriptions that are looked up at once, in some tens of MB


@dataclass(frozen=True)
class Ranking:
    """Descriptions, the best first."""

    descriptions: np.ndarray  # rows of items, padded with -1
    qualities: np.ndarray
    counts: np.ndarray  # `[lane, description]`

    def __len__(self) -> int:
        return len(self.qualities)

    def take(self, places: list[int]) -> "Ranking":
        return Ranking(self.descriptions[places], self.qualities[places], self.counts[:, places])


class TopK:
    """Kept in rank order: higher quality, then fewer conditions, then earlier items."""

    def __init__(self, k: int, depth: int, lanes: int, floor: float | None) -> None:
        """With a `floor`, which is the whole table's quality, only improving descriptions get in."""
        self.k, self.floor = k, floor
        self.descriptions = np.empty((0, depth), np.int32)  # items in rising order, padded with -1
        self.qualities = np.empty(0)
        self.counts = np.empty((lanes, 0), np.int64)

    def cutoff(self, length: int) -> float:
        """The least quality with which a description of this length could still get in."""
        if len(self.qualities) < self.k:
            return -math.inf if self.floor is None else math.nextafter(self.floor, math.inf)
        loses_ties = length > np.count_nonzero(self.descriptions[-1] >= 0)
        return math.nextafter(self.qualities[-1], math.inf) if loses_ties else float(self.qualities[-1])

    def offer(self, descriptions: np.ndarray, qualities: np.ndarray, counts: np.ndarray) -> None:
        """Descriptions of one length. All their sub-descriptions must have been offered or pruned before."""
        if self.floor is None and len(qualities) > self.k:
            best = np.flatnonzero(qualities >= np.partition(qualities, -self.k)[-self.k])
            descriptions, qualities, counts = descriptions[best], qualities[best], counts[:, best]
        descriptions = np.sort(descriptions, axis=1)
        order = np.lexsort((*descriptions.T[::-1], -qualities))
        chosen = (
            order[: self.k] if self.floor is None else self._first_improving(descriptions, qualities, order)
        )
        padding = ((0, 0), (0, self.descriptions.shape[1] - descriptions.shape[1]))
        descriptions = np.vstack(
            [self.descriptions, np.pad(descriptions[chosen], padding, constant_values=-1)]
        )
        qualities = np.concatenate([self.qualities, qualities[chosen]])
        order = np.lexsort((*descriptions.T[::-1], (descriptions >= 0).sum(axis=1), -qualities))[: self.k]
        self.descriptions, self.qualities = descriptions[order], qualities[order]
        self.counts = np.hstack([self.counts, counts[:, chosen]])[:, order]

    def _first_improving(
        self, descriptions: np.ndarray, qualities: np.ndarray, order: np.ndarray
    ) -> np.ndarray:
        """The first k, in `order`, that beat all their sub-descriptions.

        If one is at least as good, then so is an improving one. That ranks higher, so it is in this list,
        or else the description is out of the running anyway.
        """
        length, lengths = descriptions.shape[1], (self.descriptions >= 0).sum(axis=1)
        indexes = []
        for size in range(1, length):
            members = np.flatnonzero(lengths == size)
            if len(members):
                names = _names(self.descriptions[members, :size])
                by_name = np.argsort(names)
                indexes.append((list(combinations(range(length), size)), names[by_name], members[by_name]))
        step = max(1, min(2 * self.k + 256, _CHUNK_CELLS >> length))
        found, total = [order[:0]], 0
        for start in range(0, len(order), step):
            chunk = order[start : start + step]
            for subsets, names, members in indexes:
                wanted = _names(descriptions[chunk][:, subsets])
                places = np.searchsorted(names, wanted).clip(max=len(names) - 1)
                is_beaten = (names[places] == wanted) & (
                    self.qualities[members[places]] >= qualities[chunk, None]
                )
                chunk = chunk[~is_beaten.any(axis=1)]
            found.append(chunk)
            if (total := total + len(chunk)) >= self.k:
                break
        return np.concatenate(found)[: self.k]


def _names(descriptions: np.ndarray) -> np.ndarray:
    """Each row of items as one byte string, which numpy can sort and search."""
    return np.ascontiguousarray(descriptions, np.int32).view(f"S{4 * descriptions.shape[-1]}")[..., 0]
