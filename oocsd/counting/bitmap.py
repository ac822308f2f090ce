"""The default counter, which reads only the header table."""

from typing import NamedTuple

import numpy as np

from oocsd.counting.items import Batch, ItemTable
from oocsd.counting.measures import SUM_LANES, Classes, Measure, Rows
from oocsd.schema import FIRST_VALUE
from oocsd.tree.fixed_point import COUNT
from oocsd.tree.header import bit_planes
from oocsd_storage import Arrays

_MOST_TILE_WORDS = 768  # a tile's count must fit in 16 bits
_USUAL_TILE_WORDS = 192
_CACHE_BYTES = 2_000_000  # a tile's bitmaps should stay in a near cache
_SCRATCH_BYTES = 8_000_000
_TURNS = 32  # nodes that are counted together


class Header(NamedTuple):
    runs: np.ndarray  # each row: class, power of two, first word, leaves
    first_plane: np.ndarray
    planes: np.ndarray
    lane_of_class: np.ndarray
    leaf_lanes: np.ndarray  # only for sums
    members: np.ndarray  # only for `Rows`: for each power of two, the leaves whose count has it


class Scratch(NamedTuple):
    stop: np.ndarray
    parent: np.ndarray  # the leaves of the path but for its last item, padded with zeros
    masks: np.ndarray  # the leaves of each node that waits for its turn
    vectors: np.ndarray  # where each mask is not empty, in units of 8 words
    waiting_nodes: np.ndarray
    waiting_vectors: np.ndarray
    at_least: np.ndarray
    bitmaps: np.ndarray  # these and `codes` are made for a tile when first needed
    has_bitmap: np.ndarray
    codes: np.ndarray
    has_codes: np.ndarray
    word_codes: np.ndarray
    histogram: np.ndarray
    running: np.ndarray
    in_histogram: np.ndarray  # the leaves that it holds
    is_in_histogram: np.ndarray  # by column
    width: np.ndarray  # how many columns it holds; `columns` and `bases` list them
    columns: np.ndarray
    bases: np.ndarray
    is_marked: np.ndarray
    order: np.ndarray
    node_columns: np.ndarray


class BitmapCounter:
    """One thread's counter for one batch."""

    @staticmethod
    def blocks(measure: Measure) -> tuple[str, ...]:
        return ("header",) if isinstance(measure, Classes) else ("header", "stats")

    @staticmethod
    def prepare(arrays: Arrays, measure: Measure) -> Header:
        runs = arrays["runs"].copy()  # numba would compile again for a read-only one
        lanes, members = np.empty((0, SUM_LANES), np.int64), np.empty((0, 0), "<u8")
        if isinstance(measure, Rows):
            members = bit_planes(arrays["stats"][COUNT])
            runs = runs.repeat(len(members), axis=0)
            runs[:, 1] = range(len(members))
        elif not isinstance(measure, Classes):
            lanes = measure.of_leaves(arrays["stats"])
        return Header(runs, arrays["first_plane"], arrays["planes"], measure.lane_of_class, lanes, members)

    def __init__(self, items: ItemTable, batch: Batch, leaves: int, stop: np.ndarray) -> None:
        count, columns = len(items.column), len(items.first_code) - 1
        words = min(
            max(_CACHE_BYTES // (8 * count), _USUAL_TILE_WORDS),
            _SCRATCH_BYTES // (8 * count + 128 * columns),
            _MOST_TILE_WORDS,
            leaves // 64 + 8,
        )
        words = max(8, words // 8 * 8)
        self._items, self._batch = items, batch
        self._scratch = Scratch(
            stop=stop,
            parent=_aligned(words),
            masks=_aligned(_TURNS * words).reshape(_TURNS, words),
            vectors=np.empty((_TURNS, words // 8), np.int64),
            waiting_nodes=np.empty(_TURNS, np.int64),
            waiting_vectors=np.empty(_TURNS, np.int64),
            at_least=_aligned(words),
            bitmaps=_aligned(count * words).reshape(count, words),
            has_bitmap=np.empty(count, np.uint8),
            codes=np.empty((64 * words, columns), np.uint16),
            has_codes=np.empty(columns, np.uint8),
            word_codes=np.empty(64, np.uint16),
            histogram=_aligned(SUM_LANES * items.first_code[-1]).view(np.int64),
            running=np.empty(SUM_LANES * items.first_code[-1], np.int64),
            in_histogram=_aligned(words),
            is_in_histogram=np.zeros(columns, np.uint8),
            width=np.zeros(1, np.int64),
            columns=np.empty(columns, np.uint32),
            bases=np.empty(columns, np.uint32),
            is_marked=np.empty(columns, np.uint8),
            order=_nested_order(items, batch),
            node_columns=np.empty(len(batch.paths), np.int32),
        )

    def count(self, header: Header, nodes: np.ndarray, out: np.ndarray) -> None:
        from oocsd.counting.bitmap_kernel import count_segment

        count_segment(header, self._items, self._batch, nodes, self._scratch, out)


def _nested_order(items: ItemTable, batch: Batch) -> np.ndarray:
    """Siblings on one column and with one kind of threshold together, the smallest first."""
    order = np.arange(len(batch.paths))
    if len(order) < 2 or not batch.paths.shape[1] or not len(items.ranges):
        return order
    last = batch.paths[:, -1]
    starts_low = items.ranges[items.first_range[last].clip(max=len(items.ranges) - 1), 0] == FIRST_VALUE
    return np.lexsort((-order, starts_low, items.column[last], *batch.paths.T[:-1]))


def _aligned(words: int) -> np.ndarray:
    """A vector load that straddles two cache lines costs twice."""
    array = np.empty(words + 7, np.uint64)
    skip = -array.ctypes.data % 64 // 8
    return array[skip : skip + words]
