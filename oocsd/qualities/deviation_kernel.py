"""Scores and optimistic estimates of the squared deviations, in the paper's notation."""

import numpy as np

from oocsd.kernels.compiling import helper, kernel
from oocsd.qualities.deviation_arrays import Corners, Formula


@kernel
def score_all(formula: Formula, counts: np.ndarray, room: Corners, scores: np.ndarray) -> None:
    for candidate in range(counts.shape[1]):
        for i in range(len(room.m)):
            room.m[i] = counts[i, candidate]
        scores[candidate] = quality(formula, room.m)


@kernel
def bound_all(
    formula: Formula, counts: np.ndarray, d: int, threshold: float, budget: int,
    room: Corners, stop: np.ndarray, bounds: np.ndarray,
) -> None:  # fmt: skip
    """oe^d or, where d is 0, oe* by `best_corner`."""
    for candidate in range(counts.shape[1]):
        for i in range(len(room.m)):
            room.m[i] = counts[i, candidate]
        bound, taken = (0.0, 0) if d else best_corner(formula, threshold, budget, room)
        if d or taken > budget:  # an unfinished search proves nothing
            bound = grouped_bound(formula, room.m, max(d, 1), room.kept)
        bounds[candidate] = bound
        if stop[0]:
            break


@helper
def quality(formula: Formula, m: np.ndarray) -> float:
    n, total = _sum(m), 0.0
    for i in range(len(m)):
        total += summand(formula, i, m[i], n)
    return total


@helper
def summand(formula: Formula, i: int, m_i: float, n: float) -> float:
    """The paper's phi_i. The difference is taken between whole numbers, so it does not cancel."""
    rows = formula.rows
    if n == 0 or n == rows:
        return 0.0
    squared = (m_i * rows - n * formula.totals[i]) ** 2  # (m_i / n - p0_i)^2, times (n N)^2
    others = rows - n if formula.is_per_other_row else 1.0
    return formula.class_weights[i] * squared / (rows * rows * n * others)


@helper
def grouped_bound(formula: Formula, m: np.ndarray, d: int, kept: np.ndarray) -> float:
    """oe^d, equation 3. With all classes in one group it is oe*, equation 1."""
    n, total = _sum(m), 0.0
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
def best_corner(formula: Formula, threshold: float, budget: int, room: Corners) -> tuple[float, int]:
    """oe* for split and gini, by branch and bound over the classes that are kept whole, and the steps taken.

    A set of classes reaches the quality t if  sum(m_i^2) / n + sum(m_i (slope_i + shift)) >= goal.
    For split, shift is 0 and goal is t; for gini they are t and t N. Classes are added largest first, so the
    first term only falls and `gain` bounds all that the rest can add.
    A value under `threshold` means only that no corner reaches it.
    """
    classes = _sort_present(room.m, room.order)
    for i in range(len(room.m)):
        room.kept[i] = 0.0
    room.squares[0] = room.sizes[0] = room.linear[0] = 0.0
    best, t = 0.0, max(threshold, 0.0)
    shift, goal = _aim_at(formula, t, classes, room)
    depth = following = steps = 0
    while steps <= budget:
        can_reach = depth == 0 or _left_side(room, depth, shift) + room.gain[following] >= goal
        if following < classes and can_reach:
            _keep_class(formula, room, depth, following)
            depth, following, steps = depth + 1, following + 1, steps + 1
            if _left_side(room, depth, shift) >= goal:
                best = max(best, quality(formula, room.kept))
                if best > t:
                    t = best
                    shift, goal = _aim_at(formula, t, classes, room)
        elif depth:  # drop the last class that was kept, and go on after it
            depth -= 1
            following = room.chosen[depth] + 1
            room.kept[room.order[room.chosen[depth]]] = 0.0
        else:
            break
    return best, steps


@helper
def _aim_at(formula: Formula, t: float, classes: int, room: Corners) -> tuple[float, float]:
    """The shift and the goal for the quality t, a little low for rounding. It also sets `room.gain`."""
    shift, goal = (t, t * formula.rows) if formula.is_per_other_row else (0.0, t)
    room.gain[classes] = 0.0
    for place in range(classes - 1, -1, -1):
        i = room.order[place]
        room.gain[place] = room.gain[place + 1] + room.m[i] * max(formula.slopes[i] + shift, 0.0)
    return shift, goal * (1 - 1e-11) - 1e-11 * _sum(room.m)


@helper
def _keep_class(formula: Formula, room: Corners, depth: int, place: int) -> None:
    i = room.order[place]
    room.chosen[depth], room.kept[i] = place, room.m[i]
    room.squares[depth + 1] = room.squares[depth] + room.m[i] ** 2
    room.sizes[depth + 1] = room.sizes[depth] + room.m[i]
    room.linear[depth + 1] = room.linear[depth] + room.m[i] * formula.slopes[i]


@helper
def _left_side(room: Corners, depth: int, shift: float) -> float:
    return room.squares[depth] / room.sizes[depth] + room.linear[depth] + shift * room.sizes[depth]


@helper
def _sort_present(m: np.ndarray, order: np.ndarray) -> int:
    """Put the classes that have rows in `order`, largest first, and count them."""
    classes = 0
    for i in range(len(m)):
        if m[i] > 0:
            place = classes
            while place and m[order[place - 1]] < m[i]:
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
