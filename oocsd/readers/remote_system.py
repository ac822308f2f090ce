"""Remote files as DuckDB sees them: under tokens, and with no way to any others."""

from collections.abc import Iterable
from datetime import UTC, datetime
from functools import partial
from typing import Any

from fsspec.spec import AbstractFileSystem

from oocsd.errors import DataError
from oocsd.readers.remote import PROTOCOL, RangeFile, Remote

_SMALL_BYTES = 1 << 18  # such a file is fetched whole, and of a larger one, so much of its end
_HELD_BYTES = 16 << 20  # of fetched ends in all, which the least budget can spare


class RemoteSystem(AbstractFileSystem):
    """A table is read several times over, so small files and footers are kept while there is room."""

    protocol, cachable = PROTOCOL, False

    def __init__(self) -> None:
        super().__init__()
        self._files: dict[str, Remote] = {}
        self._ends: dict[Remote, bytes] = {}
        self._room = _HELD_BYTES
        self._opened: set[Remote] = set()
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
        for file in self._opened:
            file.check_unchanged()

    def _open(self, path: str, mode: str = "rb", **options: Any) -> RangeFile:
        self._opened.add(file := self._files[self._strip_protocol(path)])
        return RangeFile(partial(self._fetch, file), file.size)

    def _fetch(self, file: Remote, start: int, end: int) -> bytes:
        held_from = max(0, file.size - _SMALL_BYTES)
        try:
            if start < held_from or (file not in self._ends and self._room <= 0):
                return file.read(start, end)
            if file not in self._ends:
                self._ends[file] = file.read(held_from, file.size)
                self._room -= len(self._ends[file])
        except DataError as error:
            self.failure = error
            raise
        return self._ends[file][start - held_from : end - held_from]
