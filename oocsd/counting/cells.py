"""The leaves themselves, for what counts cannot tell: which rows are the same cell, or the same row of the source."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oocsd.tree.forest import Forest
from oocsd.tree.planes import decode_planes, planes_of

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that multiplying loses no bits


class CodedLeaves(NamedTuple):
    cells: np.ndarray  # `[column, leaf]`: each leaf's cell in that column's histogram
    classes: np.ndarray
    stats: np.ndarray


def leaf_cells(forest: Forest, places: Sequence[int]) -> Iterator[CodedLeaves]:
    """A segment at a time."""
    columns = forest.schema.columns
    cell_of_code = [columns[place].cell_of_code for place in places]
    for segment in forest.for_scanning:
        loaded = segment.load()
        header, entries = loaded.planes | loaded.fine, list(loaded.entries())
        slots, classes, stats = (np.concatenate(part, axis=-1) for part in zip(*entries))
        if not len(slots):
            continue
        cells = np.empty((len(places), len(slots)), np.uint16)
        for row, place, table in zip(cells, places, cell_of_code):
            table.take(decode_planes(planes_of(header, place, columns[place].fine_bits)).take(slots), out=row)
        yield CodedLeaves(cells, classes, stats)


def keys_of(cells: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """A 64-bit hash of each leaf's cells, and of the hash to `start` from."""
    keys = np.zeros(cells.shape[1], np.uint64) if start is None else start.copy()
    for row in cells:
        keys ^= keys >> np.uint64(29)
        keys += row + np.uint64(1)
        keys *= _MIXER
    return keys
