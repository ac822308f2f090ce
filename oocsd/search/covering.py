"""Sequential covering, the one loop that makes a list: each finding is the best among the rows left."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from oocsd.results.findings import Ending, Figures
from oocsd.search.candidates import Description, Driver
from oocsd.search.problem import Problem

# Gives the winner of each round, or the reason that there is none. Asked again, it has covered the last one's rows.
Winners = Iterator[Driver | Ending]


@dataclass
class DriverList:
    drivers: list[Driver] = field(default_factory=list)
    ending: Ending = "k"
    runner_up: Driver | None = None  # the best of the last round, if that could be chance
    set_aside: dict[Description, Figures] = field(default_factory=dict)  # pockets at the other extreme


def make_list(problem: Problem, winners: Winners, most: int, least_share: float = 0.0) -> DriverList:
    """A finding must be significant, and have the `least_share` of the excess of the first."""
    found = DriverList()
    while len(found.drivers) < most and found.ending == "k" and not problem.log.should_stop():
        best = next(winners, None) or "alike"
        if not isinstance(best, Driver):
            found.ending = best
        elif not best.passes(problem.query.alpha):
            found.ending, found.runner_up = "chance", best
        elif found.drivers and best.excess < least_share * found.drivers[0].excess:
            found.ending = "small"
        else:
            found.drivers.append(best)
    if problem.log.unexplored_bound is not None:
        found.ending = "stopped"
    return found
