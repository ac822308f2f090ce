"""One search of one forest, as `mine` and `compare` both run it, and how sure its answer is."""

import math
import time
from dataclasses import dataclass

from oocsd.counting.counter import Counter
from oocsd.counting.meter import Meter
from oocsd.errors import UsageError
from oocsd.options.groups import least_rows
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.results.findings import SearchReport
from oocsd.runtime import Runtime
from oocsd.search import diverse
from oocsd.search.dropped_values import bound_dropped_values
from oocsd.search.problem import Answer, Problem
from oocsd.search.scoring import Scoring
from oocsd.search.strategies import STRATEGIES, until_stopped
from oocsd.search.value_sets import space_for
from oocsd.targets.target import Objective
from oocsd.text import counted, number
from oocsd.workflows.explanation import Doubts, report_search


@dataclass(frozen=True)
class Searched:
    query: Query
    problem: Problem
    answer: Answer
    started: float
    was_interrupted: bool

    def report(self) -> tuple[SearchReport, list[str]]:
        """With notes. It covers the time and the passes up to now."""
        answer, dropped = self.answer, bound_dropped_values(self.problem, self.query)
        doubts = Doubts(
            {name: bound for name, bound in dropped.items() if bound >= self._least_to_place()},
            answer.ranking.unexplored_bound,
            self.was_interrupted,
            answer.capped_at,
        )
        report, notes = report_search(self.problem, answer.effort, doubts, self.started)
        return report, notes + self._notes_on_length()

    def _least_to_place(self) -> float:
        if len(self.answer.ranking) == self.query.k:
            return self.answer.ranking.qualities[-1]
        return -math.inf if self.query.keep == "all" else math.ulp(0)

    def _notes_on_length(self) -> list[str]:
        ranking = self.answer.ranking
        subgroups = counted(len(ranking), "subgroup")
        if ranking.unexplored_bound is not None:
            cause = "Ctrl-C" if self.was_interrupted else "The time limit"
            return [
                f"{cause} stopped the search. These are the best subgroups found so far, and one that was "
                f"not reached could score up to {number(ranking.unexplored_bound)}."
            ]
        if self.answer.capped_at is not None:
            return [
                f"Only {subgroups} differed enough among the best {diverse.MOST_IMPROVING:,}, which is as far as "
                "the search looks. A higher --max-overlap or a lower --depth gives more."
            ]
        if 0 < len(ranking) < self.query.k:
            return [f"Only {subgroups} qualified under --keep {self.query.keep}."]
        return []


def run_search(data: Data, objective: Objective, query: Query, runtime: Runtime) -> Searched:
    started, problem = time.perf_counter(), pose(data, objective, query, runtime)
    answer, was_interrupted = until_stopped(problem, lambda: STRATEGIES[str(query.keep)](problem, query))
    return Searched(query, problem, answer, started, was_interrupted)


def pose(data: Data, objective: Objective, query: Query, runtime: Runtime) -> Problem:
    forest, meter = data.forest, Meter(query.io_cost or 0.0, bytes_read=data.bytes_read)
    min_size = least_rows(query.min_size, forest.totals.rows)
    if min_size > forest.totals.rows:
        raise UsageError(
            f"--min-size {min_size:,} exceeds the {counted(forest.totals.rows, 'row')} to search"
        )
    counter, steady = Counter(forest, runtime, query.counter, meter), Counter(forest, runtime, meter=meter)
    space = space_for(steady, objective, query, data.columns, data.bins)
    return Problem(space, Scoring(objective), data.columns, data.bins, min_size, query, counter, steady)
