"""Remote files as DuckDB sees them: under tokens, and with no way to any others."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from fsspec.spec import AbstractBufferedFile, AbstractFileSystem

from oocsd.errors import DataError
from oocsd.readers.remote import PROTOCOL, Remote

_SMALL_BYTES = 1 << 18  # such a file is fetched whole, and of a larger one, so much of its end
_HELD_BYTES = 16 << 20


class RemoteSystem(AbstractFileSystem):
    """A table is read several times over, so small files and footers are kept while there is room."""

    protocol, cachable = PROTOCOL, False

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[str, Remote] = {}
        self._ends: dict[str, bytes] = {}
        self._room = _HELD_BYTES
        self._read: set[Remote] = set()
        self.failure: DataError | None = None  # DuckDB passes on only the text of a traceback

    def admit(self, files: Iterable[Remote]) -> None:
        self._files |= {self._strip_protocol(one.token): one for one in files}

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        if (name := self._strip_protocol(path)) not in self._files:
            raise FileNotFoundError(path)
        return {"name": name, "size": self._files[name].size, "type": "file"}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def check_unchanged(self) -> None:
        for file in self._read:
            file.check_unchanged()

    def read(self, path: str, start: int, end: int) -> bytes:
        file = self._files[name := self._strip_protocol(path)]
        self._read.add(file)
        held_from = max(0, file.size - _SMALL_BYTES)
        if start >= held_from and name not in self._ends and self._room > 0:
            self._ends[name] = file.read(held_from, file.size)
            self._room -= len(self._ends[name])
        if start >= held_from and name in self._ends:
            return self._ends[name][start - held_from : end - held_from]
        return file.read(start, end)

    def _open(self, path: str, mode: str = "rb", **options: Any) -> "_File":
        return _File(self, path, mode, cache_type="none")


class _File(AbstractBufferedFile):
    def _fetch_range(self, start: int, end: int) -> bytes:
        try:
            return self.fs.read(self.path, start, end)
        except DataError as error:
            self.fs.failure = error
            raise
