"""Looking through one column to decide its codes."""

from dataclasses import replace

from oocsd.columns.cycles import CYCLES
from oocsd.encoding.labels import count_labels, most_to_count, with_labels
from oocsd.encoding.ordered import with_cuts
from oocsd.encoding.plans import FREE_TEXT, IDENTIFIER, LEAST_IDENTIFIER_VALUES, ColumnPlan, Skipped
from oocsd.encoding.tags import with_commonest_tags
from oocsd.options.groups import MAX_ROWS
from oocsd.readers.database import Database, explained
from oocsd.readers.keys import is_named_as_key
from oocsd.readers.view import View
from oocsd.sql import identifier
from oocsd.stats.sketch import Sketch
from oocsd.tree.schema import LEAST_ROWS_OF_WORD, MOST_FINE_CODES, Column

_FREE_TEXT_LENGTH = 50  # letters. Labels are shorter
_FREE_TEXT_WORDS = "% % %"  # a phrase of three words or more
_FIRST_ROWS = 100_000  # about one row group, so that a look at them is quick
_LONG_ROWS = 1_000_000  # from here on, grouping all values takes longer than a second scan


def profile_column(
    database: Database, view: View, plan: ColumnPlan, sketch: Sketch | None = None
) -> Column | Skipped:
    """`sketch` is that of an ordered column, if it has been made."""
    name = plan.column.name
    with explained(f"cannot read column {name!r}", "leave it out with --exclude"):
        if split := view.table.fields[name].spelling.split:
            return with_commonest_tags(database, view, plan, split)
        if not plan.bins:
            return _with_labels(database, view, plan)
        if plan.may_skip and (reason := _reason_to_skip(database, view, plan)):
            return Skipped(name, reason)
        column = with_cuts(database, view, plan, sketch)
        return _with_words(database, view, column, plan) if view.table.fields[name].text_sql else column


def _with_labels(database: Database, view: View, plan: ColumnPlan) -> Column | Skipped:
    column, cell, rows = plan.column, identifier(plan.column.name), view.rows([plan.column.name])
    is_bulky = view.table.fields[column.name].is_bulky
    if plan.may_skip and is_bulky and (reason := _reason_to_skip(database, view, plan)):
        return Skipped(column.name, reason)
    max_values = len(CYCLES[column.cycle]) if column.cycle else plan.max_values  # a stretch needs them all
    most = most_to_count(column, max_values)
    is_key = plan.may_skip and is_named_as_key(column.name, surely=True) and column.kind != "text"
    first_values = f"SELECT count(DISTINCT cell) FROM (SELECT {cell} AS cell {rows} LIMIT {_FIRST_ROWS})"
    if is_key and database.run(first_values)[0][0] >= most:  # that spares grouping all of them
        return Skipped(column.name, IDENTIFIER)
    found = count_labels(database, view, column, max_values)
    if is_key and len(found) == most:
        return Skipped(column.name, IDENTIFIER)
    could_skip = plan.may_skip and not is_bulky and len(found) >= min(LEAST_IDENTIFIER_VALUES, most)
    hardly_repeats = could_skip and max(found.values()) <= max(5, plan.rows // 1000)
    if hardly_repeats and (reason := _reason_to_skip(database, view, plan)):
        return Skipped(column.name, reason)
    return with_labels(database, view, column, found, max_values)


def _with_words(database: Database, view: View, column: Column, plan: ColumnPlan) -> Column:
    """Words take half of the codes that are left, as later cuts need some too."""
    column = replace(column, has_words=True)
    room = ((MOST_FINE_CODES >> column.fine_bits) - column.codes) // 2
    max_values = min(plan.max_values, len(column.labels) + room)
    found = count_labels(database, view, column, max_values)
    can_move_codes = plan.is_tuned or not plan.stored_rows
    return with_labels(
        database, view, column, found, max_values, LEAST_ROWS_OF_WORD if can_move_codes else MAX_ROWS
    )


def _reason_to_skip(database: Database, view: View, plan: ColumnPlan) -> str | None:
    """An even sample tells free text, but not an identifier: a key that repeats seldom does so in a sample."""
    name, cell = plan.column.name, identifier(plan.column.name)

    def figures(parts: int = 1, one_in: int = 1, is_prose: str = "true") -> tuple:
        """Of the values whose hashes are in one of so many parts. The values could be too long to hold."""
        groups = (
            f"SELECT {view.size_sql} AS n, bool_or({is_prose}) AS is_prose {view.rows([name], one_in=one_in)} "
            f"AND {cell} IS NOT NULL AND hash({cell}) % {parts} = 0 GROUP BY hash({cell})"
        )
        return database.run(f"SELECT count(*), sum(n), max(n), count_if(is_prose) FROM ({groups})")[0]

    def hardly_repeats(share: float, values: int, rows: int, top_rows: int, prose: int) -> bool:
        is_spread = values >= LEAST_IDENTIFIER_VALUES and top_rows <= max(5, rows // 1000)
        return is_spread and values > share * rows and 2 * prose > values

    is_prose = f"length({cell}::VARCHAR) >= {_FREE_TEXT_LENGTH}"
    if plan.rows > 2 * plan.max_values:  # fewer phrases may be names, and can each have a code
        is_prose += f" OR {cell}::VARCHAR LIKE '{_FREE_TEXT_WORDS}'"
    one_in = max(1, min(plan.rows, view.table.rows) // _FIRST_ROWS)
    sample = figures(one_in=one_in, is_prose=is_prose if plan.column.kind == "text" else "false")
    if hardly_repeats(0.5, *sample):
        return FREE_TEXT
    if not sample[0] or sample[0] < 0.8 * sample[1]:  # all rows repeat at least as often
        return None
    if view.table.rows >= _LONG_ROWS:  # a part of the values mostly shows that they repeat, by a wide margin
        values, rows, *_ = figures(parts=16)
        if _LONG_ROWS / 1000 < values < 0.8 * rows:
            return None
    return IDENTIFIER if hardly_repeats(0.9, *figures()) else None
