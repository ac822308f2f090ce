"""The findings of `diff`, as its searches leave them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from oocsd.options.groups import Scale
from oocsd.results.findings import ChangeKind, Ending
from oocsd.search.candidates import Description, Driver

LEAST_OF_FIRST = 0.1  # a finding must explain this much of what the first of its kind does
LEAST_OF_CHANGE = 0.02  # what moves the overall level by less is neither listed nor balanced for


@dataclass(frozen=True)
class Lead:
    conditions: Description
    kind: ChangeKind | None  # None for a total, whose figures tell
    is_down: bool  # its change or its share
    hypotheses: int
    scales: tuple[Scale, ...] = ()  # for a rate: those on which it stands out
    log_p: float = 0.0  # not yet corrected
    weight: float = 0.0  # how much of the overall change it explains, without a sign

    @classmethod
    def of(cls, driver: Driver, kind: ChangeKind | None, scales: tuple[Scale, ...] = ()) -> "Lead":
        assert driver.claim
        return cls(
            driver.conditions,
            kind,
            driver.claim.is_low,
            driver.hypotheses,
            scales,
            driver.log_p,
            driver.excess,
        )


@dataclass(frozen=True)
class Leads:
    found: list[Lead]  # changes of rate, or of a total
    ending: Ending = "alike"
    scale: Scale | None = None  # on which the last round's rows moved most alike
    mixes: list[Lead] = field(default_factory=list)
    shifted: list[str] = field(default_factory=list)  # the columns that differ between an experiment's arms


def columns_in(leads: Iterable[Lead]) -> set[str]:
    return {condition.feature for one in leads for condition in one.conditions}
