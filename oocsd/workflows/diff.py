"""`diff`: why a metric differs between two sides."""

from dataclasses import replace
from functools import partial

from oocsd.errors import UsageError
from oocsd.options.calls import DiffCall
from oocsd.options.query import Query
from oocsd.query.cube_keys import period_columns
from oocsd.query.data import Data, open_data
from oocsd.query.origin import Origin
from oocsd.query.units import held_out_and_rest
from oocsd.results.findings import Arms, Changes, Ending
from oocsd.runtime import Runtime
from oocsd.search.cells import MOST_KEYS
from oocsd.search.leads import Lead, Leads
from oocsd.search.problem import Problem
from oocsd.search.report import report_search
from oocsd.search.stopping import until_stopped
from oocsd.search.warm_up import load_kernels
from oocsd.stats.corrections import bonferroni
from oocsd.targets.changes import LevelGap
from oocsd.targets.classes import conventional_positive
from oocsd.text import listing
from oocsd.verification.cell_moves import CellComparison
from oocsd.verification.exposure import find_growing, growth_notes
from oocsd.verification.leaks import leak_notes
from oocsd.verification.listing import listed
from oocsd.verification.mirrors import find_mirrors
from oocsd.verification.moves import Comparison
from oocsd.verification.quantiles import with_quantiles_by_side
from oocsd.verification.row_moves import RowComparison


def diff(origin: Origin, call: DiffCall, runtime: Runtime) -> Changes | Arms:
    if call.total and call.per is not None:
        raise UsageError("--total compares sums, and --per a ratio of them; give only one")
    if call.expected is not None and call.unit is not None:
        raise UsageError(
            "--expected judges each row against the others, and takes no --unit; sum the rows first with --sql"
        )
    more = {"depth": call.depth or Query.depth, "total": bool(call.total or call.expected)}
    asked = Query.of(call, prefers_amounts=True, has_sides=True, is_tuned=True, **more)  # a rating has a mean
    data = open_data(origin, asked, runtime)
    compared = partial(_changes, asked=asked, has_depth=bool(call.depth))
    assert data.sides
    first, arms = compared(data), data.sides.arms
    if not arms:
        return first
    others = (compared(open_data(origin, replace(asked, treatment=arm), runtime)) for arm in arms[1:])
    results = dict(zip(arms, [first, *others]))
    return Arms(
        **{
            name: getattr(first, name) for name in ("target", "target_options", "positive", "where", "source")
        },
        rows=first.before.rows + sum(one.after.rows for one in results.values()),
        notes=list(dict.fromkeys(note for one in results.values() for note in one.notes)),
        control=first.before.name,
        arms=results,
    )


def _changes(data: Data, asked: Query, has_depth: bool) -> Changes:
    query, notes = settled(data, asked)
    everything, mirrors = _comparison(data, query)
    arms, columns = len(everything.sides.arms) or 1, len(everything.data.columns)
    is_deep = isinstance(everything, CellComparison) and not has_depth and columns <= MOST_KEYS
    query = replace(query, alpha=query.alpha / arms, depth=max(query.depth, columns * is_deep))
    held_out, rest = held_out_and_rest(everything.data, query)
    searched = everything.on(rest, " left to search") if held_out else everything
    problem = Problem.of(rest, query, LevelGap(searched.metric.lanes, searched.counts), searched.counter)
    load_kernels([], problem.objective, will_narrow=True)
    leads = until_stopped(problem, partial(searched.search, problem))
    proposed = [replace(one, hypotheses=one.hypotheses * arms) for one in leads.mixes + leads.found]
    found = listed(proposed, leads.shifted, everything)
    passing, checks = {one: bonferroni(one.log_p, one.hypotheses) for one in found}, []
    if held_out:
        tester = everything.on(replace(rest, forest=held_out.forest), " that were held out")
        passing = {one: p * arms for one, p in zip(found, tester.p_values(found, True)) if p <= query.alpha}
        checks = [move for move, _ in tester.moves(list(passing), are_whole=True)[0]]
    fields = everything.findings(list(passing), list(passing.values()), data.forest.schema)
    fields["subgroups"][: len(checks)] = (
        replace(one, holdout=own) for one, own in zip(fields["subgroups"], checks)
    )
    growing = find_growing(everything.data, query)
    leaks = [one for one in searched.leaks() if one not in growing]
    report, search_notes = report_search(problem)
    notes += [*_mirror_notes(mirrors), *leak_notes(leaks), *growth_notes(growing), *search_notes]
    changes = Changes(
        **everything.overview(*everything.sides.notes, *notes) | fields,
        columns=data.forest.schema.types_for(condition for one in passing for condition in one.conditions),
        shifted=leads.shifted or None,
        comparisons=arms if arms > 1 else None,
        mirrors=mirrors or None,
        leaks=leaks or None,
        growing=growing or None,
        scale=leads.scale,
        ending="holdout" if len(passing) < len(found) else _ending(leads, found, query.k),
        holdout_rows=held_out.forest.totals.rows if held_out else None,
        search=report,
        witnesses=data.forest.schema.shared_witnesses,
    )
    return with_quantiles_by_side(changes, data)


def settled(data: Data, query: Query) -> tuple[Query, list[str]]:
    data.forest.require_separate_rows("diff")
    if (target := data.forest.schema.target).is_rate:
        positive = conventional_positive(target.classes) if query.positive is None else query.positive
        query = replace(query, quality="ps", positive=positive)
    return data.forest.settle(query)


def _comparison(data: Data, query: Query) -> tuple[Comparison, list[str]]:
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
    cells = None if query.no_unit or data.forest.schema.unit else CellComparison.of_cube(rows, periods)
    return cells or rows.with_groupings(), mirrors


def _mirror_notes(mirrors: list[str]) -> list[str]:
    verb = "tell" if mirrors[1:] else "tells"
    return [f"Left out {listing(mirrors, 12)}, which only {verb} the two sides apart."] if mirrors else []


def _ending(leads: Leads, listed: list[Lead], k: int) -> Ending:
    """Listing may have dropped some."""
    has_dropped = sum(one.kind != "mix" for one in listed) < len(leads.found) or (leads.mixes and not listed)
    if leads.ending == "stopped" or not has_dropped:
        return leads.ending
    return "k" if len(listed) == k else "small"
