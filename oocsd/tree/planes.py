"""Numbers as bit planes. Plane p holds bit p of the number in each slot, 64 slots to a word.

A column of v values so costs log2(v) bits a slot, and any condition's bitmap is a few ANDs and ORs away.
"""

import numpy as np

from oocsd_storage import Arrays

_CELLS_AT_ONCE = 1 << 18  # they stay in a near cache


def words_for(slots: int) -> int:
    return -(-slots // 64)


def as_bitmap(is_set: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    bits = np.packbits(is_set, axis=-1, bitorder="little")
    if padding := -bits.shape[-1] % 8:
        bits = np.concatenate([bits, np.zeros((*bits.shape[:-1], padding), np.uint8)], axis=-1)
    return bits.view("<u8")


def as_booleans(bitmap: np.ndarray) -> np.ndarray:
    return np.unpackbits(bitmap.view(np.uint8), bitorder="little").view(bool)


def encode_planes(numbers: np.ndarray) -> np.ndarray:
    """As many planes as the largest number needs."""
    return encode_each(numbers[None], np.array([int(numbers.max(initial=0)).bit_length()]))


def encode_each(rows: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """The planes of each row in turn. A bit of all rows goes at once, since a wide table has many short ones."""
    planes, firsts = np.empty((widths.sum(), words_for(rows.shape[1])), "<u8"), np.cumsum(widths) - widths
    step = max(1, _CELLS_AT_ONCE // max(1, rows.shape[1]))
    for start in range(0, len(rows), step):
        part, own = rows[start : start + step], widths[start : start + step]
        for bit in range(own.max()):
            planes[firsts[start : start + step][own > bit] + bit] = as_bitmap(
                part & part.dtype.type(1 << bit) != 0
            )[own > bit]
    return planes


def decode_planes(planes: np.ndarray) -> np.ndarray:
    """The number in each slot, up to the end of the last word."""
    numbers = np.zeros(
        64 * planes.shape[1], np.uint8 if len(planes) <= 8 else np.uint16 if len(planes) <= 16 else np.int64
    )
    for plane in planes[::-1]:
        numbers += numbers
        numbers |= as_booleans(plane)
    return numbers


def planes_of(header: Arrays, column: int, fine_bits: int = 0) -> np.ndarray:
    """Of a column's codes or fine codes."""
    planes = header["planes"][slice(*header["first_plane"][column : column + 2])]
    if not fine_bits:
        return planes
    fine = fine_planes_of(header, column)
    return np.vstack([fine, np.zeros((fine_bits - len(fine), planes.shape[1]), "<u8"), planes])


def fine_planes_of(header: Arrays, column: int) -> np.ndarray:
    if "fine_planes" not in header:
        return header["planes"][:0]
    return header["fine_planes"][slice(*header["first_fine_plane"][column : column + 2])]


def read_only(array: np.ndarray) -> np.ndarray:
    """As a block's arrays are. numba would compile again for others."""
    array.flags.writeable = False
    return array
