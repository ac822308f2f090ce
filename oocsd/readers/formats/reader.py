"""What a reader of one format is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from oocsd.errors import DataError, UsageError, find_name
from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.doubts import Doubt
from oocsd.readers.remote import Location
from oocsd.text import listing


@dataclass(frozen=True)
class Source:
    """One file, or one frame."""

    path: Location  # for a frame, only a name to show
    reader: "Reader"
    partition: dict[str, str | None] = field(default_factory=dict)
    frame: Any = None
    may_lack_columns: bool = False  # that other files of its table have; its cells in those are missing
    partition_types: Mapping[str, str] = field(default_factory=dict)  # DuckDB's, where a table's log has them


@dataclass(frozen=True)
class Staged:
    """A source as one Parquet file, and what its own format says besides."""

    path: Location
    delimiter: str = ","
    declared: Mapping[str, Literal["labels", "numbers", "words"]] = field(default_factory=dict)
    orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of the labels that have one
    unnamed: tuple[str, ...] = ()  # the names that were made up for blank header cells
    padded: tuple[str, ...] = ()  # the columns whose text had to be trimmed
    notes: tuple[str, ...] = ()
    doubts: tuple[Doubt, ...] = ()  # about which rows it has
    is_sheet: bool = False  # its numbers have a type of their own, so text such as 1E3 is text


@dataclass(frozen=True)
class Reader:
    name: str
    # `stage(database, source, reading, target)`. The target's name can help to find a header.
    stage: Callable[[Database, Source, Reading, str | None], Staged]
    # "text": the type of a column of strings is found later, from all the files. A sheet has other columns too.
    # "typed": the types stand. "loose": they stand, but strings may turn out to be numbers or dates.
    cells: Literal["text", "typed", "loose"]
    suffixes: tuple[str, ...] = ()  # by which its files are found in a folder
    named_suffixes: tuple[str, ...] = ()  # further ones, for files that the user names
    magic: bytes | None = None  # a pattern for how its files start, whatever their names
    options: tuple[str, ...] = ()  # the fields of `Reading` that `stage` obeys
    tables: Callable[[Database, Source], list[str]] | None = None  # their names, if a file can hold several


def chosen_table(names: Sequence[str], wanted: str | None, source: Source, noun: str = "table") -> str:
    if not names:
        raise DataError(f"cannot read {source.path}: it has no {noun} with anything in it")
    if wanted is not None:
        return find_name(wanted, names, noun, f" (in {source.path.name})")
    if len(names) > 1:
        raise UsageError(f"{source.path} has the {noun}s {listing(names, 30)}; name one with --table")
    return names[0]


def local_file(path: Location) -> Path:
    if not isinstance(path, Path):
        raise UsageError(f"a database is read only from this machine's disks; download {path} first")
    return path
