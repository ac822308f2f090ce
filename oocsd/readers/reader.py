"""What a reader of one format is given, and what it gives back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from oocsd.options import Reading
from oocsd.readers.database import Database


@dataclass(frozen=True)
class Source:
    """One file, or one frame."""

    path: Path  # for a frame, only a name to show
    reader: "Reader"
    partition: dict[str, str | None] = field(default_factory=dict)
    frame: Any = None


@dataclass(frozen=True)
class Staged:
    """A source as one Parquet file, and what its own format says besides."""

    path: Path
    delimiter: str = ","
    declared: Mapping[str, Literal["labels", "numbers"]] = field(default_factory=dict)
    unnamed: tuple[str, ...] = ()  # the names that were made up for blank header cells
    padded: tuple[str, ...] = ()  # the columns whose text had to be trimmed
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Reader:
    name: str
    # `stage(database, source, reading, target)`. The target's name can help to find a header.
    stage: Callable[[Database, Source, Reading, str | None], Staged]
    # "text": every cell is a string, and its type is found later, from all the files.
    # "typed": the types stand. "loose": they stand, but strings may turn out to be numbers or dates.
    cells: Literal["text", "typed", "loose"]
    suffixes: tuple[str, ...] = ()  # by which its files are found in a folder
    named_suffixes: tuple[str, ...] = ()  # further ones, for files that the user names
    magic: bytes | None = None  # how its files start, whatever their names
    options: tuple[str, ...] = ()  # the fields of `Reading` that `stage` obeys
