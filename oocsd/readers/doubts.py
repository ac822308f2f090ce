"""What can be read in two ways. Reading goes on past each such doubt, so that one message can name them all."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from oocsd.errors import DataError

_MOST_CAUSES = 20  # with the same advice; more would fill the screen


class Unreadable(DataError):
    """Why a file cannot be read at all. Whoever opened the file puts its name in front."""


class Doubt(DataError):
    """`assumed` are options that settle it one way, under which further doubts may show."""

    def __init__(self, cause: str, advice: str, **assumed: Any) -> None:
        super().__init__(f"{cause}; {advice}")
        self.cause, self.advice, self.assumed = cause, advice, assumed


def in_one_message(doubts: Iterable[Doubt]) -> str:
    by_advice = defaultdict[str, dict[str, None]](dict)
    for doubt in doubts:
        by_advice[doubt.advice][doubt.cause] = None
    parts = []
    for advice, causes in by_advice.items():
        more = [f"and {len(causes) - _MOST_CAUSES:,} more like these"] * (len(causes) > _MOST_CAUSES)
        parts.append("; ".join([*list(causes)[:_MOST_CAUSES], *more, advice]))
    if len(parts) == 1:
        return parts[0]
    return f"{len(parts)} things are unclear. " + " ".join(
        f"({n}) {part}." for n, part in enumerate(parts, 1)
    )
