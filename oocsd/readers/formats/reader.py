"""What a reader of one format is given, and what it gives back."""

import gzip
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from oocsd.columns.types import Spelling
from oocsd.errors import DataError, UsageError, find_name
from oocsd.options.groups import Reading
from oocsd.readers.database import Database, QueryError
from oocsd.readers.doubts import Doubt, Unreadable
from oocsd.readers.remote import Location, size_of
from oocsd.readers.table import Declared, Typing
from oocsd.text import listing


@dataclass(frozen=True)
class ReadRequest:
    database: Database
    path: Location
    frame: Any
    reading: Reading
    target: str | None  # its name can help to find a header or a sheet
    labels: set[str] | None = None  # the folded names of the columns whose text is needed. None for all

    def chosen_table(self, names: Sequence[str], noun: str = "table") -> str:
        if not names:
            raise Unreadable(f"it has no {noun} with anything in it")
        if self.reading.table is not None:
            return find_name(self.reading.table, names, noun, f" (in {self.path.name})")
        if len(names) > 1:
            raise UsageError(f"{self.path} has the {noun}s {listing(names, 30)}; name one with --table")
        return names[0]

    def local_path(self) -> Path:
        if not isinstance(self.path, Path):
            raise UsageError(f"a database is read only from this machine's disks; download {self.path} first")
        return self.path.resolve()


@dataclass(frozen=True)
class Staged:
    """A source as one Parquet file, and what its own format says besides."""

    path: Location
    delimiter: str = ","
    declared: Mapping[str, Declared] = field(default_factory=dict)
    orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of the labels that have one
    conversions: Mapping[str, str] = field(default_factory=dict)  # that only the copy's cells need
    unnamed: tuple[str, ...] = ()  # the names that were made up for blank header cells
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()  # about which rows it has
    parsed: Mapping[str, Spelling] = field(default_factory=dict)  # the columns of text that are typed already
    is_sheet: bool = False  # its numbers have a type of their own, so text such as 1E3 is text


@dataclass(frozen=True)
class Reader:
    name: str
    stage: Callable[[ReadRequest], Staged]
    cells: Typing
    suffixes: tuple[str, ...] = ()  # by which its files are found in a folder
    named_suffixes: tuple[str, ...] = ()  # further ones, for files that the user names
    magic: bytes | None = None  # a pattern for how its files start, whatever their names
    options: tuple[str, ...] = ()  # the fields of `Reading` that `stage` obeys
    tables: Callable[[ReadRequest], list[str]] | None = None  # their names, if a file can hold several


@dataclass(frozen=True)
class Source:
    """One file, or one frame."""

    path: Location  # for a frame, only a name to show
    reader: Reader
    partition: dict[str, str | None] = field(default_factory=dict)
    frame: Any = None
    may_lack_columns: bool = False  # that other files of its table have; its cells in those are missing
    partition_types: Mapping[str, str] = field(default_factory=dict)  # DuckDB's, where a table's log has them

    def stage(
        self, database: Database, reading: Reading, target: str | None, labels: set[str] | None
    ) -> Staged:
        with self._named():
            # A pipe is no file.
            is_file = self.frame is None and (not isinstance(self.path, Path) or self.path.is_file())
            if is_file and not size_of(self.path):
                raise Unreadable("it is empty")
            return self.reader.stage(ReadRequest(database, self.path, self.frame, reading, target, labels))

    def tables(self, database: Database) -> list[str]:
        with self._named():
            request = ReadRequest(database, self.path, self.frame, Reading(), None)
            return self.reader.tables(request) if self.reader.tables else []

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except (Unreadable, QueryError, pa.ArrowException, EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise DataError(f"cannot read {self.path}: {error}") from error
