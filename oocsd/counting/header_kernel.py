"""What the kernels that read a header table share."""

import numpy as np

from oocsd.counting.bitmap_arrays import Lanes, Planes
from oocsd.counting.items import ItemTable
from oocsd.kernels.compiling import helper, inlined, subroutine
from oocsd.kernels.vectors import fill_bytes, lowest_bit, masked_sum, popcount, set_lanes

ONES = np.uint64(0xFFFF_FFFF_FFFF_FFFF)
ZERO, ONE = np.uint64(0), np.uint64(1)  # numba makes a float of an unsigned and a signed integer
_DENSE_LEAVES = 4  # in a word, from which on whole vectors are added faster than single leaves


@subroutine
def intersect(mask: np.ndarray, bitmap: np.ndarray) -> None:
    for place in range(len(mask)):
        mask[place] &= bitmap[place]


@helper
def select_all(members: np.ndarray, word: int, slots: int, power: int, mask: np.ndarray) -> None:
    """The leaves that count under this power, among `slots` from `word` on."""
    fill_bytes(mask, 255)
    mask[len(mask) - 1] = ONES >> np.uint64(-slots % 64)
    if len(members):
        intersect(mask, members[power, word:])


@inlined
def column_planes(planes: Planes, column: int, fine_bits: int) -> tuple[np.ndarray, np.ndarray]:
    """Its fine planes, if the items are in fine codes, and its others."""
    first, end = planes.first_fine[column], planes.first_fine[column + 1]
    return planes.fine[first : min(end, first + fine_bits)], planes.coarse[
        planes.first[column] : planes.first[column + 1]
    ]


@subroutine
def make_bitmap(
    of_all: Planes, items: ItemTable, item: int, word: int, at_least: np.ndarray, bitmap: np.ndarray
) -> None:
    """Each end of each range flips the leaves whose code is at least that end."""
    fine_bits = items.fine_bits[items.column[item]]
    fine, planes = column_planes(of_all, items.column[item], fine_bits)
    width = fine_bits + len(planes)
    fill_bytes(bitmap[: len(at_least)], 0)
    for end in range(2 * items.first_range[item], 2 * items.first_range[item + 1]):
        code = items.ranges[end // 2, end % 2]
        if code >> width:
            break
        fill_bytes(at_least, 255)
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
def sum_leaves(lanes: Lanes, word: int, mask: np.ndarray, slots: np.ndarray, sums: np.ndarray) -> None:
    """Set `sums` to those of the leaves in `mask`, from `word` on. `slots` is room for listing them."""
    leaves = 0
    for bits in mask:
        leaves += popcount(bits)
    whole = (len(mask) - 1) * (leaves >= _DENSE_LEAVES * len(mask))  # the last word may reach past the lanes
    mask, listed = mask[:whole], slots[: list_slots(mask[whole:], slots)]
    for lane in range(len(lanes.narrow)):
        sums[lane] = _sum_lane(lanes.narrow[lane, 64 * word :], mask, listed)
    for lane in range(len(lanes.wide)):
        sums[lane] = _sum_lane(lanes.wide[lane, 64 * word :], mask, listed)


@inlined
def _sum_lane(numbers: np.ndarray, mask: np.ndarray, listed: np.ndarray) -> int:
    """The slots that are `listed` count from the end of the mask."""
    total, rest = masked_sum(numbers, mask), numbers[64 * len(mask) :]
    for slot in listed:
        total += rest[slot]
    return total


@subroutine
def gather_lanes(own: Lanes, word: int, slots: np.ndarray, lanes: np.ndarray) -> None:
    """Side by side, for these slots from `word` on."""
    if len(own.narrow):
        _gather(own.narrow, 64 * word, slots, lanes)
    elif len(own.wide):
        _gather(own.wide, 64 * word, slots, lanes)


@inlined
def _gather(own: np.ndarray, start: int, slots: np.ndarray, lanes: np.ndarray) -> None:
    """The last lane also fills those that are spare."""
    second, third, last = min(1, len(own) - 1), min(2, len(own) - 1), len(own) - 1
    for place in range(len(slots)):
        slot = np.uint64(start + slots[place])
        set_lanes(lanes, place, (own[0, slot], own[second, slot], own[third, slot], own[last, slot]))
