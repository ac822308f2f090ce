"""`diff`: why a metric differs between two sides."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from oocsd.counting.histograms import histograms
from oocsd.errors import UsageError
from oocsd.options.calls import DiffCall
from oocsd.options.query import Query
from oocsd.query.data import open_data
from oocsd.query.origin import Origin
from oocsd.query.sides import is_period
from oocsd.query.units import held_out_and_rest, with_groupings
from oocsd.results.findings import Changes, Move
from oocsd.runtime import Runtime
from oocsd.search.changes import Lead, find_changes
from oocsd.search.problem import Problem
from oocsd.search.report import report_search
from oocsd.search.warm_up import load_kernels
from oocsd.stats.corrections import bonferroni
from oocsd.targets.changes import LevelGap
from oocsd.targets.classes import conventional_positive
from oocsd.text import listing
from oocsd.tree.forest import Forest
from oocsd.tree.schema import OTHER
from oocsd.verification.leaks import find_leaks, leak_notes
from oocsd.verification.moves import Comparison
from oocsd.verification.profiles import column_histograms, strongest_columns

_MIRROR = 0.95  # the share of the sides' variance that such a column explains
_STRADDLING = 0.02  # or else the share of the rows whose value leaves their side open
_FEW_LABELS = 12  # so few, such as releases, tell more than the side
_UNEVEN_ARMS = (
    "A group is larger in one arm than in the other. Either the treatment changes its column, which "
    "--exclude then leaves out, or the arms were not drawn at random."
)


def diff(origin: Origin, call: DiffCall, runtime: Runtime) -> Changes:
    if call.total and call.per is not None:
        raise UsageError("--total compares sums, and --per a ratio of them; give only one")
    # A rating from 1 to 5 has a mean.
    asked = Query.of(call, prefers_amounts=True, has_sides=True, is_tuned=True)
    data = open_data(origin, asked, runtime)
    query, notes = _settled(data.forest, asked)
    sides = data.sides
    assert sides
    if shared := [name for name in sides.inputs if name in data.forest.schema.target_inputs]:
        raise UsageError(
            f"the sides and the target are both made from {listing(shared)}, so they differ by definition"
        )
    balance = Comparison(data, query).balance
    data = with_groupings(data, query, LevelGap(balance.lanes, balance.whole), balance.counter)
    everything = Comparison(data, query)
    load_kernels([], everything.objective, will_narrow=True)
    if mirrors := _mirrors(everything, data.columns):
        notes.append(
            f"Left out {listing(mirrors, 12)}, which only {'tell' if mirrors[1:] else 'tells'} the two sides apart."
        )
    if not (data := data.without(mirrors)).columns:
        raise UsageError(
            f"no column is left to make conditions from, as {listing(mirrors)} only tell the sides apart"
        )
    held_out, rest = held_out_and_rest(data, query)
    searched = Comparison(rest, query, " left to search") if held_out else everything
    problem = Problem.of(rest, query, searched.objective)
    leads = find_changes(problem, searched.balance)
    found = {one: bonferroni(one.log_p, one.hypotheses) for one in _in_order(leads.found, everything)}
    passing, checks = found, list[Move]()
    if held_out:
        tester = Comparison(replace(data, forest=held_out.forest), query, " that were held out")
        passing = {
            one: p for one, p in zip(found, tester.p_values(list(found), is_fresh=True)) if p <= query.alpha
        }
        checks = [move for move, _ in tester.moves(list(passing))[0]]
    changes, other_rows = everything.changes(list(passing), list(passing.values()), data.forest.schema)
    leaks = find_leaks(problem, strongest_columns(problem, column_histograms(problem)))
    report, search_notes = report_search(problem)
    if sides.is_experiment and any(one.kind == "mix" for one in leads.found):
        notes.append(_UNEVEN_ARMS)
    return Changes(
        **data.population(*sides.notes, *notes, *leak_notes(leaks), *search_notes) | everything.overview,
        subgroups=[replace(one, holdout=check) for one, check in zip(changes, checks)] or changes,
        rest=other_rows,
        columns=data.forest.schema.types_for(condition for one in passing for condition in one.conditions),
        mirrors=mirrors or None,
        leaks=leaks or None,
        scale=leads.scale,
        ending=leads.ending if len(passing) == len(found) else "holdout",
        holdout_rows=held_out.forest.totals.rows if held_out else None,
        search=report,
        witnesses=data.forest.schema.shared_witnesses,
    )


def _settled(forest: Forest, query: Query) -> tuple[Query, list[str]]:
    forest.require_separate_rows("diff")
    if classes := forest.schema.target.classes:
        positive = conventional_positive(classes) if query.positive is None else query.positive
        query = replace(query, quality="ps", positive=positive)
    return forest.settle(query)


def _mirrors(comparison: Comparison, places: Sequence[int]) -> list[str]:
    """The columns whose values all but give away a row's side."""
    counter, lanes, found = comparison.balance.counter, comparison.balance.lanes, []
    for place, cells in zip(places, histograms(counter, lanes.measure, (((), one) for one in places))):
        column, rows = counter.forest.schema.columns[place], lanes.rows(cells).astype(float)
        if column.largest_other:  # the rarer values are all in one cell, and say nothing
            rows[:, OTHER] = 0
        before, after = rows[:, rows.any(axis=0)]
        sizes, by_chance = before + after, (len(before) - 1) / max(1, rows.sum() - 1)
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
