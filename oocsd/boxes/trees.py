"""Decision trees in heap order: node i has the children 2i + 1 and 2i + 2."""

from dataclasses import dataclass

import numpy as np

from oocsd.boxes.evolution_arrays import TOLERANCE, Pool, Settings, Work
from oocsd.boxes.sample import Rows, split_tallies
from oocsd.options import Hunt


@dataclass(frozen=True)
class Tree:
    genes: np.ndarray
    goes_left: np.ndarray

    def leaf_counts(self, rows: Rows) -> np.ndarray:
        """Positives and weighted negatives in each leaf."""
        node, every_row = np.zeros(len(rows.tallies), np.int64), np.arange(len(rows.tallies))
        for _ in range(len(self.genes).bit_length()):
            node = 2 * node + 2 - self.goes_left[node, rows.groups[self.genes[node], every_row]]
        leaf = node - len(self.genes)
        positives, negatives = (
            np.bincount(leaf, part, len(self.genes) + 1) for part in split_tallies(rows.tallies)
        )
        return np.array([positives, negatives * rows.negative_weight])

    def leaf_groups(self, leaf: int) -> dict[int, np.ndarray]:
        """For each column on the way to a leaf, the groups that get there."""
        allowed: dict[int, np.ndarray] = {}
        node = leaf + len(self.genes)
        while node:
            parent = (node - 1) // 2
            column = int(self.genes[parent])
            allowed[column] = allowed.get(column, True) & (self.goes_left[parent] == node % 2)
            node = parent
        return allowed


def take_leaves(counts: np.ndarray, pureness: float, per_box: bool) -> np.ndarray:
    """Purest first, while their union, or else each of them, is pure enough."""
    leaves = np.flatnonzero(counts[0])
    leaves = leaves[np.argsort(-counts[0, leaves] / counts[:, leaves].sum(axis=0), kind="stable")]
    positives, negatives = counts[:, leaves] if per_box else counts[:, leaves].cumsum(axis=1)
    return leaves[positives >= pureness * TOLERANCE * (positives + negatives)]


def evolve_tree(rows: Rows, hunt: Hunt, pureness: float, min_size: float, seed: list[int]) -> Tree:
    settings = Settings(
        pureness,
        hunt.per_box,
        min_size,
        hunt.initial_trees,
        hunt.survivors,
        hunt.generations,
        hunt.mutation,
        6,
    )
    return _run(rows, settings, hunt.depth, seed)


def greedy_tree(rows: Rows, depth: int, min_size: float) -> Tree:
    """The usual tree, in which each node takes the best of all columns."""
    return _run(rows, Settings(1.0, False, min_size, 1, 1, 0, 0.0, 0), depth, [0])


def _run(rows: Rows, settings: Settings, depth: int, seed: list[int]) -> Tree:
    from oocsd.boxes.evolution import evolve

    trees = max(settings.initial_trees, 2 * settings.survivors)
    splits, groups = 2**depth - 1, int(rows.widths.max())
    pool = Pool(
        genes=np.empty((trees, splits), np.int64),
        goes_left=np.ones((trees, splits, groups), np.uint8),
        tallies=np.empty((trees, 2 * splits + 1), np.int64),
        fitness=np.full(trees, -1.0),
        ranking=np.arange(trees),
        random=np.random.SeedSequence(seed).generate_state(1, np.uint64),
    )
    work = Work(
        members=np.tile(np.arange(len(rows.tallies), dtype=np.uint32), (depth, 1)),
        spans=np.empty((2 * splits + 1, 2), np.int64),
        origins=np.empty(splits, np.int64),
        needs_rows=np.zeros(2 * splits + 1, np.uint8),
        histogram=np.empty(2 * groups, np.int64),
        order=np.empty(max(groups, splits + 1), np.int64),
        keys=np.empty(max(groups, splits + 1, trees)),
    )
    best = evolve(rows, settings, pool, work)
    return Tree(pool.genes[best].copy(), pool.goes_left[best].copy())
