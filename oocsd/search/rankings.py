"""`--keep all`, `improving` and `diverse`: the best descriptions among all rows."""

import math

from oocsd.options.groups import DEFAULT_MAX_OVERLAP, MAX_K
from oocsd.search.branch_and_bound import BranchAndBound
from oocsd.search.dropped_values import note_dropped_values
from oocsd.search.overlaps import Overlaps
from oocsd.search.problem import Problem
from oocsd.search.stopping import until_stopped
from oocsd.search.top_k import Ranking
from oocsd.text import counted, number

MOST_IMPROVING = MAX_K  # how far down the improving subgroups `diverse` looks
# Improving subgroups to look at first, for each one wanted. Too many weaken pruning; too few mean a second
# search. Thresholds, negations and value sets give many near twins, and plain values few.
_FIRST_POOL = {"near twins": 200, "plain values": 5}
_WIDENING = 8  # so that the searches before the last cost little beside it


def find_ranking(problem: Problem) -> Ranking:
    query, log = problem.query, problem.log
    ranking = until_stopped(problem, lambda: (_diverse if query.keep == "diverse" else _best)(problem))
    least = -math.inf if query.keep == "all" else math.ulp(0)
    note_dropped_values(problem, ranking.qualities[-1] if len(ranking) == query.k else least)
    subgroups = counted(len(ranking), "subgroup")
    if log.unexplored_bound is not None:
        log.notes.append(
            f"{'Ctrl-C' if log.was_interrupted else 'The time limit'} stopped the search. These are the best "
            f"subgroups found so far, and one that was not reached could score up to {number(log.unexplored_bound)}."
        )
    elif log.capped_bound is not None:
        log.notes.append(
            f"Only {subgroups} differed enough among the best {MOST_IMPROVING:,}, which is as far as "
            "the search looks. A higher --max-overlap or a lower --depth gives more."
        )
    elif 0 < len(ranking) < query.k:
        log.notes.append(f"Only {subgroups} qualified under --keep {query.keep}.")
    return ranking


def _best(problem: Problem) -> Ranking:
    return BranchAndBound(problem).run(problem.query.k, improving=problem.query.keep == "improving")


def _diverse(problem: Problem) -> Ranking:
    """Search for ever more improving subgroups, until k of them differ."""
    query, log, search = problem.query, problem.log, BranchAndBound(problem)
    limit = DEFAULT_MAX_OVERLAP if query.max_overlap is None else query.max_overlap
    has_twins = any(
        condition.op not in ("=", "is missing", "contains") for condition in problem.space.conditions
    )
    width = min(
        MOST_IMPROVING, 1 + _FIRST_POOL["near twins" if has_twins else "plain values"] * (query.k - 1)
    )
    pool = search.run(width, improving=True)
    taken = Overlaps(problem, pool).pick([], 0, query.k, limit)
    while len(taken) < query.k and len(pool) == width and log.unexplored_bound is None:
        if width == MOST_IMPROVING:
            log.capped_bound = float(pool.qualities[-1])
            break
        width = min(MOST_IMPROVING, width * _WIDENING)
        wider = search.run(width, improving=True)
        if log.unexplored_bound is not None:  # the finished search stands, as far as its last entry
            log.unexplored_bound = float(pool.qualities[-1])
            break
        pool, taken = wider, Overlaps(problem, wider).pick(taken, len(pool), query.k, limit)
    return pool.take(taken)
