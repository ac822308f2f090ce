"""Parquet, which is read where it lies."""

from oocsd.readers.formats.reader import Reader, ReadRequest, Staged


def _stage(request: ReadRequest) -> Staged:
    return Staged(request.path)


READER = Reader("Parquet", _stage, cells="typed", suffixes=(".parquet", ".pq"), magic=b"PAR1")
