"""A column of text, seen through the shapes of its cells.

There are few shapes, so the reasoning about them can be plain Python, and its outcome is one SQL expression.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from oocsd.columns.types import NUMBER_KINDS, UNKNOWN, ColumnType, Spelling, unless_among
from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.table import Field, Table, kind_of
from oocsd.readers.text.patterns import MISSING_WORDS, could_be_typed, shape_of
from oocsd.sql import quoted

FEW_VALUES = 20

_MOST_SHAPES = 3000
_SAMPLE_ROWS = 5000
# The shape of a plain number or date follows from its length and its marks, which is far quicker than spelling it out.
_USUAL_CELL = r"-?\d{1,25}(\.\d{1,25})?|\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?"
_USUAL_KEY = "(strlen(cell) * 64 + strpos(cell, '.')) * 8 + strpos(cell, '-')"


@dataclass(frozen=True)
class CellShape:
    text: str
    rows: int
    values: int  # distinct ones; in a long column that hardly repeats, just its rows
    example: str

    @property
    def plain(self) -> str:
        """Without the mark of a leading zero."""
        return shape_of(self.text)


def rows_of(shapes: Iterable[CellShape]) -> int:
    return sum(shape.rows for shape in shapes)


def shape_sql(text: str) -> str:
    return f"translate(left({text}, 60), '012345678', '999999999')"


@dataclass(frozen=True)
class Cells:
    """One column's cells in files that are written alike."""

    database: Database
    table: Table
    name: str

    @property
    def text(self) -> str:
        return self.table.cell(self.name)

    @property
    def delimiter(self) -> str:
        return self.table.files[0].delimiter

    @cached_property
    def sample(self) -> list[CellShape]:
        return self._shapes(self.table.rows // _SAMPLE_ROWS, is_grouped=True)

    @cached_property
    def shapes(self) -> list[CellShape]:
        """The commonest, without the words for "missing"."""
        if self.table.rows // _SAMPLE_ROWS <= 1:
            return self.sample
        # A shape takes long to make, so where values repeat, each gets only one.
        return self._shapes(1, is_grouped=sum(shape.values for shape in self.sample) < _SAMPLE_ROWS / 2)

    @cached_property
    def rows(self) -> int:
        """Those that are not missing."""
        is_complete = len(self.shapes) < _MOST_SHAPES - len(MISSING_WORDS)
        return rows_of(self.shapes) if is_complete else self.count("1", self._is_filled)

    def is_plainly_labels(self) -> bool:
        """Whether an even sample leaves no doubt, which saves a pass."""
        typed = [shape for shape in self.sample if could_be_typed(shape.text)]
        rows = rows_of(self.sample)
        return rows >= 100 and (
            not typed or (10 * rows_of(typed) < rows and len(self.sample) > len(typed) + 3)
        )

    def select(self, figures: str, test: str = "true") -> list[tuple]:
        return self.database.run(f"SELECT {figures} FROM {self.table.scan} WHERE {test}")

    def count(self, expression: str, test: str = "true") -> int:
        return self.select(f"count({expression})", test)[0][0]

    def examples(self, test: str) -> list[str]:
        found = self.select(f"DISTINCT {self.text}", f"{self._is_filled} AND ({test}) ORDER BY 1 LIMIT 6")
        return [example for (example,) in found]

    def blanks(self) -> list[str]:
        """Its words for "missing", as they are spelled."""
        return [word for (word,) in self.select(f"DISTINCT {self.text}", f"NOT {self._is_filled}")]

    @property
    def _is_filled(self) -> str:
        return f"lower({self.text}) NOT IN ({', '.join(map(quoted, sorted(MISSING_WORDS)))})"

    def _shapes(self, one_in: int, is_grouped: bool) -> list[CellShape]:
        cells = f"FROM {self.table.select([self.name], one_in)} AS cells(cell) WHERE cell IS NOT NULL"
        values = (
            f"SELECT cell, count(*) AS n {cells} GROUP BY 1" if is_grouped else f"SELECT cell, 1 AS n {cells}"
        )
        groups = (
            "SELECT regexp_matches(cell, '^[-+\u2212($€£]*0') AS has_zero, sum(n) AS n, count(*) AS cells, "
            f"min(left(cell, 200)) AS example FROM (SELECT *, regexp_full_match(cell, '{_USUAL_CELL}') AS is_usual "
            f"FROM ({values})) GROUP BY has_zero, if(is_usual, {_USUAL_KEY}, NULL), "
            f"if(is_usual, NULL, {shape_sql('cell')})"
        )
        found = self.database.run(
            f"SELECT {shape_sql('example')}, has_zero, n, cells, example FROM ({groups}) "
            f"ORDER BY 3 DESC, 1, 2 LIMIT {_MOST_SHAPES}"
        )
        shapes = (CellShape(text.replace("9", "0", has_zero), *rest) for text, has_zero, *rest in found)
        return [shape for shape in shapes if shape.example.lower() not in MISSING_WORDS]


@dataclass(frozen=True)
class Dialect:
    """A column's cells in some of the files, and what those files show of how they are written."""

    cells: Cells
    shown: frozenset[str]  # decimal marks and date orders, by any of their columns
    shown_by_like: frozenset[str]  # the same for all files with their delimiter


@dataclass(frozen=True)
class TextColumn:
    name: str
    dialects: Sequence[Dialect]
    reading: Reading
    earlier: ColumnType | None
    is_forced: bool  # --numeric names it
    is_declared: bool  # the format says that it holds numbers
    is_whole: bool  # every cell must be of one type, as in a target, a weight or a prediction
    is_used: bool

    @cached_property
    def shapes(self) -> list[CellShape]:
        return [shape for dialect in self.dialects for shape in dialect.cells.shapes]

    @property
    def rows(self) -> int:
        return sum(dialect.cells.rows for dialect in self.dialects)

    @property
    def values(self) -> int:
        """About how many distinct ones there are."""
        return max(sum(shape.values for shape in dialect.cells.shapes) for dialect in self.dialects)

    def matching(self, test: Callable[[str], object]) -> list[CellShape]:
        return [shape for shape in self.shapes if test(shape.plain)]

    def is_meant_as(self, shapes: Sequence[CellShape]) -> bool:
        """Whether most cells have these shapes. Many values among a target's words are no classes either."""
        is_many = self.is_whole and sum(shape.values for shape in shapes) > FEW_VALUES
        return 2 * rows_of(shapes) > self.rows or is_many

    def earlier_style(self, dialect: Dialect, styles: Sequence[str]) -> str | None:
        """The style of the earlier data, if it was written like these files."""
        if self.earlier is None or self.earlier.style not in styles:
            return None
        delimiter, style = dialect.cells.delimiter, self.earlier.style
        if self.earlier.delimiter == UNKNOWN:
            return None if (delimiter, style) in ((";", "point"), (",", "comma")) else style
        return style if delimiter == self.earlier.delimiter else None


@dataclass(frozen=True)
class Parsed:
    """How to read a column: SQL for each of its dialects."""

    type: str
    sql: Sequence[str]
    styles: Sequence[str | None] = ()  # the decimal mark or date order of each, where it mattered
    spelling: Spelling = Spelling()
    notes: tuple[str, ...] = ()
    is_plain: bool = False  # a cast reads it

    def field(self, column: TextColumn, stored: Field) -> Field:
        by_file = {
            file.path: sql
            for dialect, sql in zip(column.dialects, self.sql)
            for file in dialect.cells.table.files
            if sql != self.sql[0]
        }
        spelling = replace(
            self.spelling,
            missing=stored.spelling.missing,
            path=stored.spelling.path,
            parser=self._parser(column),
        )
        for dialect, style in zip(column.dialects, self.styles):
            if style:  # the last files are the likeliest to be like the next
                spelling = replace(spelling, style=style, delimiter=dialect.cells.delimiter)
        text = unless_among(column.dialects[0].cells.text, spelling.blanks) if spelling.has_words else None
        return replace(
            stored, type=self.type, sql=self.sql[0], sql_by_file=by_file, spelling=spelling, text_sql=text
        )

    def _parser(self, column: TextColumn) -> str:
        """For the user's own query, in which DuckDB may have left the column as text or typed it already."""
        text = "trim({}::VARCHAR)"  # DuckDB would push a bare try_cast into its reader, which then fails on a blank
        cast = f"try_cast({text} AS {self.type})"
        if self.is_plain:
            return cast
        parsed = self.sql[-1].replace(column.dialects[-1].cells.text, text)
        return (
            parsed
            if kind_of(self.type) in NUMBER_KINDS
            else f"if(typeof({{}}) = 'VARCHAR', {parsed}, {cast})"
        )


@dataclass(frozen=True)
class Labels:
    """The verdict that a column stays as it is typed."""

    notes: tuple[str, ...] = ()
