"""Finding the files that a user means."""

import glob
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from oocsd.errors import DataError, UsageError
from oocsd.notes import Note
from oocsd.readers.formats import delta, frames, jsonl, parquet, postgres
from oocsd.readers.formats.reader import Reader, Source
from oocsd.readers.formats.registry import ARCHIVES, READERS, reader_in_folder, reader_of_named
from oocsd.readers.locations import DELTA_LOG, as_list, as_path, is_address, public_address
from oocsd.readers.remote import Location, folders_holding, list_address, size_of
from oocsd.readers.union.copies import refuse_conversions
from oocsd.runtime.files import Inputs, Place
from oocsd.text import counted, listing, suggestions
from oocsd_storage import Folder

# Only a table's log says which of its files hold today's rows.
_TABLE_LOGS = {"Delta": DELTA_LOG, "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}

# What writers leave beside their files. These are no data even where a shell's wildcard has named them.
_BOOKKEEPING = re.compile(
    r"_temporary|_SUCCESS|_(common_|spark_)?metadata|_(committed|started)_.*|\.(spark|hive)-staging.*|\..*\.crc"
)


@dataclass(frozen=True)
class Sources:
    """What a source stands for. It is worked out once, so that every step sees the same files."""

    files: tuple[Source, ...] = ()
    places: tuple[Place, ...] = ()
    passed_over: tuple[Location, ...] = ()  # other files in the same folders
    logged: tuple[str, ...] = ()  # the folders whose logs say that they have no other files than these
    queried: tuple[Path, ...] = ()  # the files behind a query
    sides: tuple[tuple[str, int], ...] = ()  # of two that are compared: each one's name and number of files

    def __add__(self, other: "Sources") -> "Sources":
        return Sources(*(getattr(self, one.name) + getattr(other, one.name) for one in fields(self)))

    @property
    def inputs(self) -> Inputs:
        paths = (
            one.path.absolute() for one in self.files if one.frame is None and isinstance(one.path, Path)
        )
        return Inputs((*paths, *self.queried), self.places)

    def is_logged(self, path: str) -> bool:
        return any(path.startswith(f"{folder}/") for folder in self.logged)

    @property
    def notes(self) -> list[str]:
        if not self.passed_over:
            return []
        others = counted(len(self.passed_over), "other file")
        return [Note.of(f"Passed over {others}", listing(path.name for path in self.passed_over))]


def find_sources(source: Any, partitions: Collection[str] = ()) -> Sources:
    """Each file once, in a repeatable order. Known `partitions` count anywhere in a path."""
    given = as_list(source)
    found = Sources()
    for one in given:
        if (path := as_path(one)) is None:
            found += Sources((Source(Path(f"<{type(one).__name__}>"), frames.READER, frame=one),))
        elif postgres.is_server(one):
            found += Sources((postgres.server_source(one),))
        elif is_address(one):
            found += _at_address(one)
        elif len(given) == 1 or not any(map(_BOOKKEEPING.fullmatch, path.parts)):
            found += _expand(path)
    keys = {name.casefold() for name in partitions}
    files = {_identity(one): one for one in found.files}
    found = replace(found, files=tuple(_with_partitions_above(file, keys) for file in files.values()))
    if not found.files:
        raise DataError(f"{listing(map(as_path, given))} match no data files")
    if len(given) > 1 or found.files[0].path != as_path(given[0]):  # one named file is just that file
        _refuse_logged_tables(path for path in found.inputs.files if not found.is_logged(str(path.resolve())))
    by_cells = {file.reader.cells == "text": file.path for file in found.files}
    if len(by_cells) > 1:
        raise UsageError(
            f"cannot read text ({by_cells[True]}) and typed data ({by_cells[False]}) as one table"
        )
    refuse_conversions(found.files)
    return found


def _identity(source: Source) -> Any:
    if source.frame is not None:
        return id(source.frame)
    return source.path.resolve() if isinstance(source.path, Path) else (source.path.address, source.path.key)


def _at_address(address: str) -> Sources:
    shown, found = public_address(address).rstrip("/"), list_address(address)
    if () in found:
        return Sources((Source(found[()], reader_of_named(found[()])),))
    if any(parts[0] == DELTA_LOG for parts in found) and "*" not in shown:
        return _of_delta_table(address, shown, lambda below: found.get(tuple(below.split("/"))))
    shown_files = {file: parts for parts, file in found.items() if not any(map(_is_hidden, parts))}
    for format, log in _TABLE_LOGS.items():
        for folder in folders_holding(shown_files, log):
            raise _logged_table(folder, format)
    return _of_listing(shown, shown_files)


def _of_delta_table(table: str, shown: str, find: Callable[[str], Location | None]) -> Sources:
    """`find` gives the file at a path below the table's folder, and nothing for a path that leaves it."""
    log, files = delta.read_log(table, shown), []
    for below, partition in log.files.items():
        if (path := find(below)) is None:
            raise DataError(
                f"the log of the Delta table {shown} lists {public_address(below)}, which is no file in its folder"
            )
        files.append(Source(path, parquet.READER, partition, None, True, log.partition_types))
    if not files:
        raise DataError(f"the Delta table {shown} is empty")
    return Sources(tuple(files), logged=(shown,))


def _file_inside(folder: Path, below: str) -> Path | None:
    path = folder / below
    return path if path.resolve().is_relative_to(folder) and path.is_file() else None


def _expand(path: Path) -> Sources:
    if path.is_dir():
        return _in_folder(path, path)
    return Sources((_file(path, reader_of_named(path), ()),)) if path.exists() else _matching(path)


def _file(path: Location, reader: Reader, parts: Sequence[str]) -> Source:
    """`parts` are those of its path below what the user named."""
    return Source(path, reader, _partition(parts), may_lack_columns=jsonl.is_spark_part(path))


def _matching(pattern: Path) -> Sources:
    matches = [Path(match) for match in sorted(glob.glob(str(pattern), recursive=True))]
    if not matches:
        neighbours = [file.name for file in pattern.parent.iterdir()] if pattern.parent.is_dir() else []
        hint = suggestions(pattern.name, neighbours)
        raise DataError(f"no such file or folder: {pattern}" + (f"; {hint}" if hint.endswith("?") else ""))
    root = next(parent for parent in pattern.parents if parent.is_dir())
    wants_hidden = any(map(_is_hidden, pattern.relative_to(root).parts))
    files, in_folders = [], Sources()
    for match in matches:
        parts = match.relative_to(root).parts
        if any(map(_is_hidden, parts)) and not wants_hidden:
            if match.is_file() and not any(map(_BOOKKEEPING.fullmatch, parts)):
                in_folders += Sources(passed_over=(match,))
        elif not match.is_dir():
            if not Folder(match.parent).is_store():
                files.append(_file(match, reader_of_named(match), parts))
        elif pattern.name != "**" and pattern.parent.name != "**" and not Folder(match).is_store():
            in_folders += _in_folder(match, root)
    if not files and not in_folders.files:
        raise DataError(f"{pattern} matches no data files")
    folders = glob.glob(str(pattern.parent), recursive=True)
    places = (Place(Path(folder).resolve(), (pattern.name,), "**" in pattern.parts) for folder in folders)
    return Sources(tuple(files), tuple(places)) + in_folders


def _in_folder(folder: Path, root: Path) -> Sources:
    if Folder(folder).is_store():
        raise UsageError(
            f"{folder} is a store; here it must be the only source, or the files it was built from"
        )
    if (folder / DELTA_LOG).is_dir() and folder == root:
        whole = folder.resolve()
        return _of_delta_table(str(whole), str(whole), partial(_file_inside, whole))
    found = _of_listing(str(folder), {path: path.relative_to(root).parts for path in _walk(folder)})
    rivals = (reader for reader in READERS if _rank(reader) <= _rank(found.files[0].reader))
    patterns = sorted(f"[!._]*{suffix}" for reader in rivals for suffix in reader.suffixes)
    return replace(found, places=(Place(folder.resolve(), tuple(patterns), is_deep=True),))


def _of_listing(folder: str, below: Mapping[Any, Sequence[str]]) -> Sources:
    """The files in a folder that make up its table. `below` has the parts of each one's path."""
    readers = {path: reader_in_folder(path) for path in below}
    files = [
        _file(path, reader, below[path])
        for path, reader in readers.items()
        if reader and (size_of(path) or not jsonl.is_spark_part(path))
    ]
    if not files:
        formats = ", ".join(reader.name for reader in READERS if reader.suffixes)
        raise DataError(
            f"{folder} is not an oocsd store, and holds no data files ({formats}); name workbooks and databases "
            "themselves, or by a pattern such as '*.xlsx'"
        )
    # Beside Parquet, text files are lists and notes. `open_dataset` checks that they are not rows.
    first = min(_rank(file.reader) for file in files)
    files = [file for file in files if _rank(file.reader) == first]
    taken = {str(file.path) for file in files}
    others = tuple(path for path in readers if str(path) not in taken and not jsonl.is_spark_part(path))
    for path in others:
        unpacked = str(path).removesuffix(path.suffix)
        if path.suffix.lower() in ARCHIVES and unpacked not in taken and reader_in_folder(Path(unpacked)):
            raise DataError(f"{path} seems to be part of the table, but is packed; unpack it or move it away")
    return Sources(tuple(files), passed_over=others)


def _rank(reader: Reader) -> int:
    """Of the formats in a folder, only the first counts: Parquet, then all kinds of text, then each other one."""
    return 1 if reader.cells == "text" else READERS.index(reader)


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, followlinks=True, onerror=fail):
        folders[:] = sorted(
            name for name in folders if not _is_hidden(name) and not Folder(Path(parent, name)).is_store()
        )
        yield from (Path(parent, name) for name in sorted(names) if name[0] not in "._")


def _is_hidden(name: str) -> bool:
    """Spark and others keep their bookkeeping under names that start with _ or a dot."""
    return name[0] in "._" and "=" not in name and name != ".."


def _refuse_logged_tables(files: Iterable[Path]) -> None:
    parents = {os.path.dirname(os.path.abspath(file)) for file in files}
    for folder in sorted({above for parent in map(Path, parents) for above in (parent, *parent.parents)}):
        for format, log in _TABLE_LOGS.items():
            if any(folder.glob(log)):
                raise _logged_table(str(folder), format)


def _logged_table(folder: str, format: str) -> DataError:
    advice = (
        "name the table's own folder, and pick rows with --where"
        if format == "Delta"
        else "export its current rows as Parquet"
    )
    return DataError(
        f"{folder} holds {'an' if format == 'Iceberg' else 'a'} {format} table, whose files may hold rows that its "
        f"log has removed; {advice}"
    )


def _with_partitions_above(file: Source, keys: Collection[str]) -> Source:
    if not keys or file.frame is not None:
        return file
    parts = file.path.absolute().parts if isinstance(file.path, Path) else file.path.address.split("/")
    above = {key: value for key, value in _partition(parts).items() if key.casefold() in keys}
    return replace(file, partition=above | file.partition)


def _partition(parts: Sequence[str]) -> dict[str, str | None]:
    """Hive's name=value folders, from the parts of a file's path below what the user named."""
    pairs = (folder.split("=", 1) for folder in parts[:-1] if "=" in folder[1:])
    return {
        unquote(name): None if value in ("__HIVE_DEFAULT_PARTITION__", "NULL") else unquote(value)
        for name, value in pairs
    }
