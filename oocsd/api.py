"""The calls that users import. Each takes its command's options as keywords; docs/python.md lists them.

Imports stand inside the calls so that each loads only the libraries that it needs.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from oocsd.errors import DataError, StoreError, UsageError
from oocsd.options import (
    DEFAULT_BUMP_BINS,
    MAX_DIVERSE_K,
    Addition,
    Cluster,
    Comparison,
    Evidence,
    Example,
    Hunt,
    Options,
    Question,
    Reading,
    Resources,
    Reuse,
    Search,
    Shape,
    sort_options,
)

if TYPE_CHECKING:
    from oocsd.report.results import BumpResult, CompareResult, Result, Store
    from oocsd.runtime import Runtime
    from oocsd.store.opening import Origin

AnyPath = str | os.PathLike

OPTIONS: dict[str, tuple[type[Options], ...]] = {
    "example": (Example,),
    "mine": (Shape, Question, Search, Evidence, Reading, Resources, Cluster),
    "build": (Shape, Reading, Resources, Cluster),
    "append": (Addition, Reading, Resources, Cluster),
    "compare": (Shape, Question, Comparison, Reading, Resources),
    "bump": (Shape, Hunt, Reading, Resources, Cluster),
    "apply": (Reuse, Reading, Resources),
}


@contextmanager
def _clear_errors() -> Iterator[None]:
    from oocsd_storage import StorageError

    try:
        yield
    except StorageError as error:
        raise StoreError(str(error)) from error
    except OSError as error:
        raise DataError(f"{error.filename}: {error.strerror}" if error.filename else str(error)) from error


@_clear_errors()
def mine(source: Any, *, output: AnyPath | None = None, details: bool = True, **options: Any) -> "Result":
    """Find the best subgroups in a file, folder, glob, store or frame, or in a list of them.

    `details` adds what the HTML report needs, which takes two more passes over the data.
    """
    from oocsd.report.results import Result
    from oocsd.search.goal import wants_numeric_target
    from oocsd.search.mining import check_room_for_results, mine_forest
    from oocsd.store.opening import find_origin, open_data

    shape, question, search, evidence, reading, resources, cluster = sort_options(options, *OPTIONS["mine"])
    origin = _checked(find_origin(source), output, Result.suffixes)
    with _runtime(origin, resources, cluster) as runtime:
        check_room_for_results(question, search, evidence, runtime)
        data = open_data(
            origin, reading, shape, runtime, wants_numeric_target(question), evidence.holdout is not None
        )
        result = Result.of(mine_forest(data, question, search, evidence, runtime, details), origin.inputs)
    if output:
        result.save(output)
    return result


@_clear_errors()
def build(source: Any, output: AnyPath, *, force: bool = False, **options: Any) -> "Store":
    """Read a source once into a store at `output`. `force` lets it replace an existing store."""
    from oocsd.runtime import open_runtime
    from oocsd.store.writing import build_store

    shape, reading, resources, cluster = sort_options(options, *OPTIONS["build"])
    with open_runtime(resources, cluster, ("duckdb", "pyarrow")) as runtime:
        notes = build_store(source, _path(output), reading, shape, force, runtime)
    return replace(info(output), notes=notes)


@_clear_errors()
def append(store: AnyPath, source: Any, **options: Any) -> "Store":
    """Add the files that a store does not have yet."""
    from oocsd.runtime import open_runtime
    from oocsd.store.writing import append_to_store

    addition, reading, resources, cluster = sort_options(options, *OPTIONS["append"])
    with open_runtime(resources, cluster, ("duckdb", "pyarrow")) as runtime:
        notes = append_to_store(_path(store), source, reading, addition.fresh, runtime)
    return replace(info(store), notes=notes)


@_clear_errors()
def info(store: AnyPath) -> "Store":
    """Describe a store."""
    from oocsd.report.results import Store
    from oocsd.store.inspection import describe_store

    return Store.of(describe_store(_path(store)))


@_clear_errors()
def verify(store: AnyPath) -> "Store":
    """Check every byte of a store, and raise StoreError if one is wrong."""
    from oocsd.report.results import Store
    from oocsd.store.inspection import verify_store

    return Store.of(verify_store(_path(store)))


@_clear_errors()
def compare(
    source: Any, *, output: AnyPath | None = None, plot: AnyPath | None = None, **options: Any
) -> "CompareResult":
    """Time the search in memory and from a store, for each estimate, depth and counter."""
    from oocsd.report.results import CompareResult
    from oocsd.search.compare import compare_runs
    from oocsd.search.goal import wants_numeric_target
    from oocsd.store.opening import find_origin, open_data

    shape, question, comparison, reading, resources = sort_options(options, *OPTIONS["compare"])
    origin = _checked(find_origin(source), output, CompareResult.suffixes, plot)
    with _runtime(origin, resources, Cluster()) as runtime:
        runtime.on_disk = True
        started = time.perf_counter()
        data = open_data(origin, reading, shape, runtime, wants_numeric_target(question))
        build_seconds = None if origin.manifest else time.perf_counter() - started
        result = CompareResult.of(
            compare_runs(data, question, comparison, runtime, build_seconds), origin.inputs
        )
    result.write(output, plot)
    return result


@_clear_errors()
def bump(
    source: Any, *, output: AnyPath | None = None, plot: AnyPath | None = None, **options: Any
) -> "BumpResult":
    """Find a few boxes that capture the most positives at each required pureness."""
    from oocsd.bump.hunting import hunt_bumps
    from oocsd.report.results import BumpResult
    from oocsd.store.opening import find_origin, open_data

    shape, hunt, reading, resources, cluster = sort_options(options, *OPTIONS["bump"])
    origin = _checked(find_origin(source), output, BumpResult.suffixes, plot)
    if shape.bins is None and not origin.manifest:
        shape = replace(shape, bins=DEFAULT_BUMP_BINS)
    with _runtime(origin, resources, cluster) as runtime:
        data = open_data(origin, reading, shape, runtime, numeric_target=False)
        result = BumpResult.of(hunt_bumps(data, hunt, runtime), origin.inputs)
    result.write(output, plot)
    return result


@_clear_errors()
def apply(
    result: "AnyPath | Result | BumpResult", source: Any, *, output: AnyPath | None = None, **options: Any
) -> "Result":
    """Score the rules of a result on other data. `output` gets its rows, with a column for each rule."""
    from oocsd.readers.database import COPY_FORMATS
    from oocsd.report.results import Presentable, Result
    from oocsd.saved import read_saved
    from oocsd.search.rescoring import rescore
    from oocsd.store.for_rules import open_for_rules
    from oocsd.store.opening import find_origin

    reuse, reading, resources = sort_options(options, *OPTIONS["apply"])
    saved = read_saved(result.to_dict() if isinstance(result, Presentable) else _path(result))
    if not 0 < len(saved.rules) <= MAX_DIVERSE_K:
        raise UsageError(
            f"apply takes 1 to {MAX_DIVERSE_K:,} rules, and this result has {len(saved.rules):,}"
        )
    origin = _checked(find_origin(source, saved.partitions), output, tuple(COPY_FORMATS))
    with _runtime(origin, resources, Cluster()) as runtime:
        found = open_for_rules(saved, origin, reading, reuse, runtime, _path(output) if output else None)
        return Result.of(rescore(saved, found, reuse.fresh, runtime), origin.inputs)


@_clear_errors()
def example(output: AnyPath, *, force: bool = False, **options: Any) -> Path:
    """Write a made-up customer table, whose target is `churned`."""
    from oocsd.readers.example import write_example
    from oocsd.runtime import open_runtime

    [settings] = sort_options(options, *OPTIONS["example"])
    with open_runtime(Resources(), Cluster(), ("duckdb",)) as runtime:
        write_example(_path(output), settings, force, runtime)
    return _path(output)


def _path(path: AnyPath) -> Path:
    return Path(path).expanduser()


@contextmanager
def _runtime(origin: "Origin", resources: Resources, cluster: Cluster) -> Iterator["Runtime"]:
    from oocsd.runtime import open_runtime

    libraries = ("numba",) if origin.manifest else ("numba", "duckdb", "pyarrow")
    with open_runtime(resources, cluster, libraries) as runtime:
        yield runtime


def _checked(
    origin: "Origin", output: AnyPath | None, suffixes: tuple[str, ...], plot: AnyPath | None = None
) -> "Origin":
    """Refuse a bad output before the work, not after it."""
    from oocsd.report.plots import check_plot
    from oocsd.runtime.files import check_output

    if output:
        check_output(_path(output), suffixes, origin.inputs)
    if plot:
        check_plot(_path(plot), origin.inputs)
    return origin
