"""The counter of the paper's DpSubgroup, which projects conditional FP-trees from the stored one."""

import numpy as np

from oocsd.counting.fptree_arrays import Root, Trees, Weights
from oocsd.counting.passes import BatchPass, CountSegment
from oocsd.kernels import VECTOR_LANES
from oocsd.targets.lanes import LaneVector
from oocsd.tree.levels import nodes_by_column
from oocsd.tree.loading import Loaded
from oocsd.tree.planes import decode_planes, planes_of

_NODES = 200_000  # shared by the conditional trees; a segment is taken in ranges of leaves that fit


class FpTreePass(BatchPass):
    def prepare(self, loaded: Loaded) -> tuple[Root, list[tuple[int, Weights]]]:
        """The tree is the same for every question, which only weighs its leaves for each lane."""
        items, measure, levels = self.items, self.measure, nodes_by_column(loaded.levels)
        for column in np.flatnonzero(items.fine_bits).tolist():
            del levels[column]  # its fine codes make a level at the bottom
            levels[column] = (
                decode_planes(planes_of(loaded.planes | loaded.fine, column, items.fine_bits[column])),
                None,
            )
        root = Root(
            np.array(list(levels)),
            np.cumsum([0, *(len(codes) for codes, _ in levels.values())]),
            np.concatenate([codes for codes, _ in levels.values()], dtype=np.uint16, casting="unsafe"),
            np.concatenate([np.empty(0, np.int32), *(own for _, own in levels.values() if own is not None)]),
        )
        lanes = []
        for slots, classes, stats in (one for one in loaded.entries() if len(one.slots)):
            weights = measure.of_leaves(stats) if isinstance(measure, LaneVector) else stats[:1].T
            lane_of_leaf = measure.lane_of_class[classes]
            order = np.argsort(lane_of_leaf, kind="stable")
            for own in np.split(order, np.flatnonzero(np.diff(lane_of_leaf[order])) + 1):
                if (lane := int(lane_of_leaf[own[0]])) >= 0:
                    lanes.append((lane, _running_weights(slots[own], weights[own])))
        return root, lanes

    def for_thread(self, leaves: int, stop: np.ndarray) -> CountSegment:
        from oocsd.counting.fptree_kernel import count_segment

        items, batch = self.items, self.batch
        trees, columns = max(1, batch.paths.shape[1]), len(items.first_code) - 1
        slots = max(1, min(_NODES // trees // columns, leaves))
        room = Trees(
            stop=stop,
            nodes=np.empty((trees, slots * columns + 1, 6), np.int32),
            weights=np.empty((trees, slots * columns + 1, VECTOR_LANES), np.int64),
            sizes=np.zeros(trees, np.int64),
            heads=np.zeros((trees, items.first_code[-1]), np.int32),
            keeps=np.empty((trees, columns), np.uint8),
            images=np.empty(slots * columns + 1, np.int64),
            prefix=np.empty(columns, np.int64),
            weight=np.empty(VECTOR_LANES, np.int64),
            totals=np.empty((items.first_code[-1], VECTOR_LANES), np.int64),
            slots=slots,
        )

        def count(tree: tuple[Root, list[tuple[int, Weights]]], nodes: np.ndarray, out: np.ndarray) -> None:
            root, lanes = tree
            for lane, weights in lanes:
                count_segment(root, weights, items, batch, nodes, room, out[lane:])

        return count


def _running_weights(slots: np.ndarray, weights: np.ndarray) -> Weights:
    running = np.zeros((slots[-1] - slots[0] + 2, 1 + weights.shape[1]), np.int64)
    running[slots - slots[0] + 1] = np.column_stack([np.ones(len(slots), np.int64), weights])
    return Weights(int(slots[0]), running.cumsum(axis=0, out=running))
