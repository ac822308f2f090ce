"""Loading the kernels ahead of need, so that it is never timed."""

from collections.abc import Iterable

import numpy as np

from oocsd.counting.counter import PASSES
from oocsd.counting.histograms import sweep_pass
from oocsd.counting.items import root_batch, tabulate
from oocsd.counting.passes import count_on_threads
from oocsd.runtime.memory import release_freed_memory
from oocsd.search.frontier import Frontier
from oocsd.search.frontier_arrays import Nodes
from oocsd.targets.lanes import ByClass
from oocsd.targets.target import Objective
from oocsd.tree.header import Group, packed
from oocsd.tree.leaves import Leaves
from oocsd.tree.schema import Column, Item
from oocsd.tree.segment import Segment


def load_kernels(counters: Iterable[str], objective: Objective, will_narrow: bool = False) -> None:
    """Run each kernel that the objective may need once, on a tiny table."""
    items, stop = tabulate([Item.of(0, [0])], [Column("x", "text")]), np.zeros(1, np.uint8)
    segments = [Segment.of(Leaves(np.zeros((2, 8), np.uint8), np.ones((1, 8), np.int64)))]
    for kind in {PASSES[name] for name in ("bitmap", *counters)}:
        count_on_threads(kind(items, ByClass(np.arange(2)), root_batch(1)), segments, 1, stop)
    if will_narrow:
        packed(segments[0].load().planes, [Group(0, 0, 0, np.array([2], np.uint64))])
        count_on_threads(
            sweep_pass([Column("x", "text")], [((), 0)])(ByClass(np.arange(2))), segments, 1, stop
        )
    whole, quality = objective.bounding_whole, objective.quality
    bounds = quality.bound_keys(quality.estimates[0], whole)
    nodes = Nodes(np.zeros(1, np.int32), np.zeros(1, np.int64), bounds, quality.score(whole), whole[0])
    Frontier(np.zeros((1, 1), np.int32), nodes).next_step(items, np.zeros(1, np.int64), 0.0, 1, 1)
    release_freed_memory()
