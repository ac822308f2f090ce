"""What a count adds up. Each measure fills some integer lanes for every candidate."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from oocsd.kernels import VECTOR_LANES


@dataclass(frozen=True)
class ByClass:
    """Rows by the class of their leaves. Classes may share a lane, and one whose lane is -1 is passed over."""

    lane_of_class: np.ndarray

    @property
    def lanes(self) -> int:
        return int(self.lane_of_class.max()) + 1

    def only(self, lane: int) -> "ByClass":
        return ByClass(np.where(self.lane_of_class == lane, 0, -1))


@dataclass(frozen=True)
class RowCounts:
    """Only the rows, of leaves that have sums. Unlike those, they can be popcounted."""

    lanes: ClassVar[int] = 1
    lane_of_class: ClassVar[np.ndarray] = np.zeros(1, np.int64)


class Sums(ABC):
    """Any number of lanes, each a whole number for every leaf. It travels to Dask's workers."""

    @abstractmethod
    def of_leaves(self, stats: np.ndarray) -> Sequence[np.ndarray] | np.ndarray:
        """One array for each lane, from the statistics that the target has stored."""

    @property
    @abstractmethod
    def lanes(self) -> int: ...

    def only(self, lanes: slice, stats: np.ndarray) -> Sequence[np.ndarray] | np.ndarray:
        """Some of `of_leaves`."""
        return self.of_leaves(stats)[lanes]

    def traits(self, stats: np.ndarray) -> Sequence[np.ndarray]:
        """Of each leaf's rows, the main one first. Rows alike in these add about the same. None rule out `Rough`."""
        return ()


@dataclass
class KeptLanes:
    """Those of one measure on one forest, by segment and first lane, as far as there is room."""

    sums: Sums
    room: int
    lanes: dict[tuple[int, int], np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class LaneVector:
    """As many lanes of some sums as one pass adds."""

    lanes: ClassVar[int] = VECTOR_LANES
    lane_of_class: ClassVar[np.ndarray] = np.zeros(1, np.int64)

    sums: Sums
    first: int
    kept: KeptLanes | None = None

    def of_segment(self, key: int, stats: np.ndarray) -> np.ndarray:
        """`[lane, leaf]`, in 32 or 64 bits. Statistics that are stored so are not copied."""
        if self.kept and (key, self.first) in self.kept.lanes:
            return self.kept.lanes[key, self.first]
        with np.errstate(invalid="ignore", over="ignore"):  # a masked leaf's lanes need not fit
            own = self.sums.only(slice(self.first, self.first + VECTOR_LANES), stats)
            if isinstance(own, np.ndarray) and own.dtype in (np.int32, np.int64):
                return np.ascontiguousarray(own)
            lanes = np.empty((len(own), stats.shape[1]), np.int64)
            for row, lane in zip(lanes, own):
                row[:] = lane
        if self.kept and lanes.nbytes <= self.kept.room:
            self.kept.room -= lanes.nbytes
            self.kept.lanes[key, self.first] = lanes
        return lanes

    def of_leaves(self, stats: np.ndarray) -> np.ndarray:
        """`[leaf, lane]`, padded with zeros."""
        vectors = np.zeros((stats.shape[1], VECTOR_LANES), np.int64)
        for place, lane in enumerate(self.sums.only(slice(self.first, self.first + VECTOR_LANES), stats)):
            vectors[:, place] = lane
        return vectors


Measure = ByClass | RowCounts | Sums
PassMeasure = ByClass | RowCounts | LaneVector
