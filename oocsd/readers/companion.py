"""Checking the column that goes with a target: its counts, trials, weights or denominators."""

from oocsd.column_types import NUMBER_KINDS
from oocsd.errors import DataError
from oocsd.option_spec import flag
from oocsd.options import MAX_RATIO_CELL, MAX_ROWS, TARGET_OPTIONS
from oocsd.readers.database import Database, explained
from oocsd.readers.view import View

_ADVICE = {"text": "; --numeric reads text as numbers", "duration": "; epoch(COL) / 3600 gives its hours"}


def check_companion(database: Database, view: View, is_whole_table: bool) -> None:
    assert view.companion is not None and view.option is not None
    subject, cell = f"{flag(view.option)} {view.companion.name!r}", f"{view.companion.sql}::DOUBLE"
    if view.companion.kind not in NUMBER_KINDS:
        advice = _ADVICE.get(view.companion.kind, "")
        raise DataError(f"{subject} must hold numbers, but is {view.companion.kind}{advice}")
    faults = {
        "missing": f"{cell} IS NULL OR isnan({cell})",
        "too large": f"abs({cell}) > {MAX_RATIO_CELL}",
    }
    is_signed = TARGET_OPTIONS[view.option].may_be_negative
    if not is_signed:
        faults["negative"] = f"{cell} < 0"
    if view.is_grouped:
        faults["not a whole number"] = f"{cell} <> floor({cell})"
    counts = ", ".join(f"count(*) FILTER ({test})" for test in faults.values())
    with explained(f"cannot read {subject}"):
        [(total, *found)] = database.run(f"SELECT sum({cell}), {counts} {view.rows(with_empty=True)}")
    for fault, rows in zip(faults, found):
        if rows:
            advice = (
                "--weight takes fractions"
                if "whole" in fault
                else "mend them, or leave them out with --where"
            )
            raise DataError(f"{subject} is {fault} in {rows:,} of the rows; {advice}")
    if total == 0 and is_whole_table and not is_signed:
        raise DataError(f"{subject} is 0 in every row")
    if view.is_grouped and (total or 0) > MAX_ROWS:
        raise DataError(f"{subject} stands for more rows than the limit of {MAX_ROWS:,}")
