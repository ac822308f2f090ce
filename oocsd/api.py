"""The calls that users import.

Imports stand inside the calls so that each loads only the libraries that it needs.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from oocsd.errors import UsageError
from oocsd.options.calls import (
    AnyPath,
    AppendCall,
    ApplyCall,
    BuildCall,
    BumpCall,
    CheckCall,
    CompareCall,
    DiffCall,
    ExampleCall,
    MineCall,
    RemoveCall,
    StoreCall,
    public,
)
from oocsd.options.groups import Cluster, ModelOptions, Reading, ReportOptions, Resources
from oocsd.options.query import Query

if TYPE_CHECKING:
    from oocsd.qualities.custom import OfCounts
    from oocsd.qualities.quality import Quality
    from oocsd.query.origin import Origin
    from oocsd.report.results import (
        ArmsResult,
        BumpResult,
        CompareResult,
        DiffResult,
        DriftResult,
        HistoryResult,
        Presentable,
        Result,
        Store,
    )
    from oocsd.runtime import Runtime

Found = TypeVar("Found")
Shown = TypeVar("Shown", bound="Presentable")


@public(MineCall)
def mine(call: MineCall) -> "Result":
    """Find the best subgroups in a file, folder, glob, address, store or frame, or in a list of them.

    `details` adds what the HTML report needs, which takes a few more passes over the data.
    """
    from oocsd.report.results import Result
    from oocsd.workflows.mine import mine as workflow

    return _answer(Result, workflow, call, details=call.details)


@public(DiffCall)
def diff(call: DiffCall) -> "DiffResult | ArmsResult | DriftResult | HistoryResult":
    """Find why a rate, mean, ratio or total differs between two sides.

    The sides are `source` and `new`, or else the parts of `source` that `by`, or `before` and `after`, name.
    With `expected` they are the target and its forecast. More than two arms each get a result, under `arms`.
    Without a target, it finds how the rows themselves differ.
    With `over` there are no sides: it finds when the metric changed, and where.
    """
    from oocsd.query.follow_up import with_follow_ups
    from oocsd.query.origin import find_origin
    from oocsd.readers.locations import as_list
    from oocsd.report.results import ArmsResult, DiffResult, DriftResult, HistoryResult
    from oocsd.results.findings import Arms, Changes
    from oocsd.workflows.diff import diff as workflow
    from oocsd.workflows.drift import drift

    if all(one is None for one in (call.by, call.before, call.expected, call.over)):
        origin = find_origin(
            as_list(call.source) if call.new is None else [call.source, call.new], call.sql, are_sides=True
        )
    else:
        origin = find_origin(
            call.source if call.new is None else [*as_list(call.source), *as_list(call.new)], call.sql
        )
    if call.over is not None:
        from oocsd.workflows.history import history

        return _answer(HistoryResult, history, call, origin)
    if call.no_target and call.target:
        raise UsageError("give only one of --target, --no-target")
    if call.no_target or not (call.target or (origin.manifest and origin.manifest.forest.schema.target.name)):
        return _answer(DriftResult, drift, call, origin)
    found = _run(workflow, origin, call, DiffResult.suffixes)

    def shown(changes: Changes) -> DiffResult:
        result = DiffResult.of(with_follow_ups(changes, call.part(Reading)), origin.inputs)
        return replace(result, rows_are=call.rows_are)

    if isinstance(found, Arms):
        found = replace(found, arms={name: shown(one) for name, one in found.arms.items()})
    return _written(ArmsResult.of(found, origin.inputs) if isinstance(found, Arms) else shown(found), call)


@public(BuildCall)
def build(call: BuildCall) -> "Store":
    """Read a source once into a store at `output`. `force` lets it replace an existing store."""
    from oocsd.runtime import open_runtime
    from oocsd.workflows.build import build_store

    with open_runtime(call, call, ("duckdb", "pyarrow")) as runtime:
        notes = build_store(call.source, _path(call.output), Query.of(call), call, call.force, runtime)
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
    from oocsd.report.results import CompareResult
    from oocsd.workflows.compare import compare as workflow

    return _answer(CompareResult, workflow, call)


@public(BumpCall)
def bump(call: BumpCall) -> "BumpResult":
    """Find a few boxes that capture the most positives at each required pureness."""
    from oocsd.report.results import BumpResult
    from oocsd.workflows.bump import bump as workflow

    return _answer(BumpResult, workflow, call)


@public(ApplyCall)
def apply(call: ApplyCall) -> "Result | DiffResult":
    """Score the rules of a result on other data. `output` gets its rows, with a column for each rule."""
    from oocsd.query.follow_up import with_follow_ups
    from oocsd.query.origin import find_origin
    from oocsd.readers.database import COPY_FORMATS
    from oocsd.readers.locations import as_list
    from oocsd.report.results import DiffResult, Presentable, Result
    from oocsd.results.findings import Changes
    from oocsd.results.saved import read_saved
    from oocsd.workflows.apply import apply as workflow

    saved = read_saved(call.result.to_dict() if isinstance(call.result, Presentable) else _path(call.result))
    query, reading, sources = saved.query, call.part(Reading), as_list(call.source)
    are_sides = query.has_sides and not (query.before or call.before or query.expected) and len(sources) == 2
    partitions = [name for name, type in saved.types.items() if type.in_path]
    origin = find_origin(sources if are_sides else call.source, call.sql, partitions, are_sides)
    output = _path(call.output) if call.output else None
    found = _run(partial(workflow, saved=saved, output=output), origin, call, tuple(COPY_FORMATS))
    found = replace(found, rows_are=saved.rows_are)
    if isinstance(found, Changes):
        return DiffResult.of(with_follow_ups(found, reading), origin.inputs)
    aim: dict[str, Any] = query.part(ModelOptions).non_defaults() or {
        "direction": query.direction,
        "quantile": query.quantile,
    }
    asked = {
        "target": query.target,
        "positive": found.positive,
        **query.target_options,
        **aim,
        "tags": [name for name, type in saved.types.items() if type.split not in (None, "list")],
        **reading.non_defaults(),
    }
    return Result.of(with_follow_ups(found, reading, partial(_again, call.source, asked)), origin.inputs)


@public(CheckCall)
def check(call: CheckCall) -> "Result":
    """Give the figures and the test of your own rules. Each is text, or a finding of an earlier result."""
    from oocsd.report.results import Result
    from oocsd.workflows.check import check as workflow

    return _answer(Result, workflow, call)


@public(ExampleCall)
def example(call: ExampleCall) -> Path:
    """Write a made-up table. By default it is of customers, and its target is `churned`."""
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


def _answer(
    shown: type[Shown], workflow: Callable[..., Any], call: Any, origin: "Origin | None" = None, **more: Any
) -> Shown:
    """Run it, and write what the call asks for. Further questions get the call's options, and `more`."""
    from oocsd.query.follow_up import with_follow_ups
    from oocsd.query.origin import find_origin
    from oocsd.results.findings import Findings, Listed

    origin = origin or find_origin(call.source, call.sql)
    found: Any = _run(workflow, origin, call, shown.suffixes)
    if issubclass(shown, Listed):
        asked = call.non_defaults() | more | {"positive": found.positive}
        again = partial(_again, call.source, asked) if issubclass(shown, Findings) else None
        found = with_follow_ups(found, call.part(Reading), again)
    return _written(shown.of(found, origin.inputs), call)


def _again(source: Any, asked: dict[str, Any], verb: str, **options: Any) -> "Result":
    """A further question on the same source, with those of the earlier options that it takes."""
    function: Any = {"mine": mine, "check": check}[verb]
    taken = inspect.signature(function).parameters.keys() - (
        {"columns", "exclude"} if verb == "check" else set()
    )
    if options.keys() & {"target", "quantile"}:  # the class of interest was that of the earlier target
        taken.discard("positive")
    return function(source, **{name: value for name, value in asked.items() if name in taken} | options)


def _path(path: AnyPath) -> Path:
    from oocsd.readers.locations import is_address, public_address

    if is_address(path):
        raise UsageError(
            f"results and stores must be on this machine's disks, and {public_address(str(path))} is not"
        )
    return Path(path).expanduser()


def _run(
    workflow: "Callable[[Origin, Any, Runtime], Found]",
    origin: "Origin",
    call: Any,
    suffixes: tuple[str, ...],
) -> Found:
    """A bad output is refused before the work, not after it."""
    from oocsd.runtime import open_runtime
    from oocsd.runtime.files import check_output
    from oocsd.store.foreign_sql import sql_to_check

    if call.output:
        check_output(_path(call.output), suffixes, origin.inputs)
    if plot := getattr(call, "plot", None):
        from oocsd.report.plots import check_plot

        check_plot(_path(plot), origin.inputs)
    libraries: tuple[str, ...] = ("duckdb", "pyarrow")
    if origin.manifest:  # a store needs DuckDB only for SQL
        has_sql = any(getattr(call, name, None) for name in ("where", "by", "before", "result", "rule"))
        libraries = ("duckdb",) if has_sql or sql_to_check(origin.manifest.forest.schema) else ()
    with open_runtime(
        call, call if isinstance(call, Cluster) else Cluster(), ("numba", *libraries)
    ) as runtime:
        return workflow(origin, call, runtime)


def _written(result: Shown, call: Any) -> Shown:
    if isinstance(call, ReportOptions):
        result = replace(result, **call.part(ReportOptions).non_defaults())
    for option, method in (("output", "save"), ("plot", "plot")):
        if path := getattr(call, option, None):
            getattr(result, method)(path)
    return result
