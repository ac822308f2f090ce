"""From the search's list of drivers to subgroups, with the evidence for each."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from oocsd.columns.conditions import Condition
from oocsd.counting.counter import Counter
from oocsd.options.query import Query
from oocsd.results.findings import Figures, Rule, Subgroup
from oocsd.search.candidates import Driver
from oocsd.stats.corrections import bonferroni
from oocsd.targets.target import Objective
from oocsd.verification.profiles import with_profiles
from oocsd.verification.verifier import Verifier, subgroup_of


def verified_drivers(
    drivers: Sequence[Driver], counter: Counter, query: Query, objective: Objective, details: bool
) -> tuple[list[Rule], list[Subgroup]]:
    """In one flat list, in which the nested ones follow their parent."""
    pairs = [(parent, one) for parent in drivers for one in (parent, *parent.within)]
    rules = [_rule(one, None if one is parent else parent) for parent, one in pairs]
    verifier, subgroups = Verifier(counter, query, objective), []
    for rule, (_, driver), left in zip(rules, pairs, verifier.rows_left(rules)):
        test = verifier.assess_driver(rule, left)
        # A nested one was found on fewer rows than it is reported on, and must stand out in both.
        log_p = max(driver.log_p, test.log_p if rule.is_nested else -math.inf)
        figures = test.judged(bonferroni(log_p, rule.hypotheses), query.alpha)
        subgroup = subgroup_of(
            rule, figures, counter.forest.schema, evidence=test.evidence, hypotheses=rule.hypotheses
        )
        if details and not rule.is_nested:
            [subgroup] = verifier.with_contributions([with_profiles(subgroup, counter, objective)], counter)
        subgroups.append(subgroup)
    return rules, subgroups


def verified_pockets(
    pockets: Mapping[tuple[Condition, ...], Figures], counter: Counter, query: Query, objective: Objective
) -> list[Subgroup]:
    """Those that the search set aside. Each comes with its figures among the rows that were left."""
    rules = [Rule((pocket,)) for pocket in pockets]
    tests = Verifier(counter, replace(query, keep="all"), objective).assess(rules) if rules else []
    return [
        subgroup_of(rule, replace(test.figures, new=new), counter.forest.schema)
        for rule, test, new in zip(rules, tests, pockets.values())
    ]


def up_to_first_failure(subgroups: list[Subgroup]) -> tuple[list[Subgroup], Subgroup | None]:
    """And that failure. Those after it were judged without its rows, so they go with it."""
    real: list[Subgroup] = []
    for one in subgroups:
        if not one.significant:
            return real, replace(one, within=[])
        real.append(replace(one, within=up_to_first_failure(one.within or [])[0]))
    return real, None


def _rule(driver: Driver, parent: Driver | None) -> Rule:
    conditions = (parent.conditions if parent else ()) + driver.conditions
    return Rule((conditions,), driver.claim, driver.hypotheses, is_nested=parent is not None)
