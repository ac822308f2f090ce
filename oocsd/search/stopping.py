"""Running a search until it ends, or the time limit or Ctrl-C stops it."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from oocsd.runtime.waiting import result_of
from oocsd.search.problem import Problem

Outcome = TypeVar("Outcome")


def until_stopped(problem: Problem, work: Callable[[], Outcome]) -> Outcome:
    """After a stop, the work gives the best that it has. A second Ctrl-C gives up its other counts too."""
    log = problem.log
    timer = threading.Timer(min(problem.query.time_limit or 1e9, 1e9), log.stop.fill, [1])
    # The work has its own thread, so that Ctrl-C never lands in the middle of its bookkeeping.
    with ThreadPoolExecutor(1) as thread:
        try:
            timer.start()
            running = thread.submit(work)
            try:
                return result_of(running)
            except KeyboardInterrupt:
                log.stop[0], log.was_interrupted = 1, True
                return result_of(running)
        except BaseException:
            log.stop[0] = problem.counter.stop[0] = 1
            raise
        finally:
            timer.cancel()
