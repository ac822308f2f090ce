"""Listing the candidates of the next nodes in a frontier."""

import numpy as np

from oocsd.kernels.compiling import helper, kernel
from oocsd.search.frontier_arrays import Nodes


@kernel
def gather(
    nodes: Nodes, columns: np.ndarray, ends: np.ndarray, cutoff: float, state: np.ndarray,
    parents: np.ndarray, offsets: np.ndarray, siblings: np.ndarray,
) -> int:  # fmt: skip
    """Fill the last three arrays, and return the nodes taken. `state` is the cursor and the most candidates."""
    taken, filled, node = 0, 0, state[0]
    while node < len(nodes.items) and taken < len(parents):
        if nodes.bounds[node] >= cutoff:
            if taken and filled + node - nodes.first_sibling[node] > state[1]:
                break
            item = nodes.items[node]
            for sibling in range(nodes.first_sibling[node], node):
                other = nodes.items[sibling]
                fits = columns[item] != columns[other] or _form_range(ends[item], ends[other])
                if fits and nodes.bounds[node] > nodes.floors[sibling]:
                    siblings[filled] = sibling
                    filled += 1
            if filled > offsets[taken]:
                parents[taken], offsets[taken + 1] = node, filled
                taken += 1
        node += 1
    state[0] = node
    return taken


@helper
def _form_range(first: int, second: int) -> bool:
    """One is a `>` and the other a `<=` at a higher cut."""
    return first * second < 0 and first + second > 0
