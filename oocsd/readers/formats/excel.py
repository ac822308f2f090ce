"""Workbooks: opening one, and choosing its sheet."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

from oocsd.errors import DataError
from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.formats.formulas import formulas_without_results
from oocsd.readers.formats.reader import Reader, Source, Staged, chosen_table
from oocsd.readers.formats.sheets import Cells, layout_of, stage_sheet
from oocsd.readers.layout.top import EDGE_LINES
from oocsd.readers.remote import size_of
from oocsd.text import counted, folded, is_named_in, listing

_UNPACKED = 14  # a sheet is held whole, in about so many times the bytes of its file


def _stage(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    with _workbook(database, source) as book:
        name, notes = _chosen_sheet(book, source, reading, target)
        sheet = _sheet(book, name)
        rows, first_column = list(_rows(sheet)), sheet.start[1] if sheet.start else 0
        del sheet
    with source.path.open("rb") as file:
        unsaved = formulas_without_results(file, name)
    try:
        layout = layout_of(rows, reading, target)
    except DataError as error:
        raise DataError(f"cannot read {source.path}: {error}") from error
    if blank := {own: unsaved[n] for n, own in enumerate(layout.names, first_column) if unsaved[n]}:
        cause = f"{counted(sum(blank.values()), 'formula')} in {listing(blank)} had no saved result"
        advice = "To have them worked out, open the workbook in a spreadsheet and save it."
        if any(is_named_in(target or "", own) for own in blank):
            raise DataError(f"cannot read the target in {source.path}: {cause}. {advice}")
        notes.append(f"{cause}, and those cells are missing. {advice}")
    staged = stage_sheet(database, source, rows, layout, reading)
    return replace(staged, notes=(*notes, *staged.notes))


def _chosen_sheet(book: Any, source: Source, reading: Reading, target: str | None) -> tuple[str, list[str]]:
    """With a note, if the target chose it."""
    if reading.table is not None:
        return chosen_table(book.sheet_names, reading.table, source, "sheet"), []
    if len(names := _shown_sheets(book)) > 1:
        columns = {name: own for name in names if (own := _columns_of(_sheet(book, name), reading))}
        names = list(columns)
        fitting = [name for name in names if folded(target or "") in map(folded, columns[name])]
        if len(fitting) == 1 < len(names):
            return fitting[0], [f"Read the sheet {fitting[0]!r}, the only one with the column {target!r}."]
    return chosen_table(names, None, source, "sheet"), []


def _columns_of(sheet: Any, reading: Reading) -> list[str]:
    try:
        return layout_of(
            list(islice(_rows(sheet), EDGE_LINES + (reading.skip_rows or 0))), reading, None
        ).names
    except DataError:  # it is empty
        return []


def _sheet(book: Any, name: str) -> Any:
    from python_calamine import MergedCellsNotSupported

    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:  # as in .ods
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: Any) -> Iterator[Cells]:
    """From its first row and its first used column. A cell that is merged down stands in each of its rows."""
    if not sheet.end:
        return
    below = defaultdict[int, list[int]](list)
    for (top, left), (bottom, _) in _merged_ranges(sheet):
        for number in (
            range(top + 1, min(bottom, sheet.end[0]) + 1) if sheet.start[1] <= left <= sheet.end[1] else ()
        ):
            below[number].append(left - sheet.start[1])
    above: list[Any] = []
    for number, whole in enumerate(sheet.iter_rows()):
        row = whole[sheet.start[1] - sheet.end[1] - 1 :]
        for place in below.pop(number, ()):
            row[place] = above[place]
        yield (above := row)


def _merged_ranges(sheet: Any) -> list:
    from python_calamine import CalamineError

    try:
        return sheet.merged_cell_ranges or []
    except CalamineError:  # they were not loaded
        return []


def _tables(database: Database, source: Source) -> list[str]:
    with _workbook(database, source) as book:
        return list(book.sheet_names)


@contextmanager
def _workbook(database: Database, source: Source) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    database.engine.budget.require(_UNPACKED * size_of(source.path), "for this workbook")
    try:
        with source.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            yield book
    except CalamineError as error:
        if isinstance(error, PasswordError) or _is_encrypted(source):
            raise DataError(
                f"cannot read {source.path}: it has a password; save a copy without one"
            ) from error
        raise DataError(f"cannot read {source.path}: it is damaged, or no workbook ({error})") from error


def _is_encrypted(source: Source) -> bool:
    """Such a workbook is wrapped in a container that calamine takes for a damaged file of the older format."""
    with source.path.open("rb") as file:
        return "EncryptedPackage".encode("utf-16-le") in file.read()


def _shown_sheets(book: Any) -> list[str]:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    return [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]


READER = Reader(
    "Excel",
    _stage,
    cells="text",
    named_suffixes=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    options=("table", "no_header", "skip_rows", "header_rows", "skip_footer"),
    tables=_tables,
)
