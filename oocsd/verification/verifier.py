"""The one way from rules to their figures and verdicts, on the rows that were searched, held out or new."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from oocsd.columns.conditions import Condition, describe, union_sql
from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.counting.units import Units
from oocsd.options.query import Query
from oocsd.results.findings import Figures, Rule, Subgroup, attributes
from oocsd.stats.corrections import bonferroni, corrected
from oocsd.targets.lanes import Measure
from oocsd.targets.target import Assessment, Objective
from oocsd.tree.schema import Item, Schema
from oocsd.tree.selection import All, Not, Selection, any_of, conjuncts

_Place = tuple[Counter, list[tuple[Item, ...]]]  # a part of the forest, and boxes to count in it


@dataclass(frozen=True)
class DriverAssessment(Assessment):
    """`log_p` is that of the new rows against the rest."""

    evidence: float = 0.0


class Verifier:
    """Shares, lifts and captures are those of the counter's whole forest."""

    def __init__(
        self,
        counter: Counter,
        query: Query,
        objective: Objective | None = None,
        rows: Mapping[Condition, Selection] | None = None,
    ) -> None:
        """`rows` are those of any conditions that are not to be looked up in the codes."""
        self._counter, self._query = counter, query
        self._objective = objective or counter.forest.objective(query)
        self._item, self._rows = cache(Codebooks(counter.forest.schema.columns).item), rows or {}
        self._units = Units.of(counter, self._objective)

    def verdicts(
        self, rules: Sequence[Rule], is_fresh: bool, counts: np.ndarray | None = None
    ) -> list[Figures]:
        """With corrected p-values. `counts` are the search's, if it was on these rows."""
        rules = [replace(rule, hypotheses=1) for rule in rules] if is_fresh else rules
        tests = self.assess(rules, counts)
        p_values = corrected([one.log_p for one in tests], [rule.hypotheses for rule in rules], is_fresh)
        # Each test is freed as its figures are made, since a long list has no room for both.
        return [tests.pop().judged(p_value, self._query.alpha) for p_value in reversed(p_values)][::-1]

    def verdicts_in_order(self, drivers: Sequence[Rule]) -> list[Figures]:
        """On fresh rows, for lists that end at their first failure. Such tests need no correction."""
        tests = self.assess([replace(rule, hypotheses=1) for rule in drivers])
        return [one.judged(bonferroni(one.log_p, 1), self._query.alpha) for one in tests]

    def assess(self, rules: Sequence[Rule], counts: np.ndarray | None = None) -> list[Assessment]:
        """A driver stands against the rows that are left after it, and any other rule against all other rows."""
        if self._query.keep == "drivers":
            return list(map(self.assess_driver, rules, self.rows_left(rules)))
        tests = self._against_all_others(rules, counts)
        if not self._query.is_two_sided or self._objective.claims_offered > 1:
            return tests
        is_low = self._query.sign < 0
        if against := [n for n, one in enumerate(tests) if one.figures.is_low != is_low]:
            opposite = replace(self._query, direction="high" if is_low else "low")
            other = Verifier(self._counter, opposite, rows=self._rows)
            for place, test in zip(against, other._against_all_others([rules[n] for n in against])):
                tests[place] = replace(tests[place], log_p=test.log_p)
        return [replace(one, log_p=min(0.0, one.log_p + math.log(2))) for one in tests]

    def _against_all_others(
        self, rules: Sequence[Rule], counts: np.ndarray | None = None
    ) -> list[Assessment]:
        places = cache(lambda: self._places(rules, self._counter))
        claims = [rule.claim for rule in rules if rule.claim]
        hypotheses = [rule.hypotheses for rule in rules]
        tests = self._objective.assess(lambda measure: _count(places(), measure), counts, claims, hypotheses)
        if not (units := self._units):
            return tests
        insides = (pair for part, boxes in places() for pair in zip(boxes, units.within(boxes, part)))
        tails = 1 if claims else self._objective.claims_offered
        return [units.tested(test, *inside, tails) for test, inside in zip(tests, insides)]

    def rows_left(self, drivers: Sequence[Rule]) -> Iterator[Counter]:
        """For each in turn, a counter of the rows that it is judged among."""
        outer, inner = list[Selection](), list[Selection]()
        for rule in drivers:
            box, scope = All(self._box(*rule.boxes)), inner if rule.is_nested else outer
            yield self._counter.narrowed(All(tuple(scope))) if scope else self._counter
            if not rule.is_nested:
                inner = [*outer, box]
            scope.append(Not(box))

    def assess_driver(self, rule: Rule, left: Counter) -> DriverAssessment:
        box, claims = self._box(*rule.boxes), [rule.claim] if rule.claim else []
        is_first = left is self._counter

        def count(measure: Measure) -> np.ndarray:
            """For all of its rows, the new ones, and the rest."""
            new, everything = left.count_boxes([box, ()], measure).T
            matching = new if is_first else self._counter.count_boxes([box], measure)[:, 0]
            return np.column_stack([matching, new, everything - new])

        matching, new, rest = (one.figures for one in self._objective.assess(count, claims=3 * claims))
        if self._units:
            [inside], (own, everything) = self._units.within([box]), self._units.within([box, ()], left)
            others = list(map(np.subtract, everything, own))
            matching, new, rest = map(self._units.widened, (matching, new, rest), (inside, own, others))
        figures = replace(matching, new=replace(new, quality=None), rest=replace(rest, quality=None))
        if new.level is None or rest.level is None:
            return DriverAssessment(figures)
        objective = self._objective if is_first else left.forest.objective(self._query)
        counts = left.count_boxes([box], objective.measure)
        [test] = objective.assess(partial(left.count_boxes, [box]), counts, claims, [rule.hypotheses])
        if units := Units.of(left, objective):
            evidence = units.evidence(box, next(units.within([box])), test.figures.label)
            return DriverAssessment(figures, test.at_most(evidence).log_p, evidence)
        absent_classes = len(objective.whole) - len(counts)
        [evidence] = objective.evidence.score(np.pad(counts, ((0, absent_classes), (0, 0)))).tolist()
        return DriverAssessment(figures, test.log_p, evidence)

    def with_contributions(self, subgroups: Sequence[Subgroup], among: Counter) -> list[Subgroup]:
        """With how each fares without each of its conditions."""
        pairs = [(one, dropped) for one in subgroups if len(one.conditions) > 1 for dropped in one.conditions]
        rules = [
            Rule((tuple(kept for kept in one.conditions if kept is not dropped),)) for one, dropped in pairs
        ]
        count = partial(_count, self._places(rules, among))
        tests = iter(self._objective.assess(count, claims=[one for one, _ in pairs]))
        return [
            replace(one, without=tuple(next(tests).figures for _ in one.conditions))
            if len(one.conditions) > 1
            else one
            for one in subgroups
        ]

    def _places(self, rules: Sequence[Rule], whole: Counter) -> list[_Place]:
        """What is no conjunction of items, such as a plan's union of boxes, makes a part of its own."""
        places: list[_Place] = []
        for rule in rules:
            boxes = [All(tuple(self._rows.get(one) or self._item(one) for one in box)) for box in rule.boxes]
            parts = list(conjuncts(boxes[0])) if len(boxes) == 1 else [any_of(boxes)]
            others = tuple(one for one in parts if not isinstance(one, Item))
            if others or not places or places[-1][0] is not whole:
                places.append((whole.narrowed(All(others)) if others else whole, []))
            places[-1][1].append(tuple(one for one in parts if isinstance(one, Item)))
        return places or [(whole, [])]

    def _box(self, conditions: Sequence[Condition]) -> tuple[Item, ...]:
        return tuple(map(self._item, conditions))


def _count(places: Sequence[_Place], measure: Measure) -> np.ndarray:
    return np.hstack([part.count_boxes(boxes, measure) for part, boxes in places])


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


def subgroup_of(rule: Rule, figures: Figures, schema: Schema, **more: Any) -> Subgroup:
    [conditions], sql = rule.boxes, union_sql(rule.boxes, schema.scope, schema.types)
    return Subgroup(
        **attributes(figures), description=describe(conditions), sql=sql, conditions=conditions, **more
    )
