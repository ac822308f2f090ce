"""`check`: the figures and tests of rules that the user wrote."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from oocsd.errors import UsageError
from oocsd.options.calls import CheckCall
from oocsd.options.query import Query
from oocsd.query.for_check import CheckData, open_for_check
from oocsd.query.origin import Origin
from oocsd.query.units import with_groupings
from oocsd.results.findings import Findings, Rule, Subgroup, attributes
from oocsd.runtime import Runtime
from oocsd.stats.corrections import corrected
from oocsd.stats.normal import log_normal_tail
from oocsd.targets.target import Objective
from oocsd.text import printable
from oocsd.tree.selection import All
from oocsd.verification.quantiles import with_quantiles
from oocsd.verification.strata import Strata
from oocsd.verification.verifier import Verifier


def check(origin: Origin, call: CheckCall, runtime: Runtime) -> Findings:
    asked = Query.of(
        call,
        positive=call.positive,
        keep="all",
        is_two_sided=True,
        is_tuned=bool(call.given) or not (call.no_unit or call.unit),
        written=(*call.rule, *call.given),
    )
    found = open_for_check(origin, asked, runtime, call.rule, call.given)
    query, notes = found.data.forest.settle(asked)
    objective = found.data.forest.objective(query)
    data, written = with_groupings(found.data, query, objective), found.written
    counter, schema = data.counter, data.forest.schema
    verifier = Verifier(counter, query, objective, written.rows)
    tests = verifier.assess([Rule((one,)) for one in found.rules])
    subgroups = [
        Subgroup(
            **attributes(replace(test.figures, quality=None)),
            description=printable(text.strip()),
            sql=written.sql(rule, schema.scope),
            conditions=rule,
        )
        for text, rule, test in zip(call.rule, found.rules, tests)
    ]
    subgroups = verifier.with_contributions(subgroups, counter)
    log_p_values: list[float | None] = [
        test.log_p if 0 < one.size < data.forest.totals.rows else None for one, test in zip(subgroups, tests)
    ]
    columns = [schema.columns[place] for place in found.given]
    if columns:
        subgroups, log_p_values = _like_for_like(subgroups, replace(found, data=data), query, objective)
        notes += (
            f"The rarer values of {one.name!r} are held fixed as one. A higher --max-values tells them apart."
            for one in columns
            if one.hides_values
        )
    tested = {place: log_p for place, log_p in enumerate(log_p_values) if log_p is not None}
    for place, p_value in zip(tested, corrected(list(tested.values()), (), is_fresh=True)):
        subgroups[place] = replace(subgroups[place], p_value=p_value, significant=p_value <= call.alpha)
    population = data.population(*notes)
    population["notes"] = [one for one in population["notes"] if not one.endswith("left out of the search.")]
    findings = Findings(
        **population,
        **query.as_settled,
        alpha=call.alpha,
        hypotheses=len(tested),
        is_written=True,
        given=[one.name for one in columns] or None,
        subgroups=subgroups,
        columns=replace(schema, inputs=(*schema.inputs, *written.columns)).types_for(()),
    )
    return with_quantiles(findings, data.forest, written=written.rows)


def _like_for_like(
    subgroups: Sequence[Subgroup], opened: CheckData, query: Query, objective: Objective
) -> tuple[list[Subgroup], list[float | None]]:
    """With what is expected of each, and the log p of the difference. Of several classes, its own is tested."""
    forest, is_mix = opened.data.forest, not query.is_one_sided
    if query.metric == "auc":
        raise UsageError("--given needs a metric that is an average over rows, and auc is not one")
    strata = Strata(opened.data.counter, opened.given)
    of_class = cache(lambda label: forest.objective(replace(query, positive=label).ranked_by("ps")))
    tails = 2 * (objective.claims_offered if is_mix else 1)
    found, log_p_values = list(subgroups), list[float | None]([None] * len(subgroups))
    for place, one in enumerate(subgroups):
        if one.level is not None:
            rows = All(tuple(opened.written.rows[condition] for condition in one.conditions))
            like = strata.compare(rows, of_class(one.label) if is_mix else objective, one.baseline or 0.0)
            found[place] = replace(one, expected=like.expected, matched=like.matched)
            if like.z_squared is not None:
                log_p_values[place] = min(0.0, log_normal_tail(like.z_squared) + math.log(tails))
    return found, log_p_values
