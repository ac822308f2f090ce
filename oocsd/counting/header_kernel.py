"""What the kernels that read a header table share."""

from typing import Any

import numpy as np

from oocsd.counting.bitmap_arrays import Header
from oocsd.counting.items import ItemTable
from oocsd.kernels.compiling import helper, subroutine
from oocsd.kernels.vectors import lowest_bit, set_lanes

ONES = np.uint64(0xFFFF_FFFF_FFFF_FFFF)
ZERO, ONE = np.uint64(0), np.uint64(1)  # numba makes a float of an unsigned and a signed integer


@helper
def fill(array: np.ndarray, value: Any) -> None:
    for place in range(len(array)):
        array[place] = value


@helper
def intersect(mask: np.ndarray, bitmap: np.ndarray) -> None:
    for place in range(len(mask)):
        mask[place] &= bitmap[place]


@helper
def select_all(header: Header, word: int, slots: int, power: int, mask: np.ndarray) -> None:
    """The leaves that count under this power, among `slots` from `word` on."""
    fill(mask, ONES)
    mask[len(mask) - 1] = ONES >> np.uint64(-slots % 64)
    if len(header.members):
        intersect(mask, header.members[power, word:])


@helper
def column_planes(header: Header, items: ItemTable, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Its fine planes, if the items are in fine codes, and its others."""
    first, end = header.first_fine_plane[column], header.first_fine_plane[column + 1]
    return (
        header.fine_planes[first : min(end, first + items.fine_bits[column])],
        header.planes[header.first_plane[column] : header.first_plane[column + 1]],
    )


@subroutine
def make_bitmap(
    header: Header, items: ItemTable, item: int, word: int, at_least: np.ndarray, bitmap: np.ndarray
) -> None:
    """Each end of each range flips the leaves whose code is at least that end."""
    fine, planes = column_planes(header, items, items.column[item])
    fine_bits = items.fine_bits[items.column[item]]
    width = fine_bits + len(planes)
    fill(bitmap[: len(at_least)], ZERO)
    for end in range(2 * items.first_range[item], 2 * items.first_range[item + 1]):
        code = items.ranges[end // 2, end % 2]
        if code >> width:
            break
        fill(at_least, ONES)
        for bit in range(lowest_bit(np.uint64(code | 1 << width)), width):
            keeps = ZERO if (code >> bit) & 1 else ONES
            if len(fine) <= bit < fine_bits:  # no leaf has this bit
                for place in range(len(at_least)):
                    at_least[place] &= keeps
                continue
            plane = fine[bit, word:] if bit < fine_bits else planes[bit - fine_bits, word:]
            for place in range(len(at_least)):  # AND where the code's bit is set, OR where it is not
                own = at_least[place]
                at_least[place] = (own & plane[place]) | (keeps & (own | plane[place]))
        for place in range(len(at_least)):
            bitmap[place] ^= at_least[place]


@subroutine
def list_slots(mask: np.ndarray, slots: np.ndarray) -> int:
    """Returns their number."""
    count = 0
    for place in range(len(mask)):
        bits = mask[place]
        while bits:
            slots[np.uint64(count)] = 64 * place + lowest_bit(bits)
            bits &= bits - ONE
            count += 1
    return count


@subroutine
def gather_lanes(header: Header, word: int, slots: np.ndarray, lanes: np.ndarray) -> None:
    """Side by side, for these slots from `word` on."""
    narrow, wide = header.narrow_lanes, header.wide_lanes
    for place in range(len(slots) if header.has_sums else 0):
        slot = np.uint64(64 * word + slots[place])
        first, second = _lane_at(narrow[0], wide[0], slot), _lane_at(narrow[1], wide[1], slot)
        third, fourth = _lane_at(narrow[2], wide[2], slot), _lane_at(narrow[3], wide[3], slot)
        set_lanes(lanes, place, (first, second, third, fourth))


@helper
def _lane_at(narrow: np.ndarray, wide: np.ndarray, slot: np.uint64) -> int:
    return np.int64(narrow[slot]) if len(narrow) else wide[slot] if len(wide) else 0
