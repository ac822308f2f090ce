"""`--keep diverse`: search for ever more improving subgroups, until k of them differ."""

from dataclasses import replace

from oocsd.options.groups import DEFAULT_MAX_OVERLAP, MAX_K
from oocsd.options.query import Query
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.overlaps import Overlaps
from oocsd.search.problem import Answer, Problem, Ranking

MOST_IMPROVING = MAX_K  # how far down the improving subgroups it looks
# Improving subgroups to look at first, for each one wanted. Too many weaken pruning; too few mean a second
# search. Thresholds, negations and value sets give many near twins, and plain values few.
_FIRST_POOL = {"near twins": 200, "plain values": 5}
_WIDENING = 8


def find_diverse(problem: Problem, query: Query) -> Answer:
    limit = DEFAULT_MAX_OVERLAP if query.max_overlap is None else query.max_overlap
    has_twins = any(condition.op not in ("=", "is missing") for condition in problem.space.conditions)
    width = min(
        MOST_IMPROVING, 1 + _FIRST_POOL["near twins" if has_twins else "plain values"] * (query.k - 1)
    )
    search, taken = BranchAndBound(problem), list[int]()
    earlier: Ranking | None = None
    while True:
        pool = search.run(width, improving=True)
        is_stopped = pool.unexplored_bound is not None
        if (
            is_stopped and earlier
        ):  # the finished round stands, and what lies below its last entry is unexplored
            pool = replace(earlier, unexplored_bound=float(earlier.qualities[-1]))
        else:
            taken = Overlaps(problem, pool).pick(taken, len(earlier) if earlier else 0, query.k, limit)
        is_short = len(taken) < query.k and len(pool) == width and not is_stopped
        if not is_short or width == MOST_IMPROVING:
            return Answer(pool.take(taken), search.effort(), float(pool.qualities[-1]) if is_short else None)
        earlier, width = pool, min(MOST_IMPROVING, width * _WIDENING)
