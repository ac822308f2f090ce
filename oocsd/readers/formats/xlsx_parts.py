"""What calamine does not tell of a zipped workbook: its unpacked size, and its formulas without results."""

import posixpath
import re
import zipfile
from collections import Counter
from typing import IO
from xml.etree import ElementTree

# A formula whose result is empty text has the type "str".
_WITHOUT_RESULT = re.compile(
    rb'<c r="([A-Z]+)\d+"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_BLOCK_BYTES = 1 << 20  # searched at a time, to bound memory


def largest_part(file: IO[bytes]) -> int:
    """Its bytes once unpacked, which say far more of a sheet's cells than the file's do."""
    try:
        return max((part.file_size for part in zipfile.ZipFile(file).infolist()), default=0)
    except zipfile.BadZipFile:
        return 0


def formulas_without_results(file: IO[bytes], sheet: str) -> Counter[int]:
    """How many each column has, by its place. A program wrote them, and calamine gives them as blanks."""
    found = Counter[int]()
    if not zipfile.is_zipfile(file) or "xl/workbook.xml" not in (book := zipfile.ZipFile(file)).namelist():
        return found
    with book.open(_part_of(book, sheet)) as part:
        rest = b""
        while block := part.read(_BLOCK_BYTES):
            rows, _, rest = (rest + block).rpartition(b"</row>")
            found.update(map(_place, _WITHOUT_RESULT.findall(rows)) if b"<f" in rows else ())
    return found


def _part_of(book: zipfile.ZipFile, sheet: str) -> str:
    sheets = ElementTree.fromstring(book.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    [link] = (
        value
        for one in sheets
        if one.get("name") == sheet
        for key, value in one.items()
        if key.endswith("}id")
    )
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    [target] = (one.get("Target", "") for one in links if one.get("Id") == link)
    return posixpath.normpath(posixpath.join("/xl", target))[1:]


def _place(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters))) - 1
