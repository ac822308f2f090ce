"""`diff`: why a metric differs between two sides."""

from dataclasses import replace
from functools import partial

from oocsd.errors import UsageError
from oocsd.options.calls import DiffCall
from oocsd.options.groups import Scale
from oocsd.options.query import Query
from oocsd.query.cube_keys import key_columns, period_columns
from oocsd.query.cubes import paired
from oocsd.query.data import Data, open_data
from oocsd.query.origin import Origin
from oocsd.query.units import held_out_and_rest
from oocsd.results.findings import Arms, Changes, Ending
from oocsd.runtime import Runtime
from oocsd.search.cells import MOST_KEYS, find_cell_changes, find_cell_mixes
from oocsd.search.changes import find_changes
from oocsd.search.leads import Lead, Leads
from oocsd.search.mixes import find_mixes, shifted_columns
from oocsd.search.problem import Problem
from oocsd.search.report import report_search
from oocsd.search.stopping import until_stopped
from oocsd.search.warm_up import load_kernels
from oocsd.stats.corrections import bonferroni
from oocsd.targets.changes import LevelGap
from oocsd.targets.classes import conventional_positive
from oocsd.text import listing
from oocsd.tree.forest import Forest
from oocsd.verification.cell_moves import CellComparison
from oocsd.verification.leaks import find_leaks, leak_notes
from oocsd.verification.listing import listed
from oocsd.verification.mirrors import find_mirrors
from oocsd.verification.moves import Comparison
from oocsd.verification.periods import Series
from oocsd.verification.profiles import column_histograms, strongest_columns
from oocsd.verification.row_moves import RowComparison


def diff(origin: Origin, call: DiffCall, runtime: Runtime) -> Changes | Arms:
    if call.total and call.per is not None:
        raise UsageError("--total compares sums, and --per a ratio of them; give only one")
    if call.expected is not None and call.unit is not None:
        raise UsageError(
            "--expected judges each row against the others, and takes no --unit; sum the rows first with --sql"
        )
    # A rating from 1 to 5 has a mean.
    more = {
        "prefers_amounts": True,
        "has_sides": True,
        "is_tuned": True,
        "total": bool(call.total or call.expected),
    }
    asked = Query.of(call, depth=call.depth or Query.depth, **more)
    data = open_data(origin, asked, runtime)
    assert data.sides
    arms, first = data.sides.arms, _changes(data, asked, call.depth is not None)
    if not arms:
        return first
    results = {arms[0]: first}
    for arm in arms[1:]:
        results[arm] = _changes(
            open_data(origin, replace(asked, treatment=arm), runtime), asked, call.depth is not None
        )
    return Arms(
        rows=first.before.rows + sum(one.after.rows for one in results.values()),
        **{
            name: getattr(first, name) for name in ("target", "target_options", "positive", "where", "source")
        },
        notes=list(dict.fromkeys(note for one in results.values() for note in one.notes)),
        control=first.before.name,
        arms=results,
    )


def _changes(data: Data, asked: Query, has_depth: bool) -> Changes:
    query, notes = _settled(data.forest, asked)
    everything, mirrors = _comparison(data, query)
    is_paired, sides = isinstance(everything, CellComparison), everything.sides
    names = [everything.data.forest.schema.columns[place].name for place in everything.data.columns]
    if mirrors:
        notes.append(
            f"Left out {listing(mirrors, 12)}, which only {'tell' if mirrors[1:] else 'tells'} the two sides apart."
        )
    if query.expected is not None and data.forest.schema.missing_targets:
        notes.append(
            f"Their {query.expected!r} is left out too. If a blank means 0, write that with coalesce in --target."
        )
    if is_paired and query.expected is None:
        notes.append(
            f"Each combination of {listing(names, 12)} is taken as one cell, and compared with itself."
        )
    arms, is_deep = len(sides.arms) or 1, is_paired and not has_depth and len(names) <= MOST_KEYS
    query = replace(query, alpha=query.alpha / arms, depth=max(query.depth, len(names) * is_deep))
    held_out, rest = held_out_and_rest(everything.data, query)
    searched = type(everything)(rest, query, " left to search") if held_out else everything
    problem = Problem.of(rest, query, LevelGap(searched.metric.lanes, searched.counts), searched.counter)
    load_kernels([], problem.objective, will_narrow=True)
    mixes, shifted, leads = until_stopped(problem, partial(_search, problem, searched, data))
    if isinstance(everything, CellComparison) and everything.series:
        mixes, leads = _lasting(mixes, leads, everything.series, query.alpha)
    proposed = [replace(one, hypotheses=one.hypotheses * arms) for one in mixes + leads.found]
    found = listed(proposed, shifted, everything)
    passing, checks = {one: bonferroni(one.log_p, one.hypotheses) for one in found}, []
    if held_out:
        tester = type(everything)(replace(rest, forest=held_out.forest), query, " that were held out")
        passing = {one: p * arms for one, p in zip(found, tester.p_values(found, True)) if p <= query.alpha}
        checks = [move for move, _ in tester.moves(list(passing), are_whole=True)[0]]
    fields = everything.findings(list(passing), list(passing.values()), data.forest.schema)
    fields["subgroups"][: len(checks)] = (
        replace(one, holdout=own) for one, own in zip(fields["subgroups"], checks)
    )
    leaks = (
        (everything.leaks() if query.expected else [])
        if isinstance(everything, CellComparison)
        else _leaks(rest, query)
    )
    report, search_notes = report_search(problem)
    population = (data if is_paired else everything.data).population(
        *sides.notes, *notes, *leak_notes(leaks), *search_notes
    )
    return Changes(
        **population | everything.overview | fields,
        columns=data.forest.schema.types_for(condition for one in passing for condition in one.conditions),
        paired_by=names if is_paired and query.expected is None else None,
        shifted=shifted or None,
        comparisons=arms if sides.arms else None,
        mirrors=mirrors or None,
        leaks=leaks or None,
        scale=leads.scale,
        ending="holdout" if len(passing) < len(found) else _ending(leads, mixes, found, query.k),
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


def _comparison(data: Data, query: Query) -> tuple[RowComparison | CellComparison, list[str]]:
    """Of paired cells or of rows, whichever the table has. It is without the mirrors, whose names follow."""
    assert data.sides
    if query.expected is not None:
        return CellComparison(data, query), []
    if shared := [name for name in data.sides.inputs if name in data.forest.schema.target_inputs]:
        raise UsageError(
            f"the sides and the target are both made from {listing(shared)}, so they differ by definition"
        )
    rows = RowComparison(data, query)
    rows.data = data.without(mirrors := find_mirrors(rows))
    if not rows.data.columns:
        raise UsageError(
            f"no column is left to make conditions from, as {listing(mirrors)} only tell the sides apart"
        )
    periods = period_columns(data.forest.schema, [*mirrors, *data.sides.inputs])
    key = [] if query.no_unit or data.forest.schema.unit else key_columns(rows.data, periods, query.total)
    if not key or not (cells := paired(rows.data, query, key, periods)):
        return rows.with_groupings(), mirrors
    comparison = CellComparison(cells, query)
    comparison.series = Series.of(rows, periods)
    return comparison, mirrors


def _search(problem: Problem, comparison: Comparison, rows: Data) -> tuple[list[Lead], list[str], Leads]:
    """The shifts of mix, the columns that differ between an experiment's arms, and the changes of rate."""
    query, is_experiment, scales = problem.query, comparison.sides.is_experiment, _scales(comparison)
    if isinstance(comparison, RowComparison):
        balance = comparison.balance.with_sample(comparison.balance.base.forest.objective(query), query.seed)
        mixes, balanced = ([], balance) if query.total else find_mixes(problem, balance)
        shifted = _columns_of(mixes, *shifted_columns(problem, balance)) if is_experiment else []
        others = problem if query.total else problem.without(shifted)
        leads = others and find_changes(others, balance if is_experiment else balanced, scales)
    else:
        mixes = (
            find_cell_mixes(problem) if query.expected is None and (is_experiment or not query.total) else []
        )
        shifted = _columns_of(mixes) if is_experiment else []
        mixes, others = ([], problem) if query.total else (mixes, _paired_without(problem, rows, shifted))
        leads = others and find_cell_changes(others, scales)
    return mixes, shifted, leads or Leads([], "alike", None)


def _lasting(mixes: list[Lead], leads: Leads, series: Series, alpha: float) -> tuple[list[Lead], Leads]:
    """Those that a few good or bad days do not explain."""
    mixes, found = (
        [one for one in series.retested(own) if bonferroni(one.log_p, one.hypotheses) <= alpha]
        for own in (mixes, leads.found)
    )
    return mixes, replace(
        leads, found=found, ending="chance" if len(found) < len(leads.found) else leads.ending
    )


def _paired_without(problem: Problem, rows: Data, shifted: list[str]) -> Problem | None:
    """Cells that differ in a later column hold different people, so they are paired again without it."""
    if not (others := problem.without(shifted)) or not shifted or problem.query.holdout:
        return others
    places = [
        place for place in rows.columns if rows.forest.schema.columns[place].name in others.space.refiners
    ]
    cells = paired(rows, problem.query, places)
    return replace(Problem.of(cells, problem.query, problem.objective), log=problem.log) if cells else None


def _scales(comparison: Comparison) -> list[Scale]:
    """On which the groups may have moved alike. An effect is in points, unless asked otherwise."""
    metric, wanted = (
        comparison.metric,
        comparison.query.scale or ("difference" if comparison.sides.is_experiment else None),
    )
    if not wanted:
        return metric.possible_scales(metric.lanes, comparison.counts)
    if not (scales := [one for one in metric.scales if one == wanted]):
        raise UsageError(
            f"--scale {wanted} needs {'a rate' if wanted == 'odds' else 'a target that is never negative'}"
        )
    return scales


def _ending(leads: Leads, mixes: list[Lead], found: list[Lead], k: int) -> Ending:
    if leads.ending == "stopped":
        return leads.ending
    has_dropped = sum(one.kind != "mix" for one in found) < len(leads.found) or (mixes and not found)
    return leads.ending if not has_dropped else "k" if len(found) == k else "small"


def _columns_of(leads: list[Lead], *more: str) -> list[str]:
    return sorted({*more, *(condition.column for one in leads for condition in one.conditions)})


def _leaks(data: Data, query: Query) -> list[str]:
    problem = Problem.of(data, replace(query, value_sets=False), data.forest.objective(query))
    return find_leaks(problem, strongest_columns(problem, column_histograms(problem)))
