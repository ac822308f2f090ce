"""What the genetic algorithm's kernel is given."""

from typing import NamedTuple

import numpy as np

_TOLERANCE = 1 - 1e-12  # 3 of 10 rows must count as a pureness of 0.3


class Demand(NamedTuple):
    """A least pureness or a budget. Rows meet it if their slack, linear in their counts, is not negative."""

    per_positive: float
    per_row: float
    allowance: float
    toll: float = 0.0  # what each row reached costs, in positives: --cost over --gain
    caution: float = 1.0  # times the usual gain that a condition must earn

    @classmethod
    def pureness(cls, least: float, toll: float = 0.0) -> "Demand":
        return cls(1.0, least * _TOLERANCE, 0.0, toll)

    @classmethod
    def budget(cls, rows: float, toll: float = 0.0) -> "Demand":
        return cls(0.0, 1.0, float(rows), toll)

    def profit(self, counts: np.ndarray) -> np.ndarray:
        """What the search makes largest. Without a toll, that is the positives."""
        return counts[0] - self.toll * (counts[0] + counts[1])

    def slack(self, counts: np.ndarray) -> np.ndarray:
        """Of `[positives or negatives, ...]`."""
        return self.per_positive * counts[0] - self.per_row * (counts[0] + counts[1]) + self.allowance


class TreeSettings(NamedTuple):
    demand: Demand
    per_box: bool
    min_size: float
    initial_trees: int
    survivors: int
    generations: int
    mutation: float
    first_choices: int  # each node of a first tree takes the best of up to this many random columns


class Pool(NamedTuple):
    genes: np.ndarray  # [tree, node]: the column to split on. -n asks for the best of n columns.
    goes_left: np.ndarray  # [tree, node, group]. A node that cannot split sends everything left.
    tallies: np.ndarray  # [tree, node], leaves included
    fitness: np.ndarray
    ranking: np.ndarray
    random: np.ndarray


class TreeScratch(NamedTuple):
    members: np.ndarray  # [level, place]: row numbers, node after node
    spans: np.ndarray  # [node]: where its rows start and end in its level
    origins: np.ndarray  # [node]: the tree that already has this node, or -1
    needs_rows: np.ndarray
    histogram: np.ndarray
    order: np.ndarray
    keys: np.ndarray
