"""What a store remembers of its source files, so that no row is taken in twice."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from oocsd.errors import OocsdError
from oocsd.notes import Note
from oocsd.readers.locations import DELTA_LOG
from oocsd.runtime.files import checksum
from oocsd.text import counted, folded, listing

if TYPE_CHECKING:
    from oocsd.readers.formats.reader import Source
    from oocsd.readers.remote import Location

_ON_THE_NETWORK = -1
_MOST_BYTES_RECHECKED = 20_000_000  # a larger source with a new time is taken to have changed


@dataclass(frozen=True)
class SourceRecord:
    path: str
    size: int
    modified: int  # nanoseconds since 1970; 0 for a frame, and -1 for an address, which is never revisited
    checksum: str
    partition: str
    number: int | None = None  # by which segments name it, in a store that is open to any target
    rows: int = 0  # before any filter
    table: str | None = None  # the sheet or table that was named
    is_named_in_full: bool = True  # false for an address without its query, which other files may share

    @classmethod
    def of(cls, source: "Source", table: str | None, copy: "Location | None" = None) -> Self:
        """A frame or a query is known by its Parquet `copy`."""
        from oocsd.readers.remote import fingerprint, size_of

        if source.frame is not None and copy:
            return cls(str(source.path), size_of(copy), 0, fingerprint(copy), "")
        partition = "/".join(sorted(f"{key.casefold()}={value}" for key, value in source.partition.items()))
        file, table = source.path, table and folded(table)
        if isinstance(file, Path):
            path = file.resolve()
            return cls(str(path), *_size_and_time(path), _checksum(path), partition, table=table)
        record = cls(file.address, file.size, _ON_THE_NETWORK, fingerprint(file), partition, table=table)
        return replace(record, is_named_in_full=file.is_named_in_full)

    @property
    def identity(self) -> tuple[str, str, str | None]:
        return self.checksum, self.partition, self.table

    @property
    def name(self) -> str:
        path, keys = Path(self.path), {part.partition("=")[0] + "=" for part in self.partition.split("/")}
        return str(
            Path(*(one for one in path.parent.parts if one.casefold().startswith(tuple(keys))), path.name)
        )

    def is_gone(self) -> bool:
        return self.modified > 0 and not Path(self.path).is_file()

    def has_changed(self) -> bool:
        if self.modified <= 0:
            return False
        try:
            size, modified = _size_and_time(Path(self.path))
            if self.is_gone() or (size, modified) == (self.size, self.modified):
                return False
            is_rechecked = size == self.size <= _MOST_BYTES_RECHECKED
            return not is_rechecked or _checksum(Path(self.path)) != self.checksum
        except OSError:  # a store outlives its sources
            return False


def _with_log(path: Path) -> list[Path]:
    """SQLite and DuckDB keep their newest rows in a write-ahead log beside the file."""
    logs = (Path(f"{path}{ending}") for ending in ("-wal", ".wal"))
    return [path, *(log for log in logs if log.is_file() and log.stat().st_size)]


def _size_and_time(path: Path) -> tuple[int, int]:
    statuses = [one.stat() for one in _with_log(path)]
    return sum(one.st_size for one in statuses), max(one.st_mtime_ns for one in statuses)


def _checksum(path: Path) -> str:
    return "+".join(map(checksum, _with_log(path)))


def _withdrawn(records: Sequence[SourceRecord]) -> list[SourceRecord]:
    """Those that the log of their local Delta table no longer lists. Their files stay on disk until a vacuum."""

    @cache
    def table_around(folder: Path) -> Path | None:
        is_table = os.path.isdir(folder / DELTA_LOG)
        return folder if is_table else None if folder == folder.parent else table_around(folder.parent)

    @cache
    def current_files(table: Path) -> set[Path]:
        from oocsd.readers.formats.delta import read_log

        return {table / below for below in read_log(str(table), str(table)).files}

    tables = ((one, table_around(Path(one.path).parent)) for one in records if one.modified > 0)
    return [one for one, table in tables if table and Path(one.path) not in current_files(table)]


def source_notes(records: Sequence[SourceRecord]) -> list[str]:
    """On the sources that are no longer as they were read."""
    notes: list[str] = []
    if changed := [record.name for record in records if record.has_changed()]:
        statement = (
            f"The store has the earlier rows of {counted(len(changed), 'source')} that has changed since"
        )
        notes.append(Note.of(statement, listing(changed, 3)))
    if gone := [record.name for record in records if record.is_gone()]:
        statement = f"The store still has the rows of {counted(len(gone), 'source')} that it cannot find now"
        notes.append(Note.of(statement, listing(gone, 3)))
    try:
        if withdrawn := [record.name for record in _withdrawn(records)]:
            files = counted(len(withdrawn), "file")
            statement = (
                f"The store still has the rows of {files} that its Delta table has deleted or rewritten"
            )
            advice = "To catch up, `oocsd remove` the table's folder and append it again."
            notes.append(Note.of(statement, listing(withdrawn, 3), advice))
    except OocsdError as error:
        notes.append(Note.of("The store may have rows that its Delta table has deleted", str(error)))
    return notes
