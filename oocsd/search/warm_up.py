"""Loading the kernels ahead of need, so that it overlaps with reading and is never timed."""

from collections.abc import Iterable

import numpy as np

from oocsd.counting.cubes import AXES, make_cubes
from oocsd.counting.items import ItemTable, batch_of, root_batch
from oocsd.counting.measures import Classes, Squares
from oocsd.counting.passes import Request, count_on_threads
from oocsd.schema import Column, Schema, Target
from oocsd.search.formula import TIGHT, bounds, class_formula, scores
from oocsd.search.frontier import Frontier, Nodes
from oocsd.search.space import make_space
from oocsd.tree.forest import make_segment
from oocsd.tree.leaves import Leaves


def load_kernels(counters: Iterable[str], target: Target) -> None:
    """Run each kernel that the target may need once, on a table of one row."""
    space = make_space(Schema((Column("x", "text"),), Target("y", "text", ("a", "b"))), [0])
    segment = make_segment(Leaves(np.zeros((2, 1), np.uint8), np.ones((1, 1), np.int64)))
    for counter in {"bitmap", *counters} - {"auto"}:
        request = Request(counter, space.items, root_batch(1), Classes(np.arange(2)))
        counts, *_ = count_on_threads(request, [segment], 1, np.zeros(1, np.uint8))
    formula = class_formula("ps", np.ones(2))
    nodes = Nodes(
        np.zeros(1, np.int32),
        np.zeros(1, np.int64),
        bounds(formula, counts, TIGHT)[0],
        scores(formula, counts),
        counts[0],
    )
    Frontier(np.zeros((1, 1), np.int32), nodes, 1).next_step(space, 0.0, 1, 1)
    if target.is_numeric:
        _load_cube_kernel(space.items)


def _load_cube_kernel(items: ItemTable) -> None:
    segment = make_segment(Leaves(np.zeros((2, 1), np.uint8), np.ones((6, 1), np.int64)))
    batch = batch_of(np.zeros((1, AXES), np.int32))
    request = Request("bitmap", items, batch, Squares(), make_cubes(items, batch))
    count_on_threads(request, [segment], 1, np.zeros(1, np.uint8))
