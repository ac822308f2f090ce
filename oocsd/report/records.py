"""Results as plain data: JSON documents, and flat rows for CSV, Parquet and Arrow."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from oocsd.columns.conditions import Condition
from oocsd.columns.types import ColumnType
from oocsd.notes import shareable
from oocsd.results.drift import Drift
from oocsd.results.findings import (
    RESULT_FORMAT,
    Arms,
    Changes,
    Figures,
    Findings,
    Level,
    Listed,
    Move,
    Population,
    Subgroup,
)
from oocsd.results.history import History
from oocsd.results.plans import Curve, Reach, TestReach
from oocsd.results.stores import StoreInfo, Timings
from oocsd.runtime.memory import release_freed_memory
from oocsd.text import inert, printable

Row = dict[str, Any]

_BATCH_ROWS = 1000  # a long list is converted in pieces, to bound its memory
_OF_MODELS = ("value", "baseline_value", "predicted", "observed")


def document(result: Population) -> dict[str, Any]:
    return json.loads("".join(json_pieces(result, indent=None)))


def json_pieces(result: Population, indent: int | None = 2) -> Iterator[str]:
    """In pieces, as the whole text of many subgroups would take more memory than they do."""
    tokens = json.JSONEncoder(indent=indent, allow_nan=False, default=_entries).iterencode(result)
    return iter(lambda: "".join(islice(tokens, 10_000)), "")


def _entries(value: Any) -> dict[str, Any]:
    """Fields that do not apply are left out. A pureness, level or change is null where no rows have one."""
    if isinstance(value, Condition):
        return value.to_dict()
    if isinstance(value, ColumnType):
        return {name: field for name, field in vars(value).items() if field}
    keeps_none = isinstance(value, Reach | TestReach)
    nulls = ["change", "interval"] if isinstance(value, Move | Changes) else []
    nulls += ["value"] if isinstance(value, Level) else []
    entries = {
        name: field
        for name in _public_fields(value.__class__)
        if (field := getattr(value, name)) is not None or keeps_none or name in nulls
    }
    if isinstance(value, Population):
        format = {"format": RESULT_FORMAT} if isinstance(value, Listed | Arms | Curve) else {}
        entries = format | entries | {"notes": shareable(value.notes)}
    if isinstance(value, Figures) and "boxes" in entries:
        entries["boxes"] = [{"conditions": box} for box in entries["boxes"]]
    return entries


@cache
def _public_fields(record: Any) -> list[str]:
    names = [one.name for one in fields(record) if one.name[0] != "_"]
    return sorted(names, key=lambda name: name not in ("description", "sql", "conditions"))


def subgroup_rows(findings: Findings) -> Iterator[Row]:
    """Nested drivers follow their parent, whose rank they have under `within`."""
    level = "rate" if findings.mean is None else "mean"
    of_model = [name for name in _OF_MODELS if getattr(findings, name) is not None]
    staked = ["total"] + ["positives"] * bool(findings.stake and findings.stake.positives is not None)

    def cells(one: Figures) -> Row:
        row = _picked(one, "size", "share") | ({"class": one.label} if level == "rate" else {})
        row |= _picked(
            one, level, *of_model, "interval", "baseline", "lift", "quality", "p_value", "significant"
        )
        if one.new and one.rest:
            row |= _prefixed("new", _picked(one.new, "size", level, "capture"))
            row |= _prefixed("rest", _picked(one.rest, "size", level))
        return row

    def row(one: Subgroup) -> Row:
        counts = _prefixed("count", one.counts or {})
        return {
            "description": one.description,
            **cells(one),
            **(_picked(one, "expected") if findings.given else {}),
            **counts,
            **(_prefixed("stake", _picked(one.stake, *staked)) if one.stake else {}),
            **_elsewhere(one, cells),
            "sql": one.sql,
        }

    for rank, one in enumerate(findings.subgroups, 1):
        yield {"rank": rank} | ({} if one.within is None else {"within": None}) | row(one)
        yield from (
            {"rank": own, "within": rank} | row(inner) for own, inner in enumerate(one.within or (), 1)
        )


def change_rows(changes: Changes) -> list[Row]:
    """Any huge rows follow the findings. The last is for all other rows, so that the contributions add up."""

    def cells(move: Move) -> Row:
        row: Row = {"before_rows": move.before.rows, "after_rows": move.after.rows}
        row |= {"before": move.before.value, "after": move.after.value}
        if changes.quantile:
            row |= {
                "before_at_quantile": move.before.at_quantile,
                "after_at_quantile": move.after.at_quantile,
            }
        return row | _picked(move, "change", "interval", "expected", "contribution", "rate_part", "mix_part")

    rows = [
        {"rank": rank, **_picked(one, "description", "kind"), **cells(one), **_elsewhere(one, cells)}
        | _picked(one, "p_value", "sql")
        for rank, one in enumerate(changes.subgroups, 1)
    ]
    names = rows[0] if rows else ("rank", "description", "kind")
    rest = dict.fromkeys(names) | {"description": "all other rows", **cells(changes.rest)}
    huge = changes.huge_rows or ()
    if huge and changes.others:
        rest |= cells(changes.others) | {
            "contribution": changes.rest.contribution - sum(one.contribution for one in huge)
        }
    named = (
        {
            "description": f"one huge row: {one.description}",
            one.side: one.value,
            "contribution": one.contribution,
        }
        for one in huge
    )
    return [*rows, *(dict.fromkeys(rest) | one for one in named), rest]


def arm_rows(result: Arms) -> list[Row]:
    rows = [{"arm": arm} | row for arm, changes in result.arms.items() for row in change_rows(changes)]
    fullest = max(rows, key=len)
    return [dict.fromkeys(fullest) | row for row in rows]


def shift_rows(drift: Drift) -> list[Row]:
    return [
        {"rank": rank, **_picked(one, "description", "kind")}
        | _prefixed("before", vars(one.before))
        | _prefixed("after", vars(one.after))
        | _picked(one, "change", "p_value", "sql")
        for rank, one in enumerate(drift.subgroups, 1)
    ]


def episode_rows(history: History) -> list[Row]:
    return [
        {"rank": rank, **_picked(one, "description", "kind", "since", "until", "periods", "size")}
        | _picked(one, "expected", "value", "excess", "p_value", "sql")
        for rank, one in enumerate(history.subgroups, 1)
    ]


def curve_rows(curve: Curve) -> list[Row]:
    return [
        {
            "pureness": point.pureness,
            "boxes": len(point.boxes),
            **_prefixed("train", _picked(point.train, "capture", "pureness")),
            "ceiling_capture": point.ceiling.capture,
            **_prefixed(
                "holdout", _picked(point.holdout, "capture", "capture_sd", "pureness", "pureness_sd")
            ),
            "greedy_holdout_capture": point.greedy_holdout.capture,
            **_picked(point, "usable", "sql", "budget"),
            "rows": point.expected.size,
            **_prefixed("expected", _picked(point.expected, "positives", "capture")),
            **({"profit": point.profit, "chosen": place == curve.choice.plan} if curve.choice else {}),
        }
        for place, point in enumerate(curve.curve)
    ]


def run_rows(timings: Timings) -> list[Row]:
    charges = ("nodes", "passes", "bytes_read", "count_seconds", "io_seconds", "estimate_seconds", "seconds")
    return [
        {name: value for name, value in vars(run).items() if name != "search"} | _picked(run.search, *charges)
        for run in timings.runs
    ]


def column_rows(info: StoreInfo) -> list[Row]:
    return [
        _picked(one, "name", "kind", "values") | {"bins": None if one.cuts is None else len(one.cuts) + 1}
        for one in info.columns
    ]


def _picked(record: Any, *names: str) -> Row:
    """An interval takes two columns."""
    row: Row = {}
    for name in names:
        value = getattr(record, name)
        row |= dict(zip(("low", "high"), value or (None, None))) if name == "interval" else {name: value}
    return row


def _prefixed(prefix: str, row: Row) -> Row:
    return {f"{prefix}_{name}": cell for name, cell in row.items()}


def _elsewhere(finding: Any, cells: Callable[[Any], Row]) -> Row:
    """The same cells for its held-out rows, and for those that it was found on."""
    others = _picked(finding, "holdout", "earlier").items()
    return {name: cell for key, one in others if one for name, cell in _prefixed(key, cells(one)).items()}


def _column_batches(rows: Iterable[Row]) -> Iterator[dict[str, list]]:
    """At least one batch, so that even no rows have columns."""
    rest = iter(rows)
    batch = list(islice(rest, _BATCH_ROWS))
    if not batch:
        yield {name: [] for name in ("rank", "description", "size", "quality", "sql")}
    while batch:
        yield {name: [row[name] for row in batch] for name in batch[0]}
        batch = list(islice(rest, _BATCH_ROWS))


def csv_pieces(rows: Iterable[Row]) -> Iterator[str]:
    for number, columns in enumerate(_column_batches(rows)):
        out = io.StringIO()
        writer = csv.writer(out, lineterminator="\n")
        lines = list(zip(*columns.values()))
        for cells in lines if number else [tuple(columns), *lines]:
            writer.writerow(inert(printable(cell)) if isinstance(cell, str) else cell for cell in cells)
        yield out.getvalue()


def arrow_batches(rows: Callable[[], Iterable[Row]]) -> Any:
    """A reader. It takes two passes, as a column may be blank throughout one batch and show its type in another."""
    import pyarrow

    schemas = [pyarrow.record_batch(columns).schema for columns in _column_batches(rows())]
    schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
    batches = (pyarrow.record_batch(columns, schema=schema) for columns in _column_batches(rows()))
    return pyarrow.RecordBatchReader.from_batches(schema, batches)


def write_parquet(rows: Callable[[], Iterable[Row]], path: Path) -> None:
    import pyarrow.parquet

    release_freed_memory()  # pyarrow is about to load pandas, where that is installed
    batches = arrow_batches(rows)
    with pyarrow.parquet.ParquetWriter(path, batches.schema) as writer:
        for batch in batches:
            writer.write_batch(batch)
