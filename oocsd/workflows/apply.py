"""`apply`: scoring saved rules on other data."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from oocsd.columns.conditions import union_sql
from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.counting.units import Place, by_units
from oocsd.errors import EmptySide, UnknownName, UsageError
from oocsd.options.calls import ApplyCall
from oocsd.options.query import Query
from oocsd.query.data import Origin
from oocsd.query.for_rules import RuleData, open_for_rules
from oocsd.results.findings import Changes, Figures, Findings, Subgroup, attributes
from oocsd.results.saved import Saved, SavedRule
from oocsd.results.witnesses import is_fresh, is_same_target, target_fingerprint
from oocsd.runtime import Runtime
from oocsd.search.changes import Lead, retested
from oocsd.stats.corrections import bonferroni, holm
from oocsd.targets.classes import find_class
from oocsd.targets.lanes import ByClass, Measure
from oocsd.targets.target import Assessment
from oocsd.tree.forest import Forest
from oocsd.tree.selection import All, any_of
from oocsd.verification.moves import Comparison
from oocsd.verification.rules import ListMeasurer, Rule, nest, rows_left
from oocsd.workflows.diff import WITH_TARGET, as_changes, overview

_ONE_SIDE = (
    "This data does not have both sides, so each finding gets just its size and level, beside those of the later "
    "side. To compare again, name the sides with --before and --after."
)


def query_for(saved: Saved, call: ApplyCall) -> Query:
    """The saved question, with the filter, the sides and the unit that the user names in their place."""
    if call.before is not None and not saved.sides:
        raise UsageError("--before and --after are for a result of diff")
    keeps_unit = call.unit is None and not call.no_unit
    return Query.of(
        call,
        target=saved.target,
        where=saved.where if call.where is None else call.where,
        **saved.target_options,
        **saved.question.given(),
        **(saved.model.given() if saved.model else {"amounts": saved.has_amounts}),
        **({"unit": saved.unit, "no_unit": saved.unit is None} if keeps_unit else {}),
        may_be_constant=True,
    )


def apply_saved(
    saved: Saved, origin: Origin, query: Query, fresh: bool, runtime: Runtime, output: Path | None
) -> Findings | Changes:
    """A `diff` is scored between two sides if the data has them."""
    tests = (query.before, query.after) if query.before is not None else saved.sides and saved.sides.tests
    if tests or (origin.sources and origin.sources.sides):
        before, after = tests or (None, None)
        try:
            sided = replace(query, before=before, after=after, has_sides=True)
            found = open_for_rules(saved, origin, sided, fresh, runtime, output)
            if found.has_target:
                return score_changes(saved, found, fresh, runtime)
        except (EmptySide, UnknownName):
            if query.before is not None or not tests:
                raise
    query = replace(query, before=None, after=None)
    return score_rules(saved, open_for_rules(saved, origin, query, fresh, runtime, output), fresh, runtime)


def score_rules(saved: Saved, found: RuleData, is_said_fresh: bool, runtime: Runtime) -> Findings:
    forest, counter = found.data.forest, Counter(found.data.forest, runtime)
    share, fresh = found.share_seen, is_said_fresh or _seems_fresh(saved, found)
    hypotheses = len(saved.rules) if fresh else saved.searched
    population: dict[str, Any] = forest.population | {"target": saved.target}
    if found.has_target:
        query, notes = _goal_here(saved, forest)
        figures = _tested(saved, counter, query, fresh)
        population |= query.as_settled | {"fresh": fresh}
        if saved.sides:
            notes.append(_ONE_SIDE)
        elif not fresh:
            notes.append(_stale_note(saved, share))
    else:
        figures = _sizes(saved, counter)
        population |= {"totals": None, "target_options": saved.target_options or None, **saved.goal}
        population |= {"model": saved.model.given(), "metric": saved.model.metric} if saved.model else {}
        lacking = f"the target {saved.target!r}" + (" or its predictions" if saved.model else "")
        notes = [f"This data has no values for {lacking}, so only sizes are given."]
    notes += [
        f"On rule {rank}, bump said: {one.doubt}" for rank, one in enumerate(saved.rules, 1) if one.doubt
    ]
    subgroups = [_subgroup(rule, one, found) for rule, one in zip(saved.rules, figures)]
    return Findings(
        **population,
        source=found.data.name,
        alpha=saved.alpha,
        hypotheses=hypotheses,
        searched=saved.searched,
        keep="drivers" if saved.is_ordered else None,
        subgroups=nest(_as_list(saved), subgroups) if saved.is_ordered else subgroups,
        columns=saved.types,
        witnesses=saved.witnesses,
        witnessed_rows=saved.witnessed_rows,
        witnessed_target=saved.witnessed_target,
        notes=[*found.data.notes, *notes],
    )


def score_changes(saved: Saved, found: RuleData, is_said_fresh: bool, runtime: Runtime) -> Changes:
    """The findings of a `diff`, between the two sides of other data."""
    assert saved.sides and found.data.sides
    sides = replace(found.data.sides, is_experiment=saved.sides.is_experiment)
    data, fresh, is_total = (
        replace(found.data, sides=sides),
        is_said_fresh or _seems_fresh(saved, found),
        saved.sides.is_total,
    )
    query, notes = _goal_here(saved, data.forest)
    comparison = Comparison(Counter(data.forest, runtime), sides, query, is_total, WITH_TARGET)
    claims = [
        Lead(
            rule.boxes[0], None if is_total else claim.kind, claim.is_down, rule.hypotheses or 1, claim.scales
        )
        for rule in saved.rules
        if (claim := rule.change)
    ]
    leads = retested(claims, comparison.balance, is_total)
    p_values = (
        holm([one.log_p for one in leads])
        if fresh
        else [bonferroni(one.log_p, one.hypotheses) for one in leads]
    )
    split, schema = comparison.split(leads), replace(data.forest.schema, types=dict(found.types))
    changes = as_changes(comparison, leads, split, p_values, saved.alpha, schema)
    return Changes(
        **overview(comparison, data, query),
        alpha=saved.alpha,
        subgroups=[
            replace(one, earlier=rule.change.move if rule.change else None)
            for one, rule in zip(changes, saved.rules)
        ],
        rest=split.rest,
        columns=saved.types,
        fresh=fresh,
        witnesses=saved.witnesses,
        notes=[*data.notes, *notes, *([] if fresh else [_stale_note(saved, found.share_seen)])],
    )


def _seems_fresh(saved: Saved, found: RuleData) -> bool:
    share, forest = found.share_seen, found.data.forest
    is_unseen = share is not None and is_fresh(share, saved.witnessed_rows, forest.totals.rows)
    return is_unseen and not is_same_target(saved.witnessed_target, target_fingerprint(forest.population))


def _places(saved: Saved, counter: Counter) -> list[Place]:
    """Where the rules are counted. Boxes that may overlap are counted as one part of the forest."""
    books = Codebooks(counter.forest.schema.columns)
    if not saved.has_unions:
        return [(counter, [books.box(rule.boxes[0]) for rule in saved.rules])]
    return [
        (counter.narrowed(any_of(All(books.box(box)) for box in rule.boxes)), [()]) for rule in saved.rules
    ]


def _count(places: list[Place], measure: Measure) -> np.ndarray:
    return np.hstack([part.count_boxes(list(boxes), measure) for part, boxes in places])


def _goal_here(saved: Saved, forest: Forest) -> tuple[Query, list[str]]:
    """The saved goal, with its positive class as this data spells it."""
    target = forest.schema.target
    if saved.model:
        return target.settle(Query(), forest.totals)
    if bool(target.classes) == saved.has_amounts or target.stated != saved.target_options:
        raise UsageError("the store reads its target in another way than the result did; apply to the source")
    quality = "mean" if saved.has_amounts else "gini" if saved.question.positive is None else "ps"
    query = replace(Query.of(saved.question), positive=None).ranked_by(quality)
    if (wanted := saved.question.positive) is None:
        return query, []
    try:
        return replace(query, positive=find_class(wanted, target.classes)), []
    except UnknownName:
        return replace(query, positive=str(wanted)), [f"No row here has the class {wanted!r}."]


def _as_list(saved: Saved, is_fresh: bool = True) -> list[Rule]:
    """Drivers are tested for what they claimed against the rest, not against the table."""
    rules = []
    for one in saved.rules:
        new, rest = one.figures.new, one.figures.rest
        claim = replace(new, baseline=rest.level) if new and rest else None
        rules.append(Rule(one.boxes[0], one.is_nested, claim, 1 if is_fresh else one.hypotheses or 1))
    return rules


def _tested(saved: Saved, counter: Counter, query: Query, is_fresh: bool) -> list[Figures]:
    """On rows that the search may have seen, p-values need the number of descriptions that it chose from."""
    objective, tried = (
        counter.forest.objective(query),
        [one.hypotheses or saved.searched or 1 for one in saved.rules],
    )
    found: Sequence[Assessment]
    if saved.is_ordered:
        found = ListMeasurer(counter, objective, query).measure_all(_as_list(saved, is_fresh))
    else:
        claims, places = [rule.figures for rule in saved.rules], _places(saved, counter)
        found = objective.assess(partial(_count, places), claims=claims, hypotheses=() if is_fresh else tried)
        found = by_units(counter, objective, found, places)
    if saved.sides or (not is_fresh and saved.searched is None):
        return [one.figures for one in found]
    log_p_values = [one.log_p for one in found]
    p_values = holm(log_p_values) if is_fresh else list(map(bonferroni, log_p_values, tried))
    return [one.judged(p_value, saved.alpha) for one, p_value in zip(found, p_values)]


def _sizes(saved: Saved, counter: Counter) -> list[Figures]:
    """For data without a target, whose rows are all of one class."""
    rows, books = ByClass(np.zeros(1, np.int64)), Codebooks(counter.forest.schema.columns)

    def figures(size: int) -> Figures:
        return Figures(size=size, share=size / counter.forest.totals.rows)

    found = list(map(figures, _count(_places(saved, counter), rows)[0].tolist()))
    rules = _as_list(saved) if saved.is_ordered else []
    for place, left in enumerate(rows_left(counter, rules)):
        new = int(left.count_boxes([books.box(rules[place].conditions)], rows)[0, 0])
        found[place] = replace(found[place], new=figures(new), rest=figures(left.forest.totals.rows - new))
    return found


def _subgroup(rule: SavedRule, figures: Figures, found: RuleData) -> Subgroup:
    return Subgroup(
        **attributes(figures),
        description=rule.description,
        sql=union_sql(rule.boxes, found.data.forest.schema.scope, found.types),
        conditions=() if rule.is_union else rule.boxes[0],
        boxes=rule.boxes if rule.is_union else None,
        earlier=rule.figures,
        hypotheses=rule.hypotheses,
    )


def _stale_note(saved: Saved, share_seen: float | None) -> str:
    is_sure = share_seen and saved.witnesses is not None and not saved.witnesses.repeat
    cause = "The search saw rows of this data" if is_sure else "The search may have seen rows of this data"
    effect = (
        "p-values are corrected for all that it tried"
        if saved.searched or saved.sides
        else "there are no p-values"
    )
    return f"{cause}, so it is no new test, and {effect}. If all the rows are new, say so with --fresh."
