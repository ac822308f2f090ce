"""Timing the same search in memory and from a store."""

import os
import time
from collections import defaultdict
from dataclasses import replace
from itertools import product

from oocsd.findings import Run, SearchReport, Timings
from oocsd.options import Comparison, Question, Search
from oocsd.runtime import Runtime
from oocsd.runtime.progress import progress
from oocsd.search.goal import set_goal
from oocsd.search.miner import Miner
from oocsd.search.selection import Selection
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
    places = _places(stored, runtime, notes)
    load_kernels(comparison.counter, stored.schema.target)
    runs, answers = [], defaultdict[int, set[bytes]](set)
    with progress("Comparing", len(settings) * len(places)) as advance:
        for options, (cache, forest) in product(settings, places.items()):
            reports: list[SearchReport] = []
            while len(reports) < comparison.repeat and not any(report.stopped for report in reports):
                if cache == "cold":
                    _drop_from_page_cache(forest)
                report, found = _timed(Miner(replace(data, forest=forest), question, options, runtime))
                reports.append(report)
                if not found.stopped:
                    answers[options.depth].add(found.descriptions.tobytes() + found.counts.tobytes())
            runs.append(_run(options, cache, min(reports, key=lambda report: report.seconds)))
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


def _places(stored: Forest, runtime: Runtime, notes: list[str]) -> dict[str | None, Forest]:
    """The forest for each state of the page cache, and under None its copy in RAM."""
    places: dict[str | None, Forest] = {}
    if stored.size <= runtime.budget.resident_trees:
        shelf = Shelf(runtime.scratch, stored.size)
        places[None] = replace(stored, segments=tuple(map(shelf.keep, stored.segments)))
    else:
        notes.append(f"No run was in memory, as --memory has no room for {byte_size(stored.size)} of trees.")
    if hasattr(os, "posix_fadvise"):
        places["cold"] = stored
    return places | {"warm": stored}


def _timed(miner: Miner) -> tuple[SearchReport, Selection]:
    started = time.perf_counter()
    search, found = miner.search()
    if found.stopped == "interrupt":
        raise KeyboardInterrupt
    return miner.report(search, found, time.perf_counter() - started), found


def _run(options: Search, cache: str | None, report: SearchReport) -> Run:
    return Run(
        storage="persistent" if cache else "memory",
        cache=cache,
        estimate=options.estimate,
        counter=options.counter,
        depth=options.depth,
        timed_out=report.stopped is not None,
        search=report,
    )


def _drop_from_page_cache(forest: Forest) -> None:
    blocks = (block for segment in forest.segments for block in segment.blocks.values())
    for path in {block.path for block in blocks if isinstance(block, ShardBlock)}:
        with open(path, "rb") as file:
            os.fsync(file.fileno())  # dirty pages would stay
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
