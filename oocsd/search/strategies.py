"""The strategies that give a ranking, by their names under `--keep`, and running any search until it stops."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from oocsd.options.query import Query
from oocsd.runtime.waiting import result_of
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.diverse import find_diverse
from oocsd.search.problem import Answer, Problem

Outcome = TypeVar("Outcome")


def find_best(problem: Problem, query: Query) -> Answer:
    search = BranchAndBound(problem)
    return Answer(search.run(query.k, improving=query.keep == "improving"), search.effort())


STRATEGIES: dict[str, Callable[[Problem, Query], Answer]] = {
    "all": find_best,
    "improving": find_best,
    "diverse": find_diverse,
}


def until_stopped(problem: Problem, work: Callable[[], Outcome]) -> tuple[Outcome, bool]:
    """Run a search, whose counter the time limit and Ctrl-C stop. Also returns whether Ctrl-C did."""
    stop = problem.counter.stop
    timer = threading.Timer(min(problem.query.time_limit or 1e9, 1e9), stop.fill, [1])
    # The work has its own thread, so that Ctrl-C never lands in the middle of its bookkeeping.
    with ThreadPoolExecutor(1) as thread:
        try:
            timer.start()
            running = thread.submit(work)
            try:
                return result_of(running), False
            except KeyboardInterrupt:
                stop[0] = 1
                return result_of(running), True
        except BaseException:
            stop[0] = problem.steady_counter.stop[0] = 1
            raise
        finally:
            timer.cancel()
