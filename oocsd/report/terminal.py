"""The parts of a page as text for a terminal."""

import io
from collections.abc import Iterable, Iterator

from rich import box
from rich.console import Console
from rich.table import Table

from oocsd.report.parts import Grid, Part, flattened


def render(parts: Iterable[Part], width: int | None, styled: bool) -> Iterator[str]:
    """The text of each part in turn, with no line end after the last. Without a width, nothing wraps."""
    console = Console(
        file=io.StringIO(),
        width=width or 100_000,
        force_terminal=styled,
        force_jupyter=False,
        markup=False,
        emoji=False,
        highlight=False,
    )
    gap = ""
    for part in flattened(parts):
        if part == "" and gap == "\n\n":  # a table has left an empty line already
            continue
        with console.capture() as captured:
            console.print(*([part] if isinstance(part, str) else ["", _table(part), ""]), sep="\n")
        text = gap + "\n".join(line.rstrip() for line in captured.get().split("\n"))
        shown = text.rstrip("\n")
        gap = text[len(shown) :]
        yield shown


def _table(grid: Grid) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True, padding=(0, 0, 0, 1)
    )
    columns = grid.plain_columns()
    for name in columns:
        is_text, heading = name in grid.text, "" if name.startswith("_") else name.strip()
        table.add_column(
            heading, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold"
        )
    for row in zip(*columns.values()):
        table.add_row(*row)
    table.rows[-1].style = "bold" if grid.has_totals else None
    return table
