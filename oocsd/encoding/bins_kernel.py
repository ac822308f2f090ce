"""From numbers to their bins."""

import numpy as np

from oocsd.kernels.compiling import helper, kernel

KEYS = 1 << 16
_ONE = np.uint64(1)
_DROPPED_BITS = 13  # of a single's 23, which leaves 1,024 keys for each of 32 doublings on each side


@kernel
def look_up(
    cells: np.ndarray, cuts: np.ndarray, codes: np.ndarray, below: np.ndarray, out: np.ndarray
) -> None:
    """The code at the first cut that each cell is not above, and 0 for NaN. No cell is above the last cut.

    `below` gets the number of cuts under each key, which seldom leaves more than one to compare with.
    """
    last = len(cuts) - 1
    centre = np.float64(cuts[last // 2]) if last else 0.0
    spread = np.float64(cuts[3 * last // 4]) - np.float64(cuts[last // 4]) if last else 0.0
    scale, key = 4 / spread if 1e-300 < spread < 1e300 else 1.0, 0
    for place in range(len(cuts)):
        end = _key(cuts[place], centre, scale) + 1 if place < last else KEYS + 1
        for own in range(key, end):
            below[np.uint64(own)] = place
        key = max(key, end)
    for row in range(len(cells)):  # on its own, this loop is vectorised
        out[row] = _key(cells[row], centre, scale)
    for row in range(len(cells)):
        cell, found = cells[row], np.uint64(below[out[row]])
        found += np.uint64(cell > cuts[found])
        if cell > cuts[found]:
            beyond = np.uint64(below[np.uint64(out[row]) + _ONE])
            while found < beyond:
                middle = (found + beyond) >> _ONE
                found, beyond = (middle + _ONE, beyond) if cell > cuts[middle] else (found, middle)
        out[row] = codes[found] if cell == cell else 0


@helper
def _key(number: float, centre: float, scale: float) -> int:
    """It never falls as the number rises: evenly near the centre, and by its logarithm further out."""
    distance = (np.float64(number) - centre) * scale
    bits = np.int64(np.float32(abs(distance) + 1).view(np.int32)) & 0x7FFFFFFF
    steps = min(int(bits - 0x3F800000) >> _DROPPED_BITS, KEYS // 2 - 1)
    return KEYS // 2 - steps if distance < 0 else KEYS // 2 + steps
