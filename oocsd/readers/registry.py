"""The formats that can be read, and which of them a file has."""

from pathlib import Path

from oocsd.errors import DataError
from oocsd.readers import arff, delimited, frames, jsonl, parquet
from oocsd.readers.reader import Reader

READERS = [
    parquet.READER,
    delimited.READER,
    jsonl.READER,
    arff.READER,
    frames.READER,
]

ARCHIVES = (".zip", ".bz2", ".xz", ".zst", ".7z")
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".feather", ".arrow", ".orc", ".db", ".sqlite", ".duckdb", ".mdb")


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def reader_in_folder(path: Path) -> Reader | None:
    """None for a file that does not look like data."""
    for reader in READERS:
        if suffix_of(path) in reader.suffixes:
            return reader
    if not path.is_file():
        return None
    with open(path, "rb") as file:
        start = file.read(16)
    return next((reader for reader in READERS if reader.magic and start.startswith(reader.magic)), None)


def reader_of_named(path: Path) -> Reader:
    """A file that the user names is delimited text, unless it shows that it is something else."""
    suffix = suffix_of(path)
    by_name = (reader for reader in READERS if suffix in reader.named_suffixes)
    if reader := reader_in_folder(path) or next(by_name, None):
        return reader
    if suffix in ARCHIVES + _OTHER_FORMATS:
        raise DataError(f"cannot read {suffix} files such as {path}; save it as CSV or Parquet")
    return delimited.READER
