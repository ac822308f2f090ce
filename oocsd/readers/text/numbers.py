"""Reading a column of text as numbers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from oocsd.columns.types import NUMBER_KINDS, Spelling
from oocsd.errors import DataError
from oocsd.readers.doubts import Doubt
from oocsd.readers.text.cells import CELL, SHAPE, Cells, CellShape, rows_of, values_of
from oocsd.readers.text.column import FEW_VALUES, Dialect, Labels, Parsed, TextColumn
from oocsd.readers.text.patterns import MARKS, SPACES, SYMBOLS, shape_of, styles_of
from oocsd.readers.text.versions import are_versions
from oocsd.readers.text.words import judge_words
from oocsd.sql import quoted
from oocsd.text import listing

_MOST_DIGITS = 38  # of DuckDB's exact types
_FLOAT_DIGITS = 17  # no float needs more to be written down


def shown_marks(cells: Cells) -> frozenset[str]:
    """The decimal marks that a column of numbers shows beyond doubt."""
    numbers = [shape for shape in cells.shapes if styles_of(shape.text)]
    return _sure_marks(shape.text for shape in numbers) if 2 * rows_of(numbers) > cells.rows else frozenset()


def read_numbers(column: TextColumn, is_asked: bool) -> Parsed | Labels:
    """It `is_asked` for if the user, the format or the earlier data says that the column holds numbers."""
    cells = column.cells
    if not is_asked and any(re.fullmatch(r"[+-]?09+", shape.text) for shape in cells.shapes):
        return Labels()  # padded with zeros, as codes are
    word = _unit_word(column)
    bare = _bare_numbers(column, word, is_asked)
    candidates = [shape for shape in cells.shapes if shape.text in bare]
    if not is_asked and not column.is_meant_as(candidates):
        statement = f"{column.name!r} is read as labels, since most of its cells are not numbers."
        is_worth_saying = column.is_used and values_of(candidates) > FEW_VALUES
        return Labels((f"{statement} --numeric reads those as missing.",) * is_worth_saying)
    if cells.rows and not bare and column.is_numeric:
        examples = listing(shape.example for shape in cells.shapes)
        raise DataError(f"column {column.name!r} should hold numbers, but has {examples}")
    marks = [_mark(column, dialect, bare) for dialect in column.dialects]
    styles = [mark or "point" for mark in marks]
    fitting = [
        [shape for shape in dialect.cells.shapes if style in styles_of(bare.get(shape.text, ""))]
        for dialect, style in zip(column.dialects, styles)
    ]
    numbers = [shape for shapes in fitting for shape in shapes]
    written = {(bare[shape.text], style) for shapes, style in zip(fitting, styles) for shape in shapes}
    type = _type_for(written, (shape.example for shape in numbers))
    may_be_versions = not column.earlier.retyped if column.earlier else not is_asked
    if (type is None and not is_asked) or (may_be_versions and are_versions(column, numbers)):
        return Labels()
    unit, shift = _unit(column, numbers, word)
    type, words, forms = "DOUBLE" if shift else type or "DOUBLE", cells.rows - rows_of(numbers), []
    for dialect, shapes, style in zip(column.dialects, fitting, styles):
        sql = f"try_cast({_digits_sql(shapes, style, word)}{shift} AS {type})"
        if words and dialect.cells.count(sql) > rows_of(shapes):  # DuckDB takes 0x1F or 1_0 for a number
            sql = f"CASE WHEN {_has_shape(shapes)} THEN {sql} END"
        forms.append(sql)
    parsed = Parsed(type, forms, marks, Spelling(unit=unit, retyped=column.is_numeric))
    others = (
        shape
        for one, own in zip(column.dialects, map(set, fitting))
        for shape in one.cells.shapes
        if shape not in own
    )
    examples_of_words = [shape.example for shape in sorted(others, key=lambda one: (-one.rows, one.text))]
    return judge_words(column, "numbers", parsed, words, examples_of_words)


def unclear_percent(name: str) -> Doubt:
    return Doubt(
        f"column {name!r} has numbers with % and without, in this data or the earlier",
        "give --percent fraction if 0.05 means 5%, or --percent points if 5 does",
        percent="points",
    )


def _unit_word(column: TextColumn) -> str:
    """The unit that is typed after the numbers, as in `10 kg`, if they can be read without it."""
    cells, pattern = column.cells, r".*\d ?([^\W\d]{1,8}|°[CF]?)"
    words = sorted({match[1] for shape in cells.shapes if (match := re.fullmatch(pattern, shape.text))})
    if column.earlier:
        return words[0] if words == [column.earlier.unit] else ""
    if column.has_few_values:
        return ""
    are_amounts = rows_of(cells.matching(re.compile(r"[9.,]+ [a-z]{1,3}").fullmatch)) == cells.rows
    if are_amounts and len({word.removesuffix("s") for word in words}) > 1 and not column.is_numeric:
        raise Doubt(
            f"column {column.name!r} mixes the units {listing(words)}",
            "convert them to one, or give --categorical to read the column as labels",
        )
    with_digits = (shape.text for shape in cells.shapes if "9" in shape.plain)
    return words[0] if len(words) == 1 and all(text.endswith(words[0]) for text in with_digits) else ""


def _bare_numbers(column: TextColumn, word: str, is_asked: bool) -> dict[str, str]:
    """The shapes that are numbers, each as it is without the unit's word and zeros that pad it.

    Beside dollars, an amount in euros is a word. So is 1E3 in a sheet's text, as no program writes it so.
    """
    is_sheet, numbers, rows = any(file.is_sheet for file in column.cells.table.files), {}, Counter[str]()
    for shape in column.cells.shapes:
        text = re.sub(r"^([+-]?)0(?=9)", r"\g<1>9", shape.text) if is_asked else shape.text
        is_code = is_sheet and re.search(r"[eE]\d", text) and not column.is_numeric
        if styles_of(text := text.removesuffix(word).rstrip()) and not is_code:
            numbers[shape.text] = text
            rows.update(dict.fromkeys(_symbols(text), shape.rows))
    unit = (column.earlier and column.earlier.unit) or max(sorted(rows), key=rows.__getitem__, default="")
    return {shape: text for shape, text in numbers.items() if column.is_numeric or _symbols(text) <= {unit}}


def _sure_marks(shapes: Iterable[str]) -> frozenset[str]:
    return frozenset(style for shape in shapes if len(styles := styles_of(shape)) == 1 for style in styles)


def _mark(column: TextColumn, dialect: Dialect, bare: Mapping[str, str]) -> str | None:
    """The files' decimal mark. None if nothing shows it, and no number depends on it."""
    marked = [shape for shape in dialect.cells.shapes if shape.text in bare and re.search("[.,]", shape.text)]
    own, asked = _sure_marks(bare[shape.text] for shape in marked), column.reading.decimal
    is_asked_for_others = dialect.delimiter == "," and any(one.delimiter != "," for one in column.dialects)
    if (mark := column.style(dialect, MARKS, own, None if is_asked_for_others else asked)) or not marked:
        return mark
    # Programs that write decimal commas part their fields with something else.
    has_commas = any("," in shape.text for shape in marked)
    suits_points = dialect.delimiter == "," or (dialect.delimiter != ";" and not has_commas)
    if suits_points and not own and "comma" not in dialect.shown:
        return "point"
    if asked:
        return asked
    examples = listing((shape.example for shape in marked), 3)
    raise Doubt(
        f"cannot tell the decimal mark of column {column.name!r} from {examples}",
        "give --decimal point or --decimal comma",
        decimal="point",
    )


def fits_double(cells: Collection[str]) -> bool:
    """Of plain numbers with a decimal point, which may have more digits than a float."""
    shapes = {shape_of(one).replace("9", "0", one.lstrip("-")[0] == "0") for one in cells}
    return _type_for([(one, "point") for one in shapes], cells) == "DOUBLE"


def _type_for(numbers: Collection[tuple[str, str]], examples: Iterable[str]) -> str | None:
    """A type in which these shapes, each in its style, stay apart. None for whole numbers too long for any."""
    parts = [shape.partition(MARKS[style][0]) for shape, style in numbers]
    whole = max((sum(map(str.isdigit, before)) for before, _, _ in parts), default=0)
    if any(re.search("[eEfF]", shape) for shape, _ in numbers):
        return "DOUBLE"
    if not any(point for _, point, _ in parts):
        return "BIGINT" if whole <= 18 else "HUGEINT" if whole <= _MOST_DIGITS else None
    scale = max(1, *(after.count("9") for _, _, after in parts))
    # Leading zeros count for nothing, and a float is written with an exponent once it has four.
    digits = [(before + after).count("9") - 4 * ("9" not in before) for before, _, after in parts]
    digits += (len(re.sub(r"\D", "", example).strip("0")) for example in examples)
    is_too_fine = max(digits) > _FLOAT_DIGITS or whole > 15
    return f"DECIMAL({_MOST_DIGITS}, {scale})" if is_too_fine and whole + scale <= _MOST_DIGITS else "DOUBLE"


def _symbols(text: str) -> set[str]:
    return set(text) & set(SYMBOLS)


def _has_shape(shapes: Iterable[CellShape]) -> str:
    return f"{SHAPE} IN ({', '.join(quoted(shape.plain) for shape in shapes) or 'NULL'})"


def _unit(column: TextColumn, numbers: list[CellShape], word: str) -> tuple[str | None, str]:
    """The column's unit, and SQL for an exponent that brings each cell to it."""
    earlier_unit = column.earlier and column.earlier.unit
    units = _symbols("".join(shape.text for shape in numbers)) | ({earlier_unit} if earlier_unit else set())
    if "%" not in units:
        return min(units, default=word or None), ""
    bare = [shape for shape in numbers if "%" not in shape.text]
    has_bare = bare and column.cells.examples(f"{_has_shape(bare)} AND regexp_matches({CELL}, '[1-9]')")
    was_bare = (
        column.earlier
        and column.earlier.kind in NUMBER_KINDS
        and column.earlier.is_unit_known
        and not earlier_unit
    )
    if not has_bare and not was_bare:
        return "%", ""
    if column.reading.percent is None:
        raise unclear_percent(column.name)
    if column.reading.percent == "points":
        return None if was_bare else "%", ""
    if earlier_unit:
        return "%", f" || if(contains({CELL}, '%'), '', 'e2')"
    return None, f" || if(contains({CELL}, '%'), 'e-2', '')"


def _digits_sql(shapes: Collection[CellShape], style: str, word: str) -> str:
    """SQL that rewrites a cell as DuckDB reads numbers, with only the steps that these shapes need."""
    (point, group), text = MARKS[style], CELL
    used = set("".join(shape.text for shape in shapes))
    for dropped in filter(None, [word, *sorted(used & set(group + SPACES + SYMBOLS))]):
        text = f"replace({text}, {quoted(dropped)}, '')"
    for typed, meant in (("\u2212", "-"), (point, ".")):
        if typed in used and typed != meant:
            text = f"replace({text}, '{typed}', '{meant}')"
    if any(shape.text.endswith((")", "-")) for shape in shapes):
        text = rf"regexp_replace({text}, '^\((.*)\)$|^(.+)-$', '-\1\2')"
    return text
