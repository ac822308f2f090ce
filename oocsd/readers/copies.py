"""Files that would put rows in the table twice, or that were passed over though they hold rows."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from oocsd.errors import DataError
from oocsd.readers.reader import Source
from oocsd.readers.registry import reader_in_folder
from oocsd.readers.staging import open_unpacked
from oocsd.readers.table import DataFile
from oocsd.runtime.files import checksum


def without_copies(sources: Sequence[Source], files: Sequence[DataFile], choice: str | None) -> list[int]:
    """The places of the files to read. Text is compared as staged, so that a gzipped copy is one too."""
    keys = [(file.path.stat().st_size, *sorted(file.partition.items())) for file in files]
    sizes, originals, kept = Counter(keys), dict[tuple, int](), []
    for place, (key, file) in enumerate(zip(keys, files)):
        could_be_one = sizes[key] > 1 and file.rows and choice != "each"
        original = originals.setdefault((key, checksum(file.path)), place) if could_be_one else place
        if original == place:
            kept.append(place)
        elif choice is None:
            raise DataError(
                f"{sources[place].path} has the same rows as {sources[original].path}; "
                "give --copies once to count them once, or --copies each"
            )
    return kept


def check_passed_over(others: Sequence[Path], sources: Sequence[Source], names: Sequence[str]) -> None:
    """A text file beside Parquet, with the same columns, is either more rows or the same rows again."""
    converted = {_stem(source.path) for source in sources}
    for path in others:
        if path.name[0] in "._" or _stem(path) in converted or not reader_in_folder(path):
            continue
        with open_unpacked(path, "rt", errors="replace") as file:
            start = file.read(1 << 16).casefold()
        if all(name.casefold() in start for name in names):
            raise DataError(
                f"{path} has the table's columns, but is text among Parquet files; save it as Parquet "
                "if its rows belong, and otherwise name the others by a pattern such as '*.parquet'"
            )


def _stem(path: Path) -> Path:
    return path.with_name(path.name.removesuffix(".gz")).with_suffix("")
