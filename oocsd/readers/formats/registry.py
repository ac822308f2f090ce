"""The formats that can be read, and which of them a file has."""

import re
from pathlib import Path

from oocsd.errors import DataError
from oocsd.readers.formats import (
    arff,
    arrow,
    delimited,
    duckdb_file,
    excel,
    frames,
    jsonl,
    parquet,
    postgres,
    sqlite,
)
from oocsd.readers.formats.reader import Reader
from oocsd.readers.remote import Location, Remote, first_bytes

READERS = [
    parquet.READER,
    delimited.READER,
    jsonl.READER,
    arff.READER,
    arrow.IPC_READER,
    arrow.ORC_READER,
    excel.READER,
    sqlite.READER,
    duckdb_file.READER,
    postgres.READER,
    frames.READER,
]

ARCHIVES = (".zip", ".bz2", ".xz", ".zst", ".7z")
_OTHER_FORMATS = (".mdb", ".accdb", ".avro", ".sav", ".dta", ".sas7bdat", ".numbers", ".pkl")


def suffix_of(path: Location) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def reader_in_folder(path: Location) -> Reader | None:
    """None for a file that does not look like a part of a table. A database or a workbook must be named."""
    reader = _by_name(path) or _by_content(path)
    return reader if reader and reader.suffixes else None


def reader_of_named(path: Location) -> Reader:
    """A file that the user names is delimited text, unless it shows that it is something else."""
    suffix = suffix_of(path)
    if_named = (reader for reader in READERS if suffix in reader.named_suffixes)
    if reader := _by_name(path) or _by_content(path) or next(if_named, None):
        return reader
    if suffix in ARCHIVES + _OTHER_FORMATS:
        raise DataError(f"cannot read {suffix} files such as {path}; save it as CSV or Parquet")
    return delimited.READER


def _by_name(path: Location) -> Reader | None:
    if jsonl.is_spark_part(path):
        return jsonl.READER
    return next((reader for reader in READERS if suffix_of(path) in reader.suffixes), None)


def _by_content(path: Location) -> Reader | None:
    start = first_bytes(path, 16) if isinstance(path, Remote) or path.is_file() else b""
    return next(
        (reader for reader in READERS if reader.magic and re.match(reader.magic, start, re.DOTALL)), None
    )
