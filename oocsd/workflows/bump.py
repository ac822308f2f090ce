"""`bump`: from a forest to a curve of plans."""

from collections.abc import Iterator
from dataclasses import replace

from oocsd.boxes.profit import priced
from oocsd.boxes.sample import MOST_GROUPS, HuntSample
from oocsd.boxes.verdicts import judged
from oocsd.columns.conditions import Condition
from oocsd.columns.types import DATE_KINDS
from oocsd.errors import DataError, UsageError
from oocsd.options.calls import BumpCall
from oocsd.options.groups import DEFAULT_BUMP_BINS, Hunt
from oocsd.options.query import Query
from oocsd.query.data import open_data
from oocsd.query.origin import Origin
from oocsd.results.plans import Curve
from oocsd.runtime import Runtime
from oocsd.runtime.progress import progress
from oocsd.targets.classes import ClassTarget
from oocsd.text import listing
from oocsd.tree.schema import FIRST_VALUE, OTHER
from oocsd.verification.leaks import leak_notes, leaks_in


def bump(origin: Origin, call: BumpCall, runtime: Runtime) -> Curve:
    bins = call.bins or (None if origin.manifest else DEFAULT_BUMP_BINS)
    query = Query.of(call, bins=bins, amounts=False, no_unit=True, is_tuned=call.bins is None)
    data, hunt = open_data(origin, query, runtime), call.part(Hunt)
    forest, target = data.forest, data.forest.schema.target
    if not isinstance(target, ClassTarget):
        raise UsageError(
            'bump needs a yes-or-no target, without --weight or --per; use a test such as --target "x > 0"'
        )
    positive, notes = target.positive(hunt.positive, forest.totals)
    positives = target.rows_by_label(forest.totals)[positive]
    if not 0 < positives < forest.totals.rows:
        raise DataError(f"the rows to search hold only one class of {target.name!r}")
    from oocsd.boxes.drawing import take_sample  # these load numba, which the budget has now allowed for
    from oocsd.boxes.hunting import Hunter

    sample = take_sample(forest, data.columns, data.bins, positive, positives, hunt)
    with progress("Finding rules", 1) as advance:
        points = Hunter(forest, sample, hunt, runtime).curve(advance)
    points = [judged(point, positives / forest.totals.rows) for point in points]
    points, choice = priced(points, hunt, forest.totals.rows, positives)
    conditions = [one for point in points for box in point.boxes for one in box.conditions]
    leaks = leaks_in(data, forest.settle(replace(query, positive=positive))[0])
    return Curve(
        **data.population(*leak_notes(leaks), *notes, *_limits(sample, forest.totals.rows, conditions)),
        positive=positive,
        curve=points,
        choice=choice,
        leaks=leaks or None,
        columns=forest.schema.types_for(conditions),
        per_box=hunt.per_box,
        sample_rows=sample.size,
        seed=hunt.seed,
        witnesses=forest.schema.shared_witnesses,
    )


def _limits(sample: HuntSample, rows: int, conditions: list[Condition]) -> Iterator[str]:
    if sample.size < rows:
        yield (
            f"To save time, the rules were found and tested on a sample of {sample.size:,} rows, and then counted on "
            f"all {rows:,}. --sample changes the size of the sample."
        )
    with_others = (one.column for one in sample.groupings if one.occurs[OTHER])
    if merged := [one.name for one in with_others if not one.has_words and not one.split]:
        yield (
            f"A rule can name at most the {MOST_GROUPS - FIRST_VALUE} commonest values of {listing(merged)}, and "
            "treats all rarer values as one. To look among more of them, use `mine --value-sets`."
        )
    if dates := {one.column for one in conditions if one.kind in DATE_KINDS and one.value is not None}:
        yield (
            f"Some rules name dates of {listing(sorted(dates))}, so they may not suit next month's data. "
            "To get rules without dates, leave such columns out with --exclude."
        )
