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


def encode_header(leaves: Leaves) -> tuple[Arrays, Arrays]:
    """The planes of the codes, and apart from them those of the fine bits."""
    widths = leaves.widths[1:]
    first_plane = np.concatenate([[0], np.cumsum(widths)])
    runs, pieces, word = [], [], 0
    for label, power, members in leaves_by_run(leaves.codes[0], leaves.stats):
        codes = (
            leaves.codes[1:, members]
            if isinstance(members, slice)
            else leaves.codes[1:].take(members, axis=1)
        )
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
    planes, fine_planes = np.split(np.hstack(pieces).view("<u8"), [first_plane[leaves.levels - 1]])
    fine_widths = np.zeros(leaves.levels, "<i8")
    fine_widths[1 + np.array(leaves.refined, int)] = leaves.widths[leaves.levels :]
    return (
        {
            "runs": np.array(runs, "<i8"),
            "first_plane": first_plane[: leaves.levels].astype("<i8"),
            "planes": planes,
        },
        {"first_fine_plane": np.cumsum(fine_widths), "fine_planes": fine_planes},
    )


def bit_planes(values: np.ndarray) -> np.ndarray:
    """Plane p holds bit p of each value."""
    padded = np.pad(values, (0, -len(values) % 64))
    bits = [padded & (1 << power) != 0 for power in range(int(values.max()).bit_length())]
    return np.packbits(bits, axis=1, bitorder="little").view("<u8")


def planes_of(header: Arrays, column: int, fine_bits: int = 0) -> np.ndarray:
    """Of a column's codes or fine codes, the lowest bit first."""
    planes = header["planes"][slice(*header["first_plane"][column : column + 2])]
    if not fine_bits:
        return planes
    all_planes = np.zeros((fine_bits + len(planes), planes.shape[1]), "<u8")
    all_planes[fine_bits:] = planes
    if "fine_planes" in header:  # a segment may be older than the column's fine cuts
        fine = header["fine_planes"][slice(*header["first_fine_plane"][column : column + 2])]
        all_planes[: len(fine)] = fine
    return all_planes


def with_fine_codes(header: Arrays, fine_bits: np.ndarray) -> Arrays:
    """The header in which the columns that are given some bits have their fine codes."""
    columns = [planes_of(header, column, bits) for column, bits in enumerate(fine_bits.tolist())]
    planes, first_plane = np.vstack(columns), np.cumsum([0, *map(len, columns)])
    return header | {"planes": read_only(planes), "first_plane": read_only(first_plane)}


def read_only(array: np.ndarray) -> np.ndarray:
    """As a block's arrays are. numba would compile again for others."""
    array.flags.writeable = False
    return array


def decode_planes(planes: np.ndarray) -> np.ndarray:
    """The number in each slot. Runs are padded to whole words, and so is this."""
    codes = np.zeros(64 * planes.shape[1], np.uint16)
    for plane in planes[::-1]:
        codes += codes
        codes |= np.unpackbits(plane.view(np.uint8), bitorder="little")
    return codes


def slots_of_leaves(classes: np.ndarray, stats: np.ndarray) -> np.ndarray:
    """For each leaf, one of the places where it stands in the planes."""
    slots, start = np.empty(len(classes), np.int64), 0
    for _, _, members in leaves_by_run(classes, stats):
        count = len(slots[members])
        slots[members] = np.arange(start, start + count)
        start += count + -count % 64
    return slots


def leaves_by_run(classes: np.ndarray, stats: np.ndarray) -> Iterator[tuple[int, int, slice | np.ndarray]]:
    """Each run's class, power of two and leaves."""
    if len(stats) > 1:  # sums cannot be popcounted, so they have one plain run
        yield 0, 0, slice(None)
        return
    for start, end in pairwise([0, *(np.flatnonzero(classes[1:] != classes[:-1]) + 1), len(classes)]):
        rows = stats[0, start:end]
        for power in range(int(rows.max()).bit_length()):
            members = rows & (1 << power) != 0
            if members.any():
                yield (
                    int(classes[start]),
                    power,
                    slice(start, end) if members.all() else start + np.flatnonzero(members),
                )
