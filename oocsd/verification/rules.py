"""The figures of a list of drivers on any forest: for all of each one's rows, its new rows, and the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from oocsd.columns.conditions import Condition, describe, union_sql
from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.counting.units import Units
from oocsd.options.query import Query
from oocsd.results.findings import Figures, Subgroup, attributes
from oocsd.targets.lanes import Measure
from oocsd.targets.target import Assessment, Objective
from oocsd.tree.schema import Schema
from oocsd.tree.selection import All, Not, Selection


@dataclass(frozen=True)
class Rule:
    """An entry of a flat list, in which nested drivers follow their parent."""

    conditions: tuple[Condition, ...]  # the parent's included
    is_nested: bool = False
    claim: Figures | None = None
    hypotheses: int = 1


@dataclass(frozen=True)
class Measured(Assessment):
    """`log_p` is that of the new rows against the rest."""

    evidence: float = 0.0


def rows_left(counter: Counter, rules: Sequence[Rule]) -> Iterator[Counter]:
    """For each rule in turn, a counter of the rows that it is judged among."""
    books = Codebooks(counter.forest.schema.columns)
    outer, inner = list[Selection](), list[Selection]()
    for rule in rules:
        box, scope = All(books.box(rule.conditions)), inner if rule.is_nested else outer
        yield counter.narrowed(All(tuple(scope))) if scope else counter
        if not rule.is_nested:
            inner = [*outer, box]
        scope.append(Not(box))


class ListMeasurer:
    """Shares, lifts and captures are those of the whole forest, which `objective` is for."""

    def __init__(self, counter: Counter, objective: Objective, query: Query) -> None:
        self._counter, self._objective, self._query = counter, objective, query
        self._books, self._units = Codebooks(counter.forest.schema.columns), Units.of(counter, objective)

    def measure_all(self, rules: Sequence[Rule]) -> list[Measured]:
        return list(map(self.measure, rules, rows_left(self._counter, rules)))

    def measure(self, rule: Rule, left: Counter) -> Measured:
        box, claims = self._books.box(rule.conditions), [rule.claim] if rule.claim else []

        def count(measure: Measure) -> np.ndarray:
            """For all of its rows, the new ones, and the rest."""
            new, everything = left.count_boxes([box, ()], measure).T
            is_first = left is self._counter
            matching = new if is_first else self._counter.count_boxes([box], measure)[:, 0]
            return np.column_stack([matching, new, everything - new])

        matching, new, rest = (one.figures for one in self._objective.assess(count, claims=3 * claims))
        if self._units:
            [inside], (own, everything) = self._units.within([box]), self._units.within([box, ()], left)
            matching, new, rest = map(
                self._units.widened, (matching, new, rest), (inside, own, everything - own)
            )
        figures = replace(matching, new=replace(new, quality=None), rest=replace(rest, quality=None))
        if new.level is None or rest.level is None:
            return Measured(figures)
        objective = self._objective if left is self._counter else left.forest.objective(self._query)
        counts = left.count_boxes([box], objective.measure)
        [test] = objective.assess(partial(left.count_boxes, [box]), counts, claims, [rule.hypotheses])
        if units := Units.of(left, objective):
            evidence = units.evidence(next(units.within([box])), test.figures.label)
            return Measured(figures, test.at_most(evidence).log_p, evidence)
        lanes = np.pad(
            counts, ((0, len(objective.whole) - len(counts)), (0, 0))
        )  # a class may be absent here
        return Measured(figures, test.log_p, float(objective.evidence.score(lanes)[0]))


def nest(rules: Sequence[Rule], subgroups: Sequence[Subgroup]) -> list[Subgroup]:
    """Put the subgroup of each nested rule under its parent's."""
    listed: list[Subgroup] = []
    siblings: list[Subgroup] = []
    for rule, subgroup in zip(rules, subgroups):
        if rule.is_nested:
            siblings.append(replace(subgroup, within=[]))
        else:
            siblings = []
            listed.append(replace(subgroup, within=siblings))
    return listed


def subgroup_of(figures: Figures, conditions: tuple[Condition, ...], schema: Schema, **more: Any) -> Subgroup:
    words, sql = describe(conditions), union_sql([conditions], schema.scope, schema.types)
    return Subgroup(**attributes(figures), description=words, sql=sql, conditions=conditions, **more)
