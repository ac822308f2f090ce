"""A band in words and as conditions."""

import numpy as np

from oocsd.columns.conditions import Condition, Value, day_after, in_order, shown
from oocsd.counting.codebook import Codebook
from oocsd.tree.schema import MISSING, OTHER, Column

Boxes = list[tuple[Condition, ...]]


def name_band(book: Codebook, cells: np.ndarray, has_rows: np.ndarray) -> tuple[str, Boxes]:
    """`cells` and `has_rows` each have a truth for every cell of the column's histogram."""
    column, own = book.column, np.flatnonzero(cells).tolist()
    if own == [MISSING]:
        return "missing", [(book.missing,)]
    if column.cuts is None:
        return _of_labels(book, cells, has_rows)
    first_bin = len(cells) - len(column.all_cuts) - 1
    bins = [cell - first_bin for cell in own if cell >= first_bin]
    ends = zip((one for one in bins if one - 1 not in bins), (one + 1 for one in bins if one + 1 not in bins))
    spans = [(low, high) for low, high in ends if has_rows[first_bin + low : first_bin + high].any()]
    words = [book.words[cell] for cell in own if cell in book.words]
    boxes = [book.between(*span) or (book.condition("is not missing"),) for span in spans]
    if spans:
        return span_text(book, spans[0][0], spans[-1][1]), boxes
    is_one_word = len(words) == 1 and own != [OTHER]
    return shown(words[0].value, "text") if is_one_word else "other text", [(one,) for one in words]


def span_text(book: Codebook, low: int, high: int) -> str:
    """For the fine bins from `low` up to `high`."""
    cuts, kind = book.column.all_cuts, book.column.kind

    def cut(place: int, step: int = 0) -> str:
        value = cuts[place]
        return shown(
            str(value)[:10] if day_after(value) else value + step if isinstance(value, int) else value, kind
        )

    if high == low + 1 and low in book.points:
        return shown(book.points[low], kind)
    if high > len(cuts):
        return f"over {cut(low - 1)}" if low else "any"
    return f"{cut(low - 1, step=kind == 'integer')} to {cut(high - 1)}" if low else f"up to {cut(high - 1)}"


def label_text(column: Column, value: Value) -> str:
    if column.tag_of:
        return "rows with it" if value else "rows without it"
    return shown(value, column.kind)


def others_text(column: Column) -> str:
    return "not missing" if column.split else "other values"


def _of_labels(book: Codebook, cells: np.ndarray, has_rows: np.ndarray) -> tuple[str, Boxes]:
    column = book.column
    values = [
        value for value in column.sequence or book.codes if value in book.codes and cells[book.codes[value]]
    ]
    if cells[OTHER] or not values:  # the rarer labels are not named, not even in SQL
        named = in_order(value for value, code in book.codes.items() if has_rows[code] and not cells[code])
        return others_text(column), [
            (book.condition("not in", named) if named else book.condition("is not missing"),)
        ]
    if len(values) == 1:
        return label_text(column, values[0]), [(book.condition("=", values[0]),)]
    return f"{shown(values[0], column.kind)} to {shown(values[-1], column.kind)}", [
        (book.condition("in", tuple(values)),)
    ]
