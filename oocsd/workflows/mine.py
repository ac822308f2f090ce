"""`mine`: the search, and then the evidence for what it found."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.counting.items import padded
from oocsd.counting.units import by_units
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.query.units import held_out_and_rest, with_found_unit
from oocsd.results.findings import Figures, Findings, Subgroup
from oocsd.results.witnesses import target_fingerprint
from oocsd.runtime import Runtime
from oocsd.search.overlaps import Overlaps
from oocsd.search.problem import Problem, Ranking
from oocsd.search.warm_up import load_kernels
from oocsd.stats.corrections import bonferroni, holm
from oocsd.targets.target import Assessment
from oocsd.text import counted
from oocsd.tree.forest import Forest
from oocsd.tree.schema import Item
from oocsd.verification.rules import subgroup_of
from oocsd.workflows.drivers import list_drivers
from oocsd.workflows.searching import Searched, pose, run_search

DETAILED_SUBGROUPS = 20


def mine_data(data: Data, asked: Query, runtime: Runtime, details: bool) -> Findings:
    query, _ = data.forest.schema.target.settle(asked, data.forest.totals)
    data = with_found_unit(data, query, runtime, keeps_column=query.keep != "drivers")
    held_out, forest = held_out_and_rest(data.forest, query, runtime)
    query, notes = forest.schema.target.settle(asked, forest.totals)
    objective = forest.objective(query)
    load_kernels([query.counter], objective, will_narrow=query.keep == "drivers")
    check_room_for_results(query, runtime, len(forest.schema.target.classes))
    part = replace(data, forest=forest)
    if query.keep == "drivers":
        problem = pose(part, objective, query, runtime)
        tester = problem.steady_counter.on(held_out) if held_out else None
        fields, search_notes = list_drivers(problem, query, tester, details)
    else:
        searched = run_search(part, objective, query, runtime)
        problem, (fields, search_notes) = (
            searched.problem,
            _ranked(searched, query, query.alpha, held_out, runtime, details),
        )
    if query.seed and not held_out and not fields["search"].sample_rows:
        notes.append("--seed changes nothing here: without --holdout or a sample, nothing is random.")
    shown = [*fields["subgroups"], *filter(None, [fields.get("candidate")]), *(fields.get("set_aside") or ())]
    listed = (one for subgroup in shown for one in (subgroup, *(subgroup.within or ())))
    return Findings(
        **forest.population,
        **query.as_settled,
        **fields,
        source=data.name,
        keep=query.keep,
        min_size=problem.min_size if problem.min_size > 1 else None,
        alpha=query.alpha,
        witnesses=forest.schema.shared_witnesses,
        witnessed_rows=data.forest.totals.rows,
        witnessed_target=target_fingerprint(data.forest.population),
        holdout_rows=held_out.totals.rows if held_out else None,
        columns=forest.schema.types_for(condition for one in listed for condition in one.conditions),
        notes=[*data.notes, *notes, *search_notes],
    )


def _ranked(
    searched: Searched, query: Query, alpha: float, held_out: Forest | None, runtime: Runtime, details: bool
) -> tuple[dict[str, Any], list[str]]:
    """The fields of `Findings` that come of a search among all rows, and notes."""
    problem, ranking = searched.problem, searched.answer.ranking
    descriptions = sum(problem.space.count_by_length(problem.query.depth))
    subgroups, overlaps = _tested(problem, ranking, query, descriptions, held_out, alpha, runtime), None
    if details:
        first = subgroups[:DETAILED_SUBGROUPS]
        subgroups[: len(first)] = _with_contributions(first, ranking.descriptions, problem)
        overlaps = Overlaps(problem, ranking).matrix(len(first)).tolist()
    report, notes = searched.report()
    descriptions = min(descriptions, 10**300)  # still a number to readers of the JSON
    hypotheses = len(subgroups) if held_out else descriptions
    return {
        "subgroups": subgroups,
        "hypotheses": hypotheses,
        "searched": descriptions,
        "overlaps": overlaps,
        "search": report,
    }, notes


def check_room_for_results(query: Query, runtime: Runtime, classes: int = 2) -> None:
    """Results are Python objects, of about these sizes."""
    figures, wording = 650 + 60 * max(2, classes), 150 + 110 * query.depth
    each = figures * (2 if query.holdout else 1) + wording
    runtime.budget.require_more(query.k * each, f"to hold {counted(query.k, 'subgroup')}")


def _tested(
    problem: Problem, ranking: Ranking, query: Query, hypotheses: int, held_out: Forest | None, alpha: float,
    runtime: Runtime,
) -> list[Subgroup]:  # fmt: skip
    """The subgroups, each tested on the held-out rows if there are any, and else against all `hypotheses`."""
    space, counter = problem.space, problem.steady_counter
    count = partial(counter.count_each, space.items, ranking.descriptions)
    found = problem.objective.assess(count, ranking.counts, hypotheses=repeat(hypotheses))
    books = Codebooks(counter.forest.schema.columns)

    def boxes() -> Iterator[tuple[Item, ...]]:
        return (
            books.box(space.conditions[item] for item in items if item >= 0) for items in ranking.descriptions
        )

    found = by_units(
        counter, problem.objective, found, [(counter, boxes())], problem.objective.claims_offered
    )
    p_values = [bonferroni(one.log_p, hypotheses) for one in found]
    tests: list[Figures | None] = [None] * len(found)
    if held_out:
        tester, objective = Counter(held_out, runtime, meter=counter.meter), held_out.objective(query)
        count = partial(tester.count_each, space.items, ranking.descriptions)
        checks = by_units(
            tester,
            objective,
            objective.assess(count, claims=[one.figures for one in found]),
            [(tester, boxes())],
        )
        p_values = holm([one.log_p for one in checks])
        tests = [one.judged(p_value, alpha) for one, p_value in zip(checks, p_values)]
    subgroups, schema = [], counter.forest.schema
    for items, one, p_value, test in zip(ranking.descriptions, _drained(found), p_values, tests):
        conditions = tuple(space.conditions[item] for item in items if item >= 0)
        subgroups.append(subgroup_of(one.judged(p_value, alpha), conditions, schema, holdout=test))
    return subgroups


def _drained(assessments: list[Assessment]) -> Iterator[Assessment]:
    """Each is freed as its subgroup is made, which then takes its place in memory."""
    assessments.reverse()
    while assessments:
        yield assessments.pop()


def _with_contributions(
    subgroups: list[Subgroup], descriptions: np.ndarray, problem: Problem
) -> list[Subgroup]:
    """Add how each subgroup fares without each of its conditions."""
    shorter, claims = [], []
    for subgroup, description in zip(subgroups, descriptions):
        items = description[description >= 0]
        for place in range(len(items) if len(items) > 1 else 0):
            shorter.append(np.delete(items, place).tolist())
            claims.append(subgroup)
    count = partial(problem.steady_counter.count_each, problem.space.items, padded(shorter))
    figures = (one.figures for one in problem.objective.assess(count, claims=claims))
    return [
        replace(one, without=tuple(next(figures) for _ in one.conditions)) if len(one.conditions) > 1 else one
        for one in subgroups
    ]
