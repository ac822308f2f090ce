"""Decision trees in heap order: node i has the children 2i + 1 and 2i + 2."""

from dataclasses import dataclass

import numpy as np

from oocsd.boxes.evolution_arrays import Demand, Pool, TreeScratch, TreeSettings
from oocsd.boxes.evolution_kernel import evolve
from oocsd.boxes.polish_arrays import FREE
from oocsd.boxes.sample import Rows
from oocsd.boxes.union import Union
from oocsd.options.groups import Hunt

_FIRST_CHOICES = 6  # purely random trees start too far back


@dataclass(frozen=True)
class Tree:
    genes: np.ndarray
    goes_left: np.ndarray
    counts: np.ndarray  # [positives or negatives, leaf], on the rows that it grew on

    def boxes(self, leaves: np.ndarray) -> Union:
        """A condition for each node on the way to each leaf, the root's first."""
        depth = len(self.genes).bit_length()
        paths = ((leaves[:, None] + 2**depth) >> np.arange(depth, -1, -1)) - 1
        nodes, is_left = paths[:, :-1], paths[:, 1:] % 2
        allows = self.goes_left[nodes] == is_left[:, :, None]
        return Union(np.where(allows.all(axis=2), FREE, self.genes[nodes]), allows.view(np.uint8))

    def leaves_of(self, groups: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Of each row. `groups` is `[column, row]`, for these sorted `columns`, which include the genes."""
        lines, rows = np.searchsorted(columns, self.genes), np.arange(groups.shape[1])
        nodes = np.zeros_like(rows)
        for _ in range(len(self.genes).bit_length()):
            nodes = 2 * nodes + 2 - self.goes_left[nodes, groups[lines[nodes], rows]]
        return nodes - len(self.genes)


def purest_first(counts: np.ndarray) -> np.ndarray:
    """The leaves that hold a positive."""
    leaves = np.flatnonzero(counts[0])
    return leaves[np.argsort(-counts[0, leaves] / counts[:, leaves].sum(axis=0), kind="stable")]


def take_leaves(counts: np.ndarray, demand: Demand, per_box: bool) -> np.ndarray:
    """Purest first, while their union, or else each of them, meets the demand, and while they pay."""
    leaves = purest_first(counts)
    leaves = leaves[demand.profit(counts[:, leaves]) >= 0]
    return leaves[demand.slack(counts[:, leaves] if per_box else counts[:, leaves].cumsum(axis=1)) >= 0]


def evolve_tree(rows: Rows, hunt: Hunt, demand: Demand, min_size: float, seed: list[int]) -> Tree:
    population = hunt.initial_trees, hunt.survivors, hunt.generations, hunt.mutation
    return _run(
        rows, TreeSettings(demand, hunt.per_box, min_size, *population, _FIRST_CHOICES), hunt.depth, seed
    )


def greedy_tree(rows: Rows, depth: int, min_size: float) -> Tree:
    """The usual tree, in which each node takes the best of all columns."""
    return _run(rows, TreeSettings(Demand.pureness(1), False, min_size, 1, 1, 0, 0.0, 0), depth, [0])


def _run(rows: Rows, settings: TreeSettings, depth: int, seed: list[int]) -> Tree:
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
    scratch = TreeScratch(
        members=np.tile(np.arange(len(rows.tallies), dtype=np.uint32), (depth, 1)),
        spans=np.empty((2 * splits + 1, 2), np.int64),
        origins=np.empty(splits, np.int64),
        needs_rows=np.zeros(2 * splits + 1, np.uint8),
        histogram=np.empty(2 * groups, np.int64),
        order=np.empty(max(groups, splits + 1), np.int64),
        keys=np.empty(max(groups, splits + 1, trees)),
    )
    best = evolve(rows, settings, pool, scratch)
    return Tree(
        pool.genes[best].copy(), pool.goes_left[best].copy(), rows.counts(pool.tallies[best, splits:])
    )
