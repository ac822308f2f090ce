"""Loading the kernels ahead of need, so that it is never timed."""

from collections.abc import Iterable

import numpy as np

from oocsd.counting.items import root_batch
from oocsd.counting.passes import Request, count_on_threads
from oocsd.runtime.memory import release_freed_memory
from oocsd.search.frontier import Frontier
from oocsd.search.frontier_arrays import Nodes
from oocsd.search.space import make_space
from oocsd.targets.lanes import ByClass
from oocsd.targets.target import Objective
from oocsd.tree.header import Group, packed
from oocsd.tree.leaves import Leaves
from oocsd.tree.schema import Column
from oocsd.tree.segment import Segment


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
    whole, quality = objective.whole, objective.quality
    bounds, _ = quality.bound_keys(quality.estimates[0], whole)
    nodes = Nodes(np.zeros(1, np.int32), np.zeros(1, np.int64), bounds, quality.score(whole), whole[0])
    Frontier(np.zeros((1, 1), np.int32), nodes).next_step(space, 0.0, 1, 1)
    release_freed_memory()
