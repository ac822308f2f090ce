"""Bringing the stores and saved results of earlier formats up to date, in memory."""

import re
from typing import Any

from oocsd.column_types import DATE_KINDS, NUMBER_KINDS, UNKNOWN

Document = dict[str, Any]

# Format 1 wrote cells and paths into its notes. Each match runs from the first of them to the note's end.
_DETAILS = re.compile(
    r"(?<=other file) in .*|(?<=other files) in .*|(?<=labels) because of .*"
    r"|(?<=the table): .*|(?<=the others): .*|(?<=read as missing): .*|(?<=kept apart): .*",
    re.DOTALL,
)


def upgrade_manifest(saved: Document) -> Document:
    if saved["format"] > 1:
        return saved
    schema = saved["schema"]
    notes = [_DETAILS.sub(".", note) for note in schema["notes"] if not note.startswith("The target reaches")]
    name, kind, classes, centre, unit = map(
        schema["target"].get, ("name", "kind", "classes", "centre", "unit")
    )
    target = (
        {"type": "classes", "classes": classes}
        if classes
        else {"type": "mean", "centre": centre, "unit": unit}
    )
    schema = schema | {"target": {"name": name, "kind": kind, **target}}
    return saved | {"schema": schema | {"types": _with_unknowns(schema["types"]), "notes": notes}}


def upgrade_result(saved: Document) -> Document:
    if saved["format"] > 1:
        return saved
    is_whole_search = "search" in saved and "holdout_rows" not in saved
    searched = saved["hypotheses"] if is_whole_search else None
    return saved | {"columns": _with_unknowns(saved["columns"]), "searched": searched}


def _with_unknowns(types: dict[str, Document]) -> dict[str, Document]:
    return {
        name: type
        | {"delimiter": UNKNOWN, "unit": UNKNOWN if type["kind"] in NUMBER_KINDS else None}
        | {"short_years": "near" if type["kind"] in DATE_KINDS else None}
        for name, type in types.items()
    }
