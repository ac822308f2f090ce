"""A column of text, seen through the shapes of its cells.

There are few shapes, so the reasoning about them can be plain Python, and its outcome is one SQL expression.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from oocsd.readers.database import Database
from oocsd.readers.table import Table
from oocsd.readers.text.patterns import MISSING_WORDS, could_be_typed, shape_of
from oocsd.sql import quoted

CELL = "{}"  # stands for a cell's text in all SQL of this package
SHAPE = f"translate(left({CELL}, 60), '012345678', '999999999')"

_IS_FILLED = f"lower({CELL}) NOT IN ({', '.join(map(quoted, sorted(MISSING_WORDS)))})"
_MOST_SHAPES = 3000  # numbers and dates have far fewer, and prose has no end of them
_SAMPLE_ROWS = 5000  # enough to tell prose from numbers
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


def values_of(shapes: Iterable[CellShape]) -> int:
    return sum(shape.values for shape in shapes)


@dataclass(frozen=True)
class Cells:
    """One column's cells in the files of `table`."""

    database: Database
    table: Table
    name: str

    @cached_property
    def sample(self) -> list[CellShape]:
        return self._shapes(self.table.rows // _SAMPLE_ROWS, is_grouped=True)

    @cached_property
    def shapes(self) -> list[CellShape]:
        """The commonest, without the words for "missing"."""
        if self.table.rows // _SAMPLE_ROWS <= 1:
            return self.sample
        # A shape takes long to make, so where values repeat, each gets only one.
        return self._shapes(1, is_grouped=values_of(self.sample) < _SAMPLE_ROWS / 2)

    @cached_property
    def rows(self) -> int:
        """Those that are not missing."""
        is_complete = len(self.shapes) < _MOST_SHAPES - len(MISSING_WORDS)
        return rows_of(self.shapes) if is_complete else self.count("1", _IS_FILLED)

    def matching(self, test: Callable[[str], object]) -> list[CellShape]:
        return [shape for shape in self.shapes if test(shape.plain)]

    def is_plainly_labels(self) -> bool:
        """Whether an even sample leaves no doubt, which saves a pass."""
        typed = [shape for shape in self.sample if could_be_typed(shape.text)]
        is_few = 10 * rows_of(typed) < rows_of(self.sample) and len(self.sample) > len(typed) + 3
        return rows_of(self.sample) >= 100 and (not typed or is_few)

    def select(self, figures: str, test: str = "true") -> list[tuple]:
        figures, test = (sql.replace(CELL, self.table.cell(self.name)) for sql in (figures, test))
        return self.database.run(f"SELECT {figures} FROM {self.table.scan} WHERE {test}")

    def count(self, expression: str, test: str = "true") -> int:
        return self.select(f"count({expression})", test)[0][0]

    def examples(self, test: str) -> list[str]:
        found = self.select(f"DISTINCT {CELL}", f"{_IS_FILLED} AND ({test}) ORDER BY 1 LIMIT 6")
        return [example for (example,) in found]

    def blanks(self) -> tuple[str, ...]:
        """Its words for "missing", as they are spelled."""
        return tuple(sorted(word for (word,) in self.select(f"DISTINCT {CELL}", f"NOT {_IS_FILLED}")))

    def _shapes(self, one_in: int, is_grouped: bool) -> list[CellShape]:
        cells = f"FROM {self.table.select([self.name], one_in)} AS cells(cell) WHERE cell IS NOT NULL"
        values = (
            f"SELECT cell, count(*) AS n {cells} GROUP BY 1" if is_grouped else f"SELECT cell, 1 AS n {cells}"
        )
        found = self.database.run(f"""
            SELECT {SHAPE.format("min(left(cell, 200))")}, regexp_matches(cell, '^[-+\u2212($€£]*0') AS has_zero,
                sum(n), count(*), min(left(cell, 200))
            FROM (SELECT *, regexp_full_match(cell, '{_USUAL_CELL}') AS is_usual FROM ({values}))
            GROUP BY has_zero, if(is_usual, {_USUAL_KEY}, NULL), if(is_usual, NULL, {SHAPE.format("cell")})
            ORDER BY 3 DESC, 1, 2 LIMIT {_MOST_SHAPES}
        """)
        shapes = (CellShape(text.replace("9", "0", has_zero), *rest) for text, has_zero, *rest in found)
        return [shape for shape in shapes if shape.example.lower() not in MISSING_WORDS]
