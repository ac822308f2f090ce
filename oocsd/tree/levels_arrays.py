"""The upper levels of a tree, as their kernels take them."""

from typing import NamedTuple

import numpy as np


class SharedLevels(NamedTuple):
    """The levels lie one after another in each long array, and the short ones say where."""

    widths: np.ndarray
    first_node: np.ndarray
    first_plane_word: np.ndarray
    first_child_word: np.ndarray
    planes: np.ndarray  # of the nodes' codes
    first_child: (
        np.ndarray
    )  # for each level, a bit for each node of the next, or for each slot under the last
