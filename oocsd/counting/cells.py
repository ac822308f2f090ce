"""The leaves themselves, for what counts cannot tell: which rows are the same cell, or the same row of the source."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.targets.lanes import ByClass
from oocsd.tree.forest import Forest
from oocsd.tree.planes import decode_planes, planes_of
from oocsd.tree.schema import Item
from oocsd.tree.selection import Selection

_MOST_HISTOGRAMS = 200  # more take as long as listing the leaves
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


def merged_cells(
    counter: Counter, places: Sequence[int], rows: Selection | None = None
) -> Iterator[CodedLeaves]:
    """The same for these `rows`, though leaves that are alike in those columns and in their class may come as one.

    A histogram of the widest column in each cell of the others then spares listing the leaves.
    """
    schema = counter.forest.schema
    edges = [schema.columns[place].cell_edges.tolist() for place in places]
    widest = max(range(len(places)), key=lambda n: len(edges[n]))
    spans = [[(own[0], own[-1])] if n == widest else list(pairwise(own)) for n, own in enumerate(edges)]
    if not schema.target.is_by_class or math.prod(map(len, spans)) > _MOST_HISTOGRAMS:
        yield from leaf_cells(counter.forest.only(rows), places)
        return
    items = (
        [Item.of_ranges(place, [span], schema.columns[place].fine_bits) for span in own]
        for place, own in zip(places, spans)
    )
    sweeps = ((box, places[widest]) for box in product(*items))
    found = histograms(
        counter.narrowed(rows) if rows else counter,
        ByClass(np.arange(schema.target.first_level_codes)),
        sweeps,
    )
    for others, counts in zip(np.ndindex(*map(len, spans)), found):
        classes, own = np.nonzero(counts)
        cells = np.array(others, np.uint16)[:, None].repeat(len(own), axis=1)
        cells[widest] = own
        yield CodedLeaves(cells, classes, counts[classes, own][None])


def keys_of(cells: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
    """A 64-bit hash of each leaf's cells, and of the hash to `start` from."""
    keys = np.zeros(cells.shape[1], np.uint64) if start is None else start.copy()
    for row in cells:
        keys ^= keys >> np.uint64(29)
        keys += row + np.uint64(1)
        keys *= _MIXER
    return keys
