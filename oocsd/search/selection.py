"""Running the search for the k subgroups that a question asks for, until it ends or is stopped."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from oocsd.counting.counter import Counter
from oocsd.options import DEFAULT_MAX_OVERLAP, MAX_K, Question
from oocsd.runtime.waiting import result_of
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.diversity import Overlaps
from oocsd.search.formula import sizes

MOST_IMPROVING = MAX_K  # how far down the improving subgroups `diverse` looks
# Improving subgroups to look at first, for each one wanted. Too many weaken pruning; too few mean a second
# search. Thresholds, negations and value sets give many near twins, and plain values few.
_FIRST_POOL = {"near twins": 200, "plain values": 5}
_WIDENING = 8


@dataclass(frozen=True)
class Selection:
    descriptions: np.ndarray
    qualities: np.ndarray
    counts: np.ndarray
    capped_at: float | None  # the quality at which `diverse` gave up looking
    stopped: str | None = None


def select(search: BranchAndBound, tally: Counter, question: Question, time_limit: float | None) -> Selection:
    """`tally` counts the overlaps. It is not stopped with the search, so that the answer stays diverse."""
    stop, was_interrupted = search.counter.stop, False
    timer = threading.Timer(min(time_limit or 1e9, 1e9), stop.fill, [1])
    # The work has its own thread, so that Ctrl-C never lands in the middle of its bookkeeping.
    with ThreadPoolExecutor(1) as thread:
        try:
            timer.start()
            running = thread.submit(_widen, search, tally, question)
            try:
                found = result_of(running)
            except KeyboardInterrupt:
                was_interrupted, stop[0] = True, 1
                found = result_of(running)
        except BaseException:
            stop[0] = tally.stop[0] = 1
            raise
        finally:
            timer.cancel()
    if was_interrupted:
        return replace(found, stopped="interrupt")
    return found if search.unexplored_bound is None else replace(found, stopped="time limit")


def _widen(search: BranchAndBound, tally: Counter, question: Question) -> Selection:
    """Search once or, for `diverse`, for ever more improving subgroups until k of them differ."""
    is_diverse = question.keep == "diverse"
    limit = DEFAULT_MAX_OVERLAP if question.max_overlap is None else question.max_overlap
    has_twins = any(condition.op not in ("=", "is missing") for condition in search.space.conditions)
    first_pool = 1 + _FIRST_POOL["near twins" if has_twins else "plain values"] * (question.k - 1)
    width = min(MOST_IMPROVING, first_pool) if is_diverse else question.k
    taken: list[int] = []
    earlier = None
    while True:
        top = search.run(width, improving=question.keep != "all")
        is_stopped = search.unexplored_bound is not None
        if is_stopped and earlier is not None:
            # The finished round stands, and what lies below its last entry is unexplored.
            top, search.unexplored_bound = earlier, float(earlier.qualities[-1])
        elif is_diverse:
            overlaps = Overlaps(
                tally, search.space.items, top.descriptions, sizes(search.formula, top.counts)
            )
            taken = overlaps.pick(taken, len(earlier) if earlier else 0, question.k, limit)
        else:
            taken = list(range(len(top)))
        is_short = len(taken) < question.k and len(top) == width and not is_stopped
        if not is_short or width == MOST_IMPROVING:
            capped_at = float(top.qualities[-1]) if is_short else None
            return Selection(top.descriptions[taken], top.qualities[taken], top.counts[:, taken], capped_at)
        earlier, width = top, min(MOST_IMPROVING, width * _WIDENING)
