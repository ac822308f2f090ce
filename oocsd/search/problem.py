"""What a search is given, and where it notes what keeps its answer from being proved."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.counting.items import Batch
from oocsd.counting.meter import Meter
from oocsd.errors import UsageError
from oocsd.options.groups import least_rows
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.search.estimator import EstimateChoice
from oocsd.search.scoring import Scoring, scoring_for
from oocsd.search.space import Space, make_space
from oocsd.targets.target import Objective
from oocsd.text import counted


@dataclass
class SearchLog:
    """Shared by all the rounds of a search. Each bound is the most that could have been missed."""

    started: float = field(default_factory=time.perf_counter)
    stop: np.ndarray = field(default_factory=lambda: np.zeros(1, np.uint8))  # by the time limit or Ctrl-C
    was_interrupted: bool = False
    unexplored_bound: float | None = None  # after a stop
    capped_bound: float | None = None  # where `--keep diverse` gave up looking
    dropped_bounds: dict[str, float] = field(default_factory=dict)  # by column, for values past --max-values
    has_beam: bool = False
    is_narrowed: bool = False  # a beam passed over some descriptions
    sample_rows: int = 0  # of the largest sample that was searched
    estimate: str | None = None  # that bounded the most nodes of the first round
    batch_size: int = 1  # of the first round
    had_choice: bool = False  # of estimates
    choices: list[EstimateChoice] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def note_means(self, estimate: str, batch_size: int) -> None:
        if self.estimate is None:
            self.estimate, self.batch_size = estimate, batch_size

    def note_stop(self, bound: float = math.inf) -> None:
        if self.unexplored_bound is None:
            self.unexplored_bound = bound

    def should_stop(self) -> bool:
        """Asked before further work, which a stop then leaves undone."""
        if self.stop[0]:
            self.note_stop()
        return self.unexplored_bound is not None


@dataclass(frozen=True)
class Problem:
    """A query on the rows of one counter."""

    query: Query
    counter: Counter
    objective: Objective
    space: Space
    min_size: int
    log: SearchLog
    levels: np.ndarray | None = None  # by claim, if drivers are ranked against these too
    inflation: float = 1.0  # on a sample, chance gives so many times more evidence

    @classmethod
    def of(cls, data: Data, query: Query, objective: Objective, among: Counter | None = None) -> "Problem":
        """`among` has the data's rows in the form that the objective counts, if that is another."""
        log, rows, forest = SearchLog(), data.forest.totals.rows, (among or data).forest
        counter = Counter(forest, data.runtime, Meter(query.io_cost or 0.0, bytes_read=data.bytes_read))
        if (min_size := least_rows(query.min_size, rows)) > rows:
            raise UsageError(f"--min-size {min_size:,} exceeds the {counted(rows, 'row')} to search")
        return cls(
            query,
            counter.keeping(objective.measure),
            objective,
            make_space(query, counter, objective, data.columns, data.bins),
            min_size,
            log,
        )

    def on(self, counter: Counter, objective: Objective, depth: int) -> "Problem":
        """For other rows, whose levels may order value sets otherwise."""
        space, counter = self.space, counter.keeping(objective.measure)
        if self.query.value_sets:
            space = make_space(self.query, counter, objective, space.places, space.bins)
        query = replace(self.query, depth=sum(map(bool, space.count_by_length(depth))))
        return replace(self, query=query, counter=counter, objective=objective, space=space)

    def without(self, names: Collection[str]) -> "Problem | None":
        """No condition may use these columns. None if that leaves none."""
        if not (places := [one.book.place for name, one in self.space.refiners.items() if name not in names]):
            return None
        return replace(
            self, space=make_space(self.query, self.counter, self.objective, places, self.space.bins)
        )

    @property
    def places(self) -> Sequence[int]:
        return self.space.places

    @cached_property
    def scoring(self) -> Scoring:
        return scoring_for(
            self.query,
            self.objective,
            self.space.count_by_length(self.query.depth),
            self.levels,
            self.inflation,
        )

    @cached_property
    def batch_counter(self) -> Counter:
        """For the batches of a search, which a stop cuts short."""
        return self.counter.for_search(self.query.counter, self.log.stop)

    def scores(self, batch: Batch, counts: np.ndarray, least: float) -> np.ndarray:
        """Of a batch's candidates. Those under `least` may be given as lower still."""
        each = self.space.penalties
        if not each.any():
            return self.scoring.scores(counts, batch.length, 0.0, least)
        penalties = each[batch.paths].sum(axis=1).repeat(np.diff(batch.offsets)) + each[batch.items]
        return self.scoring.scores(counts, batch.length, penalties, least)
