"""Quality functions and their optimistic estimates.

The notation is that of Grosskreutz, Rüping and Wrobel: a subgroup has m[i] rows of class i and n in all,
and the table has N rows and class shares p0[i]. To add a quality that is a convex sum over classes, give
it a case in `summand`: oe^d and corners then work, and `tight` falls back on corners.
"""

import numpy as np

from oocsd.runtime.compiling import helper, kernel
from oocsd.search.formula import CHI2, CLASSIC, GINI, MEAN, PS, SPLIT, TIGHT, Formula
from oocsd.tree.fixed_point import LIMB


@kernel
def score_all(formula: Formula, counts: np.ndarray, work: np.ndarray, qualities: np.ndarray) -> None:
    m = work[0, : len(counts)]
    for candidate in range(counts.shape[1]):
        for lane in range(len(m)):
            m[lane] = counts[lane, candidate]
        qualities[candidate] = quality(formula, m)


@kernel
def bound_all(
    formula: Formula, counts: np.ndarray, level: int, threshold: float, budget: int,
    work: np.ndarray, stop: np.ndarray, bounds: np.ndarray,
) -> int:  # fmt: skip
    """`level` is CLASSIC, TIGHT or the d of oe^d. Returns the steps that the tight bound took."""
    m, steps = work[0, : len(counts)], 0
    for candidate in range(counts.shape[1]):
        for lane in range(len(m)):
            m[lane] = counts[lane, candidate]
        if formula.kind == MEAN:
            bound = mean_bound(formula, m)
        elif formula.kind == PS:
            bound = ps_bound(formula, m[0] + m[1] if level == CLASSIC else m[0])
        elif level == TIGHT and formula.kind == CHI2:
            bound = chi2_bound(formula, m)
        else:
            d = len(m) if level == TIGHT else level
            if level == TIGHT and formula.kind in (SPLIT, GINI):
                bound, taken = best_corner(formula, m, threshold, budget, work)
                steps += taken
                d = 1 if taken > budget else 0  # an unfinished search proves nothing
            if d:
                bound = grouped_bound(formula, m, d, work)
        bounds[candidate] = bound
        if stop[0]:
            break
    return steps


@helper
def quality(formula: Formula, m: np.ndarray) -> float:
    if formula.kind == MEAN:
        return mean_quality(formula, m)
    n = _sum(m)
    if formula.kind == PS:
        excess = (m[0] * formula.rows - n * formula.totals[0]) / formula.rows
        return excess if formula.exponent == 1 or n == 0 else excess * n ** (formula.exponent - 1)
    total = 0.0
    for i in range(len(m)):
        total += summand(formula, i, m[i], n)
    return total


@helper
def summand(formula: Formula, i: int, m_i: float, n: float) -> float:
    """The paper's phi_i. The difference is taken between whole numbers, so it does not cancel."""
    rows, total = formula.rows, formula.totals[i]
    if n == 0 or n == rows or total == 0:
        return 0.0
    squared = (m_i * rows - n * total) ** 2  # (m_i / n - p0_i)^2, times (n N)^2
    if formula.kind == GINI:
        return squared / (rows * rows * n * (rows - n))
    if formula.kind == CHI2:
        return squared / (rows * total * n)
    return squared / (rows * rows * n)


@helper
def mean_quality(formula: Formula, m: np.ndarray) -> float:
    """n^a (mean - overall mean), in the direction of `reach`."""
    if m[0] == 0:
        return 0.0
    difference = (m[1] * LIMB + m[2]) / m[0] - formula.mean
    if abs(difference) <= 2:  # equal but for the rounding to whole units
        return 0.0
    return m[0] ** formula.exponent * (difference if formula.reach > 0 else -difference) * formula.unit


@helper
def mean_bound(formula: Formula, m: np.ndarray) -> float:
    """By Hölder's inequality, no subset scores above (sum of r^(1/a))^a over the positive residuals r."""
    if m[3] == 0:
        return 0.0
    return (abs(formula.reach) + 4) * formula.unit * (m[3] / formula.scale) ** formula.exponent


@helper
def ps_bound(formula: Formula, rows: float) -> float:
    """The quality of so many rows, all positive: Lemma 1 for the positives, Wrobel's bound for all n."""
    if rows == 0:
        return 0.0
    return rows**formula.exponent * (formula.rows - formula.totals[0]) / formula.rows


@helper
def chi2_bound(formula: Formula, m: np.ndarray) -> float:
    """chi2 + n is a weighted mean of the m_i / p0_i, so the best corner is one class alone."""
    best = 0.0
    for i in range(len(m)):
        if m[i] > 0:
            best = max(best, m[i] * (formula.rows - formula.totals[i]) / formula.totals[i])
    return best


@helper
def grouped_bound(formula: Formula, m: np.ndarray, d: int, work: np.ndarray) -> float:
    """oe^d, equation 3. With all classes in one group it is oe*, equation 1."""
    n, total, kept = _sum(m), 0.0, work[1]
    for first in range(0, len(m), d):
        group = m[first : first + d]
        outside, present, best = n - _sum(group), 0, 0.0
        for i in range(len(group)):
            present += group[i] > 0
        for corner in range(1 << present):
            bits, inside = corner, 0.0
            for i in range(len(group)):
                kept[i] = group[i] * (bits & 1)
                inside += kept[i]
                bits >>= group[i] > 0
            for with_outside in range(2 if outside else 1):
                value = 0.0
                for i in range(len(group)):
                    value += summand(formula, first + i, kept[i], inside + with_outside * outside)
                best = max(best, value)
        total += best
    return total


@helper
def best_corner(
    formula: Formula, m: np.ndarray, threshold: float, budget: int, work: np.ndarray
) -> tuple[float, int]:
    """oe* for split and gini, by branch and bound over the classes that are kept whole, and the steps taken.

    A set of classes reaches the quality t if  sum(m_i^2) / n + sum(m_i (w_i + shift)) >= goal,  with
    w_i = sum(p0^2) - 2 p0_i. For split, shift is 0 and goal is t; for gini they are t and t N. Classes are
    added largest first, so the first term only falls and `gain` bounds all that the rest can add.
    A value under `threshold` means only that no corner reaches it.
    """
    corner, order, gain, chosen = work[1, : len(m)], work[2], work[3], work[4]
    squares, sizes, linear = work[5], work[6], work[7]
    classes = _sort_present(m, order)
    for i in range(len(m)):
        corner[i] = 0.0
    squares[0] = sizes[0] = linear[0] = gain[classes] = 0.0
    best, t, is_stale, depth, following, steps = 0.0, max(threshold, 0.0), True, 0, 0, 0
    shift = goal = 0.0
    while steps <= budget:
        if is_stale:
            shift = t if formula.kind == GINI else 0.0
            goal = (t * formula.rows if formula.kind == GINI else t) * (1 - 1e-11) - 1e-11 * _sum(m)
            for place in range(classes - 1, -1, -1):
                i = int(order[place])
                gain[place] = gain[place + 1] + m[i] * max(formula.weights[i] + shift, 0.0)
            is_stale = False
        value = squares[depth] / sizes[depth] + linear[depth] + shift * sizes[depth] if depth else np.inf
        if following < classes and value + gain[following] >= goal:
            i = int(order[following])
            chosen[depth], corner[i] = following, m[i]
            squares[depth + 1], sizes[depth + 1] = squares[depth] + m[i] ** 2, sizes[depth] + m[i]
            linear[depth + 1] = linear[depth] + m[i] * formula.weights[i]
            depth, following, steps = depth + 1, following + 1, steps + 1
            if squares[depth] / sizes[depth] + linear[depth] + shift * sizes[depth] >= goal:
                best = max(best, quality(formula, corner))
                is_stale, t = best > t, max(best, t)
        elif depth:
            depth -= 1
            following = int(chosen[depth]) + 1
            corner[int(order[following - 1])] = 0.0
        else:
            break
    return best, steps


@helper
def _sort_present(m: np.ndarray, order: np.ndarray) -> int:
    """Put the classes that have rows in `order`, largest first, and count them."""
    classes = 0
    for i in range(len(m)):
        if m[i] > 0:
            place = classes
            while place and m[int(order[place - 1])] < m[i]:
                order[place] = order[place - 1]
                place -= 1
            order[place] = i
            classes += 1
    return classes


@helper
def _sum(values: np.ndarray) -> float:
    total = 0.0
    for place in range(len(values)):
        total += values[place]
    return total
