from collections.abc import Collection, Iterator
from contextlib import contextmanager

from oocsd.text import folded, listing, printable, suggestions


class OocsdError(Exception):
    """Something the user can put right. The message is one line."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


class UsageError(OocsdError, ValueError):
    """The call is wrong: an option, a column name or a value."""

    exit_code = 2


class UnknownName(UsageError):
    """There is no such column or class."""


class TooLittleMemory(UsageError):
    """The budget does not suffice. The message names one that should."""


class DataError(OocsdError):
    """A source cannot be read or mined."""


class EmptySide(DataError):
    """One side of a comparison has no rows."""


class StoreError(OocsdError):
    """A store is damaged, unfinished, busy or too new."""


def find_name(wanted: str, known: Collection[str], what: str = "column", hint: str = "") -> str:
    """The one of `known` that the user means, whatever its letter case."""
    if wanted in known:
        return wanted
    matches = [name for name in known if folded(name) == folded(wanted)]
    if len(matches) > 1:
        raise UsageError(f"the {what} {wanted!r} could be any of {listing(matches)}; type it exactly")
    if not matches:
        raise UnknownName(f"no {what} {wanted!r}; {suggestions(wanted, known)}{hint}")
    return matches[0]


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Around the imports of a library that is not installed by default."""
    try:
        yield
    except ImportError as error:
        raise UsageError(
            f"{purpose} needs an extra; in a clone of oocsd, run: pip install '.[{extra}]'"
        ) from error


def changed_while_read() -> DataError:
    return DataError("the source changed while it was being read")
