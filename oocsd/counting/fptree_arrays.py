"""What the FP-tree counter's kernel is given."""

from typing import NamedTuple

import numpy as np

# The fields of a linked node. Node 0 is the root, so 0 also means "none".
PARENT, CHILD, SIBLING, LINK, CODE, COLUMN = range(6)


class Root(NamedTuple):
    """A segment's tree, level by level. A node's children are those that start within its range of slots."""

    columns: np.ndarray  # of each level
    first_node: np.ndarray
    codes: np.ndarray
    starts: np.ndarray  # of the shared nodes, which come first; the other levels have a node for each slot


class Weights(NamedTuple):
    """Running sums over a range of slots, so that a node's weight is a difference."""

    first_slot: int
    running: np.ndarray  # `[slot, 0]` counts the leaves, and the lanes follow


class Trees(NamedTuple):
    """Tree d is conditional on the first d + 1 items of a node's path."""

    stop: np.ndarray
    nodes: np.ndarray
    weights: np.ndarray
    sizes: np.ndarray
    heads: np.ndarray  # the header table: each code's first node
    keeps: np.ndarray  # the columns that each tree still needs
    images: np.ndarray  # while projecting: the node that each source node or slot became
    prefix: np.ndarray
    weight: np.ndarray  # room for one node's
    totals: np.ndarray  # room for the root tree's, by code
    slots: int  # as many as the trees have room for
