"""From numbers to their bins."""

import numpy as np

from oocsd.kernels.compiling import helper, kernel

KEYS = 1 << 16


@kernel
def look_up(
    cells: np.ndarray, cuts: np.ndarray, codes: np.ndarray, below: np.ndarray, out: np.ndarray
) -> None:
    """The code at the first cut that each cell is not above. No cell is above the last.

    `below` gets the number of cuts under each key, which leaves a step or two to search.
    """
    centre, key = np.float64(cuts[(len(cuts) - 2) // 2]) if len(cuts) > 1 else 0.0, 0
    for place in range(len(cuts)):
        end = _key(cuts[place], centre) + 1 if place < len(cuts) - 1 else KEYS
        for own in range(key, end):
            below[np.uint64(own)] = place
        key = max(key, end)
    for row in range(len(cells)):
        cell = cells[row]
        found = np.uint64(below[np.uint64(_key(cell, centre))])
        found += np.uint64(cell > cuts[found])  # the usual step, without a branch
        while cell > cuts[found]:
            found += np.uint64(1)
        out[row] = codes[found]


@helper
def _key(number: float, centre: float) -> int:
    """The leading bits of its distance from the centre, which never fall as it rises."""
    bits = np.int64(np.float32(np.float64(number) - centre + 0.0).view(np.int32))
    return int((bits ^ ((bits >> 31) & 0x7FFFFFFF)) >> 16) + KEYS // 2
