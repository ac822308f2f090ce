"""Delta tables. `deltalake` reads the log, and the Parquet files that it lists are read where they lie."""

from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa

from oocsd.errors import DataError, needing
from oocsd.readers.locations import public_cause
from oocsd.text import listing

# With any other, the files alone would not give the table's rows.
_HONOURED = {"timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening", "columnMapping"}

# Partitions of any other type hold labels.
_TYPES = {
    **dict.fromkeys(("byte", "short", "integer", "long"), "BIGINT"),
    **dict.fromkeys(("float", "double"), "DOUBLE"),
    "boolean": "BOOLEAN",
    "date": "DATE",
    "timestamp": "TIMESTAMP WITH TIME ZONE",
    "timestamp_ntz": "TIMESTAMP",
}


@dataclass(frozen=True)
class Log:
    files: dict[str, dict[str, str | None]]  # the current ones by their paths, each with its partition
    partition_types: dict[str, str]


def read_log(table: str, shown: str) -> Log:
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
        types = {one.name: one.type.type for one in log.schema().fields if one.name in keys}
    except (DeltaError, OSError) as error:
        raise DataError(
            f"cannot read the log of the Delta table {shown}: {public_cause(error, table)}"
        ) from None
    if not len(files):
        return Log({}, {})
    values = [files[f"partition.{key}"].cast(pa.string()).to_pylist() for key in keys]
    entries = sorted(zip(files["path"].to_pylist(), *values), key=lambda entry: entry[0])
    return Log(
        {unquote(path): dict(zip(keys, own)) for path, *own in entries},
        {
            key: type.upper() if type.startswith("decimal") else _TYPES.get(type, "VARCHAR")
            for key, type in types.items()
        },
    )
