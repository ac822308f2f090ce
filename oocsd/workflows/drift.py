"""`diff` without a target: how the rows of two sides differ."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from oocsd.columns.conditions import describe, shown, union_sql
from oocsd.columns.types import DATE_KINDS
from oocsd.counting.codebook import Codebook
from oocsd.counting.histograms import fine_bins, histograms
from oocsd.errors import UsageError
from oocsd.options.calls import DiffCall
from oocsd.options.query import Query
from oocsd.options.spec import flag
from oocsd.query.data import Data, open_data
from oocsd.query.origin import Origin
from oocsd.query.sides import check_sides
from oocsd.query.sides_as_target import with_classes
from oocsd.query.units import with_groupings
from oocsd.results.drift import BothShares, Drift, DriftSide, Shift, SideShare
from oocsd.runtime import Runtime
from oocsd.search.clocks import is_clock
from oocsd.search.drift import Drifted, find_drift
from oocsd.search.problem import Problem
from oocsd.search.report import report_search
from oocsd.search.stopping import until_stopped
from oocsd.search.warm_up import load_kernels
from oocsd.targets.target import Objective
from oocsd.verification.profiles import profile_of

_NEED_TARGET = ("out_of", "weight", "per", "expected", "total", "scale", "positive", "quantile", "holdout")


def drift(origin: Origin, call: DiffCall, runtime: Runtime) -> Drift:
    if given := [name for name in _NEED_TARGET if name in call.non_defaults()]:
        raise UsageError(f"{flag(given[0])} needs a --target; without one, diff compares the rows themselves")
    # Half of alpha is for new and vanished labels, and half for the search. Gini looks both ways.
    more = {"depth": call.depth or Query.depth, "alpha": call.alpha / 2, "default_quality": "gini"}
    query = Query.of(call, is_drift=True, has_sides=True, is_tuned=True, positive="true", **more)
    if origin.sources:  # a column that was added or dropped is drift too
        files = tuple(replace(one, may_lack_columns=True) for one in origin.sources.files)
        origin = replace(origin, sources=replace(origin.sources, files=files))
    data = open_data(origin, query, runtime)
    sides = data.sides
    assert sides
    if sides.arms:
        raise UsageError("without a --target, diff compares two sides; pick two values of --by with --where")
    data = replace(data, forest=with_classes(data.counter, sides.after).made_ready().forest)
    objective = data.forest.objective(query)
    check_sides(sides, rows := objective.whole[::-1, 0].tolist())
    load_kernels([], objective, will_narrow=True)
    clocks = _clocks(data, query)
    data = _with_unit(data, query, objective)
    problem = Problem.of(data, query, objective)
    searched = [name for name in problem.space.refiners if name not in clocks]
    found = until_stopped(problem, partial(find_drift, problem, searched, sides.after))
    subgroups, (report, notes) = [_shift(problem, one) for one in found[: query.k]], report_search(problem)
    before, after = (
        DriftSide(name=name, rows=own, where=test)
        for name, own, test in zip(sides.names, rows, sides.tests or (None, None))
    )
    population = data.population(*sides.notes, *notes)
    del population["totals"]  # the sides have them
    return Drift(
        **population,
        before=before,
        after=after,
        alpha=call.alpha,
        subgroups=subgroups,
        columns=data.forest.schema.types_for(condition for one in subgroups for condition in one.conditions),
        compared=searched,
        passed_over=clocks,
        ending="stopped" if report.stopped else "k" if found[query.k :] else "chance",
        search=report,
    )


def _with_unit(data: Data, query: Query, objective: Objective) -> Data:
    """A key whose rows keep to one side. Days always do, so they are not tried. The page says which it is."""
    schema = data.forest.schema
    dates = tuple(name for name, type in schema.types.items() if type.kind in DATE_KINDS)
    undated = replace(data, forest=replace(data.forest, schema=replace(schema, target_inputs=dates)))
    return replace(with_groupings(undated, query, objective), notes=data.notes)


def _clocks(data: Data, query: Query) -> list[str]:
    """With their weekdays and months, which are the calendar's doing. The hours are not."""
    assert data.sides
    schema, measure = data.forest.schema, data.forest.objective(query).measure
    found = histograms(data.counter, measure, (((), place) for place in data.columns))
    columns = [schema.columns[place] for place in data.columns]
    names = {one.name for one, cells in zip(columns, found) if not one.cycle and is_clock(one, cells[::-1])}
    parts = ((one, schema.types[one.name].time_part) for one in columns if one.cycle not in (None, "hour"))
    names |= {one.name for one, part in parts if part and part.column in (*names, *data.sides.inputs)}
    return [one.name for one in columns if one.name in names]


def _shift(problem: Problem, found: Drifted) -> Shift:
    counter = problem.counter
    objective = problem.objective
    space = problem.space
    conditions = found.conditions
    schema, group = counter.forest.schema, conditions[1:] if found.kind == "missing" else ()

    def portions(description: str, counts: Iterable[int]) -> BothShares:
        after, before = (
            SideShare(rows=int(own), share=float(own / whole))
            for own, whole in zip(counts, objective.whole[:, 0])
        )
        return BothShares(description=description, before=before, after=after)

    own, of_group = counter.count_boxes([space.box(conditions), space.box(group)], objective.measure).T
    books = [space.refiners[name].book for name in dict.fromkeys(one.feature for one in conditions)]
    # Each column is shown among the rows that meet the conditions on the others.
    books = books[:1] if found.kind == "missing" else books
    sweeps = (
        (space.box(one for one in conditions if one.feature != book.column.name), book.place)
        for book in books
    )
    cells, bands = list(histograms(counter, objective.measure, sweeps)), dict[str, list[BothShares]]()
    for book, histogram in zip(books, cells):
        sizes = (
            (one, round(one.size * (one.level or 0))) for one in profile_of(objective, book, histogram).bands
        )
        bands[book.column.name] = [portions(one.text, (new, one.size - new)) for one, new in sizes]
    return Shift(
        **vars(portions(describe(conditions), own)),
        sql=union_sql([conditions], schema.scope, schema.types),
        conditions=conditions,
        kind=found.kind,
        size=int(own.sum()),
        change=found.change,
        p_value=min(1.0, 2 * found.p_value),
        group=portions(describe(group), of_group) if group else None,
        medians=_medians(books[0], cells[0]) if len(books) == 1 and conditions[0].is_cut else None,
        bands=bands,
    )


def _medians(book: Codebook, cells: np.ndarray) -> tuple[str, str] | None:
    column, texts = book.column, []
    for own in fine_bins(column, cells)[::-1]:
        place = int(np.searchsorted(own.cumsum(), own.sum() / 2))
        texts.append(shown(book.points.get(place, column.all_cuts[min(place, len(own) - 2)]), column.kind))
    return (texts[0], texts[1]) if texts[0] != texts[1] else None
