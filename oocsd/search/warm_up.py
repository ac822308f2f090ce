"""Loading the kernels ahead of need, so that it is never timed."""

from collections.abc import Iterable

import numpy as np

from oocsd.counting.cubes import make_cubes
from oocsd.counting.cubes_arrays import AXES
from oocsd.counting.items import batch_of, root_batch
from oocsd.counting.passes import Request, count_on_threads
from oocsd.measures import ByClass, LaneVector, Sums
from oocsd.runtime.memory import release_freed_memory
from oocsd.schema import Column
from oocsd.search.frontier import Frontier
from oocsd.search.frontier_arrays import Nodes
from oocsd.search.space import make_space
from oocsd.targets.target import Objective
from oocsd.tree.header import Group, packed
from oocsd.tree.leaves import Leaves
from oocsd.tree.segment import Segment


class _Nothing(Sums):
    lanes = 0

    def of_leaves(self, stats: np.ndarray) -> list[np.ndarray]:
        return []


def load_kernels(counters: Iterable[str], objective: Objective, will_narrow: bool = False) -> None:
    """Run each kernel that the objective may need once, on a tiny table."""
    space, stop = make_space((Column("x", "text"),), [0]), np.zeros(1, np.uint8)
    segments = [Segment.of(Leaves(np.zeros((2, 8), np.uint8), np.ones((1, 8), np.int64)))]
    for counter in {"bitmap", *counters} - {"auto"}:
        count_on_threads(
            Request(counter, space.items, root_batch(1), ByClass(np.arange(2))), segments, 1, stop
        )
    if will_narrow:
        packed(segments[0].load().planes, [Group(0, 0, 0, np.array([2], np.uint64))])
    if isinstance(objective.measure, Sums):
        batch = batch_of(np.zeros((1, AXES), np.int32))
        request = Request(
            "bitmap", space.items, batch, LaneVector(_Nothing(), 0), make_cubes(space.items, batch)
        )
        with_sums = Segment.of(Leaves(np.zeros((2, 1), np.uint8), np.ones((2, 1), np.int64)))
        count_on_threads(request, [with_sums], 1, stop)
    whole, quality = objective.whole, objective.quality
    bounds, _ = quality.bound_keys(quality.estimates[0], whole)
    nodes = Nodes(np.zeros(1, np.int32), np.zeros(1, np.int64), bounds, quality.score(whole), whole[0])
    Frontier(np.zeros((1, 1), np.int32), nodes, 1).next_step(space, 0.0, 1, 1)
    release_freed_memory()
