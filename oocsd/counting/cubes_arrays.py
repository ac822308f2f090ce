"""What the cubes' kernels are given."""

from typing import NamedTuple

import numpy as np

AXES = 4  # of every cube. Those that it does not need are a blank column of one cell


class Shapes(NamedTuple):
    """Some cubes, whose cells lie one after another."""

    axes: np.ndarray  # [cube, place]: the columns
    lengths: np.ndarray
    starts: np.ndarray


class LeafCells(NamedTuple):
    of_leaves: np.ndarray  # [column, slot]
    runs: np.ndarray  # each row: lane, power of two, first slot, leaves
    leaf_lanes: np.ndarray  # only for sums


class Spans(NamedTuple):
    """Items as stretches of cells."""

    column: np.ndarray
    first_end: np.ndarray
    ends: np.ndarray  # for each stretch, the last cell before it or -1, and the last in it
