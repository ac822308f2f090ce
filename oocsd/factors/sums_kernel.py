"""The normal equations of an additive model."""

import numpy as np

from oocsd.kernels.compiling import kernel


@kernel
def add_pairs(
    bands: np.ndarray, starts: np.ndarray, weights: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """To the upper half of `out`, the weight of each pair of bands. Its last column gets each band's values."""
    last = out.shape[1] - 1
    for column in range(len(bands)):
        own, rows = bands[column], out[starts[column] :]
        for leaf in range(len(own)):
            # A leaf's additions go to different cells, so none waits for the last, as they would within one pair.
            row, weight = rows[own[leaf]], weights[leaf]
            row[last] += values[leaf]
            for other in range(column, len(bands)):
                row[np.uint64(starts[other] + bands[other, leaf])] += weight
