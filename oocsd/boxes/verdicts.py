"""Whether a plan can be trusted on unseen rows, in words."""

import math
from dataclasses import replace

from oocsd.results.findings import CurvePoint
from oocsd.text import counted, percent

# Rules are not to be used if, on unseen rows, they keep less than these shares of what was promised.
_LEAST_GAIN_KEPT = 2 / 3
_LEAST_CAPTURE_KEPT = 1 / 2
_LEAST_POSITIVES = 10  # the halvings cannot test fewer
_LEAST_DEVIATIONS = 3  # by which the test must beat the table's rate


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
        if asked := point.pureness:
            return False, f"A pureness of {percent(asked)} cannot be reached: no box found is so pure."
        budget = counted(point.budget or 0, "row")
        return False, f"A budget of {budget} cannot be kept: no box found is so small."
    if point.pureness and point.pureness <= base_rate:
        return True, f"The table as a whole is already {percent(base_rate)} pure."
    if not any(box.conditions for box in point.boxes):
        return True, "The budget covers the whole table."
    if point.train.positives < _LEAST_POSITIVES:
        return False, "Do not use these rules: they hold too few rows to tell whether they are real."
    return None


def _by_test(point: CurvePoint, base_rate: float) -> tuple[bool, str]:
    asked, test, expected = point.pureness, point.holdout, point.expected.pureness or 0
    if test.pureness is None:
        return False, "Do not use these rules: on half of the rows, the search could not find their like."
    unseen = (
        f"on unseen rows, rules found this way captured {percent(test.capture)} "
        f"at a pureness of {percent(test.pureness)}"
    )
    is_missed = bool(asked and min(test.pureness, expected) < asked - _allowed_shortfall(asked, point))
    missed = f"The pureness of {percent(asked or 0)} is missed"
    if _owes_to_chance(point, test.pureness, base_rate):
        chance = f"Do not use these rules, as they owe too much to chance: {unseen}; "
        chance += f"the table has {percent(base_rate)}."
        return False, f"{missed}. {chance}" if is_missed else chance
    if not asked:
        return True, f"The rules hold up: {unseen}."
    if is_missed:
        foreseen = f"expect {percent(expected)} on unseen rows"
        return False, f"{missed}: {unseen if test.pureness <= expected else foreseen}."
    met = "met" if round(test.pureness, 3) >= round(asked, 3) else "met as nearly as the test can tell"
    return True, f"The pureness of {percent(asked)} is {met}: {unseen}."


def _owes_to_chance(point: CurvePoint, test_pureness: float, base_rate: float) -> bool:
    """A budget promises no pureness, so it is held to half of its gain in training."""
    trained = point.train.pureness or 0
    least_gain = (
        _LEAST_GAIN_KEPT * (point.pureness - base_rate) if point.pureness else (trained - base_rate) / 2
    )
    rows_tested = (
        point.holdout.capture / point.train.capture * point.train.positives / max(1e-9, test_pureness)
    )
    by_chance = _LEAST_DEVIATIONS * math.sqrt(base_rate * (1 - base_rate) / max(1e-9, rows_tested))
    return (
        test_pureness - base_rate < max(least_gain, by_chance)
        or point.holdout.capture < _LEAST_CAPTURE_KEPT * point.train.capture
    )


def _allowed_shortfall(asked: float, point: CurvePoint) -> float:
    """Two standard errors of the test, kept between 2% and 4% of what was asked, and at most 0.02."""
    by_chance = 2 * (point.holdout.pureness_sd or 0) / math.sqrt(point.holdout.halvings)
    return min(0.02, 0.04 * asked, max(0.02 * asked, by_chance))
