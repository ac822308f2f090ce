"""Workbooks. A sheet is written out as a CSV, whose titles, totals and types are then found as in any other."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from typing import Any

from oocsd.errors import DataError
from oocsd.options import Reading
from oocsd.readers.database import Database
from oocsd.readers.delimited import stage_delimited
from oocsd.readers.reader import Reader, Source, Staged, chosen_table
from oocsd.readers.remote import size_of
from oocsd.readers.staging import as_csv

_UNPACKED = 14  # a sheet is held whole, in about so many times the bytes of its file


def _stage(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    with _workbook(database, source) as book:
        names = book.sheet_names if reading.table is not None else _filled_sheets(book)
        sheet = book.get_sheet_by_name(chosen_table(names, reading.table, source, "sheet"))
        mark = "," if reading.decimal == "comma" else "."
        rows = ([_as_text(cell, mark) for cell in row] for row in _rows(sheet))
        with as_csv(database, rows) as copy:
            del sheet
            return stage_delimited(
                database, source, replace(reading, delimiter=",", encoding=None), target, copy
            )


def _rows(sheet: Any) -> Iterator[list[Any]]:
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
    except CalamineError:  # it knows them only for .xlsx and .xls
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


def _filled_sheets(book: Any) -> list[str]:
    """Of those that the user sees. A lone one is not loaded twice."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
    return names if len(names) == 1 else [name for name in names if book.get_sheet_by_name(name).end]


def _as_text(cell: Any, decimal_mark: str) -> str:
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        text = str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else repr(cell)
        could_be_thousands = bool(re.fullmatch(r"-?\d+\.\d{3}", text))
        return text.replace(".", decimal_mark) + "0" * could_be_thousands
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell.total_seconds()), 60)
        clock = f"{int(minutes // 60)}:{int(minutes % 60):02}:{seconds:06.3f}".removesuffix(".000")
        return "-" * (cell.days < 0) + clock
    return str(cell)


READER = Reader(
    "Excel",
    _stage,
    cells="text",
    named_suffixes=(".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    options=("table", "no_header", "skip_rows", "header_rows", "skip_footer"),
    tables=_tables,
)
