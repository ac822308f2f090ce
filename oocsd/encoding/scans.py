"""How many columns DuckDB reads at once."""

from collections.abc import Iterable
from typing import TypeVar

from oocsd.readers.database import Engine
from oocsd.readers.view import View

Work = TypeVar("Work")

LEAST_PAGE_BYTES = 1_000_000  # a column costs a scan this much, however small its pages

_MOST_SCAN_BYTES = 150_000_000  # a wider scan is slower, as it keeps asking for fresh memory
_SHORT_ROWS = 10_000  # but such a table never touches most of that memory


def in_scans(engine: Engine, view: View, columns: Iterable[tuple[Work, str, int]]) -> list[list[Work]]:
    """As many to each scan as the threads have room for. Each has its column's name, and its bytes besides pages."""
    scans: list[list[Work]] = []
    room, most = 0, _MOST_SCAN_BYTES * (1 if view.table.rows > _SHORT_ROWS else 10)
    for work, name, size in columns:
        size += max(LEAST_PAGE_BYTES, view.table.page_bytes([name]))
        if size > room:
            scans.append([])
            room = min(most, engine.page_room - view.table.page_bytes(view.coding_inputs))
        scans[-1].append(work)
        room -= size
    return scans
