"""`apply`: scoring saved rules on other data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from oocsd.columns.conditions import union_sql
from oocsd.errors import EmptySide, UnknownName, UsageError
from oocsd.options.calls import ApplyCall
from oocsd.options.groups import ModelOptions, Reading
from oocsd.options.query import Query
from oocsd.query.cubes import paired
from oocsd.query.for_rules import RuleData, open_for_rules
from oocsd.query.origin import Origin
from oocsd.results.findings import Changes, Figures, Findings, Subgroup, attributes
from oocsd.results.saved import Saved, SavedRule
from oocsd.runtime import Runtime
from oocsd.search.leads import Lead
from oocsd.targets.classes import find_class
from oocsd.text import listing
from oocsd.tree.forest import Forest
from oocsd.verification.cell_moves import CellComparison
from oocsd.verification.moves import Comparison
from oocsd.verification.quantiles import with_quantiles, with_quantiles_by_side
from oocsd.verification.row_moves import RowComparison
from oocsd.verification.verifier import Verifier, nest

_ONE_SIDE = (
    "This data does not have both sides, so each finding gets just its size and level, beside those of the later "
    "side. To compare again, name the sides with --before and --after."
)


def apply(
    origin: Origin, call: ApplyCall, runtime: Runtime, saved: Saved, output: Path | None
) -> Findings | Changes:
    """A `diff` is scored between two sides if the data has them."""
    query = _asked(saved.query, call)
    if query.before is not None or query.expected is not None or (origin.sources and origin.sources.sides):
        try:
            found = open_for_rules(origin, query, runtime, saved, call.fresh, output)
            if found.has_target:
                return _changes(saved, found)
        except (EmptySide, UnknownName):
            if call.before is not None or query.before is None:
                raise
    query = replace(query, before=None, after=None, expected=None, paired_by=(), has_sides=False)
    return _findings(saved, open_for_rules(origin, query, runtime, saved, call.fresh, output))


def _asked(saved: Query, call: ApplyCall) -> Query:
    """With the filter, the sides and the unit that the user names in place of the saved ones."""
    if call.before is not None and not saved.has_sides:
        raise UsageError("--before and --after are for a result of diff")
    given = {
        name: value for name, value in call.non_defaults().items() if name in ("where", "before", "after")
    }
    if call.unit is not None or call.no_unit:
        given |= {"unit": call.unit, "no_unit": call.no_unit, "time_unit": None, "dispersion": None}
    return replace(saved, **call.part(Reading).non_defaults(), **given)


def _findings(saved: Saved, found: RuleData) -> Findings:
    data, asked = found.data, saved.query
    rules = [replace(one.rule, hypotheses=one.hypotheses or saved.searched or 1) for one in saved.rules]
    fields: dict[str, Any] = {"target": asked.target, "is_written": saved.is_written or None}
    rows = found.written.rows if found.written else None
    if found.has_target:
        query, notes = _settled(asked, data.forest)
        figures = Verifier(data.counter, query, rows=rows).verdicts(rules, found.is_fresh)
        if asked.has_sides or not (found.is_fresh or saved.searched):
            figures = [replace(one, p_value=None, significant=None) for one in figures]
        fields |= query.as_settled | {"fresh": found.is_fresh}
        notes += [_ONE_SIDE] if asked.has_sides else _notes_on_freshness(saved, found)
    else:  # all rows are of one class
        tests = Verifier(data.counter, Query(keep=asked.keep, positive="true"), rows=rows).assess(rules)
        figures = [_sizes_of(one.figures) for one in tests]
        fields |= {"totals": None, "target_options": asked.target_options or None, **saved.as_settled}
        fields |= (
            {"model": asked.part(ModelOptions).non_defaults() | asked.model_columns, "metric": asked.metric}
            if asked.predictions
            else {}
        )
        lacking = f"the target {asked.target!r}" + (" or its predictions" if asked.predictions else "")
        notes = [f"This data has no values for {lacking}, so only sizes are given."]
    notes += [
        f"On rule {rank}, bump said: {one.doubt}" for rank, one in enumerate(saved.rules, 1) if one.doubt
    ]
    notes += [f"These figures do not hold {listing(saved.given)} fixed, as `check` did."] * bool(saved.given)
    subgroups = [_subgroup(rule, one, found) for rule, one in zip(saved.rules, figures)]
    findings = Findings(
        **data.population(*notes) | fields,
        alpha=asked.alpha,
        hypotheses=len(rules) if found.is_fresh else saved.searched,
        searched=saved.searched,
        keep="drivers" if asked.keep == "drivers" else None,
        subgroups=nest(rules, subgroups) if asked.keep == "drivers" else subgroups,
        columns=saved.types,
        witnesses=saved.witnesses,
        witnessed_rows=saved.witnessed_rows,
        witnessed_target=saved.witnessed_target,
    )
    return with_quantiles(findings, data.forest, written=rows)


def _changes(saved: Saved, found: RuleData) -> Changes:
    """The findings of a `diff`, between the two sides of other data."""
    assert found.data.sides
    data = replace(found.data, sides=replace(found.data.sides, is_experiment=saved.is_experiment))
    query, notes = _settled(saved.query, data.forest)
    claims, columns = [(one, one.change) for one in saved.rules if one.change], data.forest.schema.columns
    names = {*query.paired_by, *(own.column for one in saved.rules for own in one.rule.boxes[0])}
    key = [place for place, column in enumerate(columns) if column.name in names or column.cell_of]
    comparison: Comparison = (RowComparison if query.expected is None else CellComparison)(data, query)
    if isinstance(comparison, RowComparison) and query.paired_by and (cells := paired(data, query, key)):
        comparison = CellComparison(cells, query, rows=comparison)
    leads = [
        Lead(
            one.rule.boxes[0], None if query.total else own.kind, own.is_down, one.hypotheses or 1, own.scales
        )
        for one, own in claims
    ]
    p_values = comparison.p_values(leads, found.is_fresh)
    fields = comparison.findings(leads, p_values, replace(data.forest.schema, types=dict(found.types)))
    fields["subgroups"] = [
        replace(one, earlier=own.move) for one, (_, own) in zip(fields["subgroups"], claims)
    ]
    changes = Changes(
        **comparison.overview(*notes, *_notes_on_freshness(saved, found)) | fields,
        columns=saved.types,
        fresh=found.is_fresh,
        witnesses=saved.witnesses,
    )
    return with_quantiles_by_side(changes, data)


def _settled(saved: Query, forest: Forest) -> tuple[Query, list[str]]:
    """With its positive class as this data spells it. Unlike a search, it allows for one that is absent."""
    target, wanted = forest.schema.target, saved.positive
    if saved.derives_target:
        return forest.settle(replace(saved, quality=None, direction=None))
    if target.is_rate == saved.amounts or target.stated != saved.target_options:
        raise UsageError("the store reads its target in another way than the result did; apply to the source")
    query = saved.ranked_by("mean" if saved.amounts else "gini" if wanted is None else "ps")
    try:
        return replace(query, positive=wanted and find_class(wanted, target.classes)), []
    except UnknownName:
        return query, [f"No row here has the class {wanted!r}."]


def _sizes_of(figures: Figures) -> Figures:
    new, rest = (part and _sizes_of(part) for part in (figures.new, figures.rest))
    return Figures(size=figures.size, share=figures.share, new=new, rest=rest)


def _subgroup(saved: SavedRule, figures: Figures, found: RuleData) -> Subgroup:
    boxes, scope = saved.rule.boxes, found.data.forest.schema.scope
    return Subgroup(
        **attributes(figures),
        description=saved.description,
        sql=found.written.sql(boxes[0], scope) if found.written else union_sql(boxes, scope, found.types),
        conditions=() if saved.is_plan else boxes[0],
        boxes=boxes if saved.is_plan else None,
        earlier=saved.figures,
        hypotheses=saved.hypotheses,
    )


def _notes_on_freshness(saved: Saved, found: RuleData) -> list[str]:
    if found.is_fresh:
        return []
    cause = (
        "The rules were found on some of these rows"
        if found.was_seen
        else "The rules may have been found on these rows"
    )
    has_p_values = saved.searched or saved.query.has_sides
    effect = "p-values allow for all the rules that were tried" if has_p_values else "there are no p-values"
    return [
        f"{cause}, so this is not an independent test, and {effect}. If all the rows are new, say so with --fresh."
    ]
