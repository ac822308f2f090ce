"""Arrow's own files, which are Feather's too, and ORC."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from oocsd.readers.doubts import Unreadable
from oocsd.readers.formats.frames import batches_of
from oocsd.readers.formats.reader import Reader, ReadRequest, Staged
from oocsd.readers.formats.staging import stage_arrow
from oocsd.readers.remote import first_bytes, size_of


def _stage_ipc(request: ReadRequest) -> Staged:
    database, start, size = request.database, first_bytes(request.path, 6), size_of(request.path)
    with _opened(request, "Arrow") as file:
        if start.startswith(b"FEA1"):  # Feather's first version has no batches
            import pyarrow.feather

            database.engine.budget.require(2 * size, "for a Feather file of version 1")
            return stage_arrow(database, pyarrow.feather.read_table(file).to_reader())
        if start != b"ARROW1":
            return stage_arrow(database, pa.ipc.open_stream(file))
        ipc = pa.ipc.open_file(file)
        database.make_room(2 * size // max(1, ipc.num_record_batches), "for this file's batches")
        batches = map(ipc.get_batch, range(ipc.num_record_batches))
        return stage_arrow(database, pa.RecordBatchReader.from_batches(ipc.schema, batches))


def _stage_orc(request: ReadRequest) -> Staged:
    from pyarrow.dataset import OrcFileFormat

    with _opened(request, "ORC") as file:
        return stage_arrow(request.database, batches_of(OrcFileFormat().make_fragment(file)))


@contextmanager
def _opened(request: ReadRequest, format: str) -> Iterator[IO[bytes]]:
    with request.path.open("rb") as file:
        try:
            yield file
        except (pa.ArrowException, OSError) as error:
            raise Unreadable(f"it is damaged, or no {format} file ({error})") from error


IPC_READER = Reader("Arrow", _stage_ipc, "typed", (".arrow", ".arrows", ".feather", ".ipc"), magic=b"ARROW1")
ORC_READER = Reader("ORC", _stage_orc, "typed", (".orc",), magic=rb"ORC[^ -~]")
