"""What a search strategy is given, and the plain data that it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.options.query import Query
from oocsd.search.scoring import Scoring
from oocsd.search.space import Space
from oocsd.targets.target import Objective


@dataclass(frozen=True)
class Problem:
    space: Space
    scoring: Scoring
    places: Sequence[int]  # of the columns in the space
    bins: int | None  # set where the call wants fewer than the store has
    min_size: int
    query: Query
    counter: Counter  # stopped by the time limit and by Ctrl-C
    steady_counter: Counter  # for the few counts that an answer needs even after a stop

    @property
    def objective(self) -> Objective:
        return self.scoring.objective


@dataclass(frozen=True)
class Ranking:
    """Descriptions, the best first."""

    descriptions: np.ndarray  # rows of items, padded with -1
    qualities: np.ndarray
    counts: np.ndarray  # `[lane, description]`
    unexplored_bound: float | None = None  # after a stop: the most that one which was not reached could score

    def __len__(self) -> int:
        return len(self.qualities)

    def take(self, places: list[int]) -> "Ranking":
        return Ranking(
            self.descriptions[places], self.qualities[places], self.counts[:, places], self.unexplored_bound
        )


@dataclass
class Level:
    """What happened to the descriptions of one length."""

    depth: int
    counted: int = 0
    kept: int = 0  # not pruned when they were counted
    expanded: int = 0  # still not pruned when their turn came


@dataclass(frozen=True)
class Effort:
    """How a search went about it."""

    levels: list[Level]
    batch_size: int
    estimate: str  # the one that bounded the most nodes
    had_choice: bool  # of estimates
    choices: list[dict[str, Any]]

    def __add__(self, later: "Effort") -> "Effort":
        levels = [replace(level) for level in self.levels]
        for level, more in zip(levels, later.levels):
            level.counted += more.counted
            level.kept += more.kept
            level.expanded += more.expanded
        return replace(self, levels=levels, choices=self.choices + later.choices)


@dataclass(frozen=True)
class Answer:
    ranking: Ranking
    effort: Effort
    capped_at: float | None = None  # the quality at which the strategy gave up looking
