"""Files that would put rows in the table twice, or that were passed over though they hold rows."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from oocsd.errors import DataError
from oocsd.readers.formats.reader import Source
from oocsd.readers.formats.registry import reader_in_folder
from oocsd.readers.formats.text_files import open_unpacked
from oocsd.readers.remote import Location, fingerprint, size_of
from oocsd.readers.table import DataFile


def without_copies(
    sources: Sequence[Source], files: Sequence[DataFile], choice: str | None
) -> list[DataFile]:
    """The files to read. Text is compared as staged, so that a gzipped copy is one too."""
    keys = [(size_of(file.path), *sorted(file.partition.items())) for file in files]
    sizes, originals, kept = Counter(keys), dict[tuple, int](), []
    for place, (key, file) in enumerate(zip(keys, files)):
        could_be_one = sizes[key] > 1 and file.rows and choice != "each"
        original = originals.setdefault((key, fingerprint(file.path)), place) if could_be_one else place
        if original == place:
            kept.append(file)
        elif choice is None:
            raise DataError(
                f"{sources[place].path} has the same rows as {sources[original].path}; "
                "give --copies once to count them once, or --copies each"
            )
    return kept


def check_passed_over(others: Sequence[Location], sources: Sequence[Source], names: Sequence[str]) -> None:
    """A text file beside Parquet, with the same columns, is either more rows or the same rows again."""
    converted = {_stem(source.path) for source in sources}
    for path in others:
        if path.name[0] in "._" or _stem(path) in converted or not reader_in_folder(path):
            continue
        with open_unpacked(path, "latin-1") as file:
            start = file.read(1 << 16).encode("latin-1").decode(errors="replace").casefold()
        if all(name.casefold() in start for name in names):
            raise DataError(
                f"{path} has the table's columns, but is text among Parquet files; save it as Parquet "
                "if its rows belong, and otherwise name the others by a pattern such as '*.parquet'"
            )


def refuse_conversions(sources: Sequence[Source]) -> None:
    """`data/*` may match one table in two formats, which no checksum would show."""
    by_stem = dict[Path, Source]()
    for source in sources if len({one.reader.name for one in sources}) > 1 else ():
        if (
            source.frame is None
            and (other := by_stem.setdefault(_stem(source.path), source)).reader != source.reader
        ):
            raise DataError(
                f"{other.path} and {source.path} seem to be one table in two formats; name only one"
            )


def _stem(path: Location) -> Path:
    return Path(str(path).removesuffix(".gz")).with_suffix("")
