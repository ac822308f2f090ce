"""`bump`: from a forest to a curve of plans."""

from oocsd.boxes.drawing import take_sample
from oocsd.boxes.hunting import Hunter
from oocsd.boxes.sample import MOST_GROUPS
from oocsd.boxes.verdicts import judged
from oocsd.columns.types import DATE_KINDS
from oocsd.errors import DataError, UsageError
from oocsd.options.calls import BumpCall
from oocsd.options.groups import DEFAULT_BUMP_BINS, Hunt
from oocsd.options.query import Query
from oocsd.query.data import open_data
from oocsd.query.origin import Origin
from oocsd.results.findings import Curve
from oocsd.runtime import Runtime
from oocsd.runtime.progress import progress
from oocsd.targets.classes import ClassTarget
from oocsd.text import listing
from oocsd.tree.schema import FIRST_VALUE, OTHER


def bump(origin: Origin, call: BumpCall, runtime: Runtime) -> Curve:
    bins = call.bins or (None if origin.manifest else DEFAULT_BUMP_BINS)
    query = Query.of(call, bins=bins, amounts=False, no_unit=True, is_tuned=call.bins is None)
    data, hunt = open_data(origin, query, runtime), call.part(Hunt)
    forest, target = data.forest, data.forest.schema.target
    if not isinstance(target, ClassTarget):
        raise UsageError(
            'bump needs a class to capture, without --weight or --per; use an expression such as --target "x > 0"'
        )
    positive, notes = target.positive(hunt.positive, forest.totals)
    positives = target.rows_by_label(forest.totals)[positive]
    if not 0 < positives < forest.totals.rows:
        raise DataError(f"the rows to search hold only one class of {target.name!r}")
    sample = take_sample(forest, data.columns, data.bins, positive, positives, hunt)
    with progress("Hunting boxes", 1) as advance:
        points = Hunter(forest, sample, hunt, runtime).curve(advance)
    if sample.size < forest.totals.rows:
        notes.append(
            f"The boxes were found, and tested, on a sample of {sample.size:,} rows (seed {hunt.seed}). "
            "Their counts come from all rows."
        )
    if merged := [
        grouping.column.name
        for grouping in sample.groupings
        if grouping.occurs[OTHER] and not grouping.column.has_words
    ]:
        notes.append(
            f"Boxes tell apart at most the {MOST_GROUPS - FIRST_VALUE} most frequent values of "
            f"{listing(merged)}; the rest count as one. `mine --value-sets` looks among more."
        )
    conditions = [one for point in points for box in point.boxes for one in box.conditions]
    if dates := {one.column for one in conditions if one.kind in DATE_KINDS and one.value is not None}:
        notes.append(
            f"Some boxes name dates of {listing(sorted(dates))}, and will not hold in the same way for later rows. "
            "--exclude leaves a column out."
        )
    return Curve(
        **data.population(*notes),
        positive=positive,
        curve=[judged(point, positives / forest.totals.rows) for point in points],
        columns=forest.schema.types_for(conditions),
        per_box=hunt.per_box,
        sample_rows=sample.size,
        seed=hunt.seed,
        witnesses=forest.schema.shared_witnesses,
    )
