"""The header table: which leaves lie under each item, as bitmaps.

It is bit-sliced. Plane p of a column holds bit p of each leaf's code, so a column of v values costs
log2(v) bits a leaf, and any item's bitmap is a few ANDs and ORs away.

Leaves are laid out in runs. A run has one class and one power of two, and a leaf of 5 rows stands in
the runs for 1 and for 4. A weighted count is then a shifted popcount.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from oocsd.tree.leaves import Leaves
from oocsd_storage import Arrays


def encode_header(leaves: Leaves) -> Arrays:
    widths = leaves.widths[1:]
    first_plane = np.concatenate([[0], np.cumsum(widths)])
    runs, pieces, word = [], [], 0
    for label, power, codes in _runs(leaves):
        words = -(-codes.shape[1] // 64)
        piece = np.zeros((first_plane[-1], words * 8), np.uint8)
        for bit in range(widths.max(initial=0)):
            columns = np.flatnonzero(widths > bit)
            wide_enough = codes if len(columns) == len(widths) else codes[columns]
            packed = np.packbits(wide_enough & codes.dtype.type(1 << bit), axis=1, bitorder="little")
            piece[first_plane[columns] + bit, : packed.shape[1]] = packed
        runs.append((label, power, word, codes.shape[1]))
        pieces.append(piece)
        word += words
    return {
        "runs": np.array(runs, "<i8"),
        "first_plane": first_plane.astype("<i8"),
        "planes": np.hstack(pieces).view("<u8"),
    }


def bit_planes(values: np.ndarray) -> np.ndarray:
    """Plane p holds bit p of each value."""
    padded = np.pad(values, (0, -len(values) % 64))
    bits = [padded & (1 << power) != 0 for power in range(int(values.max()).bit_length())]
    return np.packbits(bits, axis=1, bitorder="little").view("<u8")


def decode_column(header: Arrays, column: int) -> np.ndarray:
    """Each leaf's code, from the one run of leaves that have sums."""
    codes = np.zeros(header["runs"][0, 3], np.uint16)
    for plane in header["planes"][header["first_plane"][column] : header["first_plane"][column + 1]][::-1]:
        codes += codes
        codes |= np.unpackbits(plane.view(np.uint8), count=len(codes), bitorder="little")
    return codes


def _runs(leaves: Leaves) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each run's class, power of two and codes."""
    if len(leaves.stats) > 1:  # sums cannot be popcounted, so they have one plain run
        yield 0, 0, leaves.codes[1:]
        return
    classes = leaves.codes[0]
    edges = [0, *(np.flatnonzero(classes[1:] != classes[:-1]) + 1), len(leaves)]
    for start, end in pairwise(edges):
        rows, codes = leaves.stats[0, start:end], leaves.codes[1:, start:end]
        for power in range(int(rows.max()).bit_length()):
            members = rows & (1 << power) != 0
            if members.any():
                yield int(classes[start]), power, codes if members.all() else codes.compress(members, axis=1)
