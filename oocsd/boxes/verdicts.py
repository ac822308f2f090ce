"""Whether a plan can be trusted on unseen rows, in words."""

import math
from dataclasses import replace

from oocsd.results.plans import CurvePoint
from oocsd.text import percent

# Rules are not to be used if, on unseen rows, they keep less than these shares of what was promised.
_LEAST_GAIN_KEPT = 2 / 3
_LEAST_CAPTURE_KEPT = 1 / 2
_LEAST_POSITIVES = 10  # the halvings cannot test fewer
_LEAST_DEVIATIONS = 3  # by which the test must beat the table's rate
_DO_NOT = "Do not use this plan"


def judged(point: CurvePoint, base_rate: float) -> CurvePoint:
    usable, verdict = _without_test(point, base_rate) or _by_test(point, base_rate)
    expected, tested = point.expected, point.holdout.pureness
    # Rules that are not to be used promise no more than the test showed.
    if not usable and tested is not None and (expected.pureness or 0) > tested:
        positives = round(tested * expected.size)
        capture = expected.capture * positives / expected.positives
        expected = replace(expected, positives=positives, pureness=positives / expected.size, capture=capture)
    return replace(point, usable=usable, verdict=verdict, expected=expected)


def _without_test(point: CurvePoint, base_rate: float) -> tuple[bool, str] | None:
    if not point.boxes:
        if point.pureness:
            return (
                False,
                f"No group was found in which {percent(point.pureness)} are positives. Try a lower --pureness.",
            )
        return False, f"No group was found that fits a budget of {point.budget:,}. Try a larger --budget."
    if point.pureness and point.pureness <= base_rate and point.train.capture == 1:
        return True, f"No choosing is needed: {percent(base_rate)} of the whole table are positives already."
    if not any(box.conditions for box in point.boxes):
        return True, "No choosing is needed: the budget is enough to contact everyone."
    if point.train.positives < _LEAST_POSITIVES:
        return False, f"{_DO_NOT}: it reaches too few positives to tell it from chance."
    return None


def _by_test(point: CurvePoint, base_rate: float) -> tuple[bool, str]:
    asked, tested, expected = point.pureness, point.holdout.pureness, point.expected.pureness or 0
    if tested is None:
        return False, f"{_DO_NOT}: a second search, on half of the data, found nothing like it."
    unseen = f"on unseen data, {percent(tested)} of contacts were positives"
    if _owes_to_chance(point, tested, base_rate):
        return False, (
            f"{_DO_NOT}, as it owes too much to chance: {unseen}, not the {percent(point.train.pureness)} "
            f"seen here. Choosing at random gives {percent(base_rate)}."
        )
    if point.holdout.capture < _LEAST_CAPTURE_KEPT * point.train.capture:
        return False, (
            f"{_DO_NOT}, as it owes too much to chance: on unseen data, it reached only "
            f"{percent(point.holdout.capture)} of the positives."
        )
    if not asked:
        return (
            True,
            f"The plan holds up: on unseen data, it did {tested / base_rate:,.1f} times as well as chance.",
        )
    if min(tested, expected) < asked - _allowed_shortfall(asked, point, tested):
        foreseen = f"expect {percent(expected)} of contacts to be positives"
        return (
            False,
            f"The plan misses the {percent(asked)} asked for: {unseen if tested <= expected else foreseen}.",
        )
    if round(tested, 3) >= round(asked, 3):
        return True, f"The plan meets the {percent(asked)} asked for: {unseen}."
    return True, f"The plan is within chance of the {percent(asked)} asked for: {unseen}."


def _owes_to_chance(point: CurvePoint, tested: float, base_rate: float) -> bool:
    """A budget promises no pureness, so it is held to half of its gain in training."""
    trained = point.train.pureness or 0
    least_gain = (
        _LEAST_GAIN_KEPT * (point.pureness - base_rate) if point.pureness else (trained - base_rate) / 2
    )
    # A plan that takes most of the table can differ but little from it, by chance or otherwise.
    left_out = max(0.0, 1 - point.holdout.capture * base_rate / max(1e-9, tested))
    by_chance = _LEAST_DEVIATIONS * _standard_error(base_rate, point, tested) * math.sqrt(left_out)
    return tested - base_rate < max(least_gain, by_chance)


def _allowed_shortfall(asked: float, point: CurvePoint, tested: float) -> float:
    """Two standard errors of the test, kept between 2% and 10% of what was asked, and at most 0.02."""
    return min(0.02, 0.1 * asked, max(0.02 * asked, 2 * _standard_error(asked, point, tested)))


def _standard_error(rate: float, point: CurvePoint, tested: float) -> float:
    """Of a rate among the rows tested. The halvings share their rows, so more of them do not lessen it."""
    positives = point.holdout.capture / point.train.capture * point.train.positives
    return math.sqrt(rate * (1 - rate) * max(1e-9, tested) / max(1e-9, positives))
