"""Finding the files that a user means."""

import glob
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

from oocsd.conditions import ColumnType
from oocsd.errors import DataError, UsageError
from oocsd.text import counted, listing, suggestions
from oocsd_storage import Folder

Format = Literal["parquet", "csv", "json", "arff", "frame"]

_FORMATS: dict[str, Format] = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "json",
    ".ndjson": "json",
    ".arff": "arff",
}
_UNREADABLE = (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".feather", ".db", ".duckdb", ".mdb")


@dataclass(frozen=True)
class Source:
    path: Path  # for a frame, only a name to show
    format: Format
    partition: dict[str, str | None] = field(default_factory=dict)
    frame: Any = None

    @property
    def is_text(self) -> bool:
        return self.format in ("csv", "json", "arff")


def as_list(source: Any) -> list[Any]:
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise UsageError("no source was given")
    return sources


def as_path(source: Any) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def find_sources(
    source: Any, notes: list[str], earlier: Mapping[str, ColumnType] | None = None
) -> list[Source]:
    """Each file once, in a repeatable order. Partitions that `earlier` data had count anywhere in a path."""
    keys = {name.casefold() for name, type in (earlier or {}).items() if type.in_path}
    found: dict[object, Source] = {}
    for given in as_list(source):
        path = as_path(given)
        if path is None:
            found[id(given)] = Source(Path(f"<{type(given).__name__}>"), "frame", frame=given)
        else:
            for file in _expand(path, notes):
                whole = file.path.absolute()
                above = {
                    key: value
                    for key, value in _partition(whole, Path(whole.anchor)).items()
                    if key.casefold() in keys
                }
                found.setdefault(file.path.resolve(), replace(file, partition=above | file.partition))
    sources = list(found.values())
    if len({one.is_text for one in sources}) > 1:
        text, typed = (next(one.path for one in sources if one.is_text == wanted) for wanted in (True, False))
        raise UsageError(f"cannot read text ({text}) and Parquet or frames ({typed}) as one table")
    return sources


def _expand(path: Path, notes: list[str]) -> list[Source]:
    if path.is_dir():
        return _in_folder(path, path, notes)
    if path.exists():
        return [Source(path, _format_of_named(path))]
    matches = [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]
    if not matches:
        neighbours = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
        hint = suggestions(path.name, neighbours)
        raise DataError(f"no such file or folder: {path}" + (f"; {hint}" if hint.endswith("?") else ""))
    root = next(parent for parent in path.parents if parent.is_dir())
    sources = []
    for match in matches:
        if match.is_dir():
            sources += _in_folder(match, root, notes)
        elif not match.name.startswith("_") or _format_of(match):
            sources.append(Source(match, _format_of_named(match), _partition(match, root)))
    if not sources:
        raise DataError(f"{path} matches no data files")
    return sources


def _in_folder(folder: Path, root: Path, notes: list[str]) -> list[Source]:
    if Folder(folder).is_store():
        raise UsageError(
            f"{folder} is a store; here it must be the only source, or the files it was built from"
        )
    sources, ignored = [], []
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        # Spark and others keep their bookkeeping under names that start with _ or a dot.
        folders[:] = sorted(
            name
            for name in folders
            if (name[0] not in "._" or "=" in name) and not Folder(Path(parent, name)).is_store()
        )
        for path in (Path(parent, name) for name in sorted(names) if name[0] not in "._"):
            if format := _format_of(path):
                sources.append(Source(path, format, _partition(path, root)))
            else:
                ignored.append(path)
    if not sources:
        raise DataError(
            f"{folder} is not an oocsd store, and holds no Parquet, CSV, JSON Lines or ARFF files"
        )
    if any(source.format == "parquet" for source in sources):
        ignored += [source.path for source in sources if source.is_text]
        sources = [source for source in sources if not source.is_text]
    if ignored:
        names = [path.name for path in ignored]
        notes.append(f"Passed over {counted(len(ignored), 'other file')} in {folder}: {listing(names)}.")
    return sources


def _raise(error: OSError) -> None:
    raise error


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _format_of(path: Path) -> Format | None:
    if _suffix(path) in _FORMATS or not path.is_file():
        return _FORMATS.get(_suffix(path))
    with open(path, "rb") as file:
        return "parquet" if file.read(4) == b"PAR1" else None


def _format_of_named(path: Path) -> Format:
    if _suffix(path) in _UNREADABLE:
        raise DataError(f"cannot read {_suffix(path)} files such as {path}; save it as CSV or Parquet")
    return _format_of(path) or ("json" if _suffix(path) == ".json" else "csv")


def _partition(path: Path, root: Path) -> dict[str, str | None]:
    """Hive's name=value folders. Only those below what the user named count."""
    pairs = (folder.split("=", 1) for folder in path.relative_to(root).parts[:-1] if "=" in folder[1:])
    return {
        unquote(name): None if value in ("__HIVE_DEFAULT_PARTITION__", "NULL") else unquote(value)
        for name, value in pairs
    }
