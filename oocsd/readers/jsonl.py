"""JSON Lines. Values that are not nested are taken as text, and typed as in a CSV."""

from itertools import chain
from pathlib import Path

from oocsd.errors import DataError
from oocsd.options import Reading
from oocsd.readers.database import Database, path_literal
from oocsd.readers.reader import Reader, Source, Staged
from oocsd.readers.staging import first_lines, lines, rewriting, stage_text
from oocsd.sql import constant


def _stage(database: Database, source: Source, reading: Reading, target: str | None) -> Staged:
    with rewriting(database, source, reading) as (text, out):
        head = first_lines(text, 200)
        out.writelines(chain(head, lines(text)))
        out.flush()
        row_bytes = sum(map(len, head)) / max(1, sum(line.count("}") for line in head))
        return stage_text(database, _scan(database, Path(out.name)), row_bytes)


def _scan(database: Database, path: Path) -> str:
    start = f"read_json({path_literal(path)}, records=true, hive_partitioning=false"
    found = database.types(f"FROM {start}, sample_size=-1, map_inference_threshold=-1)")
    if all(type.startswith("STRUCT") for type in found.values()):
        raise DataError('it is not one object a row; from pandas, use to_json(orient="records", lines=True)')
    columns = ", ".join(
        f"{constant(name)}: {constant(type if type.endswith((']', ')')) else 'VARCHAR')}"
        for name, type in found.items()
    )
    return f"{start}, format='auto', columns={{{columns}}})"


READER = Reader(
    "JSON Lines",
    _stage,
    cells="text",
    suffixes=(".jsonl", ".ndjson"),
    named_suffixes=(".json",),
    options=("encoding",),
)
