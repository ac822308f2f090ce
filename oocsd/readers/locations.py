"""What a `source` argument names. This loads no reader, so that mining a store need not load DuckDB."""

import os
import re
from pathlib import Path
from typing import Any

from oocsd.errors import UsageError
from oocsd_storage import Folder

DELTA_LOG = "_delta_log"
QUERY_OF = "a query of "  # before the name of its sources

# Up to the last @ before the path. Where a colon is followed by no port, the password may hold any mark.
_USER = re.compile(r"://(?:[^/?#@:\[]*:(?!\d*(?:[/?#;]|$)).*|[^/?#]*)@", re.DOTALL)


def is_address(source: Any) -> bool:
    return isinstance(source, str) and bool(re.match(r"(\w+::)*[a-zA-Z][\w+]+://", source))


def public_address(address: str) -> str:
    """Its scheme, host and path up to any `;`. All the rest may hold a password or a signature."""
    return re.split("[?#;]", _USER.sub("://", address))[0]


def public_cause(error: BaseException, address: str) -> str:
    """What a library says of its failure. It may quote the address in any encoding, or one that it was sent on to."""
    if address != public_address(address):
        return f"{type(error).__name__} {getattr(error, 'status', '')}".strip()
    text = " ".join(re.sub(r"\x1b\[\d*m", "", str(error)).split())
    return re.sub(r"\S*://.*", "...", text)[:300] or type(error).__name__


def as_list(source: Any) -> list[Any]:
    sources = list(source) if isinstance(source, list | tuple) else [source]
    if not sources:
        raise UsageError("no source was given")
    return sources


def as_path(source: Any) -> Path | None:
    """An address becomes a path that is only good for its name."""
    if is_address(source):
        return Path(public_address(source))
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
