"""Packing the chosen bits of planes together, as x86's PEXT does, in steps that vectorise on any CPU."""

import numpy as np

from oocsd.kernels.compiling import helper, kernel
from oocsd.kernels.vectors import lowest_bit, popcount

_STEPS = 6  # of halving, for the 64 bits of a word
_FEW_BITS = 2  # in a word; so few are moved one by one
_ONE = np.uint64(1)


@kernel
def pack_planes(
    planes: np.ndarray, start: int, mask: np.ndarray, slot: int, room: np.ndarray, out: np.ndarray
) -> None:
    """The bits that `mask` has of the words from `start` on go to the slots from `slot` on. `out` starts as zeros."""
    moves, bits, slots = room[:_STEPS], room[_STEPS], room[_STEPS + 1]
    for first in range(0, len(mask), len(bits)):
        chosen, first_slot = mask[first : first + len(bits)], slot
        for place in range(len(chosen)):
            slots[place] = slot
            slot += popcount(chosen[place])
        if slot - first_slot < _FEW_BITS * len(chosen):
            _pack_singly(planes, start + first, chosen, first_slot, out)
            continue
        _plan_moves(chosen, moves)
        for plane in range(len(planes)):
            words = planes[plane, start + first :]
            for place in range(len(chosen)):
                bits[place] = words[place] & chosen[place]
            for step in range(_STEPS):
                _move(bits[: len(chosen)], moves[step], np.uint64(1 << step))
            _append(bits[: len(chosen)], slots, out[plane])


@helper
def _pack_singly(planes: np.ndarray, start: int, chosen: np.ndarray, slot: int, out: np.ndarray) -> None:
    for place in range(len(chosen)):
        left = chosen[place]
        while left:
            bit = np.uint64(lowest_bit(left))
            for plane in range(len(planes)):
                out[plane, slot >> 6] |= (planes[plane, start + place] >> bit & _ONE) << np.uint64(slot & 63)
            left &= left - _ONE
            slot += 1


@helper
def _move(bits: np.ndarray, moves: np.ndarray, distance: np.uint64) -> None:
    for place in range(len(bits)):
        moving = bits[place] & moves[place]
        bits[place] = (bits[place] ^ moving) | (moving >> distance)


@helper
def _plan_moves(chosen: np.ndarray, moves: np.ndarray) -> None:
    """A bit moves down by the number of gaps below it, and at step s if that number has bit s set."""
    for place in range(len(chosen)):
        kept = chosen[place]
        gaps = ~kept << _ONE
        for step in range(_STEPS):
            is_odd = gaps
            for doubling in range(_STEPS):
                is_odd ^= is_odd << np.uint64(1 << doubling)
            moves[step, place] = moving = is_odd & kept
            kept = (kept ^ moving) | (moving >> np.uint64(1 << step))
            gaps &= ~is_odd


@helper
def _append(bits: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """`out` has a word to spare."""
    for place in range(len(bits)):
        at, shift = slots[place] >> np.uint64(6), slots[place] & np.uint64(63)
        out[at] |= bits[place] << shift
        out[at + _ONE] |= bits[place] >> _ONE >> (np.uint64(63) - shift)
