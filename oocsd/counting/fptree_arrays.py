"""What the FP-tree counter's kernel is given."""

from typing import NamedTuple

import numpy as np

# The fields of a linked node. Node 0 is the root, so 0 also means "none".
PARENT, CHILD, SIBLING, LINK, CODE, COLUMN = range(6)


class Paths(NamedTuple):
    """A segment's tree as the paths to its leaves, in tree order."""

    codes: np.ndarray
    order: np.ndarray
    lane_of_class: np.ndarray
    leaf_lanes: np.ndarray


class Trees(NamedTuple):
    """Tree 0 is the root tree. Tree d is conditional on the first d items of a node's path."""

    stop: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray
    heads: np.ndarray  # the header table: each code's first node
    keeps: np.ndarray  # the columns that each tree still needs
    images: np.ndarray  # while projecting: the node that each source node became
    prefix: np.ndarray
