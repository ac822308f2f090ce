"""`mine --keep drivers`: the list, the evidence for it, and the columns around it."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from oocsd.columns.conditions import Condition
from oocsd.counting.codebook import Codebooks
from oocsd.counting.counter import Counter
from oocsd.options.query import Query
from oocsd.results.findings import Figures, Subgroup
from oocsd.search.drivers import DriverSearch
from oocsd.search.problem import Problem
from oocsd.search.rounds import Driver
from oocsd.search.strategies import until_stopped
from oocsd.stats.corrections import bonferroni, holm
from oocsd.verification.profiles import leak_notes, leaks_among, strongest_columns, with_details
from oocsd.verification.rules import ListMeasurer, Rule, nest, rows_left, subgroup_of
from oocsd.workflows.explanation import report_rounds

_STRONGEST_COLUMNS = 6
_OUTLIER_NOTE = (
    "A few extreme values of the target hold much of its variance, so from finding {} on, the search and its tests "
    "passed over them. The figures include them; if they are errors, leave them out with --where."
)


def list_drivers(
    problem: Problem,
    query: Query,
    held_out: Counter | None,
    details: bool,
) -> tuple[dict[str, Any], list[str]]:
    """The fields of `Findings` that come of the search, and notes."""
    alpha = query.alpha
    started, search = time.perf_counter(), DriverSearch(problem, query, alpha, query.seed)
    found, was_interrupted = until_stopped(problem, search.run)
    listed = found.drivers or ([found.runner_up] if found.runner_up else [])
    drivers = [one for driver in listed for one in (driver, *driver.within)]
    rules = [rule for driver in listed for rule in _rules(driver)]
    subgroups = _measured(problem, query, rules, drivers, alpha, details)
    if held_out and found.drivers:
        subgroups = _checked(subgroups, rules, held_out, query, alpha)
    real, failed = _up_to_first_failure(nest(rules, subgroups))
    columns = strongest_columns(problem, alpha, _STRONGEST_COLUMNS)
    leaks = leaks_among(columns, problem)
    report, notes = report_rounds(problem, search.record, was_interrupted, started)
    searched = min(sum(problem.space.count_by_length(problem.query.depth)), 10**300)
    fields = {
        "subgroups": real,
        "candidate": failed,
        "set_aside": _set_aside(problem, found.set_aside) or None,
        "ending": "holdout" if failed and failed.holdout else found.ending,
        "hypotheses": len(rules) if held_out and found.drivers else searched,
        "searched": searched,
        "strongest_columns": columns if details else None,
        "leaks": [one.column for one in leaks] or None,
        "search": report,
    }
    if first := next(
        (rank for rank, one in enumerate(found.drivers[: len(real)], 1) if one.is_past_outliers), 0
    ):
        notes.insert(0, _OUTLIER_NOTE.format(first))
    return fields, [*leak_notes(leaks), *notes]


def _rules(driver: Driver) -> list[Rule]:
    nested = (
        Rule(driver.conditions + one.conditions, True, one.claim, one.hypotheses) for one in driver.within
    )
    return [Rule(driver.conditions, False, driver.claim, driver.hypotheses), *nested]


def _measured(
    problem: Problem,
    query: Query,
    rules: Sequence[Rule],
    drivers: Sequence[Driver],
    alpha: float,
    details: bool,
) -> list[Subgroup]:
    counter, subgroups = problem.steady_counter, []
    schema, measurer = counter.forest.schema, ListMeasurer(counter, problem.objective, query)
    for rule, driver, left in zip(rules, drivers, rows_left(counter, rules)):
        measured = measurer.measure(rule, left)
        # A nested one was found on fewer rows than it is reported on, and must stand out in both.
        p_value = bonferroni(
            max(driver.log_p, measured.log_p if rule.is_nested else -math.inf), rule.hypotheses
        )
        figures = measured.judged(p_value, alpha)
        subgroup = subgroup_of(
            figures, rule.conditions, schema, evidence=measured.evidence, hypotheses=rule.hypotheses
        )
        subgroups.append(
            with_details(subgroup, left, problem.objective) if details and not rule.is_nested else subgroup
        )
    return subgroups


def _set_aside(problem: Problem, pockets: Mapping[tuple[Condition, ...], Figures]) -> list[Subgroup]:
    """Each has its figures among the rows that were left."""
    counter, schema = problem.steady_counter, problem.counter.forest.schema
    count = partial(counter.count_boxes, list(map(Codebooks(schema.columns).box, pockets)))
    return [
        subgroup_of(replace(one.figures, new=pockets[pocket]), pocket, schema)
        for pocket, one in zip(pockets, problem.objective.assess(count) if pockets else ())
    ]


def _checked(
    subgroups: list[Subgroup], rules: Sequence[Rule], held_out: Counter, query: Query, alpha: float
) -> list[Subgroup]:
    """With the verdicts of the held-out rows."""
    measurer = ListMeasurer(held_out, held_out.forest.objective(query), query)
    checks = measurer.measure_all([replace(rule, hypotheses=1) for rule in rules])
    tests = (
        check.judged(p_value, alpha) for check, p_value in zip(checks, holm([one.log_p for one in checks]))
    )
    return [
        replace(one, holdout=test, p_value=test.p_value, significant=test.significant)
        for one, test in zip(subgroups, tests)
    ]


def _up_to_first_failure(subgroups: list[Subgroup]) -> tuple[list[Subgroup], Subgroup | None]:
    """And that failure. Those after it were judged without its rows, so they go with it."""
    real: list[Subgroup] = []
    for one in subgroups:
        if not one.significant:
            return real, replace(one, within=[])
        real.append(replace(one, within=_up_to_first_failure(one.within or [])[0]))
    return real, None
