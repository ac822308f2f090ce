"""Going on from one subgroup of a result, in Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from oocsd.columns.conditions import all_of, in_full
from oocsd.columns.types import ColumnType
from oocsd.errors import UsageError, find_name
from oocsd.options.groups import Cluster, Reading, Resources, Shape
from oocsd.results.drift import Drift
from oocsd.results.findings import Change, Changes, Findings, Subgroup
from oocsd.results.history import History
from oocsd.runtime import open_runtime

AnyList = TypeVar("AnyList", Findings, Changes, Drift, History)


@dataclass(frozen=True)
class Context:
    """Of a result: how its columns were read, its filter, and how to ask its question again."""

    types: Mapping[str, ColumnType]
    where: str | None
    reading: Reading
    again: Callable[..., Any] | None  # it takes a verb and further options

    def masks(self, subgroups: Sequence[Subgroup | Change], frame: Any) -> np.ndarray:
        from oocsd.readers.database import Engine
        from oocsd.readers.dataset import Earlier, open_dataset, options_for
        from oocsd.readers.membership import row_masks
        from oocsd.readers.sources import find_sources

        sources = find_sources(frame, [name for name, type in self.types.items() if type.in_path])
        reading, earlier = options_for(sources.files, self.reading), Earlier(self.types, is_all_used=True)
        with (
            open_runtime(Resources(), Cluster(), ("duckdb", "pyarrow")) as runtime,
            open_dataset(
                sources, reading, Shape(where=self.where), Engine.within(runtime), earlier
            ) as dataset,
        ):
            rules = [(isinstance(one, Subgroup) and one.boxes) or [one.conditions] for one in subgroups]
            return row_masks(dataset.database, dataset.table, rules, dataset.filter())

    def mine(self, subgroup: Subgroup, options: dict[str, Any]) -> Any:
        filters = list(filter(None, (subgroup.rule, self.where, options.get("where"))))
        where = " and ".join(f"({one})" for one in filters) if filters[1:] else filters[0]
        return self._ask("mine", options | {"where": where})

    def check(self, subgroup: Subgroup, add: Any, drop: Any, options: dict[str, Any]) -> Any:
        add, drop = ([one] if isinstance(one, str) else list(one) for one in (add, drop))
        boxes = subgroup.boxes or [subgroup.conditions]
        names = {name for box in boxes for one in box for name in (one.column, one.description) if name}
        dropped = {find_name(name, names, "condition on") for name in drop}
        kept = [[one for one in box if not dropped & {one.column, one.description}] for box in boxes]
        rule = all_of([in_full(kept)] * (any(kept) or not add) + add)
        return self._ask("check", {"rule": rule} | options)

    def _ask(self, verb: str, options: dict[str, Any]) -> Any:
        if self.again is None:
            raise UsageError(
                f"a result that was pickled has no source; give that to oocsd.{verb}, with the finding's rule"
            )
        return self.again(verb, **options)

    def __reduce__(self) -> tuple:
        """A pickled result must not take the user's frame along."""
        return Context, (self.types, self.where, self.reading, None)


def with_follow_ups(result: AnyList, reading: Reading, again: Callable[..., Any] | None = None) -> AnyList:
    context = Context(result.columns, result.where, reading, again)

    def bound(one: Any) -> Any:
        nested = {"within": list(map(bound, one.within))} if getattr(one, "within", None) else {}
        return replace(one, _follow_up=context, **nested)

    for subgroups in (result.subgroups, getattr(result, "set_aside", None) or []):
        for place, subgroup in enumerate(subgroups):  # in place, as a long list has no room for a copy
            subgroups[place] = bound(subgroup)
    if isinstance(result, Findings) and result.candidate:
        return replace(result, _follow_up=context, candidate=bound(result.candidate))
    return replace(result, _follow_up=context)
