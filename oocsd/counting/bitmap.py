"""The default counter, which reads the tree as a header table."""

import numpy as np

from oocsd.counting.bitmap_arrays import Header, Histogram, Lanes, Planes, Queue, Scratch, Tile
from oocsd.counting.items import Batch, ItemTable
from oocsd.counting.passes import BatchPass, CountSegment
from oocsd.kernels import VECTOR_LANES
from oocsd.targets.lanes import ByClass, LaneVector, PassMeasure, RowCounts
from oocsd.tree.loading import Loaded
from oocsd.tree.planes import encode_planes, read_only
from oocsd.tree.schema import FIRST_VALUE

_MOST_TILE_WORDS = 768  # a tile's count must fit in 16 bits
_USUAL_TILE_WORDS = 192  # with fewer, the work for each node outweighs the popcounts
_CACHE_BYTES = 2_000_000  # a tile's bitmaps should stay in a near cache
_SCRATCH_BYTES = 8_000_000  # of what the budget gives each thread
_TURNS = 32  # nodes that are counted together
_NO_LANES = Lanes(*(read_only(np.empty((0, 0), kind)) for kind in (np.int32, np.int64)))


def header_for(loaded: Loaded, items: ItemTable, measure: PassMeasure) -> Header:
    """Nothing is copied, unless the lens must pack the leaves or the lanes must be worked out."""
    arrays = loaded.header(bool(items.fine_bits.any()), not isinstance(measure, ByClass), may_mask=True)
    runs, mask = arrays["runs"].copy(), arrays.get("mask")  # numba would compile again for read-only runs
    members, lanes = np.empty((0, 0), "<u8"), _NO_LANES
    if isinstance(measure, RowCounts) and len(runs):
        members = encode_planes(arrays["stats"][0])
        if mask is not None:
            members &= mask[: members.shape[1]]
        runs = runs.repeat(len(members), axis=0)
        runs[:, 1] = range(len(members))
    elif mask is not None:
        members = np.tile(mask, (1 + runs[:, 1].max(initial=0), 1))
    if isinstance(measure, LaneVector) and len(runs):
        own = read_only(measure.of_segment(loaded.key, arrays["stats"]))
        lanes = Lanes(own, lanes.wide) if own.dtype == np.int32 else Lanes(lanes.narrow, own)
    first, coarse = arrays["first_plane"], arrays["planes"]
    planes = Planes(
        first, coarse, arrays.get("first_fine_plane", read_only(0 * first)), arrays.get("fine_planes", coarse)
    )
    return Header(runs, planes, measure.lane_of_class, isinstance(measure, LaneVector), lanes, members)


class BitmapPass(BatchPass):
    def prepare(self, loaded: Loaded) -> Header:
        return header_for(loaded, self.items, self.measure)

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
            bitmaps=aligned(count * words).reshape(count, words),
            has_bitmap=np.empty(count, np.uint8),
            at_least=aligned(words),
            codes=np.empty((64 * words, columns), np.uint16),
            has_codes=np.empty(columns, np.uint8),
            word_codes=np.empty(64, np.uint16),
            slots=np.empty(64 * words, np.uint16),
            lanes=room_for_lanes(self.measure, 64 * words),
        )
        queue = Queue(
            parent=aligned(words),
            nodes=np.empty(_TURNS, np.int64),
            masks=aligned(_TURNS * words).reshape(_TURNS, words),
            vectors=np.empty((_TURNS, words // 8), np.int64),
            vector_counts=np.empty(_TURNS, np.int64),
        )
        histogram = Histogram(
            cells=aligned(VECTOR_LANES * items.first_code[-1]).view(np.int64),
            running=np.empty(VECTOR_LANES * items.first_code[-1], np.int64),
            has_running=np.empty(columns, np.uint8),
            leaves=aligned(words),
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


def room_for_lanes(measure: PassMeasure, leaves: int) -> np.ndarray:
    return aligned(VECTOR_LANES * leaves * isinstance(measure, LaneVector)).view(np.int64)


def aligned(words: int) -> np.ndarray:
    """A vector load that straddles two cache lines costs twice."""
    array = np.empty(words + 7, np.uint64)
    skip = -array.ctypes.data % 64 // 8
    return array[skip : skip + words]
