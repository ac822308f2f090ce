"""The counter of the paper's DpSubgroup, which projects conditional FP-trees."""

import numpy as np

from oocsd.counting.fptree_arrays import Paths, Trees
from oocsd.counting.items import Batch, ItemTable
from oocsd.measures import VECTOR_LANES, LaneVector, PassMeasure
from oocsd.tree.levels import decode_levels
from oocsd_storage import Arrays

_NODES = 200_000  # shared by the root tree and its conditional trees; a segment is taken in subtrees that fit


class FpTreeCounter:
    """One thread's counter for one batch."""

    @staticmethod
    def blocks(measure: PassMeasure) -> tuple[str, ...]:
        return ("tree", "stats")

    @staticmethod
    def prepare(arrays: Arrays, measure: PassMeasure) -> Paths:
        stats = arrays["stats"]
        lanes = (
            measure.of_leaves(stats)
            if isinstance(measure, LaneVector)
            else stats[:1].T.astype(np.int64, order="C")
        )
        return Paths(decode_levels(arrays).astype(np.uint16), arrays["order"], measure.lane_of_class, lanes)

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
