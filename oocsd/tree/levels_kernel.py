"""From shared nodes to the planes of the leaves under them."""

import numpy as np

from oocsd.kernels.compiling import helper, kernel
from oocsd.kernels.vectors import lowest_bit
from oocsd.tree.levels_arrays import SharedLevels

_ZERO, _ONE, _LAST = np.uint64(0), np.uint64(1), np.uint64(63)


@kernel
def list_starts(levels: SharedLevels, starts: np.ndarray) -> None:
    """Each node's first slot, which is that of its first child."""
    deepest = len(levels.widths) - 1
    for level in range(deepest, -1, -1):
        node, first = levels.first_node[level], levels.first_child_word[level]
        for word in range(levels.first_child_word[level + 1] - first):
            bits = levels.first_child[first + word]
            while bits:
                child = 64 * word + lowest_bit(bits)
                starts[node] = child if level == deepest else starts[levels.first_node[level + 1] + child]
                bits &= bits - _ONE
                node += 1


@kernel
def fill_planes(levels: SharedLevels, starts: np.ndarray, first_plane: np.ndarray, out: np.ndarray) -> None:
    for level in range(len(levels.widths)):
        own = starts[levels.first_node[level] : levels.first_node[level + 1]]
        words = (len(own) + 63) // 64
        for bit in range(levels.widths[level]):
            first = levels.first_plane_word[level] + bit * words
            _fill_plane(levels.planes[first : first + words], own, out[first_plane[level] + bit])


@helper
def _fill_plane(nodes: np.ndarray, starts: np.ndarray, plane: np.ndarray) -> None:
    """Mark the slots at which the bit changes. A running XOR then gives the bit itself."""
    for word in range(len(plane)):
        plane[word] = _ZERO
    before = _ZERO
    for word in range(len(nodes)):
        changes, before = nodes[word] ^ (nodes[word] << _ONE | before), nodes[word] >> _LAST
        if 64 * word + 64 > len(starts):
            changes &= (_ONE << np.uint64(len(starts) % 64)) - _ONE
        while changes:
            slot = np.uint64(starts[np.uint64(64 * word + lowest_bit(changes))])
            plane[slot >> np.uint64(6)] |= _ONE << (slot & _LAST)
            changes &= changes - _ONE
    for word in range(len(plane)):
        bits = plane[word]
        for doubling in range(6):
            bits ^= bits << np.uint64(1 << doubling)
        plane[word] = bits
    carry = _ZERO
    for word in range(len(plane)):
        plane[word] ^= carry
        carry = _ZERO - (plane[word] >> _LAST)
