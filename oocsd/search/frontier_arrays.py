"""The nodes of a frontier, as its kernel takes them."""

from typing import NamedTuple

import numpy as np


class Nodes(NamedTuple):
    """The children of one batch that were not pruned: siblings together, and the best estimate first.

    A node is refined with the items of its earlier siblings. So each description is met once, after all
    its sub-descriptions, and a pruned child is offered to no descendant of its parent.
    """

    items: np.ndarray
    first_sibling: np.ndarray
    bounds: np.ndarray
    floors: np.ndarray  # what a refinement must beat in order to be improving
    sizes: np.ndarray
