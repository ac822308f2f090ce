"""How kernels are compiled."""

import gc
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numba
import xxhash
from numba.core import caching, event

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they can do without numba's reference counting, which is slow in inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """A function that Python calls."""
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written, so each run compiles
        compiled._cache = _PackageCache(function)
    return compiled


def helper(function: Function) -> Function:
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A helper with few callers. It is compiled only as part of them, which takes less time."""
    return numba.njit(inline="always", **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """A helper that is long and has many callers, so that it is compiled once."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


class _PackageCache(caching.FunctionCache):
    """numba's own cache misses changes in other files, and lets a damaged or unwritable file end the run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _package_digest()
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # numba would first import all that it can compile, which takes a fifth of a small run.
            return self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


@cache
def _package_digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return xxhash.xxh3_128_hexdigest(b"".join(file.read_bytes() for file in files))


@cache
def _announce() -> None:
    logging.getLogger("oocsd").info("Compiling kernels for this machine. Later runs reuse them.")


class _CompileListener(event.Listener):
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("oocsd."):
            _announce()

    def on_end(self, ended: Any) -> None:
        if isinstance(ended.data["dispatcher"]._cache, _PackageCache):
            gc.collect()  # compiling leaves some 20 MB in cycles, which a small budget cannot spare


event.register("numba:compile", _CompileListener())
