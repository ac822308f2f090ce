"""The strategies by their names under `--keep`, and running one until it ends or is stopped."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from oocsd.options import Question
from oocsd.runtime.waiting import result_of
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.diverse import find_diverse
from oocsd.search.problem import Answer, Problem


def find_best(problem: Problem, question: Question) -> Answer:
    search = BranchAndBound(problem)
    return Answer(search.run(question.k, improving=question.keep == "improving"), search.effort())


STRATEGIES: dict[str, Callable[[Problem, Question], Answer]] = {
    "all": find_best,
    "improving": find_best,
    "diverse": find_diverse,
}


def solve(problem: Problem, question: Question) -> Answer:
    stop = problem.counter.stop
    timer = threading.Timer(min(problem.options.time_limit or 1e9, 1e9), stop.fill, [1])
    # The work has its own thread, so that Ctrl-C never lands in the middle of its bookkeeping.
    with ThreadPoolExecutor(1) as thread:
        try:
            timer.start()
            running = thread.submit(STRATEGIES[question.keep], problem, question)
            try:
                return result_of(running)
            except KeyboardInterrupt:
                stop[0] = 1
                return replace(result_of(running), was_interrupted=True)
        except BaseException:
            stop[0] = problem.steady_counter.stop[0] = 1
            raise
        finally:
            timer.cancel()
