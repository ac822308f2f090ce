"""The counter of the paper's DpSubgroup, which projects conditional FP-trees."""

import numpy as np

from oocsd.counting.fptree_arrays import Paths, Trees
from oocsd.counting.items import Batch, ItemTable
from oocsd.measures import VECTOR_LANES, LaneVector, PassMeasure
from oocsd.tree.segment import Read, Segment

_NODES = 200_000  # shared by the root tree and its conditional trees; a segment is taken in subtrees that fit


class FpTreeCounter:
    """One thread's counter for one batch."""

    @staticmethod
    def prepare(segment: Segment, items: ItemTable, measure: PassMeasure, read: Read) -> Paths:
        leaves = segment.load_leaves(bool(items.fine_bits.any()), read)
        codes = leaves.codes[: leaves.levels].astype(np.uint16)
        codes[1:] <<= items.fine_bits[:, None].astype(np.uint16)
        for column, bits in zip(leaves.refined, leaves.codes[leaves.levels :]):
            if items.fine_bits[column]:
                codes[1 + column] |= bits
        lanes = (
            measure.of_leaves(leaves.stats) if isinstance(measure, LaneVector) else leaves.stats[:1].T.copy()
        )
        return Paths(codes, leaves.level_order[: leaves.levels], measure.lane_of_class, lanes)

    def __init__(self, items: ItemTable, batch: Batch, leaves: int, stop: np.ndarray) -> None:
        trees, columns = batch.paths.shape[1] + 1, len(items.first_code) - 1
        room = min(max(_NODES // trees, columns), leaves * columns) + 1
        self._items, self._batch = items, batch
        self._trees = Trees(
            stop=stop,
            nodes=np.empty((trees, room, 6), np.int32),
            weights=np.empty((trees, room, VECTOR_LANES), np.int64),
            sizes=np.zeros(trees, np.int64),
            heads=np.zeros((trees, items.first_code[-1]), np.int32),
            keeps=np.empty((trees, columns), np.uint8),
            images=np.empty(room, np.int64),
            prefix=np.empty(columns, np.int64),
        )

    def count(self, paths: Paths, nodes: np.ndarray, out: np.ndarray) -> None:
        from oocsd.counting.fptree_kernel import count_segment

        count_segment(paths, self._items, self._batch, nodes, self._trees, out)
