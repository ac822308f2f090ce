"""Which plan pays best, if any does."""

from dataclasses import replace

from oocsd.options.groups import Hunt, most_rows
from oocsd.results.plans import Choice, CurvePoint


def priced(
    points: list[CurvePoint], hunt: Hunt, rows: int, positives: int
) -> tuple[list[CurvePoint], Choice | None]:
    """The plans with the profit to expect on unseen rows, and the best of those that hold up."""
    if not hunt.gain or not hunt.cost:
        return points, None
    gain, cost = hunt.gain, hunt.cost
    if not hunt.pureness:  # a budget that is underspent may give the same plan as another
        points = sorted({one.sql: one for one in points}.values(), key=lambda one: one.train.size)
        points = [one for one in points if one.boxes] or points
    points = [replace(one, profit=gain * one.expected.positives - cost * one.expected.size) for one in points]
    of_everyone = gain * positives - cost * rows
    best = Choice(gain=gain, cost=cost, contact="no one", profit=0.0, profit_of_everyone=of_everyone)
    may_contact_all = (
        most_rows(hunt.budget or rows, rows) >= rows and min(hunt.pureness or [0]) <= positives / rows
    )
    if may_contact_all and of_everyone > 0:
        best = replace(best, contact="everyone", profit=of_everyone)
    for place, one in enumerate(points):
        if (
            one.usable
            and one.profit
            and one.profit > best.profit
            and gain * (one.holdout.pureness or 0) > cost
        ):
            best = replace(best, contact="plan", plan=place, profit=one.profit)
    return points, best
