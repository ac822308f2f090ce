"""For each series, the run of periods whose own level would most improve a weighted least-squares fit."""

import numpy as np

from oocsd.kernels.compiling import kernel, subroutine

LEAST_BEFORE = 3  # periods that a lasting change has before it
MOST_OTHERS = 4  # windows that are fitted beside the best
_CLEAR = 20.0  # as a t^2. A weaker one could be noise, and allowing for it would flatter the best
_TINY = 1e-9


@kernel
def find_windows(
    residuals: np.ndarray,
    roots: np.ndarray,
    course: np.ndarray,
    earliest: int,
    basis: np.ndarray,
    sums: np.ndarray,
    windows: np.ndarray,
    shapes: np.ndarray,
) -> None:
    """`residuals` come as the series times `roots`, the square roots of their weights.

    `course[term, period]` is fitted and taken from them, with any other clear windows, such as those before `earliest`.
    `windows` gets the best one's start and end, and the fit's degrees of freedom. `shapes` gets its indicator,
    weighted and without what the fit explains of it.
    """
    periods = course.shape[1]
    for series in range(len(residuals)):
        left, root, shape, terms = residuals[series], roots[series], shapes[series], 0
        freedom = -1
        for period in range(periods):
            freedom += root[period] > 0
        for term in range(len(course)):
            for period in range(periods):
                shape[period] = root[period] * course[term, period]
            terms += _add_term(basis, terms, shape, left)
        start, end, t_squared = _best_window(left, root, basis[:terms], sums, freedom - terms)
        for _ in range(MOST_OTHERS - 1):
            if start >= earliest or t_squared < _CLEAR:
                break
            _indicate(shape, root, start, end)
            terms += _add_term(basis, terms, shape, left)
            start, end, t_squared = _best_window(left, root, basis[:terms], sums, freedom - terms)
        # Two changes would each pass for the other's noise. A second that halves what the first leaves is fitted too.
        if 4 * t_squared > freedom - terms:
            spare = basis[-1]
            for period in range(periods):
                spare[period] = left[period]
            _indicate(shape, root, start, end)
            more = terms + _add_term(basis, terms, shape, spare)
            first, last, t_squared = _best_window(spare, root, basis[:more], sums, freedom - more)
            if t_squared > max(2 * _CLEAR, freedom - more):
                _indicate(shape, root, first, last)
                terms += _add_term(basis, terms, shape, left)
                start, end, _ = _best_window(left, root, basis[:terms], sums, freedom - terms)
        _indicate(shape, root, start, end)
        _take_out(basis[:terms], shape)
        windows[series, 0], windows[series, 1], windows[series, 2] = start, end, freedom - terms


@subroutine
def _indicate(shape: np.ndarray, root: np.ndarray, start: int, end: int) -> None:
    for period in range(len(shape)):
        shape[period] = root[period] * (start <= period < end)


@subroutine
def _add_term(basis: np.ndarray, terms: int, term: np.ndarray, left: np.ndarray) -> bool:
    """One step of Gram and Schmidt. A term that the others span is not added."""
    whole = _dot(term, term)
    _take_out(basis[:terms], term)
    own = _dot(term, term)
    if own <= _TINY * whole:
        return False
    for period in range(len(term)):
        basis[terms, period] = term[period] / np.sqrt(own)
    _take_out(basis[terms : terms + 1], left)
    return True


@subroutine
def _take_out(basis: np.ndarray, values: np.ndarray) -> None:
    for term in range(len(basis)):
        part = _dot(basis[term], values)
        for period in range(len(values)):
            values[period] -= part * basis[term, period]


@subroutine
def _dot(first: np.ndarray, second: np.ndarray) -> float:
    total = 0.0
    for period in range(len(first)):
        total += first[period] * second[period]
    return total


@subroutine
def _best_window(
    left: np.ndarray, root: np.ndarray, basis: np.ndarray, sums: np.ndarray, freedom: int
) -> tuple[int, int, float]:
    """Passing ones are tried at lengths that double, and the best then has each of its ends moved."""
    periods, terms = len(left), len(basis)
    for period in range(periods):
        before, after = sums[period], sums[period + 1]
        after[0], after[1] = before[0] + root[period] * left[period], before[1] + root[period] ** 2
        for term in range(terms):
            after[2 + term] = before[2 + term] + root[period] * basis[term, period]
    lasting, since = 0.0, periods - 1
    for first in range(LEAST_BEFORE, periods):
        gain = _gain(sums, terms, first, periods)
        if gain > lasting:
            lasting, since = gain, first
    passing, start, end, length, longest = 0.0, 1, 2, 1, periods // 2
    while length <= longest:
        for first in range(1, periods - length, 1 + length // 4):
            gain = _gain(sums, terms, first, first + length)
            if gain > passing:
                passing, start, end = gain, first, first + length
        length *= 2
    for _ in range(2):
        for last in range(start + 1, min(periods, start + longest + 1)):
            gain = _gain(sums, terms, start, last)
            if gain > passing:
                passing, end = gain, last
        for first in range(max(1, end - longest), end):
            gain = _gain(sums, terms, first, end)
            if gain > passing:
                passing, start = gain, first
    whole = _dot(left, left)
    noise = (whole - max(passing, lasting) + _TINY * whole) / max(freedom, 1)
    # An end is one more choice among the periods, and has to pay for itself.
    if passing - lasting > 2 * np.log(periods) * noise:
        return start, end, passing / noise
    return since, periods, lasting / noise


@subroutine
def _gain(sums: np.ndarray, terms: int, start: int, end: int) -> float:
    """What the window would take from the sum of squares."""
    weight = sums[end, 1] - sums[start, 1]
    own = weight
    for term in range(2, 2 + terms):
        own -= (sums[end, term] - sums[start, term]) ** 2
    return (sums[end, 0] - sums[start, 0]) ** 2 / own if own > 1e-6 * weight else 0.0
