"""JSON Lines. Values outside lists are taken as text, and typed as in a CSV."""

import re
import shutil
from pathlib import Path

from oocsd.options.groups import MAX_LINE_BYTES
from oocsd.readers.database import Database, path_literal
from oocsd.readers.doubts import Unreadable
from oocsd.readers.formats.reader import Reader, ReadRequest, Staged
from oocsd.readers.formats.staging import write_parquet
from oocsd.readers.formats.text_files import check_text, rewriting
from oocsd.readers.remote import Location
from oocsd.readers.union.structs import members_of
from oocsd.sql import constant, identifier


def _stage(request: ReadRequest) -> Staged:
    with rewriting(request) as (text, out):
        head = text.read(MAX_LINE_BYTES).removeprefix("\ufeff")  # an array may be one line of any length
        check_text(head)
        out.write(head)
        shutil.copyfileobj(text, out)
        out.flush()
        row_bytes = len(head) / max(1, head.count("}"))
        return Staged(write_parquet(request.database, _scan(request.database, Path(out.name)), row_bytes))


def _scan(database: Database, path: Path) -> str:
    start = f"read_json({path_literal(path)}, records=true, hive_partitioning=false"
    found = database.types(f"FROM {start}, sample_size=-1, map_inference_threshold=-1)")
    if all(type.startswith("STRUCT") for type in found.values()) and database.run(
        f"SELECT count(*) FROM {start})"
    ) == [(1,)]:
        raise Unreadable('it is not one object a row; from pandas, use to_json(orient="records", lines=True)')
    columns = ", ".join(
        f"{constant(name)}: {constant(_as_text(database, type))}" for name, type in found.items()
    )
    return f"{start}, format='auto', columns={{{columns}}})"


def _as_text(database: Database, type: str) -> str:
    if members := members_of(database, type):
        return f"STRUCT({', '.join(f'{identifier(name)} {_as_text(database, own)}' for name, own in members.items())})"
    if type == "JSON[]":  # its lists are all empty, or their items are of several types
        return "VARCHAR[]"
    return type if type.endswith(("]", ")")) else "VARCHAR"


def is_spark_part(path: Location) -> bool:
    """Spark leaves out the keys whose values are null, so such a file may lack some columns."""
    return bool(re.fullmatch(r"part-.*\.json(\.gz)?", path.name))


READER = Reader(
    "JSON Lines",
    _stage,
    cells="text",
    suffixes=(".jsonl", ".ndjson"),
    named_suffixes=(".json",),
    options=("encoding",),
)
