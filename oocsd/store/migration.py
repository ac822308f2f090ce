"""Bringing the stores of earlier formats up to date, in memory. Format 1 becomes a store of one target."""

import re

import numpy as np

from oocsd.results.migration import Document, upgrade_types
from oocsd_storage import ShardBlock, pack, unpack

# Format 1 wrote cells and paths into its notes. Each match runs from the first of them to the note's end.
_DETAILS = re.compile(
    r"(?<=other file) in .*|(?<=other files) in .*|(?<=labels) because of .*"
    r"|(?<=the table): .*|(?<=the others): .*|(?<=read as missing): .*|(?<=kept apart): .*",
    re.DOTALL,
)


class OldHeader(ShardBlock):
    """Format 1's header table. It reads as a tree without shared levels, whose runs count each leaf 2^power times."""

    name = "format 1 header"  # in the manifest

    def read(self) -> memoryview:
        old = unpack(super().read())
        return memoryview(
            pack({"runs": old["runs"], "widths": np.diff(old["first_plane"]), "planes": old["planes"]})
        )


def upgrade_manifest(saved: Document) -> Document:
    schema = saved["schema"] | {"types": upgrade_types(saved["schema"]["types"], saved["format"])}
    if saved["format"] > 1:
        return saved | {"schema": schema}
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
    names = {
        "header": OldHeader.name,
        "tree": "format 1 tree",
        "stats": "format 1 rows" if classes else "stats",
    }
    segments = [
        one | {"blocks": {names[name]: block for name, block in one["blocks"].items()}}
        for one in saved["segments"]
    ]
    return saved | {
        "schema": schema | {"notes": notes},
        "segments": segments,
    }
