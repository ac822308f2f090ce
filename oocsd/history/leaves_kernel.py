"""Adding up leaves by period."""

import numpy as np

from oocsd.kernels.compiling import kernel


@kernel
def find_members(
    atoms: np.ndarray,
    periods: np.ndarray,
    is_wanted: np.ndarray,
    columns: np.ndarray,
    allowed: np.ndarray,
    members: np.ndarray,
) -> int:
    """List the leaves whose period `is_wanted`, and in each of `columns` an `allowed[condition, atom]`."""
    found = 0
    for leaf in range(len(periods)):
        if is_wanted[periods[leaf]]:
            for condition in range(len(columns)):
                if not allowed[condition, atoms[columns[condition], leaf]]:
                    break
            else:
                members[found] = leaf
                found += 1
    return found


@kernel
def add_series(
    atoms: np.ndarray, periods: np.ndarray, lanes: np.ndarray, members: np.ndarray, out: np.ndarray
) -> None:
    """`out[atom, period, lane]`, for the `atoms` of one column."""
    for leaf in members:
        cell, own = out[atoms[leaf], periods[leaf]], lanes[leaf]
        for lane in range(len(own)):
            cell[lane] += own[lane]
