"""What the cubes' kernel is given."""

from typing import NamedTuple

import numpy as np

AXES = 3


class Plan(NamedTuple):
    """A batch, sorted into cubes. Codes that no item of the batch tells apart share a cell."""

    axes: np.ndarray  # of each cube, as rows of `LeafCells.of_leaves`
    shapes: np.ndarray
    offsets: np.ndarray  # cube i has the candidates from offsets[i] up to offsets[i + 1]
    places: np.ndarray  # of each candidate in the batch
    descriptions: np.ndarray  # one item for each axis
    first_end: np.ndarray  # by item
    ends: np.ndarray  # for each range, the last cell before it and the last in it


class LeafCells(NamedTuple):
    of_leaves: np.ndarray
    leaf_lanes: np.ndarray
