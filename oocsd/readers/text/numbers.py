"""Reading a column of text as numbers."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from oocsd.columns.types import NUMBER_KINDS, UNKNOWN, Spelling
from oocsd.errors import DataError
from oocsd.readers.doubts import Doubt
from oocsd.readers.text.cells import (
    FEW_VALUES,
    Cells,
    CellShape,
    Dialect,
    Labels,
    Parsed,
    TextColumn,
    rows_of,
    shape_sql,
)
from oocsd.readers.text.patterns import MARKS, SPACES, SYMBOLS, styles_of
from oocsd.readers.text.words import judge_words
from oocsd.sql import quoted
from oocsd.text import listing

_MOST_DIGITS = 38  # of DuckDB's exact types
_FLOAT_DIGITS = 17  # no float needs more to be written down
_VERSION_NAME = re.compile(r"version|release|(?<![a-z])(ver|rev)(?![a-z])", re.IGNORECASE)


def shown_marks(cells: Cells) -> frozenset[str]:
    """The decimal marks that a column of numbers shows beyond doubt."""
    styles = [(shape, styles_of(shape.text)) for shape in cells.shapes]
    if 2 * rows_of(shape for shape, fitting in styles if fitting) <= cells.rows:
        return frozenset()
    return frozenset(style for _, fitting in styles if len(fitting) == 1 for style in fitting)


def read_numbers(column: TextColumn) -> Parsed | Labels:
    is_asked = column.is_forced or column.is_declared or bool(column.earlier)
    if not is_asked and any(re.fullmatch(r"[+-]?09+", shape.text) for shape in column.shapes):
        return Labels()  # padded with zeros, as codes are
    word = _unit_word(column)

    def bare(shape: CellShape) -> str:
        text = re.sub(r"^([+-]?)0(?=9)", r"\g<1>9", shape.text) if is_asked else shape.text
        return text.removesuffix(word).rstrip()

    numbers = _in_one_unit(column, [shape for shape in column.shapes if styles_of(bare(shape))])
    if not is_asked and not column.is_meant_as(numbers):
        statement = f"{column.name!r} is read as labels, since most of its cells are no numbers."
        is_worth_saying = column.is_used and sum(shape.values for shape in numbers) > FEW_VALUES
        return Labels((f"{statement} --numeric reads those as missing.",) * is_worth_saying)
    if column.rows and not numbers and column.is_forced:
        examples = listing(shape.example for shape in column.shapes)
        raise DataError(f"column {column.name!r} should hold numbers, but has {examples}")
    styles = [
        _style(column, dialect, [bare(shape) for shape in dialect.cells.shapes])
        for dialect in column.dialects
    ]
    is_number = set(numbers).__contains__
    fitting = [
        [
            shape
            for shape in filter(is_number, dialect.cells.shapes)
            if (style or "point") in styles_of(bare(shape))
        ]
        for dialect, style in zip(column.dialects, styles)
    ]
    numbers = [shape for shapes in fitting for shape in shapes]
    words = column.rows - rows_of(numbers)
    type = _type_for(
        {(bare(shape), style or "point") for shapes, style in zip(fitting, styles) for shape in shapes},
        (shape.example for shape in numbers),
    )
    if not is_asked and (type is None or _are_versions(column, numbers)):
        return Labels()
    if column.earlier and not column.earlier.retyped and _could_be_versions(numbers):
        _refuse_new_versions(column)
    unit, shift = _unit(column, numbers, word)
    type = "DOUBLE" if shift else type or "DOUBLE"
    readings = []
    for dialect, shapes, style in zip(column.dialects, fitting, styles):
        text = dialect.cells.text
        digits = _digits_sql(
            f"replace({text}, {quoted(word)}, '')" if word else text, shapes, style or "point"
        )
        sql = f"try_cast({digits}{shift.replace('{}', text)} AS {type})"
        if words and dialect.cells.count(sql) > rows_of(shapes):  # DuckDB takes 0x1F or 1_0 for a number
            known = ", ".join(quoted(shape.plain) for shape in shapes) or "NULL"
            sql = f"CASE WHEN {shape_sql(text)} IN ({known}) THEN {sql} END"
        readings.append(sql)
    is_plain = readings == [f"try_cast({dialect.cells.text} AS {type})" for dialect in column.dialects]
    parsed = Parsed(type, readings, styles, Spelling(unit=unit, retyped=column.is_forced), is_plain=is_plain)
    others = sorted(set(column.shapes) - set(numbers), key=lambda shape: (-shape.rows, shape.text))
    return judge_words(column, "numbers", parsed, words, [shape.example for shape in others])


def _in_one_unit(column: TextColumn, numbers: list[CellShape]) -> list[CellShape]:
    """Beside dollars, an amount in euros is a word. So is 1E3 in a sheet's text, as no program writes it so."""
    if column.is_forced:
        return numbers
    if any(dialect.cells.table.files[0].is_sheet for dialect in column.dialects):
        numbers = [shape for shape in numbers if not re.search(r"[eE]\d", shape.text)]
    rows = Counter[str]()
    for shape in numbers:
        rows.update(dict.fromkeys(_symbols([shape]), shape.rows))
    earlier = column.earlier and column.earlier.unit
    unit = earlier if earlier and earlier != UNKNOWN else max(sorted(rows), key=rows.__getitem__, default="")
    return [shape for shape in numbers if _symbols([shape]) <= {unit}]


def unclear_percent(name: str) -> Doubt:
    return Doubt(
        f"column {name!r} has numbers with % and without, in this data or the earlier",
        "give --percent fraction if 0.05 means 5%, or --percent points if 5 does",
        percent="points",
    )


def _refuse_new_versions(column: TextColumn) -> None:
    if any(_counts_on_from_nine(dialect.cells) for dialect in column.dialects):
        raise Doubt(
            f"column {column.name!r} held numbers, but now has versions such as 3.9 and 3.10",
            "mine or build it again with --categorical, or with --numeric if they are numbers",
        )


def _unit_word(column: TextColumn) -> str:
    """The unit that is typed after the numbers, as in `10 kg`, if they can be read without it."""
    words = {
        match[1]
        for shape in column.shapes
        if (match := re.fullmatch(r".*\d ?([^\W\d]{1,8}|°[CF]?)", shape.text))
    }
    spaced = column.matching(re.compile(r"[9.,]+ [a-z]{1,3}").fullmatch)
    is_open = not column.earlier and not column.is_forced and column.values > FEW_VALUES
    if is_open and len({word.removesuffix("s") for word in words}) > 1 and rows_of(spaced) == column.rows:
        raise Doubt(
            f"column {column.name!r} mixes the units {listing(sorted(words))}",
            "convert them to one, or give --categorical to read the column as labels",
        )
    if len(words) != 1:
        return ""
    [word] = words
    if column.earlier:
        return word if word == column.earlier.unit else ""
    is_on_all = all(shape.text.endswith(word) for shape in column.shapes if "9" in shape.plain)
    return word if is_on_all and column.values > FEW_VALUES else ""


def _style(column: TextColumn, dialect: Dialect, shapes: list[str]) -> str | None:
    """The files' decimal mark. None if nothing shows it, and no number depends on it."""
    marked = [shape for shape in shapes if styles_of(shape) and ("," in shape or "." in shape)]
    own = {style for shape in marked if len(styles := styles_of(shape)) == 1 for style in styles}
    if len(own) == 1:
        return own.pop()
    delimiter, shown = dialect.cells.delimiter, dialect.shown & set(MARKS)
    # Programs that write decimal commas part their fields with something else.
    suits_points = delimiter == "," or (delimiter != ";" and not any("," in shape for shape in marked))
    usual = "point" if suits_points and "comma" not in dialect.shown_by_like else None
    is_flag_for_others = delimiter == "," and any(other.cells.delimiter != "," for other in column.dialects)
    if column.reading.decimal and not is_flag_for_others:
        return column.reading.decimal
    if not own:
        style = next(iter(shown)) if len(shown) == 1 else column.earlier_style(dialect, list(MARKS))
        if style or not marked or usual:
            return style or (usual if marked else None)
    if column.reading.decimal:
        return column.reading.decimal
    examples = (shape.example for shape in dialect.cells.shapes if "," in shape.text or "." in shape.text)
    raise Doubt(
        f"cannot tell the decimal mark of column {column.name!r} from {listing(examples, 3)}",
        "give --decimal point or --decimal comma",
        decimal="point",
    )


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
    longest = max(
        before.count("9") + after.count("9") - 4 * ("9" not in before) for before, _, after in parts
    )
    longest = max([longest, *(len(re.sub(r"\D", "", example).strip("0")) for example in examples)])
    is_too_fine = longest > _FLOAT_DIGITS or whole > 15
    return f"DECIMAL({_MOST_DIGITS}, {scale})" if is_too_fine and whole + scale <= _MOST_DIGITS else "DOUBLE"


def _could_be_versions(numbers: list[CellShape]) -> bool:
    shapes = {shape.plain for shape in numbers}
    are_short = all(re.fullmatch(r"9{1,4}(\.9{1,3})?", shape) for shape in shapes)
    return are_short and len({len(shape.partition(".")[2]) for shape in shapes} - {0}) > 1


def _are_versions(column: TextColumn, numbers: list[CellShape]) -> bool:
    """Whether 3.10 is something other than 3.1 here. No program writes one number in both ways."""
    if not _could_be_versions(numbers):
        return False
    pair = None
    for cells in (dialect.cells for dialect in column.dialects):
        text = cells.text
        padded = cells.examples(f"ends_with({text}, '0') AND regexp_matches({text}, '\\.[1-9]\\d*0$')")
        if not padded:
            continue
        if _VERSION_NAME.search(column.name):
            return True
        if cells.examples(f"regexp_matches({text}, '\\.0\\d')"):  # 3.05 is no version
            return False
        if _counts_on_from_nine(cells):
            return True
        spellings = cells.select(
            f"min({text}), max({text})",
            f"regexp_matches({text}, '\\.[1-9]') GROUP BY rtrim({text}, '0'), file_index "
            f"HAVING min({text}) <> max({text}) ORDER BY 1 LIMIT 1",
        )
        pair = pair or next(iter(spellings), None)
    if pair and (column.values > FEW_VALUES or column.is_whole):
        raise Doubt(
            f"column {column.name!r} has both {pair[0]!r} and {pair[1]!r}",
            "give --numeric if they are one number, or --categorical if they differ",
        )
    return bool(pair)


def _counts_on_from_nine(cells: Cells) -> bool:
    """Whether one file has both 3.9 and 3.10, and no 3.05."""
    text = cells.text
    both = f"regexp_matches({text}, '\\.(9|10)$') GROUP BY split_part({text}, '.', 1), file_index"
    both += f" HAVING min({text}) <> max({text})"
    return bool(cells.select("1", both)) and not cells.examples(f"regexp_matches({text}, '\\.0\\d')")


def _symbols(numbers: list[CellShape]) -> set[str]:
    return set("".join(shape.text for shape in numbers)) & set(SYMBOLS)


def _unit(column: TextColumn, numbers: list[CellShape], word: str) -> tuple[str | None, str]:
    """The column's unit, and SQL for an exponent that brings each cell to it, in which {} is the cell."""
    earlier = column.earlier if column.earlier and column.earlier.unit != UNKNOWN else None
    symbols = _symbols(numbers)
    units = symbols | ({earlier.unit} if earlier and earlier.unit else set())
    if "%" not in units:
        return min(units, default=word or None), ""
    bare = ", ".join(quoted(shape.plain) for shape in numbers if "%" not in shape.text)
    has_bare = any(
        dialect.cells.examples(f"{shape_sql(text)} IN ({bare}) AND regexp_matches({text}, '[1-9]')")
        for dialect in column.dialects
        if (text := dialect.cells.text) and bare
    )
    was_bare = bool(earlier and earlier.kind in NUMBER_KINDS and not earlier.unit)
    if not has_bare and not was_bare:
        return "%", ""
    if column.reading.percent is None:
        raise unclear_percent(column.name)
    is_in_points = bool(earlier and earlier.unit) or (not was_bare and column.reading.percent == "points")
    if column.reading.percent == "points":
        return "%" if is_in_points else None, ""
    if is_in_points:
        return "%", " || if(contains({}, '%'), '', 'e2')"
    return None, " || if(contains({}, '%'), 'e-2', '')"


def _digits_sql(text: str, shapes: Collection[CellShape], style: str) -> str:
    """SQL that rewrites `text` as DuckDB reads numbers, with only the steps that these shapes need."""
    point, group = MARKS[style]
    used = set("".join(shape.text for shape in shapes))
    for mark in sorted(used & set(group + SPACES + SYMBOLS)):
        text = f"replace({text}, {quoted(mark)}, '')"
    for typed, meant in (("\u2212", "-"), (point, ".")):
        if typed in used and typed != meant:
            text = f"replace({text}, '{typed}', '{meant}')"
    if any(shape.text.endswith((")", "-")) for shape in shapes):
        text = rf"regexp_replace({text}, '^\((.*)\)$|^(.+)-$', '-\1\2')"
    return text
