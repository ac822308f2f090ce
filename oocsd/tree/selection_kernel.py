"""Packing the chosen bits of planes together, as x86's PEXT does, in steps that vectorise on any CPU."""

import numpy as np

from oocsd.compiling import helper, kernel

_STEPS = 6
_ONE = np.uint64(1)


@kernel
def pack_planes(
    planes: np.ndarray, mask: np.ndarray, slots: np.ndarray, room: np.ndarray, out: np.ndarray
) -> None:
    """The bits of word w that `mask` has go to the slots from slots[w] on. `out` starts as zeros."""
    moves, bits = room[:_STEPS], room[_STEPS]
    for start in range(0, len(mask), len(bits)):
        chosen = mask[start : start + len(bits)]
        _plan_moves(chosen, moves)
        for plane in range(len(planes)):
            words = planes[plane, start:]
            for place in range(len(chosen)):
                word = words[place] & chosen[place]
                for step in range(_STEPS):
                    moving = word & moves[step, place]
                    word = (word ^ moving) | (moving >> np.uint64(1 << step))
                bits[place] = word
            _append(bits[: len(chosen)], slots[start:], out[plane])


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
    for place in range(len(bits)):
        word = bits[place]
        if word:
            at, shift = np.uint64(slots[place] >> 6), np.uint64(slots[place] & 63)
            out[at] |= word << shift
            out[min(at + _ONE, np.uint64(len(out) - 1))] |= word >> _ONE >> (np.uint64(63) - shift)
