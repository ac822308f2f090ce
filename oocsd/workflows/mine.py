"""`mine`: the search, and then the evidence for what it found."""

from dataclasses import replace
from typing import Any

from oocsd.counting.counter import Counter
from oocsd.factors.finding import find_factors
from oocsd.options.calls import MineCall
from oocsd.options.query import Query
from oocsd.query.data import open_data
from oocsd.query.origin import Origin
from oocsd.query.units import held_out_and_rest, with_groupings
from oocsd.results.findings import Findings, Rule, Subgroup
from oocsd.results.witnesses import target_fingerprint
from oocsd.runtime import Runtime
from oocsd.search.drivers import find_drivers
from oocsd.search.overlaps import Overlaps
from oocsd.search.problem import Problem
from oocsd.search.rankings import find_ranking
from oocsd.search.report import report_search
from oocsd.search.warm_up import load_kernels
from oocsd.text import counted
from oocsd.verification.drivers import up_to_first_failure, verified_drivers, verified_pockets
from oocsd.verification.exposure import find_growing, growth_notes
from oocsd.verification.leaks import find_leaks, leak_notes
from oocsd.verification.profiles import column_histograms, strongest_columns
from oocsd.verification.quantiles import with_quantiles
from oocsd.verification.stakes import value_column, with_stakes
from oocsd.verification.verifier import Verifier, nest, subgroup_of

_DETAILED_SUBGROUPS = 20  # the report has room for the overlaps of so many
_OUTLIER_NOTE = (
    "A few extreme values of the target hold much of its variance, so from finding {} on, the search and its tests "
    "passed over them. The figures include them; if they are errors, leave them out with --where."
)


def mine(origin: Origin, call: MineCall, runtime: Runtime) -> Findings:
    asked = Query.of(call, is_tuned=call.keep == "drivers")
    _check_room_for_results(asked, runtime)
    data = open_data(origin, asked, runtime)
    value, (query, notes) = value_column(data.forest.schema, asked), data.forest.settle(asked)
    whole = with_groupings(data, query, objective := data.forest.objective(query))
    held_out, data = held_out_and_rest(whole, query)
    if held_out:
        data.forest.settle(asked)  # the rows that are left may no longer suit it
        objective = data.forest.objective(query)
    schema = data.forest.schema
    load_kernels([query.counter], objective, will_narrow=query.keep == "drivers")
    _check_room_for_results(query, runtime, len(schema.target.classes))
    search = _drivers if query.keep == "drivers" else _ranking
    fields, search_notes = search(Problem.of(data, query, objective), held_out, call.details)
    notes += growth_notes(growing := find_growing(data, query, objective))
    notes += leak_notes(leaks := [name for name in fields.pop("leaks", ()) if name not in growing])
    if query.seed and not held_out and not fields["search"].sample_rows:
        notes.append("--seed changes nothing here: without --holdout or a sample, nothing is random.")
    if value:
        fields["subgroups"], fields["stake"], more = with_stakes(fields["subgroups"], whole.forest, query)
        notes += more
    shown = [*fields["subgroups"], *filter(None, [fields.get("candidate")]), *(fields.get("set_aside") or ())]
    listed = (one for subgroup in shown for one in (subgroup, *(subgroup.within or ())))
    findings = Findings(
        **data.population(*notes, *search_notes),
        **query.as_settled,
        **fields,
        keep=query.keep,
        value_column=value,
        growing=growing or None,
        leaks=leaks or None,
        alpha=query.alpha,
        witnesses=schema.shared_witnesses,
        witnessed_rows=whole.forest.totals.rows,
        witnessed_target=target_fingerprint(whole.forest.population),
        holdout_rows=held_out.forest.totals.rows if held_out else None,
        columns=schema.types_for(condition for one in listed for condition in one.conditions),
    )
    return with_quantiles(findings, data.forest, held_out.forest if held_out else None)


def _drivers(problem: Problem, held_out: Counter | None, details: bool) -> tuple[dict[str, Any], list[str]]:
    """The fields of `Findings` that come of the search, and notes."""
    found = find_drivers(problem)
    query = problem.query
    counter = problem.counter
    objective = problem.objective
    listed = found.drivers or ([found.runner_up] if found.runner_up else [])
    rules, subgroups = verified_drivers(listed, counter, query, objective, details)
    held_out = held_out if found.drivers else None
    real, failed = up_to_first_failure(nest(rules, _retested(subgroups, rules, held_out, query)))
    counts = column_histograms(problem)
    columns = strongest_columns(problem, counts)
    factors = (
        None if query.no_factors else find_factors(counter, query, objective, counts, len(problem.places))
    )
    leaks = find_leaks(problem, columns, factors)
    report, notes = report_search(problem)
    past_outliers = [rank for rank, one in enumerate(found.drivers[: len(real)], 1) if one.is_past_outliers]
    return _extent(problem, 1 if held_out else None) | {
        "subgroups": real,
        "candidate": failed,
        "set_aside": verified_pockets(found.set_aside, counter, query, objective) or None,
        "ending": "holdout" if failed and failed.holdout else found.ending,
        "factors": factors,
        "strongest_columns": columns if details else None,
        "leaks": leaks,
        "search": report,
    }, [*map(_OUTLIER_NOTE.format, past_outliers[:1]), *notes]


def _ranking(problem: Problem, held_out: Counter | None, details: bool) -> tuple[dict[str, Any], list[str]]:
    """As `_drivers`, for the best subgroups among all rows."""
    ranking, query = find_ranking(problem), problem.query
    conditions, hypotheses = problem.space.conditions, _descriptions(problem)
    rules = [
        Rule((tuple(conditions[item] for item in items if item >= 0),), hypotheses=hypotheses)
        for items in ranking.descriptions
    ]
    verifier = Verifier(problem.counter, query, problem.objective)
    verdicts = verifier.verdicts(rules, is_fresh=False, counts=ranking.counts)
    # Each rule and verdict is freed as its subgroup is made, since a long list has no room for all three.
    subgroups = [
        subgroup_of(rules.pop(), verdicts.pop(), problem.counter.forest.schema) for _ in ranking.qualities
    ][::-1]
    claims = [Rule((one.conditions,), one) for one in subgroups] if held_out else []
    subgroups, overlaps = _retested(subgroups, claims, held_out, query), None
    if details:
        first = subgroups[:_DETAILED_SUBGROUPS]
        subgroups[: len(first)] = verifier.with_contributions(first, problem.counter)
        overlaps = Overlaps(problem, ranking).matrix(len(first)).tolist()
    report, notes = report_search(problem)
    fields = {"subgroups": subgroups, "overlaps": overlaps, "search": report}
    return _extent(problem, len(claims) if held_out else None) | fields, notes


def _retested(
    subgroups: list[Subgroup], rules: list[Rule], held_out: Counter | None, query: Query
) -> list[Subgroup]:
    """With the verdicts of the held-out rows, if there are any."""
    if held_out:
        verifier, is_ordered = Verifier(held_out, query), query.keep == "drivers"
        tests = verifier.verdicts_in_order(rules) if is_ordered else verifier.verdicts(rules, is_fresh=True)
        for place, test in enumerate(tests):
            subgroups[place] = replace(
                subgroups[place], holdout=test, p_value=test.p_value, significant=test.significant
            )
    return subgroups


def _descriptions(problem: Problem) -> int:
    return sum(problem.space.count_by_length(problem.query.depth))


def _extent(problem: Problem, retested: int | None) -> dict[str, Any]:
    """What was searched, and what p-values are corrected for."""
    searched = min(_descriptions(problem), 10**300)  # still a number to readers of the JSON
    return {
        "searched": searched,
        "hypotheses": searched if retested is None else retested,
        "min_size": problem.min_size if problem.min_size > 1 else None,
    }


def _check_room_for_results(query: Query, runtime: Runtime, classes: int = 2) -> None:
    """Results are Python objects, of about these sizes."""
    figures, wording = 650 + 60 * max(2, classes), 150 + 110 * query.depth
    each = figures * (2 if query.holdout else 1) + wording
    runtime.budget.require_more(query.k * each, f"to hold {counted(query.k, 'subgroup')}")
