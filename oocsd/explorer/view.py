"""What the page shows. Its address holds all of this, so that Back and reload work."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any, Self

from oocsd.columns.conditions import all_of


@dataclass(frozen=True)
class PageView:
    target: str = ""
    positive: str = ""
    direction: str = ""
    inside: tuple[str, ...] = ()  # the trail of rules that the user has gone into
    exclude: tuple[str, ...] = ()
    rule: str = ""  # the one being edited, within the trail
    pin: tuple[str, ...] = ()  # rules on the whole table
    first: str = ""  # of two pinned rules that are compared
    second: str = ""  # if it is empty, all other rows
    compare: str = ""  # "rows" compares the rows themselves, and anything else the target

    @classmethod
    def of(cls, parameters: Iterable[tuple[str, str]]) -> Self:
        given: dict[str, Any] = {}
        defaults = {one.name: one.default for one in fields(cls)}
        for name, value in parameters:
            if name in defaults and value.strip():
                given[name] = (*given.get(name, ()), value) if defaults[name] == () else value
        return cls(**given)

    def within(self, rule: str | None = None) -> str:
        """For the rows at the end of the trail that also meet this rule."""
        return all_of([*self.inside, rule])
