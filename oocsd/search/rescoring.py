"""Scoring saved rules on other data."""

from dataclasses import replace
from typing import Any

import numpy as np

from oocsd.column_types import can_share_column
from oocsd.conditions import Condition, union_sql
from oocsd.counting.counter import Counter
from oocsd.counting.items import Item
from oocsd.counting.measures import Measure
from oocsd.errors import UsageError, find_name
from oocsd.findings import Figures, Findings, Subgroup, attributes
from oocsd.runtime import Runtime
from oocsd.saved import Saved
from oocsd.schema import FIRST_VALUE, MISSING, OTHER, Schema, find_positive
from oocsd.search.appraisal import appraise
from oocsd.search.goal import Goal
from oocsd.stats.corrections import bonferroni, holm
from oocsd.store.for_rules import RuleData
from oocsd.tree.forest import Forest
from oocsd.witnesses import is_fresh


def rescore(saved: Saved, found: RuleData, is_said_fresh: bool, runtime: Runtime) -> Findings:
    forest, notes = found.data.forest, list(found.data.notes)
    goal = _goal(saved, forest, notes) if found.has_target else Goal("split")
    boxes = [[_item(one, forest.schema) for one in box] for rule in found.rules for box in rule]
    owners = np.repeat(np.arange(len(found.rules)), [len(rule) for rule in found.rules])

    def count(measure: Measure) -> np.ndarray:
        """A rule's boxes do not overlap, so their counts add up."""
        counts = np.zeros((len(found.rules), measure.lanes), np.int64)
        np.add.at(counts, owners, Counter(forest, runtime).count_boxes(boxes, measure).T)
        return counts.T

    share = found.share_seen
    fresh = is_said_fresh or (share is not None and is_fresh(share, saved.witnessed_rows, forest.totals.rows))
    hypotheses = len(saved.rules) if fresh else saved.searched
    claims = [rule.figures for rule in saved.rules]
    appraisals = appraise(forest, goal, count, claims=claims, hypotheses=hypotheses or 1)
    log_p_values = [one.log_p for one in appraisals]
    p_values = holm(log_p_values) if fresh else bonferroni(log_p_values, hypotheses or 1)
    subgroups = []
    for rule, appraisal, p_value in zip(saved.rules, appraisals, p_values):
        figures = appraisal.judged(p_value, saved.alpha) if hypotheses else appraisal.figures
        is_union = saved.is_bump or len(rule.boxes) != 1
        subgroups.append(
            Subgroup(
                **attributes(
                    figures if found.has_target else Figures(size=figures.size, share=figures.share)
                ),
                description=rule.description,
                sql=union_sql(rule.boxes, forest.schema.scope, found.types),
                conditions=() if is_union else rule.boxes[0],
                boxes=rule.boxes if is_union else None,
                earlier=rule.figures,
            )
        )
    population: dict[str, Any] = forest.population | {"target": saved.target} | vars(goal)
    if not found.has_target:
        notes.append(f"This data has no values for the target {saved.target!r}, so only sizes are given.")
        asked = {name: getattr(saved.question, name) for name in vars(goal)}
        population |= {"totals": None, **asked}
    elif not fresh:
        notes.append(_stale_note(saved, share))
    return Findings(
        **population,
        source=found.data.name,
        alpha=saved.alpha,
        hypotheses=hypotheses,
        searched=saved.searched,
        fresh=fresh if found.has_target else None,
        subgroups=subgroups,
        columns=saved.types,
        witnesses=saved.witnesses,
        witnessed_rows=saved.witnessed_rows,
        notes=notes,
    )


def _stale_note(saved: Saved, share_seen: float | None) -> str:
    is_sure = share_seen is not None and saved.witnesses is not None and not saved.witnesses.repeat
    cause = "The search saw rows of this data" if is_sure else "The search may have seen rows of this data"
    effect = "p-values are corrected for all that it tried" if saved.searched else "there are no p-values"
    return f"{cause}, so it is no new test, and {effect}. If all the rows are new, say so with --fresh."


def _goal(saved: Saved, forest: Forest, notes: list[str]) -> Goal:
    asked = saved.question
    if saved.is_numeric != forest.schema.target.is_numeric:
        raise UsageError(
            "the store has its target as classes and the result as numbers, or the other way round"
        )
    usual = "mean" if saved.is_numeric else "ps" if asked.positive is not None else "gini"
    goal = Goal(asked.quality or usual, asked.positive, asked.direction, asked.size_exponent)
    if asked.positive is None:
        return goal
    try:
        return replace(goal, positive=find_positive(asked.positive, forest.class_totals, notes))
    except UsageError:
        notes.append(f"No row here has the class {asked.positive!r}.")
        return goal


def _item(condition: Condition, schema: Schema) -> Item:
    names = [column.name for column in schema.columns]
    place = names.index(find_name(condition.column, names))
    column, op = schema.columns[place], condition.op
    if not column.is_empty and not can_share_column(column.kind, condition.kind):
        raise UsageError(
            f"column {column.name!r} is {condition.kind} in the rules, but {column.kind} in the store"
        )
    wanted = condition.value if isinstance(condition.value, tuple) else (condition.value,)
    present = set(range(OTHER, column.codes))
    known = {column.value(FIRST_VALUE + n): FIRST_VALUE + n for n in range(len(column.labels))}
    is_named = not column.largest_other or all(value in known for value in wanted)
    if op in ("is missing", "is not missing"):
        codes = {MISSING} if op == "is missing" else present
    elif op in ("<=", ">") and condition.value in (column.cuts or ()):
        below = set(range(OTHER, FIRST_VALUE + (column.cuts or ()).index(condition.value) + 1))
        codes = below if op == "<=" else present - below
    elif op not in ("<=", ">") and column.cuts is None and is_named:
        listed = {known[value] for value in wanted if value in known}
        codes = listed if op in ("=", "in") else present - listed
    else:
        raise UsageError(
            f"the store's codes cannot tell which rows have {condition.description}; apply to the source"
        )
    return Item.of(place, codes | ({MISSING} if condition.or_missing else set()))
