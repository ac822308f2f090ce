"""What becomes of the cells in a column of numbers or dates that are neither."""

from dataclasses import replace

from oocsd.notes import Note
from oocsd.readers.doubts import Doubt
from oocsd.readers.keys import is_named_as_key
from oocsd.readers.text.column import Labels, Parsed, TextColumn
from oocsd.text import counted, listing


def judge_words(
    column: TextColumn, kind: str, parsed: Parsed, words: int, examples: list[str]
) -> Parsed | Labels:
    """`parsed` leaves so many `words` unread. `>1000` and `trace` say something, so none is dropped unasked."""
    name, earlier, cells = column.name, column.earlier, counted(words, "cell")
    if not words:
        return _with_words(column, parsed) if earlier and earlier.has_words else parsed
    if not column.is_used:
        return Labels()
    is_mostly_words = 2 * words >= column.cells.rows
    if column.is_numeric or (earlier and earlier.retyped and not is_mostly_words):
        statement = f"{name!r} holds {kind}, except in {cells} read as missing"
        return replace(parsed, notes=(Note.of(statement, listing(examples)),))
    # In a short scale such as 1, 2, 5+, thresholds would leave out its very top.
    is_scale = column.has_few_values and (column.needs_one_type or any(map(str.isdigit, "".join(examples))))
    is_key = not column.needs_one_type and is_named_as_key(name, surely=False)
    if not earlier and (is_key or is_scale):
        statement = f"{name!r} is read as labels, since not all of its cells are {kind}"
        return Labels((Note.of(statement, listing(examples)),))
    if column.needs_one_type or (earlier and not earlier.has_words and is_mostly_words):
        options = " --numeric reads them all as missing, and" * (kind == "numbers")
        raise Doubt(
            f"column {name!r} {'held' if earlier else 'holds'} {kind}, but {cells} of {column.cells.rows:,} "
            f"{'is' if words == 1 else 'are'} not: {listing(examples, 3)}",
            "mend them, or name each with --missing if it means that there is no value"
            + ("" if earlier else f";{options} --categorical reads the column as labels"),
        )
    statement = f"{name!r} holds {kind}, and words in {cells}"
    note = Note.of(statement, listing(examples), "A condition with > or <= leaves those cells out.")
    return replace(_with_words(column, parsed), notes=(note,))


def judge_unread(column: TextColumn, kind: str, parsed: Parsed) -> Parsed | Labels:
    """As `judge_words`, for the cells that its SQL leaves NULL."""
    value = column.in_one(parsed.forms)
    words = column.cells.rows - column.cells.count(value)
    examples = column.cells.examples(f"{value} IS NULL") if words else []
    return judge_words(column, kind, replace(parsed, is_iso=parsed.is_iso and not words), words, examples)


def _with_words(column: TextColumn, parsed: Parsed) -> Parsed:
    return replace(parsed, spelling=replace(parsed.spelling, has_words=True, blanks=column.cells.blanks()))
