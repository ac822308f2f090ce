"""From numbers to their bins."""

import numpy as np

from oocsd.kernels.compiling import kernel


@kernel
def count_below(cells: np.ndarray, cuts: np.ndarray, room: np.ndarray, out: np.ndarray) -> None:
    """How many `cuts` each cell is above. They must be one less than a power of two. NaN is above none.

    A binary search without branches, a step of a whole block at a time, so that no load waits for the last.
    """
    for start in range(0, len(cells), len(room)):
        block, found = cells[start : start + len(room)], out[start:]
        for place in range(len(block)):
            room[place] = 0
        step = (len(cuts) + 1) // 2
        while step:
            ahead = cuts[step - 1 :]
            for place in range(len(block)):
                room[place] += np.uint32(step) * np.uint32(block[place] > ahead[room[place]])
            step >>= 1
        for place in range(len(block)):
            found[place] = room[place]
