"""From counts to the figures that a user reads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from oocsd.counting.measures import Classes, Measure, Squares, Sums
from oocsd.findings import Figures
from oocsd.search.formula import keys, scores
from oocsd.search.goal import Goal, by_label
from oocsd.search.statistics import (
    log_p_of_mean,
    log_p_of_mix,
    log_upper_tail,
    mean_interval,
    rate_interval,
)
from oocsd.tree.fixed_point import LIMB, exact_mean, join_limbs
from oocsd.tree.forest import Forest
from oocsd.tree.totals import BUCKET_WIDTH


@dataclass(frozen=True)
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
) -> list[Appraisal]:
    """`known` are the counts in the goal's measure, if the caller has them.

    `claims` are what was found on other rows. Each is then tested for its own class, in its own direction.
    """
    measure = goal.measure(forest)
    if isinstance(measure, Sums):
        sums = count(measure) if known is None else known
        return _of_means(forest, goal, measure, sums, count(Squares()))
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
    forest: Forest, goal: Goal, measure: Sums, sums: np.ndarray, squares: np.ndarray
) -> list[Appraisal]:
    target = forest.schema.target
    rows, unit, baseline = forest.totals.rows, target.unit, exact_mean(forest.totals.sums, target)
    sign = 1 if measure.reach > 0 else -1
    values, shares = forest.totals.distribution()
    residuals = sign * (values - values @ shares) * (1 + BUCKET_WIDTH)  # widened, as the values are rounded
    has_negatives = (
        target.centre + (forest.totals.lowest or 0) * unit < -unit
    )  # then a mean near 0 is no yardstick
    appraisals = []
    for lanes, square_lanes, quality in zip(
        sums.T.tolist(), squares.T, keys(scores(goal.formula(forest), sums))
    ):
        size, total = lanes[0], join_limbs(lanes[1:3])
        if not size:
            appraisals.append(Appraisal(Figures(size=0, share=0.0, quality=0.0), 0.0))
            continue
        mean = exact_mean(lanes, target)
        spread = max(0, size * join_limbs(square_lanes[1:]) * LIMB - total**2)
        figures = Figures(
            size=size,
            share=size / rows,
            quality=float(quality),
            mean=mean,
            baseline=baseline,
            lift=mean / baseline if baseline > (0.01 * mean if has_negatives else 0) and mean >= 0 else None,
            interval=mean_interval(mean, spread / (size * (size - 1)) * unit * unit, size)
            if size > 1
            else None,
        )
        log_p = log_p_of_mean(sign * (total / size - measure.mean), size, rows, residuals, shares)
        appraisals.append(Appraisal(figures, log_p))
    return appraisals
