"""`apply`: scoring saved rules on other data."""

from dataclasses import replace
from typing import Any

import numpy as np

from oocsd.conditions import union_sql
from oocsd.counting.codebook import Codebook
from oocsd.counting.counter import Counter
from oocsd.errors import UnknownName, UsageError, find_name
from oocsd.findings import Figures, Findings, Subgroup, attributes
from oocsd.measures import ByClass, Measure
from oocsd.runtime import Runtime
from oocsd.saved import Saved, SavedRule
from oocsd.stats.corrections import bonferroni, holm
from oocsd.targets.classes import find_class
from oocsd.targets.target import Count, Goal
from oocsd.tree.forest import Forest
from oocsd.witnesses import is_fresh, is_same_target, target_fingerprint
from oocsd.workflows.rule_data import RuleData


def score_rules(saved: Saved, found: RuleData, is_said_fresh: bool, runtime: Runtime) -> Findings:
    forest, count = found.data.forest, _counting(saved, found.data.forest, runtime)
    share = found.share_seen
    is_unseen = share is not None and is_fresh(share, saved.witnessed_rows, forest.totals.rows)
    is_same_table = is_same_target(saved.witnessed_target, target_fingerprint(forest.population))
    fresh = is_said_fresh or (is_unseen and not is_same_table)
    hypotheses = len(saved.rules) if fresh else saved.searched
    population: dict[str, Any] = forest.population | {"target": saved.target}
    if found.has_target:
        goal, notes = _goal_here(saved, forest)
        figures = _tested(saved, forest, goal, count, fresh, hypotheses)
        population |= goal.fields | {"fresh": fresh}
        notes += [] if fresh else [_stale_note(saved, share)]
    else:
        [sizes] = count(ByClass(np.zeros(1, np.int64)))
        figures = [Figures(size=size, share=size / forest.totals.rows) for size in sizes.tolist()]
        population |= {"totals": None, "target_options": saved.target_options or None, **saved.goal}
        notes = [f"This data has no values for the target {saved.target!r}, so only sizes are given."]
    return Findings(
        **population,
        source=found.data.name,
        alpha=saved.alpha,
        hypotheses=hypotheses,
        searched=saved.searched,
        subgroups=[_subgroup(rule, one, saved.is_bump, found) for rule, one in zip(saved.rules, figures)],
        columns=saved.types,
        witnesses=saved.witnesses,
        witnessed_rows=saved.witnessed_rows,
        witnessed_target=saved.witnessed_target,
        notes=[*found.data.notes, *notes],
    )


def _counting(saved: Saved, forest: Forest, runtime: Runtime) -> Count:
    books = {column.name: Codebook(place, column) for place, column in enumerate(forest.schema.columns)}
    boxes = [
        [books[find_name(one.column, books)].item(one) for one in box]
        for rule in saved.rules
        for box in rule.boxes
    ]
    owners = np.repeat(np.arange(len(saved.rules)), [len(rule.boxes) for rule in saved.rules])

    def count(measure: Measure) -> np.ndarray:
        """A rule's boxes do not overlap, so their counts add up."""
        counts = np.zeros((len(saved.rules), measure.lanes), np.int64)
        np.add.at(counts, owners, Counter(forest, runtime).count_boxes(boxes, measure).T)
        return counts.T

    return count


def _goal_here(saved: Saved, forest: Forest) -> tuple[Goal, list[str]]:
    """The saved goal, with its positive class as this data spells it."""
    target = forest.schema.target
    if bool(target.classes) == saved.has_amounts or target.stated != saved.target_options:
        raise UsageError("the store reads its target in another way than the result did; apply to the source")
    quality = "mean" if saved.has_amounts else "gini" if saved.question.positive is None else "ps"
    goal = replace(Goal.of(saved.question, quality), direction=saved.question.direction)
    if (wanted := saved.question.positive) is None:
        return goal, []
    try:
        return replace(goal, positive=find_class(wanted, target.classes)), []
    except UnknownName:
        return replace(goal, positive=str(wanted)), [f"No row here has the class {wanted!r}."]


def _tested(
    saved: Saved, forest: Forest, goal: Goal, count: Count, fresh: bool, hypotheses: int | None
) -> list[Figures]:
    """Without the number of `hypotheses`, there are no p-values."""
    claims = [rule.figures for rule in saved.rules]
    found = forest.objective(goal).assess(count, claims=claims, hypotheses=hypotheses or 1)
    if hypotheses is None:
        return [one.figures for one in found]
    log_p_values = [one.log_p for one in found]
    p_values = holm(log_p_values) if fresh else bonferroni(log_p_values, hypotheses)
    return [one.judged(p_value, saved.alpha) for one, p_value in zip(found, p_values)]


def _subgroup(rule: SavedRule, figures: Figures, is_bump: bool, found: RuleData) -> Subgroup:
    is_union = is_bump or len(rule.boxes) != 1
    return Subgroup(
        **attributes(figures),
        description=rule.description,
        sql=union_sql(rule.boxes, found.data.forest.schema.scope, found.types),
        conditions=() if is_union else rule.boxes[0],
        boxes=rule.boxes if is_union else None,
        earlier=rule.figures,
    )


def _stale_note(saved: Saved, share_seen: float | None) -> str:
    is_sure = share_seen and saved.witnesses is not None and not saved.witnesses.repeat
    cause = "The search saw rows of this data" if is_sure else "The search may have seen rows of this data"
    effect = "p-values are corrected for all that it tried" if saved.searched else "there are no p-values"
    return f"{cause}, so it is no new test, and {effect}. If all the rows are new, say so with --fresh."
