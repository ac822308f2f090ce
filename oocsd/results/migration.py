"""Bringing the stores and saved results of earlier formats up to date, in memory."""

import re
from typing import Any

import numpy as np

from oocsd.columns.types import DATE_KINDS, NUMBER_KINDS, UNKNOWN

Document = dict[str, Any]

OLD_HEADER = "format 1 header"  # the name of the block that stands in for a segment's levels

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
    # Only sums are read from `stats`. The header has all that the tree and the counts of classes hold.
    names = {"header": OLD_HEADER, "tree": "format 1 tree", "stats": "format 1 rows" if classes else "stats"}
    segments = [
        one | {"blocks": {names[name]: block for name, block in one["blocks"].items()}}
        for one in saved["segments"]
    ]
    return saved | {
        "schema": schema | {"types": _with_unknowns(schema["types"]), "notes": notes},
        "segments": segments,
    }


def upgrade_levels(header: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Format 1's header table is a tree without shared levels, whose runs count each leaf 2^power times."""
    return {"runs": header["runs"], "widths": np.diff(header["first_plane"]), "planes": header["planes"]}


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
