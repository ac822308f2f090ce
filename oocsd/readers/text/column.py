"""A column of text that is to be typed, and the verdicts on it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from oocsd.columns.types import NUMBER_KINDS, Spelling, unless_among
from oocsd.options.groups import Reading
from oocsd.readers.roles import Role
from oocsd.readers.table import Field, by_file, kind_of
from oocsd.readers.text.cells import CELL, Cells, CellShape, rows_of, values_of

FEW_VALUES = 20  # so many can be classes or the steps of a scale


@dataclass(frozen=True)
class Dialect:
    """A column's cells in files that are written alike."""

    cells: Cells
    shown: frozenset[str]  # the decimal marks and date orders that any of their columns show

    @property
    def delimiter(self) -> str:
        return self.cells.table.files[0].delimiter


@dataclass(frozen=True)
class TextColumn(Role):
    cells: Cells
    dialects: Sequence[Dialect]
    reading: Reading

    @property
    def name(self) -> str:
        return self.cells.name

    @property
    def has_few_values(self) -> bool:
        return values_of(self.cells.shapes) <= FEW_VALUES

    def is_meant_as(self, shapes: Sequence[CellShape]) -> bool:
        """Whether most cells have these shapes. Many values among a target's words are no classes either."""
        is_many = self.needs_one_type and values_of(shapes) > FEW_VALUES
        return 2 * rows_of(shapes) > self.cells.rows or is_many

    def style(
        self, dialect: Dialect, styles: Collection[str], own: Collection[str], asked: str | None
    ) -> str | None:
        """One of `styles`, by the best evidence: its `own` cells, an option, other columns, the earlier data."""
        if len(own) == 1:
            return next(iter(own))
        if asked or own:
            return asked
        if len(shown := dialect.shown.intersection(styles)) == 1:
            return next(iter(shown))
        earlier = self.earlier
        is_alike = earlier and earlier.style in styles and earlier.delimiter in (None, dialect.delimiter)
        return earlier.style if earlier and is_alike else None

    def in_one(self, forms: Sequence[str]) -> str:
        """SQL for all files, from that for each dialect."""
        own = {file.path: sql for one, sql in zip(self.dialects, forms) for file in one.cells.table.files}
        return by_file([own[file.path] for file in self.cells.table.files])


@dataclass(frozen=True)
class Labels:
    """The verdict that a column stays as it is typed."""

    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Parsed:
    """The verdict that a column has this type."""

    type: str
    forms: Sequence[str]  # SQL on `CELL`, for each dialect
    styles: Sequence[str | None]  # the decimal mark, date order or clock of each, where it mattered
    spelling: Spelling = Spelling()
    notes: tuple[str, ...] = ()
    is_iso: bool = False  # its cells are all dates that a plain cast reads

    def field(self, column: TextColumn) -> Field:
        stored, text = column.cells.table.fields[column.name], column.cells.table.cell(column.name)
        first, *others = (form.replace(CELL, text) for form in self.forms)
        files = {
            file.path: sql for one, sql in zip(column.dialects[1:], others) for file in one.cells.table.files
        }
        spelling = replace(
            self.spelling, missing=stored.spelling.missing, path=stored.spelling.path, parser=self._parser()
        )
        for dialect, style in zip(column.dialects, self.styles):
            if style:  # the last files are the likeliest to be like the next
                spelling = replace(spelling, style=style, delimiter=dialect.delimiter)
        words = unless_among(text, spelling.blanks) if spelling.has_words else None
        return replace(
            stored, type=self.type, sql=first, sql_by_file=files, spelling=spelling, text_sql=words
        )

    def _parser(self) -> str:
        """For the user's own query, in which DuckDB may have left the column as text or typed it already."""
        text = f"trim({CELL}::VARCHAR)"  # DuckDB would push a bare try_cast into its reader, which fails on a blank
        parsed, cast = self.forms[-1].replace(CELL, text), f"try_cast({text} AS {self.type})"
        if kind_of(self.type) in NUMBER_KINDS:
            return parsed
        return cast if self.is_iso else f"if(typeof({CELL}) = 'VARCHAR', {parsed}, {cast})"
