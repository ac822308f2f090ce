"""Finding the files that a user means."""

import glob
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from oocsd.errors import DataError, UsageError
from oocsd.notes import Note
from oocsd.readers import frames
from oocsd.readers.locations import as_list, as_path, source_name, store_path
from oocsd.readers.reader import Source
from oocsd.readers.registry import ARCHIVES, READERS, reader_in_folder, reader_of_named
from oocsd.runtime.files import Inputs, Place
from oocsd.text import counted, listing, suggestions
from oocsd_storage import Folder

# Only a table's log says which of its files hold today's rows.
_TABLE_LOGS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json*"}

# What writers leave beside their files. These are no data even where a shell's wildcard has named them.
_BOOKKEEPING = re.compile(
    r"_temporary|_SUCCESS|_(common_|spark_)?metadata|_(committed|started)_.*|\.(spark|hive)-staging.*|\..*\.crc"
)


@dataclass(frozen=True)
class Sources:
    """What a source stands for. It is worked out once, so that every step sees the same files."""

    files: tuple[Source, ...] = ()
    places: tuple[Place, ...] = ()
    passed_over: tuple[Path, ...] = ()  # other files in the same folders
    sides: tuple[
        tuple[str, int], ...
    ] = ()  # if two sources are compared: the name of each, and its number of files

    def __add__(self, other: "Sources") -> "Sources":
        return Sources(
            self.files + other.files, self.places + other.places, self.passed_over + other.passed_over
        )

    @property
    def inputs(self) -> Inputs:
        return Inputs(tuple(file.path.absolute() for file in self.files if file.frame is None), self.places)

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
        elif len(given) == 1 or not any(map(_BOOKKEEPING.fullmatch, path.parts)):
            found += _expand(path)
    keys = {name.casefold() for name in partitions}
    files = {id(one.frame) if one.frame is not None else one.path.resolve(): one for one in found.files}
    found = replace(found, files=tuple(_with_partitions_above(file, keys) for file in files.values()))
    if not found.files:
        raise DataError(f"{listing(given)} match no data files")
    if len(given) > 1 or found.files[0].path != as_path(given[0]):  # one named file is just that file
        _refuse_logged_tables(file.path for file in found.files if file.frame is None)
    by_cells = {file.reader.cells == "text": file.path for file in found.files}
    if len(by_cells) > 1:
        raise UsageError(
            f"cannot read text ({by_cells[True]}) and Parquet or frames ({by_cells[False]}) as one table"
        )
    return found


def find_sides(old: Any, new: Any, partitions: Collection[str] = ()) -> Sources:
    """The files of both, the old first."""
    if any(map(store_path, (old, new))):
        raise UsageError(
            "a store must hold both sides; append to it, and name them with --before and --after"
        )
    sizes = [len(find_sources(one, partitions).files) for one in (old, new)]
    both = find_sources([*as_list(old), *as_list(new)], partitions)
    if len(both.files) < sum(sizes):
        raise UsageError(
            f"the sides overlap: {counted(sum(sizes) - len(both.files), 'file')} would be in both"
        )
    names = [source_name(old), source_name(new)]
    if names[0] == names[1]:  # their folders may tell them apart
        paths = [as_path(as_list(one)[0]) for one in (old, new)]
        names = ["/".join(path.absolute().parts[-2:]) for path in paths if path] or ["old", "new"]
    return replace(both, sides=tuple(zip(names, sizes)))


def _expand(path: Path) -> Sources:
    if path.is_dir():
        return _in_folder(path, path)
    if path.exists():
        return Sources((Source(path, reader_of_named(path)),))
    return _matching(path)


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
                files.append(Source(match, reader_of_named(match), _partition(match, root)))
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
    readers = {path: reader_in_folder(path) for path in _walk(folder)}
    files = [Source(path, reader, _partition(path, root)) for path, reader in readers.items() if reader]
    if not files:
        _refuse_logged_tables([folder / "any"])
        formats = ", ".join(reader.name for reader in READERS if reader.suffixes)
        raise DataError(f"{folder} is not an oocsd store, and holds no data files ({formats})")
    # Beside Parquet, text files are lists and notes. `open_dataset` checks that they are not rows.
    has_typed = any(file.reader.cells != "text" for file in files)
    files = [file for file in files if not has_typed or file.reader.cells != "text"]
    taken = {file.path for file in files}
    others = tuple(path for path in readers if path not in taken)
    for path in others:
        unpacked = path.with_suffix("")
        if path.suffix.lower() in ARCHIVES and unpacked not in taken and reader_in_folder(unpacked):
            raise DataError(f"{path} seems to be part of the table, but is packed; unpack it or move it away")
    wanted = [reader for reader in READERS if not has_typed or reader.cells != "text"]
    names = tuple(f"[!._]*{suffix}" for reader in wanted for suffix in reader.suffixes)
    return Sources(tuple(files), (Place(folder.resolve(), names, is_deep=True),), others)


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
    @cache
    def check(folder: Path) -> None:
        for format, log in _TABLE_LOGS.items():
            if any(folder.glob(log)):
                raise DataError(
                    f"{folder} is {'an' if format == 'Iceberg' else 'a'} {format} table, whose files may hold "
                    "rows that its log has removed; export its current rows as Parquet"
                )
        if folder != folder.parent:
            check(folder.parent)

    for file in files:
        check(Path(os.path.abspath(file)).parent)


def _with_partitions_above(file: Source, keys: Collection[str]) -> Source:
    if not keys or file.frame is not None:
        return file
    whole = file.path.absolute()
    above = {
        key: value for key, value in _partition(whole, Path(whole.anchor)).items() if key.casefold() in keys
    }
    return replace(file, partition=above | file.partition)


def _partition(path: Path, root: Path) -> dict[str, str | None]:
    """Hive's name=value folders. Only those below what the user named count."""
    pairs = (folder.split("=", 1) for folder in path.relative_to(root).parts[:-1] if "=" in folder[1:])
    return {
        unquote(name): None if value in ("__HIVE_DEFAULT_PARTITION__", "NULL") else unquote(value)
        for name, value in pairs
    }
