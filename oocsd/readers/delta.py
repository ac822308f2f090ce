"""Delta tables. `deltalake` reads the log, and the Parquet files that it lists are read where they lie."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

import pyarrow as pa

from oocsd.errors import DataError, needing
from oocsd.readers.locations import without_secrets
from oocsd.text import listing

LOG = "_delta_log"

# With any other, the files alone would not give the table's rows.
_HONOURED = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening", "columnMapping"}


def current_files(table: str) -> Iterator[tuple[str, dict[str, str | None]]]:
    """Each one's path below the table's folder, and its partition."""
    shown = without_secrets(table)
    with needing("delta", f"the Delta table {shown}"):
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError

    try:
        log = DeltaTable(table, storage_options={"allow_http": "true"})  # if the user's endpoint says http://
        features = set(log.protocol().reader_features or ()) - _HONOURED
        if log.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            features.add("columnMapping")
        if features:
            raise DataError(
                f"the Delta table {shown} uses {listing(sorted(features))}, which oocsd cannot honour; "
                "export its current rows as Parquet"
            )
        keys, files = log.metadata().partition_columns, pa.table(log.get_add_actions(flatten=True))
    except (DeltaError, OSError) as error:
        cause = without_secrets(" ".join(re.sub(r"\x1b\[\d*m", "", str(error)).split()))
        raise DataError(f"cannot read the log of the Delta table {shown}: {cause[:300]}") from None
    if not len(files):
        raise DataError(f"the Delta table {shown} is empty")
    values = [files[f"partition.{key}"].cast(pa.string()).to_pylist() for key in keys]
    for path, *own in sorted(zip(files["path"].to_pylist(), *values), key=lambda entry: entry[0]):
        yield unquote(path), dict(zip(keys, own))
