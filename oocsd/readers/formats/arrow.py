"""Arrow's own files, which are Feather's too, and ORC."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from oocsd.errors import DataError
from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.formats.frames import batches_of
from oocsd.readers.formats.reader import Reader, Source, Staged
from oocsd.readers.formats.staging import stage_arrow
from oocsd.readers.remote import first_bytes, size_of


def _stage_ipc(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    start = first_bytes(source.path, 6)
    with source.path.open("rb") as file, _reading(source, "Arrow"):
        if start.startswith(b"FEA1"):  # Feather's first version has no batches
            import pyarrow.feather

            database.engine.budget.require(2 * size_of(source.path), "for a Feather file of version 1")
            stream = pyarrow.feather.read_table(file).to_reader()
        elif start == b"ARROW1":
            ipc = pa.ipc.open_file(file)
            largest = size_of(source.path) // max(1, ipc.num_record_batches)
            database.make_room(2 * largest, "for this file's batches")
            stream = pa.RecordBatchReader.from_batches(
                ipc.schema, map(ipc.get_batch, range(ipc.num_record_batches))
            )
        else:
            stream = pa.ipc.open_stream(file)
        return stage_arrow(database, stream, source.path)


def _stage_orc(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    import pyarrow.dataset

    with source.path.open("rb") as file, _reading(source, "ORC"):
        return stage_arrow(
            database, batches_of(pyarrow.dataset.OrcFileFormat().make_fragment(file)), source.path
        )


@contextmanager
def _reading(source: Source, format: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"cannot read {source.path}: it is damaged, or no {format} file ({error})") from error


IPC_READER = Reader("Arrow", _stage_ipc, "typed", (".arrow", ".arrows", ".feather", ".ipc"), magic=b"ARROW1")
ORC_READER = Reader("ORC", _stage_orc, "typed", (".orc",), magic=rb"ORC[^ -~]")
