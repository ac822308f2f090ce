"""The arguments of each public call, put together from the groups of options.

These classes go without `eq` and `repr`, as making those would add to every start.
"""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import KW_ONLY, MISSING, Field, dataclass, fields
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from oocsd.errors import DataError, StoreError, UsageError
from oocsd.options.groups import (
    AnswerOptions,
    AppendOptions,
    ApplyOptions,
    CheckOptions,
    Cluster,
    CompareOptions,
    DepthOptions,
    DiffOptions,
    Example,
    ExploreOptions,
    HistoryOptions,
    Hunt,
    ListOptions,
    ModelOptions,
    RankingOptions,
    Reading,
    ReportOptions,
    Resources,
    SearchOptions,
    Shape,
    SideOptions,
    SignificanceOptions,
    StoreOptions,
    TailOptions,
    UnitOptions,
)
from oocsd.text import suggestions

if TYPE_CHECKING:
    from oocsd.report.results import BumpResult, DiffResult, Result

AnyPath = str | os.PathLike
Arguments = ParamSpec("Arguments")
Call = TypeVar("Call")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True, eq=False, repr=False)
class MineCall(
    Shape,
    TailOptions,
    ModelOptions,
    RankingOptions,
    AnswerOptions,
    ReportOptions,
    SearchOptions,
    SignificanceOptions,
    UnitOptions,
    Reading,
    Resources,
    Cluster,
):
    source: Any
    _: KW_ONLY
    output: AnyPath | None = None
    details: bool = True


@dataclass(frozen=True, eq=False, repr=False)
class DiffCall(
    SideOptions,
    HistoryOptions,
    DiffOptions,
    Shape,
    TailOptions,
    ListOptions,
    ReportOptions,
    DepthOptions,
    SignificanceOptions,
    UnitOptions,
    Reading,
    Resources,
    Cluster,
):
    source: Any
    new: Any = None
    _: KW_ONLY
    output: AnyPath | None = None


@dataclass(frozen=True, eq=False, repr=False)
class BuildCall(Shape, StoreOptions, UnitOptions, Reading, Resources, Cluster):
    source: Any
    output: AnyPath
    _: KW_ONLY
    force: bool = False


@dataclass(frozen=True, eq=False, repr=False)
class AppendCall(AppendOptions, Reading, Resources, Cluster):
    store: AnyPath
    source: Any


@dataclass(frozen=True, eq=False, repr=False)
class RemoveCall(Resources):
    store: AnyPath
    source: Any


@dataclass(frozen=True, eq=False, repr=False)
class StoreCall:
    store: AnyPath


@dataclass(frozen=True, eq=False, repr=False)
class CompareCall(Shape, CompareOptions, RankingOptions, Reading, Resources):
    source: Any
    _: KW_ONLY
    output: AnyPath | None = None
    plot: AnyPath | None = None


@dataclass(frozen=True, eq=False, repr=False)
class BumpCall(Shape, Hunt, ReportOptions, Reading, Resources, Cluster):
    source: Any
    _: KW_ONLY
    output: AnyPath | None = None
    plot: AnyPath | None = None


@dataclass(frozen=True, eq=False, repr=False)
class ApplyCall(ApplyOptions, UnitOptions, Reading, Resources):
    result: "AnyPath | Result | DiffResult | BumpResult"
    source: Any
    _: KW_ONLY
    output: AnyPath | None = None


@dataclass(frozen=True, eq=False, repr=False)
class CheckCall(
    CheckOptions, Shape, TailOptions, ModelOptions, ReportOptions, UnitOptions, Reading, Resources, Cluster
):
    source: Any
    _: KW_ONLY
    output: AnyPath | None = None


@dataclass(frozen=True, eq=False, repr=False)
class ExploreCall(
    ExploreOptions, Shape, TailOptions, ModelOptions, ReportOptions, UnitOptions, Reading, Resources
):
    source: Any


@dataclass(frozen=True, eq=False, repr=False)
class ExampleCall(Example):
    output: AnyPath
    _: KW_ONLY
    force: bool = False


def fields_of(call: type) -> list[Field]:
    """The call's own, and then each group's, in the order in which they are written."""
    declared = {field.name: field for field in fields(call)}
    names = dict.fromkeys(name for group in call.__mro__ for name in inspect.get_annotations(group))
    return [declared[name] for name in names if name in declared]


def public(
    call: Callable[Arguments, Call],
) -> Callable[[Callable[[Call], Outcome]], Callable[Arguments, Outcome]]:
    """Give a function of one call object that object's own signature, for editors, `help()` and users."""
    declared = fields_of(call)  # type: ignore[arg-type]
    names = [field.name for field in declared]

    def decorate(function: Callable[[Call], Outcome]) -> Callable[Arguments, Outcome]:
        @functools.wraps(function)
        def wrapper(*arguments: Arguments.args, **options: Arguments.kwargs) -> Outcome:
            from oocsd_storage import StorageError

            if unknown := next((name for name in options if name not in names), None):
                raise UsageError(f"no option {unknown!r}; {suggestions(unknown, names)}")
            try:
                return function(call(*arguments, **options))
            except StorageError as error:
                raise StoreError(str(error)) from error
            except OSError as error:
                raise DataError(
                    f"{error.filename}: {error.strerror}" if error.filename else str(error)
                ) from error

        signature = inspect.signature(function).replace(parameters=list(map(_parameter, declared)))
        options = (f"{field.name}: {field.metadata['spec'].help}" for field in declared if field.metadata)
        wrapper.__signature__ = signature  # type: ignore[attr-defined]
        wrapper.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", *options])
        return wrapper

    return decorate


def _parameter(field: Field) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY if field.kw_only else inspect.Parameter.POSITIONAL_OR_KEYWORD
    default = inspect.Parameter.empty if field.default is MISSING else field.default
    return inspect.Parameter(field.name, kind, default=default, annotation=field.type)
