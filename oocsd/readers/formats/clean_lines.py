"""CSV as programs write it, which DuckDB can parse where it lies, and straight to numbers and dates.

One pattern proves that of every line, since DuckDB itself would take 007 or 1.7 for a whole number.
"""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from oocsd.columns.types import Spelling
from oocsd.options.groups import MAX_LINE_BYTES
from oocsd.readers.database import QueryError
from oocsd.readers.formats.reader import ReadRequest, Staged
from oocsd.readers.formats.staging import write_parquet
from oocsd.readers.formats.text_files import mean_length, read_csv_sql
from oocsd.readers.layout.delimiters import filled_rows
from oocsd.readers.layout.top import EDGE_LINES, Layout
from oocsd.readers.layout.totals import may_have_summaries
from oocsd.readers.text.numbers import fits_double
from oocsd.sql import constant
from oocsd.text import folded

TAIL_CHARACTERS = 1 << 16  # room for the lines under a table

_MOST_COLUMNS = 1000  # a longer pattern outgrows RE2's automaton, and is then slow
_TRIES = 3  # each takes the lines that failed the last into account

# The cells that `readers/text/` gives each type. Fractions with a last 0 must be of one length, or may be versions.
_WHOLE, _DAY = "-?(?:0|[1-9][0-9]*)", "[0-9]{4}-[0-9][0-9]-[0-9][0-9]"
_FORMS = {
    _WHOLE: "BIGINT",
    **{rf"{_WHOLE}(?:\.[0-9]{{{digits}}})?": "DOUBLE" for digits in range(1, 10)},
    rf"{_WHOLE}(?:\.0|\.[0-9]*[1-9])?(?:[eE][-+]?[0-9][0-9]?)?": "DOUBLE",
    _DAY: "DATE",
    rf"{_DAY}[ T][0-9][0-9]:[0-9][0-9]:[0-9][0-9](?:\.[0-9]{{1,6}})?": "TIMESTAMP",
}


def stage_clean(request: ReadRequest, head: list[str], layout: Layout, delimiter: str) -> Staged | None:
    """None unless all lines are clean. Columns that are not plain numbers or dates stay text."""
    path, names, labels = request.path, layout.names, request.labels
    is_plain = not request.reading.non_defaults() and layout.data_line == 1 and delimiter != ";"
    if labels is None or not is_plain or not isinstance(path, Path) or path.suffix.lower() == ".gz":
        return None
    line_end, tail = _line_end_and_tail(path)
    edges = [next((row.cells for row in filled_rows([line], delimiter)), []) for line in head[1:] + tail]
    if not line_end or not 1 < len(names) <= _MOST_COLUMNS or may_have_summaries(edges, names):
        return None
    sample = list(filter(None, edges))
    lines, forms = read_csv_sql(path, {"line": "VARCHAR"}, "\x01", "", line_end, 1), dict[str, str]()
    with suppress(QueryError):  # the careful reading will say why
        for _ in range(_TRIES):
            if forms == (forms := _forms(sample, names, labels)) or not forms:
                return None
            unclean = _unclean_sql([forms.get(name) for name in names], delimiter, head[0])
            if found := request.database.run(f"SELECT line FROM {lines} WHERE {unclean} LIMIT {EDGE_LINES}"):
                sample += (row.cells for (line,) in found for row in filled_rows([line], delimiter))
                continue
            types = {name: _FORMS[forms[name]] if name in forms else "VARCHAR" for name in names}
            scan = read_csv_sql(path, types, delimiter, '"', line_end, 1)
            copy = write_parquet(request.database, scan, mean_length(head))
            parsed = {name: _spelling(types[name], delimiter, "DOUBLE" in types.values()) for name in forms}
            return Staged(
                copy,
                delimiter,
                unnamed=layout.unnamed,
                notes=layout.notes,
                doubts=layout.doubts,
                parsed=parsed,
            )
    return None


def _line_end_and_tail(path: Path) -> tuple[str | None, list[str]]:
    """The first is as DuckDB spells it, and None if it is unusual."""
    with open(path, "rb") as file:
        first = file.readline(MAX_LINE_BYTES)
        file.seek(max(file.tell(), path.stat().st_size - TAIL_CHARACTERS))
        tail = file.read().decode(errors="replace").splitlines()[1:][-EDGE_LINES:]
    end = re.fullmatch(rb"[^\r]*?(\r?\n)", first)
    return {b"\n": r"\n", b"\r\n": r"\r\n"}[end[1]] if end else None, tail


def _forms(rows: Sequence[list[str]], names: list[str], labels: Container[str]) -> dict[str, str]:
    """The first that fits each column, if any does. There are none if the decimal mark may be a comma."""
    forms = {}
    if any(len(row) != len(names) for row in rows):
        return {}
    for name, column in zip(names, zip(*rows)):
        cells = set(column) - {""}
        if any(re.fullmatch(r"\D{0,3}[\d.\s']*,\d[\d.,]*\D{0,8}", cell) for cell in cells if "," in cell):
            return {}
        form = next((one for one in _FORMS if all(map(re.compile(one).fullmatch, cells))), None)
        if form and cells and folded(name) not in labels and (_FORMS[form] != "DOUBLE" or fits_double(cells)):
            forms[name] = form
    return forms


def _unclean_sql(forms: list[str | None], delimiter: str, header: str) -> str:
    mark = f"\\x{{{ord(delimiter):x}}}"
    cells = (f"(?:{form})?" if form else rf'(?:[^"\r{mark}]*|"(?:[^"\r]|"")*")' for form in forms)
    return (
        f"NOT regexp_full_match(line, {constant(mark.join(cells))}) OR line = {constant(header.strip(chr(10)))} "
        rf"""OR regexp_full_match(line, '[ \t"{mark}]+') OR (strlen(line) > length(line) """
        r"AND (nfc_normalize(line) <> line OR regexp_matches(line, '[\x{a0}\x{200b}\x{feff}]')))"
    )


def _spelling(type: str, delimiter: str, has_point: bool) -> Spelling:
    parser = f"try_cast(trim({{}}::VARCHAR) AS {type})"
    if has_point and type in ("BIGINT", "DOUBLE"):
        return Spelling(parser=parser, style="point", delimiter=delimiter)
    return Spelling(parser=parser)
