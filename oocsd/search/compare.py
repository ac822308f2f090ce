"""Timing the same search in memory and from a store."""

import os
import time
from dataclasses import replace
from itertools import product

from oocsd.findings import Run, Timings
from oocsd.options import Comparison, Question, Search
from oocsd.runtime import Runtime
from oocsd.runtime.progress import progress
from oocsd.search.goal import set_goal
from oocsd.search.miner import Miner
from oocsd.search.selector import fixed_level
from oocsd.search.warm_up import load_kernels
from oocsd.store.opening import Data
from oocsd.text import byte_size
from oocsd.tree.forest import Forest, Shelf
from oocsd_storage import ShardBlock


def compare_runs(
    data: Data, question: Question, comparison: Comparison, runtime: Runtime, build_seconds: float | None
) -> Timings:
    """`data` must be on disk."""
    notes, stored = list(data.notes), data.forest
    goal = set_goal(question, stored, notes)
    estimates = comparison.estimate
    if goal.quality == "mean" and "estimate" not in comparison.given():
        estimates = ("none", "tight")
    settings = [
        Search(depth, estimate, counter, comparison.batch_size, comparison.io_cost, comparison.time_limit)
        for depth, counter, estimate in product(comparison.depth, comparison.counter, estimates)
    ]
    for options in settings:
        fixed_level(options.estimate, goal.formula(stored))  # refuse now, not after minutes of other runs
    places = [
        ("persistent", cache, stored)
        for cache in (("cold", "warm") if hasattr(os, "posix_fadvise") else ("warm",))
    ]
    if stored.size <= runtime.budget.resident_trees:
        shelf = Shelf(runtime.scratch, stored.size)
        places.insert(0, ("memory", "", replace(stored, segments=tuple(map(shelf.keep, stored.segments)))))
    else:
        notes.append(
            f"The trees take {byte_size(stored.size)}, which --memory has no room for: no run was in memory."
        )
    load_kernels(*comparison.counter)
    runs, answers = [], dict[int, set[bytes]]()
    with progress("Comparing", len(settings) * len(places)) as advance:
        for options, (storage, cache, forest) in product(settings, places):
            reports = []
            for _ in range(comparison.repeat):
                if cache == "cold":
                    _drop_from_page_cache(forest)
                miner, started = (
                    Miner(replace(data, forest=forest), question, options, runtime),
                    time.perf_counter(),
                )
                search, found = miner.search()
                reports.append(miner.report(search, found, time.perf_counter() - started))
                if found.stopped == "interrupt":
                    raise KeyboardInterrupt
                if found.stopped:
                    break
                answers.setdefault(options.depth, set()).add(
                    found.descriptions.tobytes() + found.counts.tobytes()
                )
            report = min(reports, key=lambda report: report.seconds)
            runs.append(
                Run(
                    storage=storage,
                    cache=cache or None,
                    estimate=options.estimate,
                    counter=options.counter,
                    depth=options.depth,
                    timed_out=report.stopped is not None,
                    search=report,
                )
            )
            advance(1)
    return Timings(
        **stored.population,
        source=data.name,
        notes=notes,
        positive=goal.positive,
        quality=goal.quality,
        build_seconds=build_seconds,
        store_bytes=stored.size,
        same_answer=all(len(distinct) == 1 for distinct in answers.values()),
        runs=runs,
    )


def _drop_from_page_cache(forest: Forest) -> None:
    blocks = (block for segment in forest.segments for block in segment.blocks.values())
    for path in {block.path for block in blocks if isinstance(block, ShardBlock)}:
        with open(path, "rb") as file:
            os.fsync(file.fileno())  # dirty pages would stay
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
