"""Nodes that wait to be expanded."""

from dataclasses import dataclass

import numpy as np

from oocsd.counting.items import Batch
from oocsd.search.frontier_arrays import Nodes


@dataclass(frozen=True)
class Step:
    """A batch, and where in the frontier its parts came from."""

    batch: Batch
    parents: np.ndarray  # for each node of the batch
    siblings: np.ndarray  # for each candidate

    @property
    def length(self) -> int:
        """Of its candidates."""
        return self.batch.paths.shape[1] + 1

    def owners(self, candidates: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.batch.offsets, candidates, side="right") - 1

    def descriptions(self, candidates: np.ndarray) -> np.ndarray:
        return np.column_stack([self.batch.paths[self.owners(candidates)], self.batch.items[candidates]])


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
        self, columns: np.ndarray, ends: np.ndarray, cutoff: float, most_nodes: int, most_candidates: int
    ) -> tuple[Step, int]:
        """The next batch, and where the cursor goes once that has been counted. A `Space` gives its items' `ends`."""
        from oocsd.search.frontier_kernel import gather

        most_nodes = min(most_nodes, most_candidates, len(self.paths) - self.cursor)
        parents, offsets = np.empty(most_nodes, np.int64), np.zeros(most_nodes + 1, np.int64)
        siblings = np.empty(max(most_candidates, len(ends)), np.int32)
        state = np.array([self.cursor, most_candidates])
        taken = gather(self.nodes, columns, ends, cutoff, state, parents, offsets, siblings)
        parents, siblings = parents[:taken], siblings[: offsets[taken]]
        batch = Batch(self.paths[parents], offsets[: taken + 1], self.nodes.items[siblings])
        return Step(batch, parents, siblings), int(state[0])
