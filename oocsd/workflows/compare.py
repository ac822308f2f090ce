"""Timing the same search in memory and from a store."""

import os
import time
from collections import defaultdict
from dataclasses import replace
from itertools import product

from oocsd.options.calls import CompareCall
from oocsd.options.groups import CompareOptions
from oocsd.options.query import Query
from oocsd.query.data import open_data
from oocsd.query.origin import Origin
from oocsd.results.findings import SearchReport
from oocsd.results.stores import Run, Timings
from oocsd.runtime import Runtime
from oocsd.runtime.progress import progress
from oocsd.search.problem import Problem
from oocsd.search.rankings import find_ranking
from oocsd.search.report import report_search
from oocsd.search.warm_up import load_kernels
from oocsd.text import byte_size
from oocsd.tree.forest import Forest, SegmentKeeper
from oocsd_storage import ShardBlock


def compare(origin: Origin, call: CompareCall, runtime: Runtime) -> Timings:
    runtime.on_disk = True
    started, query, comparison = time.perf_counter(), Query.of(call, no_unit=True), call.part(CompareOptions)
    data = open_data(origin, query, runtime)
    stored, build_seconds = data.forest, None if origin.manifest else time.perf_counter() - started
    query, notes = stored.settle(query)
    objective, estimates = stored.objective(query), comparison.estimate
    if query.quality_class.target == "amounts" and "estimate" not in comparison.non_defaults():
        estimates = ("none", "tight")
    shared = {name: getattr(comparison, name) for name in ("batch_size", "io_cost", "time_limit")}
    settings = [
        replace(query, depth=depth, estimate=estimate, counter=counter, **shared)
        for depth, counter, estimate in product(comparison.depth, comparison.counter, estimates)
    ]
    for estimate in sorted(set(estimates) - {"auto", "none"}):
        objective.quality.bound_keys(estimate, objective.whole[:, :0])  # refuse now, not after minutes
    places = _places(stored, runtime)
    if None not in places:
        notes.append(f"No run was in memory, as --memory has no room for {byte_size(stored.size)} of trees.")
    load_kernels(comparison.counter, objective)
    runs, answers = [], defaultdict[int, set[bytes]](set)
    with progress("Comparing", len(settings) * len(places)) as advance:
        for options, (cache, forest) in product(settings, places.items()):
            reports: list[SearchReport] = []
            while len(reports) < comparison.repeat and not any(report.stopped for report in reports):
                if cache == "cold":
                    _drop_from_page_cache(forest)
                problem = Problem.of(replace(data, forest=forest, bytes_read=0), options, objective)
                ranking = find_ranking(problem)
                if problem.log.was_interrupted:
                    raise KeyboardInterrupt
                reports.append(report_search(problem)[0])
                if not reports[-1].stopped:
                    answers[options.depth].add(ranking.descriptions.tobytes() + ranking.counts.tobytes())
            runs.append(_run(options, cache, min(reports, key=lambda report: report.seconds)))
            advance(1)
    return Timings(
        **data.population(*notes),
        positive=query.positive,
        quality=query.quality_class.name,
        build_seconds=build_seconds,
        store_bytes=stored.size,
        same_answer=all(len(distinct) == 1 for distinct in answers.values()),
        runs=runs,
    )


def _places(stored: Forest, runtime: Runtime) -> dict[str | None, Forest]:
    """The forest for each state of the page cache, and under None its copy in RAM."""
    places: dict[str | None, Forest] = {}
    if stored.size <= runtime.budget.resident_trees:
        keeper = SegmentKeeper(runtime.scratch, stored.size)
        places[None] = replace(stored, segments=tuple(map(keeper.keep, stored.segments)), packed=None)
    if hasattr(os, "posix_fadvise"):
        places["cold"] = stored
    return places | {"warm": stored}


def _run(options: Query, cache: str | None, report: SearchReport) -> Run:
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
