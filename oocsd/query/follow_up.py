"""Going on from one subgroup of a result, in Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from oocsd.columns.conditions import union_sql
from oocsd.columns.types import ColumnType
from oocsd.errors import UsageError
from oocsd.options.groups import Cluster, Reading, Resources, Shape
from oocsd.results.findings import Change, Changes, Findings, Subgroup
from oocsd.runtime import open_runtime

AnyList = TypeVar("AnyList", Findings, Changes)


@dataclass(frozen=True)
class Context:
    """Of a result: how its columns were read, its filter, and how to ask its question again."""

    types: Mapping[str, ColumnType]
    where: str | None
    reading: Reading
    mine_again: Callable[..., Any] | None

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
        if self.mine_again is None:
            raise UsageError("a result that was pickled has no source; mine that with where= in its place")
        # The filter runs on the table as oocsd has read it, where only loose accents are still to be mended.
        types = {
            name: ColumnType(kind="text", conversion="composed", is_folded=one.is_folded)
            for name, one in self.types.items()
            if one.conversion == "composed"
        }
        # NaN is missing there, so floats need no guard.
        boxes = [
            [replace(one, kind="decimal") if one.kind == "float" else one for one in box]
            for box in subgroup.boxes or [subgroup.conditions]
        ]
        filters = (
            union_sql(boxes, "", types),
            self.where,
            options.get("where"),
        )
        first, *others = filter(None, filters)
        return self.mine_again(
            **options | {"where": " AND ".join([str(first), *(f"({one})" for one in others)])}
        )

    def __reduce__(self) -> tuple:
        """A pickled result must not take the user's frame along."""
        return Context, (self.types, self.where, self.reading, None)


def with_follow_ups(
    result: AnyList, reading: Reading, mine_again: Callable[..., Any] | None = None
) -> AnyList:
    context = Context(result.columns, result.where, reading, mine_again)

    def bound(one: Any) -> Any:
        nested = {"within": list(map(bound, one.within))} if getattr(one, "within", None) else {}
        return replace(one, _follow_up=context, **nested)

    for subgroups in (result.subgroups, getattr(result, "set_aside", None) or []):
        for place, subgroup in enumerate(subgroups):  # in place, as a long list has no room for a copy
            subgroups[place] = bound(subgroup)
    if isinstance(result, Findings) and result.candidate:
        return replace(result, _follow_up=context, candidate=bound(result.candidate))
    return replace(result, _follow_up=context)
