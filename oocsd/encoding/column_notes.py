"""What a user should know of how the columns were taken."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

from oocsd.columns.labels import label_key
from oocsd.columns.types import NUMBER_KINDS
from oocsd.encoding.plans import NESTED, Skipped
from oocsd.notes import Note
from oocsd.text import folded, listing, words_of
from oocsd.tree.schema import Column


def case_notes(columns: Iterable[Column]) -> list[str]:
    notes: list[str] = []
    for column in columns:
        names = {label_key(label): label for label in column.labels}
        if column.spellings:
            named = ((one, names.get(label_key(one), one)) for one in column.spellings)
            merged = [f"{one!r} as {name!r}" for one, name in named if one != name] or ["some rare ones"]
            statement = (
                f"{column.name!r} has labels that differ only in case or outer spaces, and are read as one"
            )
            more = f" and {len(merged) - 6:,} more" * (len(merged) > 6)
            notes.append(Note.of(statement, ", ".join(merged[:6]) + more, "--categorical keeps them apart."))
        spellings = defaultdict(list)
        for label in column.labels:
            spellings[unicodedata.normalize("NFKC", folded(label)).removesuffix(".")].append(label)
        if alike := [label for group in spellings.values() if len(group) > 1 for label in sorted(group)]:
            ways = "case, spaces, width or a full stop"
            statement = f"{column.name!r} has labels that differ only in {ways}, and are kept apart"
            notes.append(Note.of(statement, listing(alike)))
    return notes


def serial_notes(columns: Iterable[Column]) -> list[str]:
    """Spreadsheets count days from 1900, and show that count once a cell has lost its format."""
    return [
        f"{one.name!r} is read as numbers, though they may be a spreadsheet's dates. Dates would give weekdays."
        for one in columns
        if one.kind in NUMBER_KINDS
        and {"date", "day"} & set(words_of(one.name).split())
        and one.extent
        and 30_000 < one.extent[0] <= one.extent[1] < 60_000
    ]


def skip_notes(skipped: Sequence[Skipped]) -> list[str]:
    return [
        f"Skipped {listing((skip.name for skip in skipped if skip.reason == reason), 20)} as {reason}."
        + " To use such a column, name it with --categorical or --numeric." * (reason != NESTED)
        for reason in dict.fromkeys(skip.reason for skip in skipped)
    ]
