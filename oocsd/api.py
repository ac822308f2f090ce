"""The calls that users import.

Imports stand inside the calls so that each loads only the libraries that it needs.
"""

import time
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oocsd.errors import UsageError
from oocsd.options.calls import (
    AnyPath,
    AppendCall,
    ApplyCall,
    BuildCall,
    BumpCall,
    CompareCall,
    DiffCall,
    ExampleCall,
    MineCall,
    RemoveCall,
    StoreCall,
    public,
)
from oocsd.options.groups import DEFAULT_BUMP_BINS, Cluster, CompareOptions, Hunt, Reading, Resources
from oocsd.options.query import Query

if TYPE_CHECKING:
    from oocsd.qualities.custom import OfCounts
    from oocsd.qualities.quality import Quality
    from oocsd.query.data import Origin
    from oocsd.report.results import BumpResult, CompareResult, DiffResult, Result, Store
    from oocsd.runtime import Runtime


@public(MineCall)
def mine(call: MineCall) -> "Result":
    """Find the best subgroups in a file, folder, glob, address, store or frame, or in a list of them.

    `details` adds what the HTML report needs, which takes a few more passes over the data.
    """
    from oocsd.query.data import find_origin, open_data
    from oocsd.query.follow_up import with_follow_ups
    from oocsd.report.results import Result
    from oocsd.workflows.mine import check_room_for_results, mine_data

    query = Query.of(call)
    query = replace(query, is_tuned=query.keep == "drivers")
    origin = _checked(find_origin(call.source, call.sql), call.output, Result.suffixes)
    with _runtime(origin, call, call) as runtime:
        check_room_for_results(query, runtime)
        findings = mine_data(open_data(origin, query, runtime), query, runtime, call.details)
    asked: dict[str, Any] = call.given() | {"details": call.details, "positive": findings.positive}
    again = partial(mine, call.source, **asked)
    result = Result.of(with_follow_ups(findings, call.part(Reading), again), origin.inputs)
    if call.output:
        result.save(call.output)
    return result


@public(DiffCall)
def diff(call: DiffCall) -> "DiffResult":
    """Find why a rate, mean, ratio or total differs between two sides.

    The sides are `source` and `new`, or else the parts of `source` that `by`, or `before` and `after`, name.
    """
    from oocsd.query.data import find_compared, open_data
    from oocsd.query.follow_up import with_masks
    from oocsd.report.results import DiffResult
    from oocsd.workflows.diff import diff_data

    if call.total and call.per is not None:
        raise UsageError("--total compares sums, and --per a ratio of them; give only one")
    # A rating from 1 to 5 has a mean.
    query = Query.of(call, prefers_amounts=True, has_sides=True, is_tuned=True)
    origin = _checked(find_compared(call.source, call.new, call.sql, query), call.output, DiffResult.suffixes)
    with _runtime(origin, call, call) as runtime:
        changes = diff_data(open_data(origin, query, runtime), query, runtime)
    result = DiffResult.of(with_masks(changes, call.part(Reading)), origin.inputs)
    if call.output:
        result.save(call.output)
    return result


@public(BuildCall)
def build(call: BuildCall) -> "Store":
    """Read a source once into a store at `output`. `force` lets it replace an existing store."""
    from oocsd.runtime import open_runtime
    from oocsd.workflows.build import build_store

    with open_runtime(call, call, ("duckdb", "pyarrow")) as runtime:
        notes = build_store(
            call.source, _path(call.output), Query.of(call), call.measure, call.force, runtime
        )
    return replace(info(call.output), notes=notes)


@public(AppendCall)
def append(call: AppendCall) -> "Store":
    """Add the files that a store does not have yet."""
    from oocsd.runtime import open_runtime
    from oocsd.workflows.build import append_to_store

    with open_runtime(call, call, ("duckdb", "pyarrow")) as runtime:
        notes = append_to_store(_path(call.store), call.source, call.part(Reading), call.fresh, runtime)
    return replace(info(call.store), notes=notes)


@public(RemoveCall)
def remove(call: RemoveCall) -> "Store":
    """Take the rows of some files, folders or partitions out of a store, even if they are gone from disk."""
    from oocsd.runtime import open_runtime
    from oocsd.workflows.remove import remove_from_store

    with open_runtime(call, Cluster(), ("numba",)) as runtime:
        notes = remove_from_store(_path(call.store), call.source, runtime)
    return replace(info(call.store), notes=notes)


@public(StoreCall)
def info(call: StoreCall) -> "Store":
    """Describe a store."""
    from oocsd.report.results import Store
    from oocsd.workflows.info import describe_store

    return Store.of(describe_store(_path(call.store)))


@public(StoreCall)
def verify(call: StoreCall) -> "Store":
    """Check every byte of a store, and raise StoreError if one is wrong."""
    from oocsd.report.results import Store
    from oocsd.workflows.info import verify_store

    return Store.of(verify_store(_path(call.store)))


@public(CompareCall)
def compare(call: CompareCall) -> "CompareResult":
    """Time the search in memory and from a store, for each estimate, depth and counter."""
    from oocsd.query.data import find_origin, open_data
    from oocsd.report.results import CompareResult
    from oocsd.workflows.compare import compare_runs

    query = Query.of(call, no_unit=True)
    origin = _checked(find_origin(call.source, call.sql), call.output, CompareResult.suffixes, call.plot)
    with _runtime(origin, call, Cluster()) as runtime:
        runtime.on_disk = True
        started = time.perf_counter()
        data = open_data(origin, query, runtime)
        build_seconds = None if origin.manifest else time.perf_counter() - started
        timings = compare_runs(data, query, call.part(CompareOptions), runtime, build_seconds)
    result = CompareResult.of(timings, origin.inputs)
    result.write(call.output, call.plot)
    return result


@public(BumpCall)
def bump(call: BumpCall) -> "BumpResult":
    """Find a few boxes that capture the most positives at each required pureness."""
    from oocsd.query.data import find_origin, open_data
    from oocsd.report.results import BumpResult
    from oocsd.workflows.bump import hunt_bumps

    origin = _checked(find_origin(call.source, call.sql), call.output, BumpResult.suffixes, call.plot)
    query = Query.of(call, amounts=False, no_unit=True, is_tuned=call.bins is None)
    if call.bins is None and not origin.manifest:
        query = replace(query, bins=DEFAULT_BUMP_BINS)
    with _runtime(origin, call, call) as runtime:
        data = open_data(origin, query, runtime)
        result = BumpResult.of(hunt_bumps(data, call.part(Hunt), runtime), origin.inputs)
    result.write(call.output, call.plot)
    return result


@public(ApplyCall)
def apply(call: ApplyCall) -> "Result | DiffResult":
    """Score the rules of a result on other data. `output` gets its rows, with a column for each rule."""
    from oocsd.query.data import find_origin, find_two_origins
    from oocsd.query.follow_up import with_follow_ups, with_masks
    from oocsd.readers.database import COPY_FORMATS
    from oocsd.readers.locations import as_list
    from oocsd.report.results import DiffResult, Presentable, Result
    from oocsd.results.findings import Changes
    from oocsd.results.saved import read_saved
    from oocsd.workflows.apply import apply_saved, query_for

    saved = read_saved(call.result.to_dict() if isinstance(call.result, Presentable) else _path(call.result))
    reading, query, sources = call.part(Reading), query_for(saved, call), as_list(call.source)
    if saved.sides and saved.sides.tests is None and call.before is None and len(sources) == 2:
        origin = find_two_origins(sources[0], sources[1], call.sql, saved.partitions)
    else:
        origin = find_origin(call.source, call.sql, saved.partitions)
    with _runtime(_checked(origin, call.output, tuple(COPY_FORMATS)), call, Cluster()) as runtime:
        output = _path(call.output) if call.output else None
        findings = apply_saved(saved, origin, query, call.fresh, runtime, output)
    if isinstance(findings, Changes):
        return DiffResult.of(with_masks(findings, reading), origin.inputs)
    asked: dict[str, Any] = {
        "target": saved.target,
        "positive": findings.positive,
        **(saved.model.given() if saved.model else {"direction": findings.direction}),
    }
    again = partial(mine, call.source, **asked, **saved.target_options, **reading.given())
    return Result.of(with_follow_ups(findings, reading, again), origin.inputs)


@public(ExampleCall)
def example(call: ExampleCall) -> Path:
    """Write a made-up customer table, whose target is `churned`."""
    from oocsd.readers.example import write_example
    from oocsd.runtime import open_runtime

    with open_runtime(Resources(), Cluster(), ("duckdb",)) as runtime:
        write_example(_path(call.output), call, call.force, runtime)
    return _path(call.output)


def custom_quality(
    score: "OfCounts", *, convex: bool = False, bound: "OfCounts | None" = None
) -> "type[Quality]":
    """A quality for `quality=`, from `score(counts, totals)`, which gives a number for each subgroup.

    `counts[i, s]` is subgroup s's rows of class i, and `totals[i, 0]` the table's. The search prunes if the score
    is `convex` in the counts, or by `bound(counts, totals)`, which must be at least the score of every subset.
    """
    from oocsd.qualities.custom import from_function

    return from_function(score, convex, bound)


def _path(path: AnyPath) -> Path:
    from oocsd.readers.locations import is_address, public_address

    if is_address(path):
        raise UsageError(
            f"results and stores must be on this machine's disks, and {public_address(str(path))} is not"
        )
    return Path(path).expanduser()


def _runtime(origin: "Origin", resources: Resources, cluster: Cluster) -> "AbstractContextManager[Runtime]":
    from oocsd.runtime import open_runtime
    from oocsd.store.foreign_sql import sql_to_check

    libraries: tuple[str, ...] = ("duckdb", "pyarrow")
    if origin.manifest:  # a store needs DuckDB only for SQL
        has_sql = any(getattr(resources, name, None) for name in ("where", "by", "before", "result"))
        libraries = ("duckdb",) if has_sql or sql_to_check(origin.manifest.forest.schema) else ()
    return open_runtime(resources, cluster, ("numba", *libraries))


def _checked(
    origin: "Origin", output: AnyPath | None, suffixes: tuple[str, ...], plot: AnyPath | None = None
) -> "Origin":
    """Refuse a bad output before the work, not after it."""
    from oocsd.runtime.files import check_output

    if output:
        check_output(_path(output), suffixes, origin.inputs)
    if plot:
        from oocsd.report.plots import check_plot

        check_plot(_path(plot), origin.inputs)
    return origin
