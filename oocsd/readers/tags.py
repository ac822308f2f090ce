"""Which columns hold tags, and how their text is split."""

import re
from collections.abc import Mapping, Sequence

from oocsd.columns.tags import SEPARATORS
from oocsd.errors import UsageError, find_name
from oocsd.readers.database import Database, explained
from oocsd.readers.roles import Role
from oocsd.readers.table import Table, kind_of

_FIRST_CELLS, _FIRST_LETTERS = 2000, 300  # enough to tell tags from prose
_WORDS_OF_PROSE = 3  # between separators, on average. A tag has fewer


def with_tags(database: Database, table: Table, roles: Mapping[str, Role], named: Sequence[str]) -> Table:
    """`named` are those of --tags. New data is split as the earlier data was."""
    named, fields = [find_name(name, table.fields, hint=" (for --tags)") for name in named], {}
    for name, role in roles.items():
        field, split = table.fields[name], role.earlier and role.earlier.split
        if field.type.endswith("[]") and kind_of(field.type[:-2]) in ("text", "integer"):
            split = "list"
        elif split:
            split = "separators" if split == "list" else split
        elif name in named:
            if field.kind != "text":
                raise UsageError(f"--tags splits text, but {name!r} is {field.type[:40]}")
            split = "words" if are_prose(first_cells(database, table, name)) else "separators"
        fields[name] = field.respelled(split=split) if split else field
    return table.with_fields(fields)


def first_cells(database: Database, table: Table, name: str) -> list[str]:
    cell = f"left(({table.cell(name)})::VARCHAR, {_FIRST_LETTERS})"
    with explained(f"cannot read column {name!r}", "leave it out with --exclude"):
        found = database.run(f"SELECT {cell} FROM {table.scan} WHERE {cell} <> '' LIMIT {_FIRST_CELLS}")
    return [text for (text,) in found]


def pieces_of(text: str) -> list[str]:
    return [piece for one in re.split(f"[{SEPARATORS}]", text) if (piece := one.strip(" \"'[]{}"))]


def are_prose(texts: Sequence[str]) -> bool:
    """What stands between their separators is long, or it is mostly spaces that part them."""
    cells = [[len(piece.split()) for piece in pieces_of(text)] for text in texts]
    phrases = sum(len(one) == 1 < one[0] for one in cells)
    is_long = sum(map(sum, cells)) >= _WORDS_OF_PROSE * sum(map(len, cells)) > 0
    return is_long or phrases > 2 * sum(len(one) > 1 for one in cells)
