"""From counts to the figures that a user reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from oocsd.counting.measures import Classes, Measure, Squares, Sums
from oocsd.findings import Figures
from oocsd.schema import Target
from oocsd.search.formula import keys, scores
from oocsd.search.goal import Goal, by_label
from oocsd.stats.classes import log_p_of_mix, log_upper_tail
from oocsd.stats.distribution import Distribution
from oocsd.stats.intervals import mean_interval, rate_interval
from oocsd.stats.means import log_p_of_mean
from oocsd.tree.fixed_point import LIMB, exact_mean, join_limbs
from oocsd.tree.forest import Forest
from oocsd.tree.totals import BUCKET_WIDTH


@dataclass(frozen=True, slots=True)
class Appraisal:
    figures: Figures
    log_p: float  # not yet corrected

    def judged(self, p_value: float, alpha: float) -> Figures:
        return replace(self.figures, p_value=p_value, significant=p_value <= alpha)


def appraise(
    forest: Forest,
    goal: Goal,
    count: Callable[[Measure], np.ndarray],
    known: np.ndarray | None = None,
    claims: Sequence[Figures] | None = None,
    hypotheses: int = 1,
) -> list[Appraisal]:
    """`known` are the counts in the goal's measure, if the caller has them.

    `claims` are what was found on other rows. Each is then tested for its own class, in its own direction.
    `hypotheses` is what the p-values will be corrected for, which says which of them are worth refining.
    """
    measure = goal.measure(forest)
    if isinstance(measure, Sums):
        sums = count(measure) if known is None else known
        return _of_means(forest, goal, measure, sums, count(Squares()), hypotheses)
    lanes = by_label(forest)
    if known is not None and measure.lanes == lanes.lanes:
        counts = known[_lanes_by_label(measure, lanes)]
    else:
        counts = count(lanes)
    merged = np.zeros((max(2, measure.lanes), counts.shape[1]), np.int64)
    np.add.at(merged, _lanes_by_label(measure, lanes), counts)
    qualities = keys(scores(goal.formula(forest), merged)).tolist()
    return [_of_classes(forest, goal, *one) for one in zip(counts.T, qualities, claims or repeat(None))]


def _lanes_by_label(measure: Classes, lanes: Classes) -> np.ndarray:
    return measure.lane_of_class[np.argsort(lanes.lane_of_class)]


def _of_classes(
    forest: Forest, goal: Goal, counts: np.ndarray, quality: float, claim: Figures | None
) -> Appraisal:
    totals, rows, size = forest.class_totals, forest.totals.rows, int(counts.sum())
    by_class, label = dict(zip(totals, counts.tolist())), goal.positive
    if label is None and claim:
        label = claim.label
    if not size:
        return Appraisal(Figures(size=0, share=0.0, quality=0.0, counts=by_class, label=label), 0.0)
    if label is None:
        label = max(totals, key=lambda name: by_class[name] * rows - size * totals[name])
    positives, all_positives = by_class.get(label, 0), totals.get(label, 0)
    if goal.is_one_sided or (claim and (claim.rate or 0) >= (claim.baseline or 0)):
        log_p = log_upper_tail(positives, size, all_positives, rows)
    elif claim:
        log_p = log_upper_tail(size - positives, size, rows - all_positives, rows)
    elif goal.positive is not None:
        log_p = log_p_of_mix(
            np.array([positives, size - positives]), np.array([all_positives, rows - all_positives])
        )
    else:
        log_p = log_p_of_mix(counts, np.array(list(totals.values())))
    figures = Figures(
        size=size,
        share=size / rows,
        quality=quality,
        counts=by_class,
        label=label,
        rate=positives / size,
        baseline=all_positives / rows,
        lift=positives * rows / (size * all_positives) if all_positives else None,
        capture=positives / all_positives if all_positives else None,
        interval=rate_interval(positives, size),
    )
    return Appraisal(figures, log_p)


def _of_means(
    forest: Forest, goal: Goal, measure: Sums, sums: np.ndarray, squares: np.ndarray, hypotheses: int
) -> list[Appraisal]:
    target = forest.schema.target
    rows, unit, baseline = forest.totals.rows, target.unit, exact_mean(forest.totals.sums, target)
    sign = 1 if measure.reach > 0 else -1
    values = forest.totals.distribution()
    residuals = values.residuals(sign * (1 + BUCKET_WIDTH))  # widened, as the values are rounded
    # Where values can be negative, a mean near 0 is no yardstick.
    has_negatives = target.centre + (forest.totals.lowest or 0) * unit < -unit
    appraisals = []
    for lanes, square_lanes, quality in zip(
        sums.T.tolist(), squares.T, keys(scores(goal.formula(forest), sums))
    ):
        size, total = lanes[0], join_limbs(lanes[1:3])
        if not size:
            appraisals.append(Appraisal(Figures(size=0, share=0.0, quality=0.0), 0.0))
            continue
        mean = exact_mean(lanes, target)
        figures = Figures(
            size=size,
            share=size / rows,
            quality=float(quality),
            mean=mean,
            unit=target.shown_unit,
            baseline=baseline,
            lift=mean / baseline if baseline > (0.01 * mean if has_negatives else 0) and mean >= 0 else None,
            interval=_interval(size, total, join_limbs(square_lanes[1:]) * LIMB, values, target),
        )
        log_p = log_p_of_mean(sign * (total / size - measure.mean), size, residuals, hypotheses)
        appraisals.append(Appraisal(figures, log_p))
    return appraisals


def _interval(
    size: int, total: int, squares: int, table: Distribution, target: Target
) -> tuple[float, float] | None:
    """From sums in the target's units. Equal values say nothing of the spread, nor do the squares' rounding errors."""
    spread = size * squares - total**2
    if spread <= 100 * (LIMB * size**2 + (total**2 >> 52)):
        return None
    ends = mean_interval(total / size, spread / (size * (size - 1)), size, table)
    return ends and (target.centre + ends[0] * target.unit, target.centre + ends[1] * target.unit)
