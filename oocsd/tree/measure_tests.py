"""Comparisons of a store's measures with constants. Each becomes one more column as a segment is read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oocsd.tree.planes import encode_each, read_only
from oocsd_storage import Arrays

_WIDTH = 2  # the bits of the codes for missing, false and true


@dataclass(frozen=True)
class MeasureTest:
    measure: int
    edges: tuple[float, ...]  # rising
    codes: tuple[int, ...]  # for a missing value, for one below all edges, and from each edge on

    def codes_of(self, values: np.ndarray) -> np.ndarray:
        """Without a search, since there are few edges. Sums of codes wrap around."""
        codes = np.full(len(values), self.codes[0], np.uint8)
        for edge, step in zip(np.array([-np.inf, *self.edges]), np.diff(self.codes).astype(np.uint8)):
            if step:
                codes += (values >= edge) * step
        return codes


def levels_with(levels: Arrays, codes: Sequence[np.ndarray]) -> Arrays:
    """With a last level for each test's codes."""
    widths = np.full(len(codes), _WIDTH)
    planes = np.vstack([levels["planes"], encode_each(np.array(codes), widths)])
    return levels | {"widths": np.append(levels["widths"], widths), "planes": read_only(planes)}


def fine_with(fine: Arrays, tests: int) -> Arrays:
    """The tests have no fine planes, and go before the origins, which are last."""
    firsts = fine["first_fine_plane"]
    return fine | {"first_fine_plane": read_only(np.insert(firsts, -1, [firsts[-2]] * tests))}
