"""Which of the files that `append` is offered a store takes, so that no row is counted twice."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from oocsd.errors import DataError
from oocsd.notes import Note
from oocsd.options.groups import Reading
from oocsd.readers.database import Database
from oocsd.readers.dataset import Dataset
from oocsd.readers.sources import Sources
from oocsd.readers.table import Table
from oocsd.readers.view import View
from oocsd.readers.witnessing import holds_rows_again, share_found
from oocsd.store.manifest import Manifest
from oocsd.store.records import SourceRecord, source_notes
from oocsd.text import counted, listing

# As Spark, Hive, Arrow, Dask and DuckDB name their files. They replace all of them when they write a folder again.
_PART_NAME = re.compile(r"part[-._]|data_\d|\d+_\d+(\.|$)|.*[0-9a-f]{8}-?[0-9a-f]{4}-?[0-9a-f]{4}")


class Admission:
    """Files are judged before they are read. A frame has no checksum until it has been copied."""

    def __init__(self, store: Manifest, sources: Sources, reading: Reading) -> None:
        self._stored, self._witnesses = store.sources, store.forest.schema.witnesses
        self._takes_copies = bool(sources.logged) or reading.copies == "each"
        self._by_identity = {one.identity: one for one in store.sources}
        self._paths = {
            (one.path, one.table) for one in store.sources if one.modified and one.is_named_in_full
        }
        self._repeated: dict[SourceRecord, str] = {}  # each with its name for a note
        self._offered = {
            one.path: SourceRecord.of(one, reading.table) for one in sources.files if one.frame is None
        }
        self._refuse_withdrawn(sources)
        moved = {one.identity for one in self._offered.values()}
        self._gone = [one for one in store.sources if one.identity not in moved and one.is_gone()]
        unread = (
            one for one in sources.files if one.frame is not None or self._is_new(self._offered[one.path])
        )
        self.sources = replace(sources, files=tuple(unread))

    @property
    def notes(self) -> list[str]:
        statement = f"Passed over {counted(len(self._repeated), 'file')} already in the store"
        passed_over = [Note.of(statement, listing(self._repeated.values()))] if self._repeated else []
        return [*passed_over, *source_notes(self._gone)]

    def admitted(self, dataset: Dataset) -> tuple[Table, list[SourceRecord]]:
        """The new part of what `sources` were read as, with a record of each of its files."""
        pairs = [
            (file, record)
            for one, file in zip(dataset.sources, dataset.table.files)
            if self._is_new(record := self._offered.get(one.path) or SourceRecord.of(one, None, file.path))
        ]
        return replace(dataset.table, files=tuple(file for file, _ in pairs)), [record for _, record in pairs]

    def refuse_stored_rows(self, database: Database, view: View, new: Sequence[SourceRecord]) -> None:
        """New files may hold old rows: those of files that are gone, or of any."""
        if replaced := self._replaced_by_place(new) or self._replaced_by_rows(database, view):
            raise DataError(
                f"{replaced.path} is in the store but gone from disk, and the new files seem to replace it, which "
                "would count its rows twice; `oocsd remove` it first, or give --fresh if they hold other rows"
            )
        if not self._takes_copies and holds_rows_again(database, view, self._witnesses):
            raise DataError(
                "the new files seem to hold rows that the store has, which would count them twice; "
                "append only the new rows, or give --fresh if these are other rows"
            )

    def _is_new(self, record: SourceRecord) -> bool:
        """A file is known by its content and partition, so that a moved or copied one is not counted twice."""
        earlier = self._by_identity.get(record.identity)
        is_known_path = record.is_named_in_full and (record.path, record.table) in self._paths
        if earlier and (
            not self._takes_copies or earlier.path == record.path or is_known_path or earlier.is_gone()
        ):
            is_same_name = Path(record.path).name == Path(earlier.path).name
            self._repeated[record] = record.name + ("" if is_same_name else f", the same as {earlier.name}")
            return False
        if is_known_path:
            raise DataError(
                f"{record.path} is already in the store but has changed since; `oocsd remove` it first, "
                "or append only the added rows, in a file of their own"
            )
        return True

    def _refuse_withdrawn(self, sources: Sources) -> None:
        """A Delta table's log says which files hold its rows today."""
        current = {one.path for one in self._offered.values()}
        if withdrawn := [
            one.path for one in self._stored if sources.is_logged(one.path) and one.path not in current
        ]:
            raise DataError(
                f"the Delta table has taken out {counted(len(withdrawn), 'file')} that the store holds, such as "
                f"{withdrawn[0]}; `oocsd remove` those, or the table's whole folder, and append again"
            )

    def _replaced_by_place(self, new: Sequence[SourceRecord]) -> SourceRecord | None:
        partitions = {one.partition for one in new} - {""}
        folders = {Path(one.path).parent for one in new if one.modified}
        for one in self._gone:
            path = Path(one.path)
            if one.partition in partitions or (path.parent in folders and _PART_NAME.match(path.name)):
                return one
        return None

    def _replaced_by_rows(self, database: Database, view: View) -> SourceRecord | None:
        if not self._gone or not self._witnesses or self._witnesses.repeat:
            return None
        smallest = min(one.size for one in self._gone) / sum(one.size for one in self._stored)
        return self._gone[0] if (share_found(database, view, self._witnesses) or 0) > smallest / 2 else None
