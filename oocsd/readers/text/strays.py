"""What becomes of the cells in a column of numbers or dates that are neither."""

from collections.abc import Sequence

from oocsd.notes import Note
from oocsd.readers.keys import is_named_as_key
from oocsd.readers.text.cells import FEW_VALUES, Ambiguous, Labels, TextColumn
from oocsd.readers.text.patterns import is_qualified_number, shape_of
from oocsd.text import counted, listing

MOST_STRAYS = 0.1  # the share of such a column that may be words


def judge_strays(column: TextColumn, kind: str, strays: int, examples: list[str]) -> Labels | tuple[str, ...]:
    """Either the column stays labels, or the strays are read as missing, with these notes.

    `>1000`, `trace` and `K` all say something of an amount, so no stray is dropped unasked.
    """
    if not strays:
        return ()
    name, earlier, share = column.name, column.earlier, strays / column.rows
    has_digits = any(character.isdigit() for example in examples for character in example)
    if not column.is_used:
        return Labels()
    if column.is_forced or (earlier and earlier.retyped and share < 0.5):
        statement = f"{name!r} holds {kind}, except in {counted(strays, 'cell')} read as missing"
        return (Note.of(statement, listing(examples), "--categorical keeps them as labels."),)
    are_codes = has_digits and not any(is_qualified_number(shape_of(example)) for example in examples)
    could_be_codes = (are_codes and share > MOST_STRAYS) or is_named_as_key(name, surely=False)
    if not earlier and (column.values <= FEW_VALUES or (could_be_codes and not column.is_target)):
        statement = f"{name!r} is read as labels, since not all of its cells are {kind}"
        return Labels((Note.of(statement, listing(examples)),) if share < 0.5 else ())
    remedies = "mend them, or name each with --missing if it means that there is no value"
    if not earlier:
        remedies += "; --numeric reads them all as missing, and" if kind == "numbers" else ";"
        remedies += " --categorical reads the column as labels"
    raise Ambiguous(
        f"column {name!r} {'held' if earlier else 'holds'} {kind}, but {counted(strays, 'cell')} of "
        f"{column.rows:,} {'is' if strays == 1 else 'are'} not: {listing(examples, 3)}; {remedies}"
    )


def judge_unread(column: TextColumn, kind: str, readings: Sequence[str]) -> Labels | tuple[str, ...]:
    """As `judge_strays`, for the cells that each dialect's SQL in `readings` leaves NULL."""
    cells = [dialect.cells for dialect in column.dialects]
    strays = column.rows - sum(one.count(sql) for one, sql in zip(cells, readings))
    examples = [
        text for one, sql in zip(cells, readings) if strays for text in one.examples(f"{sql} IS NULL")
    ]
    return judge_strays(column, kind, strays, examples)
