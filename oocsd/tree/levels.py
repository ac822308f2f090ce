"""The FP-tree's nodes, level by level. A node is a code, and a bit that says it is its parent's first child."""

import numpy as np

from oocsd.tree.leaves import Leaves
from oocsd_storage import Arrays


def encode_levels(leaves: Leaves) -> Arrays:
    """`leaves` must be in tree order. A level is then a run-length code of one column."""
    order = leaves.level_order[: leaves.levels]
    opens_node = np.arange(len(leaves)) == 0
    codes, first_child = [], []
    for level, source in enumerate(order):
        column = leaves.codes[source]
        opens_parent = opens_node.copy()
        opens_node[1:] |= column[1:] != column[:-1]
        if level == len(order) - 1:
            opens_node[:] = True  # rows that were kept apart stay apart
        nodes = _selector(opens_node)
        codes.append(column[nodes])
        first_child.append(opens_parent[nodes])
    return {
        "order": order.astype("<i4"),
        "sizes": np.array([len(level) for level in codes], "<i4"),
        "codes": np.concatenate(codes),
        "first_child": np.packbits(np.concatenate(first_child), bitorder="little"),
    }


def _selector(mask: np.ndarray) -> slice | np.ndarray:
    """The quickest index that selects what `mask` does. A mask itself is quick only in long runs."""
    selected = np.count_nonzero(mask)
    if selected == len(mask):
        return slice(None)
    return mask if selected > 0.97 * len(mask) else np.flatnonzero(mask)


def decode_levels(tree: Arrays) -> np.ndarray:
    """The codes on the path to each leaf, as in `Leaves.codes`."""
    ends = np.cumsum(tree["sizes"])
    first_child = np.unpackbits(tree["first_child"], bitorder="little")
    codes = np.empty((len(ends), tree["sizes"][-1]), tree["codes"].dtype)
    ancestors = np.arange(codes.shape[1])
    for level in reversed(range(len(ends))):
        nodes = slice(ends[level] - tree["sizes"][level], ends[level])
        codes[tree["order"][level]] = tree["codes"][nodes][ancestors]
        if level and tree["sizes"][level - 1] < tree["sizes"][level]:
            ancestors = (np.cumsum(first_child[nodes], dtype=np.int64) - 1)[ancestors]
    return codes
