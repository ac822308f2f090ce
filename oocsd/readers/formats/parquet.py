"""Parquet, which is read where it lies."""

from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.formats.reader import Reader, Source, Staged


def _stage(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    return Staged(source.path)


READER = Reader("Parquet", _stage, cells="typed", suffixes=(".parquet", ".pq"), magic=b"PAR1")
