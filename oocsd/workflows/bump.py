"""`bump`: the hunt, and what to say of its rules."""

from dataclasses import replace

from oocsd.boxes.hunting import Hunter
from oocsd.boxes.sample import take_sample
from oocsd.errors import DataError, UsageError
from oocsd.findings import Curve, CurvePoint, Reach, TestReach
from oocsd.options import Hunt
from oocsd.runtime import Runtime
from oocsd.runtime.progress import progress
from oocsd.schema import OTHER
from oocsd.targets.classes import ClassTarget
from oocsd.text import listing, percent
from oocsd.workflows.data import Data

# Rules are not to be used if, on unseen rows, they keep less than these shares of what training promised.
_LEAST_GAIN_KEPT = 2 / 3
_LEAST_CAPTURE_KEPT = 1 / 2
_LEAST_POSITIVES = 10


def hunt_bumps(data: Data, hunt: Hunt, runtime: Runtime) -> Curve:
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
    with progress("Evolving trees", hunt.halvings + 2) as advance:
        points = Hunter(forest, sample, hunt, runtime).curve(advance)
    if sample.size < forest.totals.rows:
        notes.append(
            f"The trees evolved, and were tested, on a sample of {sample.size:,} rows (seed {hunt.seed}). "
            "The counts of the boxes and of training come from all rows."
        )
    if merged := [grouping.column.name for grouping in sample.groupings if grouping.occurs[OTHER]]:
        notes.append(
            f"The trees tell apart only the most frequent values of {listing(merged)}; the rest count as one."
        )
    return Curve(
        **forest.population,
        positive=positive,
        source=data.name,
        curve=[_judged(point, positives / forest.totals.rows) for point in points],
        columns=forest.schema.types_for(
            one for point in points for box in point.boxes for one in box.conditions
        ),
        per_box=hunt.per_box,
        sample_rows=sample.size,
        seed=hunt.seed,
        witnesses=forest.schema.shared_witnesses,
        notes=[*data.notes, *notes],
    )


def _judged(point: CurvePoint, base_rate: float) -> CurvePoint:
    usable, verdict = _judge(point.pureness, base_rate, point.train, point.holdout)
    return replace(point, usable=usable, verdict=verdict)


def _judge(pureness: float, base_rate: float, train: Reach, test: TestReach) -> tuple[bool, str]:
    if not train.size:
        return (
            False,
            f"A pureness of {percent(pureness)} cannot be reached: the search found no leaf so pure.",
        )
    if pureness <= base_rate:
        return True, f"The table as a whole is already {percent(base_rate)} pure."
    if train.positives < _LEAST_POSITIVES:
        return False, "Do not use these rules: they hold too few rows to tell whether they are real."
    if test.pureness is None:
        return False, "Do not use these rules: on half of the rows, the search could not find their like."
    unseen = f"on unseen rows they captured {percent(test.capture)} at a pureness of {percent(test.pureness)}"
    keeps_gain = test.pureness - base_rate >= _LEAST_GAIN_KEPT * (pureness - base_rate)
    if keeps_gain and test.capture >= _LEAST_CAPTURE_KEPT * train.capture:
        return True, f"Rules found this way hold up: {unseen}."
    return (
        False,
        f"Do not use these rules, as they owe too much to chance: {unseen}; the table has {percent(base_rate)}.",
    )
