"""What a `source` argument names. This loads no reader, so that mining a store need not load DuckDB."""

import os
import re
from pathlib import Path
from typing import Any

from oocsd.errors import UsageError
from oocsd_storage import Folder

QUERY_OF = "a query of "  # before the name of its sources


def is_address(source: Any) -> bool:
    return isinstance(source, str) and bool(re.match(r"(\w+::)*[a-zA-Z][\w+]+://", source))


def without_secrets(text: str) -> str:
    """Addresses can hold a password before their host, and a signature in their query."""
    return re.sub(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*", r"\1", re.sub(r"://(\S*:\S*|[^\s/]*)@", "://", text))


def as_list(source: Any) -> list[Any]:
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise UsageError("no source was given")
    return sources


def as_path(source: Any) -> Path | None:
    """An address becomes a path that is only good for its name."""
    if is_address(source):
        return Path(without_secrets(source))
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def store_path(source: Any) -> Path | None:
    sources = as_list(source)
    path = as_path(sources[0])
    return path if len(sources) == 1 and path and path.is_dir() and Folder(path).is_store() else None


def source_name(source: Any) -> str:
    """For headings. It leaves out folders, as reports get passed on."""
    names = [
        path.absolute().name if (path := as_path(one)) else type(one).__name__ for one in as_list(source)
    ]
    return f"{names[0]} and {len(names) - 1:,} more" if len(names) > 1 else names[0]
