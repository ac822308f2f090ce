"""Columns that all but give the target away."""

import shlex
from collections.abc import Sequence

from oocsd.columns.types import DATE_KINDS
from oocsd.options.query import Query
from oocsd.query.data import Data
from oocsd.results.findings import Factors, Profile
from oocsd.search.problem import Problem
from oocsd.text import listing
from oocsd.verification.profiles import column_histograms, strongest_columns

# The most variance that such a column leaves. Honest measurements follow a number more closely than they part classes.
_LEFT_OF_AMOUNTS, _LEFT_OF_CLASSES = 0.05, 0.15
_MANY_ROWS = 1000  # short tables are mostly summaries, whose columns all go together, so they must leave less


def find_leaks(problem: Problem, strongest: Sequence[Profile], factors: Factors | None = None) -> list[str]:
    """A column that explains a model's errors is none, and nor is the date of a trend."""
    schema, rows = problem.counter.forest.schema, problem.objective.all_rows
    if len(problem.places) == 1 or schema.target.predicted_labels:
        return []
    most_left = (_LEFT_OF_CLASSES if schema.target.is_rate else _LEFT_OF_AMOUNTS) * min(1, rows / _MANY_ROWS)
    shares = [(one.column, one.explained or 0) for one in strongest]
    # The factors' bands are finer.
    shares += [(one.column, one.share) for one in (factors.columns if factors else ())]
    dates = {column.name for column in schema.columns if column.kind in DATE_KINDS}
    return list(dict.fromkeys(name for name, share in shares if 1 - share <= most_left and name not in dates))


def leaks_in(data: Data, query: Query) -> list[str]:
    """As `find_leaks`, where no search has looked at the single columns yet."""
    problem = Problem.of(data, query, data.forest.objective(query))
    return find_leaks(problem, strongest_columns(problem, column_histograms(problem)))


def leak_notes(leaks: Sequence[str]) -> list[str]:
    flags = " ".join(f"--exclude {shlex.quote(name)}" for name in leaks)
    subject, it = (f"Each of {listing(leaks)}", "they are") if leaks[1:] else (listing(leaks), "it is")
    note = (
        f"{subject} all but gives the target away, which hides everything else. If {it} made from the target, "
        f"or known only afterwards, run again with {flags}."
    )
    return [note] if leaks else []
