"""How an option is declared and checked."""

import math
import numbers
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from oocsd.errors import UsageError

Group = TypeVar("Group", bound="Options")


@dataclass(frozen=True, eq=False, repr=False)
class OptionSpec:
    """What an option takes."""

    help: str
    type: type = str
    choices: Collection[str] = ()
    low: float = 0
    high: float = math.inf
    open_ended: bool = False  # `low` and `high` themselves are not allowed
    many: bool = False
    metavar: str | None = None
    takes_function: bool = False  # in Python, in place of a name

    def check(self, name: str, value: Any) -> Any:
        if not self.many:
            return self._check_one(name, value)
        values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        return tuple(self._check_one(name, one) for one in values)

    def _check_one(self, name: str, value: Any) -> Any:
        if self.type is object or (self.takes_function and callable(value)):
            return value
        if self.type is str:
            if hasattr(value, "__len__") and not isinstance(value, str):
                raise UsageError(f"{name} takes one name or value, not a {type(value).__name__}")
            text = str(value).lower() if isinstance(value, bool) else str(value)
            if self.choices and text not in self.choices:
                raise UsageError(f"{flag(name)} cannot be {text!r}; use one of {', '.join(self.choices)}")
            return text
        if self.type is bool:
            if value not in (True, False):
                raise UsageError(f"{name} must be True or False, not {value!r}")
            return bool(value)
        fits = isinstance(value, numbers.Integral if self.type is int else numbers.Real)
        if (
            not fits
            or not self.low <= value <= self.high
            or (self.open_ended and value in (self.low, self.high))
        ):
            raise UsageError(f"{flag(name)} must be {self._range()}, not {value!r}")
        return self.type(value)

    def _range(self) -> str:
        noun = "a whole number" if self.type is int else "a number"
        if self.high == math.inf:
            return f"{noun} {'above' if self.open_ended else 'of at least'} {self.low:,}"
        if self.open_ended:
            return f"{noun} above {self.low:,} and below {self.high:,}"
        return f"{noun} from {self.low:,} to {self.high:,}"


def option(default: Any, help: str, type: type = str, **spec: Any) -> Any:
    return field(
        default=default, metadata={"spec": OptionSpec(help, type, many=isinstance(default, tuple), **spec)}
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Companion:
    """What a target's second column is, and how results speak of it."""

    counts_rows: bool = False  # it says how many rows a row stands for
    may_be_negative: bool = False
    subject: str = "{target}"  # what has the mean or the ratio
    rows: str = "{rows}"
    noun: str = "row"


def target_option(help: str, **companion: Any) -> Any:
    """An option that names a second column for the target."""
    return field(
        default=None, metadata={"spec": OptionSpec(help, metavar="COL"), "companion": Companion(**companion)}
    )


def flag(name: str) -> str:
    return f"-{name}" if len(name) == 1 else "--" + name.replace("_", "-")


@dataclass(frozen=True, eq=False, repr=False)
class Options:
    """A group of options, which are checked and given their usual types as it is made."""

    def __post_init__(self) -> None:
        for declared in (declared for declared in fields(self) if declared.metadata):
            value = getattr(self, declared.name)
            value = (
                declared.default if value is None else declared.metadata["spec"].check(declared.name, value)
            )
            object.__setattr__(self, declared.name, value)

    def part(self, group: type[Group]) -> Group:
        """One of the groups that a call is made of."""
        return group(**{declared.name: getattr(self, declared.name) for declared in fields(group)})

    def non_defaults(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = ((declared, getattr(self, declared.name)) for declared in fields(self) if declared.metadata)
        return {declared.name: value for declared, value in values if value != declared.default}
