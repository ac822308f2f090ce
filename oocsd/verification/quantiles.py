"""Each finding's own quantile, from the values that the forest of a `TailTarget` keeps."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar

import numpy as np

from oocsd.columns.conditions import Condition
from oocsd.counting.codebook import Codebooks
from oocsd.query.data import Data
from oocsd.results.findings import Change, Changes, Figures, Findings, Move, Subgroup
from oocsd.stats.sketch import exact_quantile, sketch_values
from oocsd.targets.tails import TailTarget
from oocsd.tree.forest import Forest
from oocsd.tree.selection import EVERY_ROW, All, Not, Selection, any_of

AnyFigures = TypeVar("AnyFigures", bound=Figures)
Sided = TypeVar("Sided", Move, Change, Changes)


def with_quantiles(
    found: Findings,
    forest: Forest,
    held_out: Forest | None = None,
    written: Mapping[Condition, Selection] | None = None,
) -> Findings:
    """For each subgroup, its held-out rows, and the rows that are in no driver."""
    if not isinstance(forest.schema.target, TailTarget):
        return found
    books = Codebooks(forest.schema.columns)

    def valued(one: AnyFigures, rows: Selection, part: Forest = forest) -> AnyFigures:
        return replace(one, value=_quantile(part, rows))

    def subgroup(one: Subgroup) -> Subgroup:
        parts = tuple(written[own] for own in one.conditions) if written else books.box(one.conditions)
        holdout = valued(one.holdout, All(parts), held_out) if one.holdout and held_out else None
        if written and one.without:
            fewer = (valued(own, All(parts[:n] + parts[n + 1 :])) for n, own in enumerate(one.without))
            one = replace(one, without=tuple(fewer))
        return replace(
            valued(one, All(parts)), holdout=holdout, within=one.within and list(map(subgroup, one.within))
        )

    subgroups = list(map(subgroup, found.subgroups))
    if subgroups and (rest := subgroups[-1].rest):
        others = Not(any_of(All(books.box(one.conditions)) for one in subgroups))
        subgroups[-1] = replace(subgroups[-1], rest=valued(rest, others))
    return replace(found, subgroups=subgroups, candidate=found.candidate and subgroup(found.candidate))


def with_quantiles_by_side(found: Changes, data: Data) -> Changes:
    """For all rows, each finding, and the other rows."""
    if not isinstance(data.forest.schema.target, TailTarget) or not data.sides:
        return found
    later = data.sides.after
    books, quantile = Codebooks(data.forest.schema.columns), cache(partial(_quantile, data.forest))

    def valued(move: Sided, rows: Selection) -> Sided:
        return replace(
            move,
            before=replace(move.before, at_quantile=quantile(All((rows, Not(later))))),
            after=replace(move.after, at_quantile=quantile(All((rows, later)))),
        )

    boxes = [All(books.box(one.conditions)) for one in found.subgroups]
    subgroups = [
        replace(
            valued(one, All((box, Not(any_of(boxes[:place]))))),
            matching=one.matching and valued(one.matching, box),
        )
        for place, (one, box) in enumerate(zip(found.subgroups, boxes))
    ]
    effects = (box for one, box in zip(subgroups, boxes) if one.kind != "mix")
    return replace(
        valued(found, EVERY_ROW),
        subgroups=subgroups,
        rest=valued(found.rest, Not(any_of(boxes))),
        others=found.others and valued(found.others, Not(any_of(effects))),
    )


def _quantile(forest: Forest, rows: Selection) -> float | None:
    """None if there are no such rows."""
    target, segments = forest.schema.target, forest.only(rows).segments
    assert isinstance(target, TailTarget)
    measure = list(forest.schema.measures).index(target.name)

    def amounts() -> Iterator[list[np.ndarray]]:
        for loaded in (segment.load(columns=()) for segment in segments):
            for slots, _, [sizes] in loaded.entries():
                yield [loaded.values(measure).take(slots), *([sizes] if target.option else [])]

    sketch = sketch_values(amounts())
    return exact_quantile(amounts, target.quantile, sketch) if len(sketch.counts) else None
