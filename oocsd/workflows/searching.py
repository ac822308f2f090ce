"""One search of one forest, as `mine` and `compare` both run it, and how sure its answer is."""

import math
import sys
import time
from dataclasses import dataclass

from oocsd.counting.counter import Counter
from oocsd.counting.meter import Meter
from oocsd.errors import UsageError
from oocsd.findings import SearchReport
from oocsd.options import Question, Search, least_rows
from oocsd.runtime import Runtime
from oocsd.search import diverse
from oocsd.search.dropped_values import bound_dropped_values
from oocsd.search.problem import Answer, Problem
from oocsd.search.space import make_space
from oocsd.search.strategies import solve
from oocsd.search.value_sets import rank_values
from oocsd.targets.target import Objective
from oocsd.text import counted, listing, number
from oocsd.workflows.data import Data
from oocsd.workflows.explanation import report_search


@dataclass(frozen=True)
class Searched:
    data: Data
    question: Question
    problem: Problem
    answer: Answer
    started: float

    def report(self) -> tuple[SearchReport, list[str]]:
        """With notes. It covers the time and the passes up to now."""
        ranking, question, notes = self.answer.ranking, self.question, list[str]()
        if self.problem.options.io_cost and not self.answer.effort.had_choice:
            notes.append(
                "--io-cost changes nothing here: it steers --estimate auto, which has a choice only among "
                "more than two classes."
            )
        dropped = bound_dropped_values(self.problem, question, self.data.columns)
        if doubtful := [name for name, bound in dropped.items() if bound >= self._least_to_place()]:
            notes.append(
                f"Only the most frequent values of {listing(doubtful)} were searched, and a rarer one might "
                "have made the list. --max-values raises the limit."
            )
        doubts = (*(dropped[name] for name in doubtful), self.answer.capped_at, ranking.unexplored_bound)
        bound = max((min(doubt, sys.float_info.max) for doubt in doubts if doubt is not None), default=None)
        report = report_search(self.problem, self.answer, time.perf_counter() - self.started, bound)
        return report, notes + self._notes_on_length()

    def _least_to_place(self) -> float:
        if len(self.answer.ranking) == self.question.k:
            return self.answer.ranking.qualities[-1]
        return -math.inf if self.question.keep == "all" else math.ulp(0)

    def _notes_on_length(self) -> list[str]:
        ranking = self.answer.ranking
        subgroups = counted(len(ranking), "subgroup")
        if ranking.unexplored_bound is not None:
            cause = "Ctrl-C" if self.answer.was_interrupted else "The time limit"
            return [
                f"{cause} stopped the search. These are the best subgroups found so far, and one that was "
                f"not reached could score up to {number(ranking.unexplored_bound)}."
            ]
        if self.answer.capped_at is not None:
            return [
                f"Only {subgroups} differed enough among the best {diverse.MOST_IMPROVING:,}, which is as far as "
                "the search looks. A higher --max-overlap or a lower --depth gives more."
            ]
        if 0 < len(ranking) < self.question.k:
            return [f"Only {subgroups} qualified under --keep {self.question.keep}."]
        return []


def run_search(
    data: Data, objective: Objective, question: Question, options: Search, runtime: Runtime
) -> Searched:
    started, forest, meter = time.perf_counter(), data.forest, Meter(options.io_cost or 0.0)
    min_size = least_rows(question.min_size, forest.totals.rows)
    if min_size > forest.totals.rows:
        raise UsageError(
            f"--min-size {min_size:,} exceeds the {counted(forest.totals.rows, 'row')} to search"
        )
    steady, both_ends = Counter(forest, runtime, meter=meter), objective.quality.target == "classes"
    rankings = rank_values(steady, objective, data.columns, both_ends) if question.value_sets else {}
    space = make_space(forest.schema.columns, data.columns, data.bins, question.negate, rankings)
    problem = Problem(
        space, objective, min_size, options, Counter(forest, runtime, options.counter, meter), steady
    )
    return Searched(data, question, problem, solve(problem, question), started)
