"""Results as plain data: JSON documents, and flat rows for CSV, Parquet and Arrow."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import fields
from functools import cache
from itertools import islice
from typing import Any

from oocsd.columns.conditions import Condition
from oocsd.columns.types import ColumnType
from oocsd.notes import shareable
from oocsd.results.findings import (
    RESULT_FORMAT,
    Changes,
    Curve,
    Figures,
    Findings,
    Level,
    Move,
    Population,
    Reach,
    StoreInfo,
    Subgroup,
    TestReach,
    Timings,
)
from oocsd.text import inert, printable

Row = dict[str, Any]

_BATCH_ROWS = 1000
_OF_MODELS = ("value", "baseline_value", "predicted", "observed")


def document(result: Population) -> dict[str, Any]:
    return json.loads("".join(json_pieces(result, indent=None)))


def json_pieces(result: Population, indent: int | None = 2) -> Iterator[str]:
    """In pieces, as the whole text of many subgroups would take more memory than they do."""
    format = {"format": RESULT_FORMAT} if isinstance(result, Findings | Changes | Curve) else {}
    top = format | _entries(result) | {"notes": shareable(result.notes)}
    tokens = json.JSONEncoder(indent=indent, allow_nan=False, default=_entries).iterencode(top)
    return iter(lambda: "".join(islice(tokens, 10_000)), "")


def _entries(value: Any) -> dict[str, Any]:
    """Fields that do not apply are left out. A pureness, level or change is null where no rows have one."""
    if isinstance(value, Condition):
        return value.to_dict()
    if isinstance(value, ColumnType):
        return {name: field for name, field in vars(value).items() if field}
    keeps_none = isinstance(value, Reach | TestReach)
    nulls = (
        ("change", "interval") if isinstance(value, Move | Changes) else ("value",) * isinstance(value, Level)
    )
    entries = {
        name: field
        for name in _public_fields(value.__class__)
        if (field := getattr(value, name)) is not None or keeps_none or name in nulls
    }
    if isinstance(value, Figures) and "boxes" in entries:
        entries["boxes"] = [{"conditions": box} for box in entries["boxes"]]
    return entries


@cache
def _public_fields(record: Any) -> list[str]:
    names = [one.name for one in fields(record) if one.name[0] != "_"]
    return sorted(names, key=lambda name: name not in ("description", "sql", "conditions"))


def subgroup_rows(findings: Findings) -> Iterator[Row]:
    """Nested drivers follow their parent, whose rank they have under `within`."""
    for rank, subgroup in enumerate(findings.subgroups, 1):
        place: Row = {"rank": rank} if subgroup.within is None else {"rank": rank, "within": None}
        yield place | _subgroup_cells(subgroup, findings)
        for own_rank, one in enumerate(subgroup.within or (), 1):
            yield {"rank": own_rank, "within": rank} | _subgroup_cells(one, findings)


def _subgroup_cells(subgroup: Subgroup, findings: Findings) -> Row:
    row = {"description": subgroup.description, **_figure_cells(subgroup, findings)}
    row |= {f"count_{label}": count for label, count in (subgroup.counts or {}).items()}
    for prefix, other in (("holdout", subgroup.holdout), ("earlier", subgroup.earlier)):
        if other:
            row |= {f"{prefix}_{name}": cell for name, cell in _figure_cells(other, findings).items()}
    return row | {"sql": subgroup.sql}


def _figure_cells(figures: Figures, findings: Findings) -> Row:
    low, high = figures.interval or (None, None)
    level: Row = (
        {"mean": figures.mean}
        if findings.mean is not None
        else {"class": figures.label, "rate": figures.rate}
    )
    level |= {name: getattr(figures, name) for name in _OF_MODELS if getattr(findings, name) is not None}
    of_driver: Row = {}
    if figures.new and figures.rest:
        name = "rate" if findings.mean is None else "mean"
        of_driver = {
            "new_size": figures.new.size,
            f"new_{name}": figures.new.level,
            "new_capture": figures.new.capture,
        }
        of_driver |= {"rest_size": figures.rest.size, f"rest_{name}": figures.rest.level}
    return {
        "size": figures.size,
        "share": figures.share,
        **level,
        "low": low,
        "high": high,
        "baseline": figures.baseline,
        "lift": figures.lift,
        "quality": figures.quality,
        "p_value": figures.p_value,
        "significant": figures.significant,
        **of_driver,
    }


def change_rows(changes: Changes) -> list[Row]:
    """The last is for all other rows, so that the contributions add up."""
    rows = []
    for rank, one in enumerate(changes.subgroups, 1):
        row = {"rank": rank, "description": one.description, "kind": one.kind, **_move_cells(one)}
        for prefix, other in (("holdout", one.holdout), ("earlier", one.earlier)):
            row |= {f"{prefix}_{name}": cell for name, cell in _move_cells(other).items()} if other else {}
        rows.append(row | {"p_value": one.p_value, "sql": one.sql})
    names = rows[0] if rows else ("rank", "description", "kind")
    return [*rows, dict.fromkeys(names) | {"description": "all other rows", **_move_cells(changes.rest)}]


def _move_cells(move: Move) -> Row:
    low, high = move.interval or (None, None)
    return {
        "before_rows": move.before.rows,
        "after_rows": move.after.rows,
        "before": move.before.value,
        "after": move.after.value,
        "change": move.change,
        "low": low,
        "high": high,
        **{name: getattr(move, name) for name in ("expected", "contribution", "rate_part", "mix_part")},
    }


def curve_rows(curve: Curve) -> list[Row]:
    return [
        {
            "pureness": point.pureness,
            "boxes": len(point.boxes),
            "train_capture": point.train.capture,
            "train_pureness": point.train.pureness,
            "ceiling_capture": point.ceiling.capture,
            "holdout_capture": point.holdout.capture,
            "holdout_capture_sd": point.holdout.capture_sd,
            "holdout_pureness": point.holdout.pureness,
            "holdout_pureness_sd": point.holdout.pureness_sd,
            "greedy_holdout_capture": point.greedy_holdout.capture,
            "usable": point.usable,
            "sql": point.sql,
            "budget": point.budget,
            "rows": point.expected.size,
            "expected_positives": point.expected.positives,
            "expected_capture": point.expected.capture,
        }
        for point in curve.curve
    ]


def run_rows(timings: Timings) -> list[Row]:
    charges = ("nodes", "passes", "bytes_read", "count_seconds", "io_seconds", "estimate_seconds", "seconds")
    return [
        {name: value for name, value in vars(run).items() if name != "search"}
        | {name: getattr(run.search, name) for name in charges}
        for run in timings.runs
    ]


def column_rows(info: StoreInfo) -> list[Row]:
    return [
        {
            "name": one.name,
            "kind": one.kind,
            "values": one.values,
            "bins": None if one.cuts is None else len(one.cuts) + 1,
        }
        for one in info.columns
    ]


def column_batches(rows: Iterable[Row]) -> Iterator[dict[str, list]]:
    """At least one batch, so that even no rows have columns."""
    rest = iter(rows)
    batch = list(islice(rest, _BATCH_ROWS))
    if not batch:
        yield {name: [] for name in ("rank", "description", "size", "quality", "sql")}
    while batch:
        yield {name: [row[name] for row in batch] for name in batch[0]}
        batch = list(islice(rest, _BATCH_ROWS))


def csv_pieces(rows: Iterable[Row]) -> Iterator[str]:
    for number, columns in enumerate(column_batches(rows)):
        out = io.StringIO()
        writer = csv.writer(out, lineterminator="\n")
        lines = list(zip(*columns.values()))
        for cells in lines if number else [tuple(columns), *lines]:
            writer.writerow(inert(printable(cell)) if isinstance(cell, str) else cell for cell in cells)
        yield out.getvalue()
