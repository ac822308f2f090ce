"""`diff`: why a metric differs between two sides."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from oocsd.columns.conditions import describe, union_sql
from oocsd.counting.counter import Counter
from oocsd.counting.histograms import histograms
from oocsd.errors import UsageError
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.query.sides import Sides, is_period
from oocsd.query.units import held_out_and_rest, with_found_unit
from oocsd.results.findings import Change, Changes, Side
from oocsd.runtime import Runtime
from oocsd.search.changes import ChangeSearch, Lead, retested
from oocsd.search.strategies import until_stopped
from oocsd.search.warm_up import load_kernels
from oocsd.stats.corrections import bonferroni, holm
from oocsd.targets.classes import conventional_positive
from oocsd.text import listing
from oocsd.tree.forest import Forest
from oocsd.tree.schema import OTHER, Schema
from oocsd.verification.moves import Comparison, Split
from oocsd.verification.profiles import leak_notes, leaks_among, strongest_columns
from oocsd.workflows.explanation import report_rounds
from oocsd.workflows.searching import pose

WITH_TARGET = " that have the target"

_MIRROR = 0.95  # the share of the sides' variance that such a column explains
_STRADDLING = 0.02  # or else the share of the rows whose value leaves their side open
_FEW_LABELS = 12
_UNEVEN_ARMS = (
    "A shift of mix should not occur between randomised arms. Either the treatment changes the column, which "
    "--exclude then leaves out, or the arms were not drawn alike."
)


def diff_data(data: Data, asked: Query, runtime: Runtime) -> Changes:
    assert data.sides
    sides, is_total, (query, notes) = data.sides, asked.total, _settled(data.forest, asked)
    if shared := [name for name in sides.inputs if name in data.forest.schema.target_inputs]:
        raise UsageError(
            f"the sides and the target are both made from {listing(shared)}, so they differ by definition"
        )
    data = with_found_unit(data, query, runtime, keeps_column=False)
    everything = Comparison(Counter(data.forest, runtime), sides, query, is_total, WITH_TARGET)
    load_kernels([], everything.objective, will_narrow=True)
    mirrors = _mirrors(everything, data.columns)
    if not (data := data.without(mirrors)).columns:
        raise UsageError(
            f"no column is left to make conditions from, as {listing(mirrors)} only tell the sides apart"
        )
    held_out, forest = held_out_and_rest(data.forest, query, runtime)
    searched = (
        Comparison(Counter(forest, runtime), sides, query, is_total, " left to search")
        if held_out
        else everything
    )
    started, problem = (
        time.perf_counter(),
        pose(replace(data, forest=forest), searched.objective, query, runtime),
    )
    search = ChangeSearch(problem, query, query.alpha, searched.balance, is_total)
    leads, was_interrupted = until_stopped(problem, search.run)
    found, ending, checks = _in_order(leads.found, everything), leads.ending, None
    p_values = [bonferroni(one.log_p, one.hypotheses) for one in found]
    if held_out:
        tester = Comparison(Counter(held_out, runtime), sides, query, is_total, " that were held out")
        tests = retested(found, tester.balance, is_total)
        passing = {one: p for one, p in zip(tests, holm([one.log_p for one in tests])) if p <= query.alpha}
        ending = ending if len(passing) == len(found) else "holdout"
        found = [one for one, test in zip(found, tests) if test in passing]
        p_values, checks = list(passing.values()), tester.split(list(passing)).moves
    split, schema = everything.split(found), data.forest.schema
    changes = as_changes(everything, found, split, p_values, query.alpha, schema)
    leaks = leaks_among(strongest_columns(problem, query.alpha, 6), problem)
    report, search_notes = report_rounds(problem, search.record, was_interrupted, started)
    if mirrors:
        notes.append(
            f"Left out {listing(mirrors, 12)}, which only {'tell' if mirrors[1:] else 'tells'} the sides apart."
        )
    if sides.is_experiment and any(one.kind == "mix" for one in leads.found):
        notes.append(_UNEVEN_ARMS)
    return Changes(
        **overview(everything, data, query),
        alpha=query.alpha,
        subgroups=[replace(one, holdout=check) for one, check in zip(changes, checks)] if checks else changes,
        rest=split.rest,
        columns=schema.types_for(condition for one in found for condition in one.conditions),
        mirrors=mirrors or None,
        leaks=[one.column for one in leaks] or None,
        scale=leads.scale,
        ending=ending,
        holdout_rows=held_out.totals.rows if held_out else None,
        search=report,
        witnesses=schema.shared_witnesses,
        notes=[*data.notes, *sides.notes, *notes, *leak_notes(leaks), *search_notes],
    )


def overview(comparison: Comparison, data: Data, query: Query) -> dict[str, Any]:
    """The fields of `Changes` that are about the sides as a whole."""
    sides, whole = data.sides, comparison.whole
    assert isinstance(sides, Sides)
    before, after = (
        Side(**vars(level), name=name, where=test)
        for level, name, test in zip((whole.before, whole.after), sides.names, sides.tests or (None, None))
    )
    return data.forest.population | {
        "source": data.name,
        "positive": query.positive,
        "before": before,
        "after": after,
        "change": whole.change,
        "interval": whole.interval,
        "is_total": comparison.is_total,
        "is_experiment": sides.is_experiment,
    }


def as_changes(
    comparison: Comparison,
    leads: Sequence[Lead],
    split: Split,
    p_values: Sequence[float],
    alpha: float,
    schema: Schema,
) -> list[Change]:
    matching = comparison.rows_in(list(map(comparison.box, leads))).tolist()
    return [
        Change(
            **vars(move),
            description=describe(one.conditions),
            sql=union_sql([one.conditions], schema.scope, schema.types),
            conditions=one.conditions,
            kind=split.kinds[place] or "mix",
            is_down=one.is_down,
            scales=one.scales or None,
            covered=matching[place] - move.before.rows - move.after.rows,
            p_value=p_values[place],
            significant=p_values[place] <= alpha,
            hypotheses=one.hypotheses,
        )
        for place, (one, move) in enumerate(zip(leads, split.moves))
    ]


def _settled(forest: Forest, query: Query) -> tuple[Query, list[str]]:
    target = forest.schema.target
    if not target.can_part(forest.leaves, forest.totals.rows):
        raise UsageError(
            "diff cannot use this store, as format 1 merged rows with different targets; rebuild it"
        )
    if target.classes:
        positive = conventional_positive(target.classes) if query.positive is None else query.positive
        query = replace(query, quality="ps", positive=positive)
    return target.settle(query, forest.totals)


def _mirrors(comparison: Comparison, places: Sequence[int]) -> list[str]:
    """The columns whose values all but give away a row's side."""
    counter, lanes, found = comparison.balance.counter, comparison.balance.lanes, []
    for place, cells in zip(places, histograms(counter, lanes.measure, (((), one) for one in places))):
        column, rows = counter.forest.schema.columns[place], lanes.rows(cells).astype(float)
        if column.largest_other:  # the rarer values are all in one cell, and say nothing
            rows[:, OTHER] = 0
        before, after = rows[:, rows.any(axis=0)]
        sizes, by_chance = before + after, (len(before) - 1) / max(1, rows.sum() - 1)
        # A few new labels, such as releases, tell more than the side.
        is_telling = (
            column.cuts is None and 2 < len(sizes) <= _FEW_LABELS and not is_period(column.name, column.kind)
        )
        if not before.any() or not after.any() or by_chance > 0.5 or is_telling:
            continue
        unexplained = (
            (before * after / sizes).sum() * sizes.sum() / (before.sum() * after.sum()) / (1 - by_chance)
        )
        straddling = sizes[(before > 0) & (after > 0)].sum() / sizes.sum()
        if 1 - unexplained >= (0.5 if straddling <= _STRADDLING else _MIRROR):
            found.append(column.name)
    return found


def _in_order(leads: Sequence[Lead], comparison: Comparison) -> list[Lead]:
    """The weightiest first, as far as that leaves each finding its rows. One that is left with none is dropped."""
    pairs = [(one, one) for one in leads] + list(combinations(leads, 2))
    rows = comparison.rows_in([comparison.box(*pair) for pair in pairs])
    shared = dict(zip(pairs, rows)) | dict(zip((pair[::-1] for pair in pairs), rows))

    def precedes(first: Lead, second: Lead) -> bool:
        """A change of rate was found without the rows of earlier ones. A mix may hold most rows of another finding."""
        sizes = shared[first, first], shared[second, second]
        if "mix" in (first.kind, second.kind):
            return sizes[0] <= sizes[1] and 2 * shared[first, second] > sizes[0]
        return leads.index(first) < leads.index(second) and 10 * shared[first, second] > min(sizes)

    waiting, listed = sorted(leads, key=lambda one: -one.weight), list[Lead]()
    while waiting:
        ready = (
            one for one in waiting if not any(precedes(other, one) for other in waiting if other is not one)
        )
        listed.append(next(ready, waiting[0]))  # two with the same rows each wait for the other
        waiting.remove(listed[-1])
    left, kept = comparison.balance, []
    for one in listed:
        rows_left, left = left.counter.forest.totals.rows, left.without(comparison.box(one))
        kept += [one] if left.counter.forest.totals.rows < rows_left else []
    return kept
