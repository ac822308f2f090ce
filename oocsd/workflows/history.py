"""`diff --over`: when a metric changed, and where."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from operator import itemgetter

import numpy as np

from oocsd.columns.conditions import describe, union_sql
from oocsd.errors import UsageError
from oocsd.history.known import is_known, read_known
from oocsd.history.levels import Metric, over
from oocsd.history.panel import Panel
from oocsd.history.search import Found, HistorySearch
from oocsd.history.usable import usable_conditions, with_lasting_columns
from oocsd.options.calls import DiffCall
from oocsd.options.query import Query
from oocsd.options.spec import flag
from oocsd.query.data import Data, open_data
from oocsd.query.origin import Origin
from oocsd.query.periods import find_periods
from oocsd.results.findings import Population
from oocsd.results.history import Episode, History
from oocsd.runtime import Runtime
from oocsd.search.problem import Problem
from oocsd.search.stopping import until_stopped
from oocsd.tree.schema import Schema
from oocsd.workflows.diff import settled

_LEAST_DISPERSION_OF_ROWS = 0.1  # so that one row too few is no finding, however regular the table
_ROUNDING = 1e-9  # a stored 0 may come back as a trace
_NOT_OVER_TIME = ("by", "before", "expected", "scale", "holdout", "unit", "value_sets", "quantile")


def history(origin: Origin, call: DiffCall, runtime: Runtime) -> History:
    if other := next((name for name in _NOT_OVER_TIME if name in call.non_defaults()), None):
        raise UsageError(f"--over compares each period with the others, and takes no {flag(other)}")
    asked = Query.of(call, prefers_amounts=True, is_tuned=True, depth=call.depth or Query.depth)
    data, query, notes = _opened(origin, asked, runtime)
    schema = data.forest.schema
    periods, objective = find_periods(data.counter, query), data.forest.objective(query)
    population = data.population(*notes, *periods.notes)
    population.update(positive=query.positive, rows=int(periods.rows.sum()))
    known = read_known(call.known, call.output, Population(**population))

    data, is_aggregated = with_lasting_columns(data, query, periods)
    problem = Problem.of(data, query, objective)
    centre = 0.0 if query.total else float(objective.plain_levels(objective.whole, query.positive)[0])
    panel = Panel(problem, periods, centre, runtime)
    whole, (conditions, left_out) = panel.series(()), usable_conditions(panel)
    population["notes"] += left_out
    is_rate = schema.target.is_by_class and not query.total
    metric = Metric(
        is_total=query.total,
        is_proportional=not panel.leaves.has_negatives,
        is_drawn=is_rate or not is_aggregated,
        least_dispersion=float(is_rate),
        centre=centre,
        has_outliers=not (schema.target.is_by_class or is_aggregated or np.median(periods.rows) <= 1),
    )
    of_rows = Metric(True, True, not is_aggregated, _LEAST_DISPERSION_OF_ROWS, is_of_rows=True)
    search, passed_over = HistorySearch(problem, panel, conditions), list[Episode]()

    def new(found: Iterator[Found]) -> Iterator[tuple[tuple, Episode]]:
        """Each with its place in the list: rows that stop or start, then lasting changes, then passing ones."""
        for one in found:
            episode = _episode(one, panel, schema)
            if any(is_known(episode, other, periods.names) for other in known):
                passed_over.append(episode)
            else:
                yield (episode.kind == "level", bool(episode.until), -one.candidate.merit), episode

    def work() -> list[Episode]:
        searches = search.comings_and_goings(of_rows), search.changes(metric)
        found = (one for each in searches for one in islice(new(each), max(query.k, DiffCall.k) + 1))
        return _in_order([episode for _, episode in sorted(found, key=itemgetter(0))], query.k)

    episodes = until_stopped(problem, work)
    if problem.log.was_interrupted:
        raise KeyboardInterrupt
    return History(
        **population,
        over=str(query.over),
        period=periods.unit,
        step=periods.step,
        periods=periods.names,
        series=_levels(whole.y[0], whole.d[0], query.total),
        is_total=query.total,
        last=query.last,
        alpha=query.alpha,
        subgroups=episodes[: query.k],
        known=known or None,
        passed_over=len(passed_over),
        ending="stopped" if problem.log.should_stop() else "k" if episodes[query.k :] else "chance",
        columns=schema.types_for(one for episode in episodes[: query.k] for one in episode.conditions),
    )


def _opened(origin: Origin, asked: Query, runtime: Runtime) -> tuple[Data, Query, list[str]]:
    """Without a target, the metric is the number of rows."""
    if asked.target is not None or (origin.manifest and origin.manifest.forest.schema.target.name):
        data = open_data(origin, asked, runtime)
        return data, *settled(data, asked)
    if given := [name for name in asked.target_options if name != "count"]:
        raise UsageError(f"{flag(given[0])} needs a --target; without one, --over follows the number of rows")
    query = replace(asked, is_drift=True, total=True, positive="true")
    return open_data(origin, query, runtime), query, []


def _in_order(episodes: list[Episode], k: int) -> list[Episode]:
    """Where segments come and go all the time, they must not crowd the metric's own changes out of the first k."""
    of_rows, of_level = ([one for one in episodes if (one.kind == "level") is own] for own in (False, True))
    room = max((k + 1) // 2, k - len(of_level))
    return of_rows[:room] + of_level + of_rows[room:]


def _episode(found: Found, panel: Panel, schema: Schema) -> Episode:
    one, series, names, is_total = found.candidate, found.series, panel.periods.names, found.metric.is_total
    conditions = tuple(panel.conditions[number] for number in one.segment)
    actual = (series.rows if found.metric.is_of_rows else series.y)[0]
    sizes, course = np.where(np.isnan(found.expected), 0, 1 if is_total else series.d[0]), found.expected
    if not found.metric.is_of_rows:  # what earlier findings explain is expected too
        left, explained = actual - series.explained[0], series.explained[0]
        course = course + explained * (over(course, left) if found.metric.is_proportional else 1)
    window = np.flatnonzero(sizes[: one.end] > 0)
    window = window[window >= one.start]
    actual = np.where(np.abs(actual) > _ROUNDING * np.abs(actual).max(), actual, 0)
    value, expected = (float(own[window].sum() / sizes[window].sum()) for own in (actual, course))
    return Episode(
        description=describe(conditions),
        conditions=conditions,
        sql=union_sql([conditions], schema.scope, schema.types),
        kind="level" if not found.metric.is_of_rows else "stopped" if one.change < 0 else "started",
        is_down=one.change < 0,
        since=names[window[0]],
        until=names[window[-1]] if one.end < len(names) else None,
        size=int(series.rows[0, window].sum()),
        periods=len(window),
        value=value,
        expected=expected,
        excess=float((actual - course)[window].mean()),
        p_value=math.exp(one.log_p),
        series=_levels(actual, sizes, is_total),
        expected_series=_levels(course, sizes, is_total),
    )


def _levels(sums: np.ndarray, sizes: np.ndarray, is_total: bool) -> list[float | None]:
    return [
        None if not size else y if is_total else y / size for y, size in zip(sums.tolist(), sizes.tolist())
    ]
