"""Items and batches of them, as the counters' kernels take them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oocsd.tree.schema import Column, Item


class ItemTable(NamedTuple):
    column: np.ndarray
    first_range: np.ndarray
    ranges: np.ndarray
    first_code: np.ndarray  # where each column starts in a histogram, which has one spare cell a column
    fine_bits: np.ndarray  # by column; 0 where no item needs the fine codes


def tabulate(items: Sequence[Item], columns: Sequence[Column]) -> ItemTable:
    places = np.array([item.column for item in items], np.int64)
    own_bits = np.array([item.fine_bits for item in items], np.int64)
    fine_bits = np.zeros(len(columns), np.int64)
    np.maximum.at(fine_bits, places, own_bits)
    lengths = np.array([len(item.ranges) for item in items], np.int64)
    ranges = np.array([span for item in items for span in item.ranges], np.int64).reshape(-1, 2)
    return ItemTable(
        places,
        np.append(0, np.cumsum(lengths)),
        ranges << (fine_bits[places] - own_bits).repeat(lengths)[:, None],
        np.append(0, np.cumsum(([column.codes for column in columns] << fine_bits) + 1)),
        fine_bits,
    )


class Batch(NamedTuple):
    """Nodes, each with the items to add to it. A node's path plus one such item is a candidate."""

    paths: np.ndarray  # one row of items for each node, padded with -1
    offsets: np.ndarray  # node i has the candidates from offsets[i] up to offsets[i + 1]
    items: np.ndarray

    @property
    def length(self) -> int:
        """Of its candidates, with any padding."""
        return self.paths.shape[1] + 1

    def owners(self, candidates: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.offsets, candidates, side="right") - 1

    def descriptions(self, candidates: np.ndarray) -> np.ndarray:
        return np.column_stack([self.paths[self.owners(candidates)], self.items[candidates]])

    def only(self, chosen: np.ndarray) -> "Batch":
        """The batch with just these candidates, given in rising order."""
        offsets = np.searchsorted(chosen, self.offsets)
        nodes = np.flatnonzero(np.diff(offsets))
        return Batch(self.paths[nodes], np.append(offsets[nodes], len(chosen)), self.items[chosen])


def root_batch(items: int) -> Batch:
    return Batch(np.empty((1, 0), np.int32), np.array([0, items]), np.arange(items, dtype=np.int32))


def batch_of(descriptions: np.ndarray) -> Batch:
    """One candidate for each row of items. Rows are padded with -1, anywhere but in the first place."""
    paths = np.ascontiguousarray(-np.sort(-descriptions[:, 1:], axis=1), np.int32)
    return Batch(paths, np.arange(len(descriptions) + 1), np.ascontiguousarray(descriptions[:, 0], np.int32))


def padded(descriptions: Sequence[Sequence[int]]) -> np.ndarray:
    width = max(map(len, descriptions), default=1)
    return np.array([[*row, *[-1] * (width - len(row))] for row in descriptions], np.int32).reshape(-1, width)
