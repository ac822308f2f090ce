"""What a page is made of: sections of sentences, tables and charts.

A `style` is a class of templates/report.css. A terminal shows only the words.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from oocsd.report.charts import Bar, Chart
from oocsd.text import printable


@dataclass(frozen=True)
class Span:
    text: str
    style: str = ""
    colour: str = ""
    link: str = ""  # the `anchor` of a section
    hint: str = ""
    rule: str = ""  # in `explore`, a click goes inside these rows

    def __bool__(self) -> bool:
        return bool(self.text or self.colour)


@dataclass(frozen=True)
class Button:
    """Only `explore` shows it. templates/explore.js has the actions."""

    text: str
    action: str
    value: str


class Text:
    """A paragraph or a cell, made of strings, spans and bars. In a terminal, each piece of a cell gets a line."""

    def __init__(
        self, *pieces: Any, style: str = "", key: float | None = None, label: str | None = None
    ) -> None:
        self.pieces, self.style = list(filter(None, pieces)), style
        self.key = key  # what a click on its heading sorts by
        self.label = label  # on a phone, in place of its heading

    def __bool__(self) -> bool:
        return bool(self.pieces)


Cell = str | Span | Button | Bar | Text
Cells = dict[str, Cell]  # by heading. One that starts with _ is not shown


@dataclass(frozen=True)
class Grid:
    """A table. Its longest row has every heading, and a column of empty cells is left out."""

    rows: Sequence[Cells]
    text: Collection[str] = ()  # the columns that are aligned left, and may wrap
    style: str = ""
    has_totals: bool = False  # in the last row
    ticks: Bar | None = None  # above a column of bars

    @property
    def roles(self) -> dict[str, str]:
        """For each column that is shown: whether it holds pictures, text, ranks or else figures."""
        roles = {}
        for name in max(self.rows, key=len):
            if cells := [row[name] for row in self.rows if row.get(name)]:
                role = "text" if name in self.text else "rank" if name in ("#", "_rank") else ""
                roles[name] = "picture" if isinstance(cells[0], Bar) else role
        return roles

    def plain_columns(self) -> dict[str, list[str]]:
        names = (name for name, role in self.roles.items() if role != "picture")
        return {name: [plain(row.get(name, ""), "\n") for row in self.rows] for name in names}

    @property
    def width(self) -> int:
        """In a terminal, without wrapping."""
        columns = ("\n".join([name, *cells]) for name, cells in self.plain_columns().items())
        return sum(2 + max(map(len, column.split("\n"))) for column in columns) - 2


@dataclass(frozen=True)
class Sql:
    """A predicate, with a button that copies it."""

    predicate: str


@dataclass(frozen=True)
class Section:
    """Its parts that are empty are left out."""

    title: str | Text
    parts: "Sequence[Part]"
    style: str = "section"
    anchor: str = ""


Part = str | Text | Grid | Chart | Sql | Section


@dataclass(frozen=True)
class Page:
    title: str
    opening: Sequence[Part]
    sections: Sequence[Part]
    guide: str  # the footer
    appendix: Part = ""  # after the notes


def bold(text: str) -> Span:
    return Span(text, "bold")


def sentences(*each: Any) -> str:
    """Like `Text`, it leaves out what is false, so that `condition and "words"` will do."""
    return " ".join(filter(None, each))


def legend(*each: Any) -> Text:
    return Text(sentences(*each), style="legend")


def paragraphs(*each: Sequence[Part]) -> list[Part]:
    """With an empty line between them."""
    filled = filter(None, (list(filter(None, parts)) for parts in each))
    return [part for parts in filled for part in ("", *parts)][1:]


def side_by_side(cells: dict[str, str], is_narrow: bool) -> Cells:
    """On a narrow screen they share a column, one above the other."""
    return {"\n".join(cells): Text(*cells.values())} if is_narrow else dict(cells)


def plain(cell: Cell, joint: str = "") -> str:
    if isinstance(cell, Text):
        return joint.join(map(plain, cell.pieces))
    return "" if isinstance(cell, Bar | Button) else printable(cell if isinstance(cell, str) else cell.text)


def flattened(parts: Iterable[Part]) -> Iterable[str | Grid]:
    """As lines and tables, for where there are no pictures."""
    for part in parts:
        if isinstance(part, Section):
            yield from flattened(filter(None, [part.title, *part.parts]))
        elif isinstance(part, str | Text):
            yield plain(part)
        elif isinstance(part, Grid) and part.rows:
            yield part
