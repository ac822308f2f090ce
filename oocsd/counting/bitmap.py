"""The default counter, which reads the tree as a header table."""

import numpy as np

from oocsd.counting.bitmap_arrays import Header, Histogram, Queue, Scratch, Tile
from oocsd.counting.items import Batch, ItemTable
from oocsd.counting.passes import BatchPass, CountSegment
from oocsd.kernels import VECTOR_LANES
from oocsd.targets.lanes import ByClass, LaneVector, PassMeasure, RowCounts
from oocsd.tree.header import with_fine_codes
from oocsd.tree.loading import Loaded
from oocsd.tree.planes import encode_planes
from oocsd.tree.schema import FIRST_VALUE
from oocsd_storage import Arrays

_MOST_TILE_WORDS = 768  # a tile's count must fit in 16 bits
_USUAL_TILE_WORDS = 192  # with fewer, the work for each node outweighs the popcounts
_CACHE_BYTES = 2_000_000  # a tile's bitmaps should stay in a near cache
_SCRATCH_BYTES = 8_000_000  # of what the budget gives each thread
_TURNS = 32  # nodes that are counted together


def header_for(loaded: Loaded, items: ItemTable, measure: PassMeasure, may_mask: bool = True) -> Arrays:
    """With the codes that the items are in."""
    has_fine = bool(items.fine_bits.any())
    masked = loaded.masked_header(has_fine) if may_mask else None
    header = masked or loaded.header(has_fine, with_stats=not isinstance(measure, ByClass))
    if not has_fine:
        return header
    return with_fine_codes(
        header, items.fine_bits, np.bincount(items.column, minlength=len(items.fine_bits)) > 0
    )


class BitmapPass(BatchPass):
    def prepare(self, loaded: Loaded) -> Header:
        measure, arrays = self.measure, header_for(loaded, self.items, self.measure)
        runs = arrays["runs"].copy()  # numba would compile again for a read-only one
        lanes, members = np.empty((0, VECTOR_LANES), np.int64), np.empty((0, 0), "<u8")
        if "mask" in arrays:
            members = np.tile(arrays["mask"], (1 + runs[:, 1].max(initial=0), 1))
        elif isinstance(measure, RowCounts) and len(runs):
            members = encode_planes(arrays["stats"][0])
            runs = runs.repeat(len(members), axis=0)
            runs[:, 1] = range(len(members))
        elif isinstance(measure, LaneVector) and len(runs):
            lanes = measure.of_leaves(arrays["stats"])
        return Header(runs, arrays["first_plane"], arrays["planes"], measure.lane_of_class, lanes, members)

    def for_thread(self, leaves: int, stop: np.ndarray) -> CountSegment:
        from oocsd.counting.bitmap_kernel import count_segment

        items, batch = self.items, self.batch
        count, columns = len(items.column), len(items.first_code) - 1
        words = min(
            max(_CACHE_BYTES // (8 * count), _USUAL_TILE_WORDS),
            _SCRATCH_BYTES // (8 * count + 128 * columns),
            _MOST_TILE_WORDS,
            leaves // 64 + 8,
        )
        words = max(8, words // 8 * 8)
        tile = Tile(
            bitmaps=_aligned(count * words).reshape(count, words),
            has_bitmap=np.empty(count, np.uint8),
            at_least=_aligned(words),
            codes=np.empty((64 * words, columns), np.uint16),
            has_codes=np.empty(columns, np.uint8),
            word_codes=np.empty(64, np.uint16),
        )
        queue = Queue(
            parent=_aligned(words),
            nodes=np.empty(_TURNS, np.int64),
            masks=_aligned(_TURNS * words).reshape(_TURNS, words),
            vectors=np.empty((_TURNS, words // 8), np.int64),
            vector_counts=np.empty(_TURNS, np.int64),
        )
        histogram = Histogram(
            cells=_aligned(VECTOR_LANES * items.first_code[-1]).view(np.int64),
            running=np.empty(VECTOR_LANES * items.first_code[-1], np.int64),
            has_running=np.empty(columns, np.uint8),
            leaves=_aligned(words),
            has_column=np.zeros(columns, np.uint8),
            width=np.zeros(1, np.int64),
            columns=np.empty(columns, np.uint32),
            bases=np.empty(columns, np.uint32),
        )
        node_columns = np.empty(len(batch.paths), np.int32)
        scratch = Scratch(stop, _nested_order(items, batch), node_columns, tile, queue, histogram)
        return lambda header, nodes, out: count_segment(header, items, batch, nodes, scratch, out)


def _nested_order(items: ItemTable, batch: Batch) -> np.ndarray:
    """Siblings on one column and with one kind of threshold together, the smallest first."""
    order = np.arange(len(batch.paths))
    if len(order) < 2 or not batch.paths.shape[1] or not len(items.ranges):
        return order
    last = batch.paths[:, -1]
    first_values = FIRST_VALUE << items.fine_bits[items.column[last]]
    starts_low = items.ranges[items.first_range[last].clip(max=len(items.ranges) - 1), 0] == first_values
    return np.lexsort((-order, starts_low, items.column[last], *batch.paths.T[:-1]))


def _aligned(words: int) -> np.ndarray:
    """A vector load that straddles two cache lines costs twice."""
    array = np.empty(words + 7, np.uint64)
    skip = -array.ctypes.data % 64 // 8
    return array[skip : skip + words]
