"""What a user should know of how the columns were taken."""

import shlex
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from oocsd.columns.labels import label_key
from oocsd.columns.types import NUMBER_KINDS
from oocsd.encoding.plans import FREE_TEXT, NESTED, Skipped
from oocsd.notes import Note
from oocsd.readers.database import Database
from oocsd.readers.table import Table
from oocsd.readers.tags import are_prose, first_cells, pieces_of
from oocsd.text import folded, listing, words_of
from oocsd.tree.schema import Column

_MOST_LABELS = 300  # of a column; its commonest show whether they are made of tags


def case_notes(columns: Iterable[Column]) -> list[str]:
    notes: list[str] = []
    for column in (one for one in columns if not one.split):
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


def tag_notes(
    database: Database,
    table: Table,
    columns: Sequence[Column],
    skipped: Sequence[Skipped],
    declared: Collection[str],
) -> list[str]:
    """How text was split, and which other text could be. Of the `declared` columns, the user has said what they are."""
    notes = [
        f"{one.name!r} is split {'into words' if one.split == 'words' else 'at commas, semicolons and bars'}."
        for one in columns
        if one.split and one.split != "list"
    ]
    kept = (one for one in columns if one.name not in declared and not one.split)
    texts = {one.name: one.labels[:_MOST_LABELS] for one in kept if one.kind == "text"}
    texts |= {
        one.name: tuple(set(first_cells(database, table, one.name)))
        for one in skipped
        if table.fields[one.name].kind == "text"
    }
    prose = {one.name for one in skipped if one.reason == FREE_TEXT} | {
        one.name for one in columns if one.largest_other
    }
    for name, own in texts.items():
        if (
            what := "tag" if _share_pieces(own) else "word" if name in prose and are_prose(own) else ""
        ) != "":
            notes.append(f"To find single {what}s in {name!r}, split it with --tags {shlex.quote(name)}.")
    return notes


def _share_pieces(labels: Sequence[str]) -> bool:
    """A piece of `Austin, TX` keeps to its place, and a tag comes early in one cell and later in another."""
    labels = [label.replace("' '", ",") for label in labels]  # numpy writes a list without commas
    placed = [pair for label in labels for pair in enumerate(pieces_of(label))]
    places = Counter(piece for _, piece in set(placed))
    moves = [places[piece] > 1 for place, piece in placed if place]
    return 3 * sum(moves) > max(len(moves), len(labels) / 2) and not are_prose(labels)


def skip_notes(skipped: Sequence[Skipped]) -> list[str]:
    return [
        f"Skipped {listing((skip.name for skip in skipped if skip.reason == reason), 20)} as {reason}."
        + " To use such a column, name it with --categorical or --numeric." * (reason != NESTED)
        for reason in dict.fromkeys(skip.reason for skip in skipped)
    ]
