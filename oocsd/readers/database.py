"""A DuckDB connection that keeps to a budget, reaches only the files that it is given, and answers to Ctrl-C."""

import glob
import math
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import duckdb
import numpy as np

from oocsd.errors import DataError
from oocsd.readers.batches import Spread, in_batches
from oocsd.readers.remote import Location, Remote, size_of
from oocsd.runtime import Runtime
from oocsd.runtime.memory import MB, Budget
from oocsd.runtime.waiting import result_of
from oocsd.sql import constant

if TYPE_CHECKING:
    from oocsd.readers.remote_system import RemoteSystem

Outcome = TypeVar("Outcome")
Task = TypeVar("Task")

COPY_FORMATS = {
    ".parquet": "FORMAT parquet, ROW_GROUP_SIZE 32768",
    ".csv": "FORMAT csv, HEADER",
    ".tsv": "FORMAT csv, HEADER, DELIMITER '\t'",
    ".jsonl": "FORMAT json",
}

BATCH_ROWS = 1 << 18  # for streaming a column or two

_ARROW_ROWS = 1 << 15  # longer batches outgrow the cache, and cost twice as much a cell
_SHARE_OF_STAGE = 0.45  # DuckDB's own limit; it overshoots that, and trees are grown beside it
_SHARE_FOR_COPYING = 0.75  # no trees grow beside a copy
_ROOM_TO_READ_AHEAD = 500 * MB  # with less, a second batch would strain the budget
_BYTES_PER_THREAD = 24 * MB  # besides the pages that it reads
_ROOM_TO_SPARE = 100 * MB  # an idle instance holds some ten, which the least budget needs
_LIGHT_BYTES = MB  # reading more takes so long that a new instance of DuckDB adds little

_SESSION = "SET TimeZone = 'UTC'; SET enable_progress_bar = false"
_SWITCHED_OFF = (
    "autoinstall_known_extensions",
    "autoload_known_extensions",
    "enable_external_file_cache",
    "python_enable_replacements",
)

# Starting DuckDB takes as long as a small query, so one instance is kept if it holds nothing from its last use.
_spare: list[duckdb.DuckDBPyConnection] = []


class QueryError(DataError):
    """DuckDB's complaint, cut down to its cause. Callers that know the context put it in front."""

    def __init__(self, error: Exception, remotes: Iterable[Remote] = ()) -> None:
        self.full_text = str(error)
        for one in remotes:
            self.full_text = self.full_text.replace(one.token, one.address)
        super().__init__(re.sub(r"^([\w ]*Error: )+", "", self.full_text.strip().split("\n")[0])[:300])

    @property
    def is_forbidden(self) -> bool:
        """Whether it comes of reaching beyond a confined connection."""
        return bool(re.search("disabled by configuration|configuration has been locked", self.full_text))


@dataclass(frozen=True)
class Engine:
    """How to open a connection. It travels to Dask's workers."""

    budget: Budget
    threads: int
    scratch: Path
    share: float = _SHARE_OF_STAGE
    remotes: tuple[Remote, ...] = ()  # the only files on the network that it can read
    # It reads little, caches nothing and locks nothing, so its instance can be used again.
    is_light: bool = True

    @classmethod
    def within(cls, runtime: Runtime, scratch: Path | None = None) -> "Engine":
        return cls(runtime.budget, runtime.threads, scratch or runtime.scratch).for_pages(0, "")

    @property
    def memory(self) -> int:
        return int(self.budget.stage * self.share)

    @property
    def page_room(self) -> int:
        """How much of a file each thread may hold."""
        return self.memory // self.threads - _BYTES_PER_THREAD // 2

    def for_pages(self, page_bytes: int, purpose: str) -> "Engine":
        """With as many threads as can each hold this much of a file. If none can, that is an error."""
        each = _BYTES_PER_THREAD + page_bytes
        self.budget.require(math.ceil(each / self.share), purpose)
        return replace(self, threads=max(1, min(self.threads, self.memory // each)))

    @contextmanager
    def connect(self) -> Iterator["Database"]:
        if not self.scratch.is_dir():
            raise DataError(
                f"a worker cannot see {self.scratch}; keep stores and TMPDIR on a shared file system"
            )
        instance, spill = _instance(self), self.scratch / f"spill-{uuid.uuid4().hex}"
        with ExitStack() as closing:
            closing.callback(instance.close)
            with instance.cursor() as connection, ThreadPoolExecutor(1) as thread:
                database = Database(self, connection, thread)
                database.admit(())
                database.run(f"{_SESSION}; RESET async_threads; SET temp_directory = {constant(str(spill))}")
                try:
                    yield database
                except DataError:
                    database.check_unchanged()  # a blend of two files looks damaged
                    raise
                database.check_unchanged()
            if (
                database.engine.is_light
                and self.memory >= _ROOM_TO_SPARE
                and not spill.exists()
                and not _spare
            ):
                instance.execute(
                    "SET threads = 1; SET async_threads = 0"
                )  # none of its own, should we be forked
                closing.pop_all()
                _spare.append(instance)


def _instance(engine: Engine) -> duckdb.DuckDBPyConnection:
    with suppress(IndexError):
        if engine.is_light:
            return _spare.pop()
    return duckdb.connect(config={"threads": engine.threads, **dict.fromkeys(_SWITCHED_OFF, False)})


class Database:
    def __init__(
        self, engine: Engine, connection: duckdb.DuckDBPyConnection, thread: ThreadPoolExecutor
    ) -> None:
        self.engine, self.connection = engine, connection
        self._thread = thread
        self._remote: RemoteSystem | None = None

    def scratch_file(self, suffix: str) -> Path:
        return self.engine.scratch / f"{uuid.uuid4().hex}{suffix}"

    def admit(self, files: Sequence[Location]) -> None:
        """Get ready to read these, and let SQL reach those of them that are remote."""
        remotes = (*self.engine.remotes, *(one for one in files if isinstance(one, Remote)))
        is_light = self.engine.is_light and not remotes and sum(map(size_of, files)) <= _LIGHT_BYTES
        self._adopt(replace(self.engine, remotes=remotes, is_light=is_light))
        self.run(_reading_settings(self.engine))
        if remotes and not self._remote:
            from oocsd.readers.remote_system import RemoteSystem

            self._remote = RemoteSystem()
            self.connection.register_filesystem(self._remote)
        if self._remote:
            self._remote.admit(remotes)

    def check_unchanged(self) -> None:
        """Of the remote files that have been read."""
        if self._remote and not self._remote.failure:
            self._remote.check_unchanged()

    @contextmanager
    def confined(self, readable: Iterable[Location]) -> Iterator["Database"]:
        """Another connection, for SQL that oocsd did not write. It reaches these files and a folder of its own."""
        (folder := self.scratch_file("")).mkdir()
        with replace(self.engine, scratch=folder, is_light=False).connect() as other:
            # The lock also stops the table functions that would write a log or a profile over a readable file.
            other.run(f"""
                SET allowed_paths = [{", ".join(constant(name_in_sql(path)) for path in readable)}];
                SET allowed_directories = [{constant(name_in_sql(folder))}];
                SET allowed_configs = ['threads', 'memory_limit'];
                SET enable_external_access = false; SET lock_configuration = true
            """)
            yield other

    def make_room(self, page_bytes: int, purpose: str) -> None:
        """From now on, leave each thread room for this much of a file."""
        self._adopt(self.engine.for_pages(page_bytes, purpose))

    @contextmanager
    def for_copying(self, page_bytes: int, purpose: str) -> Iterator[None]:
        """No trees grow beside a plain copy, so DuckDB may have more of the budget for it."""
        usual = self.engine
        self._adopt(replace(usual, share=_SHARE_FOR_COPYING).for_pages(page_bytes, purpose))
        yield
        self._adopt(usual)

    def _adopt(self, engine: Engine) -> None:
        self.engine = engine
        self.run(f"SET threads = {engine.threads}; SET memory_limit = '{engine.memory}B'")

    def run(self, sql: str) -> list[tuple]:
        return self.call(lambda: self.connection.execute(sql).fetchall())

    def types(self, query: str) -> dict[str, str]:
        relation = self.call(lambda: self.connection.sql(query))
        return dict(zip(relation.columns, map(str, relation.types)))

    def stream(self, query: str, rows: int, spreads: Sequence[Spread] = ()) -> Iterator[list[np.ndarray]]:
        """Number columns, in batches of just so many rows. Only floats may be NULL, which becomes NaN.

        Each column of lists takes one of the `spreads`. `sql` streams, where `execute` would hold every row.
        """
        reader = self.call(lambda: self.connection.sql(query).to_arrow_reader(min(rows, _ARROW_ROWS)))
        fetch = partial(self._thread.submit, next, in_batches(reader, rows, spreads), None)
        coming = fetch()
        while (batch := self._outcome(coming)) is not None:
            ahead = fetch() if self.engine.memory >= _ROOM_TO_READ_AHEAD else None
            yield batch
            coming = ahead or fetch()

    def each(self, work: Callable[["Database", Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
        """In order. Each thread takes whole tasks, since a stream costs DuckDB half as much on one thread."""
        if (lanes := min(self.engine.threads, len(tasks))) < 2:
            return [work(self, task) for task in tasks]
        with ExitStack() as closing:
            self.run("SET threads = 1")
            closing.callback(self._adopt, self.engine)
            others = [closing.enter_context(self._sibling()) for _ in range(lanes)]
            idle, pool = list(others), closing.enter_context(ThreadPoolExecutor(lanes))

            def on_idle(task: Task) -> Outcome:
                own = idle.pop()
                try:
                    return work(own, task)
                finally:
                    idle.append(own)

            coming = [pool.submit(on_idle, task) for task in tasks]
            closing.callback(_stop, coming, others)
            return list(map(result_of, coming))

    @contextmanager
    def _sibling(self) -> Iterator["Database"]:
        with self.connection.cursor() as connection, ThreadPoolExecutor(1) as thread:
            other = Database(self.engine, connection, thread)
            other._remote = self._remote
            other.run(f"{_SESSION}; {_reading_settings(self.engine)}")
            yield other

    def copy(self, query: str, path: Path) -> None:
        with explained("cannot write the rows"):
            self.run(
                f"COPY ({query}) TO {constant(str(path))} ({COPY_FORMATS[path.suffix]}, USE_TMP_FILE false)"
            )

    def call(self, action: Callable[[], Outcome]) -> Outcome:
        """DuckDB ignores Ctrl-C, so it works on another thread while this one listens."""
        return self._outcome(self._thread.submit(action))

    def _outcome(self, work: Future[Outcome]) -> Outcome:
        try:
            return result_of(work)
        except KeyboardInterrupt:
            _stop([work], [self])
            raise
        except (duckdb.Error, OSError) as error:
            if self._remote and self._remote.failure:
                raise self._remote.failure from None
            if "Out of Memory" in str(error):
                raise self.engine.budget.outgrown("to read this source") from error
            raise QueryError(error, self.engine.remotes) from error


def _reading_settings(engine: Engine) -> str:
    """Prefetching holds a whole row group for each thread, but without it each remote page would be a request."""
    return f"SET disable_parquet_prefetching = {not engine.remotes}; SET parquet_metadata_cache = {not engine.is_light}"


def _stop(work: Sequence[Future], databases: Sequence[Database]) -> None:
    running = {one for one in reversed(work) if not one.cancel() and not one.done()}
    while running:  # a query that has yet to start forgets an interrupt
        for one in databases:
            one.connection.interrupt()
        running = wait(running, timeout=0.05).not_done


@contextmanager
def explained(context: str, advice: str = "", as_error: type[Exception] = DataError) -> Iterator[None]:
    try:
        yield
    except QueryError as error:
        raise as_error(f"{context}: {error}{advice and '; ' + advice}") from error


def name_in_sql(path: Location) -> str:
    return path.token if isinstance(path, Remote) else os.path.abspath(path)


def path_literal(path: Location) -> str:
    """DuckDB takes every path for a glob: unescaped, `a[1].csv` would read `a1.csv`."""
    return constant(glob.escape(name_in_sql(path)))


def parquet_scan(paths: Iterable[Location], options: str = "") -> str:
    files = ", ".join(map(path_literal, paths))
    return f"read_parquet([{files}], hive_partitioning=false, can_have_nan=true{options})"
