"""Files at an fsspec address, which are read a range at a time. No message and no SQL holds the address as typed."""

import io
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from oocsd.errors import DataError, OocsdError, needing
from oocsd.readers.locations import public_address, public_cause
from oocsd.runtime.files import checksum

PROTOCOL = "oocsd"  # under which DuckDB knows these files

_ATTEMPTS = 3  # a dropped connection seldom drops twice
_STREAM_BYTES = 8 << 20  # a request's delay is small beside fetching so much


@dataclass(frozen=True)
class Remote:
    """It stands in for a `Path`."""

    address: str  # as it may be shown and saved
    size: int
    version: str  # what its server says of it, which changes with the content
    is_digest: bool  # the version depends on the content alone, as an object store's ETag does
    system: Any = field(compare=False, repr=False)
    key: str = field(repr=False)  # its path in that file system
    typed: str = field(repr=False)  # the whole address of it, or of its folder
    token: str = field(default_factory=lambda: f"{PROTOCOL}://{uuid.uuid4().hex}", compare=False)

    def __str__(self) -> str:
        return self.address

    @property
    def name(self) -> str:
        return self.address.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def is_named_in_full(self) -> bool:
        """If not, other files may share its `address`."""
        return not re.search("[?#;]", self.typed + self.key)

    @contextmanager
    def open(self, mode: str = "rb") -> Iterator[io.BufferedReader]:
        try:
            yield io.BufferedReader(RangeFile(self.read, self.size), _STREAM_BYTES)
        finally:
            self.check_unchanged()

    def check_unchanged(self) -> None:
        """After some reads: only if it still has its version were they all of one object."""
        with _reaching(self.address, self.typed):
            self.system.invalidate_cache(self.key)
            info = self.system.info(self.key)
        if (info.get("size"), _version(info)) != (self.size, self.version):
            raise DataError(f"{self} was replaced while it was being read; run this again")

    def read(self, start: int, end: int) -> bytes:
        """A connection that drops is tried again."""
        for _ in range(_ATTEMPTS - 1):
            with suppress(DataError):
                return self._fetch(start, min(end, self.size))
        return self._fetch(start, min(end, self.size))

    def _fetch(self, start: int, end: int) -> bytes:
        with _reaching(self.address, self.typed):
            part = self.system.cat_file(self.key, start=start, end=end) if start < end else b""
        if len(part) < end - start:
            raise DataError(f"cannot read {self}: it was cut short, or changed while it was being read")
        return part[start:end] if len(part) > end - start else part  # a plain web server sends all of it


Location = Path | Remote


class RangeFile(io.RawIOBase):
    """A file of which `fetch(start, end)` gives any range."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size, self._place = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = offset + (0, self._place, self._size)[whence]
        return self._place

    def readinto(self, buffer: Any) -> int:
        part = self._fetch(self._place, self._place + len(buffer))
        buffer[: len(part)] = part
        self._place += len(part)
        return len(part)


def size_of(location: Location) -> int:
    return location.size if isinstance(location, Remote) else location.stat().st_size


def fingerprint(location: Location) -> str:
    """Equal for equal content. A web server's ETag is not, so such a file is fetched for it."""
    return location.version if isinstance(location, Remote) and location.is_digest else checksum(location)


def first_bytes(location: Location, count: int) -> bytes:
    if isinstance(location, Remote):
        return location.read(0, count)
    with open(location, "rb") as file:
        return file.read(count)


def list_address(address: str) -> dict[tuple[str, ...], Remote]:
    """The files there, each by the parts of its path below the folder that was named. A lone file has none."""
    shown = public_address(address)
    with needing("s3", f"reading {shown}"):
        import fsspec

    with _reaching(shown, address):
        # A file system that is kept from an earlier call would have that call's listings and credentials.
        system, path = fsspec.url_to_fs(address, skip_instance_cache=True)
        if wild := re.search(r"[*\[]", re.split("[?#;]", path)[0]):
            root, found = path[: wild.start()].rpartition("/")[0], system.glob(path, detail=True)
            for folder in [key for key, info in found.items() if info["type"] == "directory"]:
                found |= system.find(folder, detail=True)
        elif (info := system.info(path))["type"] == "file":
            return {(): _remote(shown, address, system, path, info)}
        else:
            root, found = path.rstrip("/"), system.find(path, detail=True)
    start = re.split(r"/[^/]*[*\[]", shown)[0].rstrip("/")
    files = {key.removeprefix(f"{root}/"): key for key in sorted(found) if found[key]["type"] == "file"}
    return {
        tuple(below.split("/")): _remote(f"{start}/{below}", address, system, key, found[key])
        for below, key in files.items()
        if not below.endswith("/")  # some tools mark a folder with an empty object
    }


def folders_holding(files: Iterable[Remote], pattern: str) -> Iterator[str]:
    """Of the folders above these files, other than partitions. Those that may not be listed hold nothing."""
    levels = defaultdict[int, dict[tuple[str, ...], tuple[Remote, int]]](dict)
    for file in files:
        for height, folder in enumerate(PurePosixPath(file.key).parents, 1):
            if folder.name and "=" not in folder.name and "://" not in file.key:  # a web site has no folders
                levels[len(folder.parts)][folder.parts] = file, height
    for depth, folders in levels.items():
        # One listing serves all the folders of a level, of which there may be thousands.
        wild = PurePosixPath(*(names[0] if len(set(names)) == 1 else "*" for names in zip(*folders)))
        (any_file, _), found = next(iter(folders.values())), []
        with suppress(DataError), _reaching(any_file.address, any_file.typed):
            found = any_file.system.glob(f"{wild}/{pattern}")
        for file, height in filter(None, (folders.get(PurePosixPath(key).parts[:depth]) for key in found)):
            yield file.address.rsplit("/", height)[0]


def _remote(address: str, typed: str, system: Any, key: str, info: dict[str, Any]) -> Remote:
    if info.get("size") is None:
        raise DataError(f"cannot read {address}: its server does not say how long it is; download it first")
    is_digest = bool(_tag(info)) and "://" not in key  # only a web site's keys are addresses
    return Remote(address, info["size"], _version(info), is_digest, system, key, typed)


def _tag(info: dict[str, Any]) -> str:
    return next(
        (str(value).strip('"') for name, value in info.items() if name.lower() == "etag" and value), ""
    )


def _version(info: dict[str, Any]) -> str:
    times = ("mtime", "LastModified", "Last-Modified", "created")
    return _tag(info) or next((str(info[name]) for name in times if name in info), "")


@contextmanager
def _reaching(address: str, typed: str) -> Iterator[None]:
    """Each file system has errors of its own. They are not chained, since they may hold the address as typed."""
    try:
        with needing("s3", f"reading {address}") if address.startswith("s3") else nullcontext():
            yield
    except OocsdError:
        raise
    except FileNotFoundError:
        raise DataError(f"no such file or folder: {address}") from None
    except PermissionError:
        raise DataError(f"cannot read {address}: access is denied; check the credentials") from None
    except Exception as error:
        raise DataError(f"cannot read {address}: {public_cause(error, typed)}") from None
