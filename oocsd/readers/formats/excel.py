"""Workbooks: opening one, and choosing its sheet."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from oocsd.errors import DataError
from oocsd.readers.doubts import Unreadable
from oocsd.readers.formats.reader import Reader, ReadRequest, Staged
from oocsd.readers.formats.sheets import SheetRow, layout_of, stage_sheet
from oocsd.readers.formats.xlsx_parts import formulas_without_results, largest_part
from oocsd.readers.remote import size_of
from oocsd.text import counted, folded, is_named_in, listing

# A sheet is held whole, in about so many times its unpacked bytes, and never in less than so many times its file's.
_TIMES_UNPACKED = 3
_TIMES_FILE = 14


def _stage(request: ReadRequest) -> Staged:
    with _workbook(request) as book:
        name, notes = _chosen_sheet(book, request)
        first_column, cells = _sheet(book, name)
        rows = list(cells)
    with request.path.open("rb") as file:
        unsaved = formulas_without_results(file, name)
    layout = layout_of(rows, request.reading, request.target)
    if blank := {own: unsaved[n] for n, own in enumerate(layout.names, first_column) if unsaved[n]}:
        cause = f"{counted(sum(blank.values()), 'formula')} in {listing(blank)} had no saved result"
        advice = "To have them worked out, open the workbook in a spreadsheet and save it."
        if any(is_named_in(request.target or "", own) for own in blank):
            raise DataError(f"cannot read the target in {request.path}: {cause}. {advice}")
        notes.append(f"{cause}, and those cells are missing. {advice}")
    staged = stage_sheet(request, rows, layout)
    return replace(staged, notes=(*notes, *staged.notes))


def _chosen_sheet(book: Any, request: ReadRequest) -> tuple[str, list[str]]:
    """With a note, if the target chose it."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    shown, target = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible), request.target
    if request.reading.table is not None:
        return request.chosen_table(book.sheet_names, "sheet"), []
    if len(names := [one.name for one in book.sheets_metadata if (one.typ, one.visible) == shown]) > 1:
        columns = {}
        for name in names:
            with suppress(Unreadable):  # it is empty
                columns[name] = layout_of(_sheet(book, name)[1], request.reading, None).names
        names = list(columns)
        fitting = [name for name in names if folded(target or "") in map(folded, columns[name])]
        if len(fitting) == 1 < len(names):
            return fitting[0], [f"Read the sheet {fitting[0]!r}, the only one with the column {target!r}."]
    return request.chosen_table(names, "sheet"), []


def _sheet(book: Any, name: str) -> tuple[int, Iterator[SheetRow]]:
    """The place of its first used column, and its rows."""
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # as in .ods
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    return sheet.start[1] if sheet.start else 0, _rows(sheet, merged)


def _rows(sheet: Any, merged: list) -> Iterator[SheetRow]:
    """From its first row and its first used column. A cell that is merged down stands in each of its rows."""
    if not sheet.end:
        return
    (_, first_column), (last_row, last_column) = sheet.start, sheet.end
    below = defaultdict[int, list[int]](list)
    for (top, left), (bottom, _) in merged:
        for number in (
            range(top + 1, min(bottom, last_row) + 1) if first_column <= left <= last_column else ()
        ):
            below[number].append(left - first_column)
    above: list[Any] = []
    for number, whole in enumerate(sheet.iter_rows()):
        row = whole[first_column - last_column - 1 :]
        for place in below.pop(number, ()):
            row[place] = above[place]
        yield (above := row)


def _tables(request: ReadRequest) -> list[str]:
    with _workbook(request) as book:
        return list(book.sheet_names)


@contextmanager
def _workbook(request: ReadRequest) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    with request.path.open("rb") as file:
        need = max(_TIMES_UNPACKED * largest_part(file), _TIMES_FILE * size_of(request.path))
        request.database.engine.budget.require(need, "for this workbook")
        file.seek(0)
        try:
            with CalamineWorkbook.from_filelike(file) as book:
                yield book
        except CalamineError as error:
            # An encrypted workbook is wrapped in what calamine takes for a damaged file of the older format.
            file.seek(0)
            if isinstance(error, PasswordError) or "EncryptedPackage".encode("utf-16-le") in file.read():
                raise Unreadable("it has a password; save a copy without one") from error
            raise Unreadable(f"it is damaged, or no workbook ({error})") from error


READER = Reader(
    "Excel",
    _stage,
    cells="text",
    named_suffixes=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    options=("table", "no_header", "skip_rows", "header_rows", "skip_footer"),
    tables=_tables,
)
