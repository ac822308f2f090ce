"""Nodes that wait to be expanded."""

from dataclasses import dataclass

import numpy as np

from oocsd.counting.items import Batch, ItemTable
from oocsd.search.frontier_arrays import Nodes


@dataclass(frozen=True)
class Step:
    """A batch. Each of its candidates joins two sibling nodes."""

    batch: Batch
    nodes: Nodes
    parents: np.ndarray  # for each path of the batch
    siblings: np.ndarray  # for each candidate

    @classmethod
    def first(cls, batch: Batch, rows: int, floor: float) -> "Step":
        """Single conditions join the whole table with itself."""
        root = Nodes(np.array([-1]), np.array([0]), np.array([np.inf]), np.array([floor]), np.array([rows]))
        return cls(batch, root, np.zeros(1, int), np.zeros(len(batch.items), int))

    def only(self, places: np.ndarray) -> "Step":
        """With just these candidates, given in rising order."""
        has_any = np.diff(np.searchsorted(places, self.batch.offsets)) > 0
        return Step(self.batch.only(places), self.nodes, self.parents[has_any], self.siblings[places])

    def joined(self, places: np.ndarray) -> np.ndarray:
        """`[2, candidate]`: the nodes that these candidates join."""
        return np.array([self.parents[self.batch.owners(places)], self.siblings[places]])


@dataclass
class Frontier:
    paths: np.ndarray
    nodes: Nodes
    cursor: int = 0

    @property
    def is_done(self) -> bool:
        return self.cursor == len(self.paths)

    def best_bound(self) -> float:
        return float(self.nodes.bounds[self.cursor :].max(initial=-np.inf))

    def next_step(
        self, items: ItemTable, ends: np.ndarray, cutoff: float, most_nodes: int, room: int
    ) -> tuple[Step, int]:
        """The next batch of up to `room` candidates, and where the cursor goes once that has been counted."""
        from oocsd.search.frontier_kernel import gather

        most_nodes = min(most_nodes, room, len(self.paths) - self.cursor)
        parents, offsets = np.empty(most_nodes, np.int64), np.zeros(most_nodes + 1, np.int64)
        siblings, state = np.empty(max(room, len(ends)), np.int32), np.array([self.cursor, room])
        taken = gather(self.nodes, items.column, ends, cutoff, state, parents, offsets, siblings)
        parents, siblings = parents[:taken], siblings[: offsets[taken]]
        batch = Batch(self.paths[parents], offsets[: taken + 1], self.nodes.items[siblings])
        return Step(batch, self.nodes, parents, siblings), int(state[0])
