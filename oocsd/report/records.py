"""Results as plain data: JSON documents, and flat rows for CSV, Parquet and Arrow."""

import csv
import io
from dataclasses import is_dataclass
from typing import Any

from oocsd.column_types import ColumnType
from oocsd.conditions import Condition
from oocsd.findings import (
    RESULT_FORMAT,
    Curve,
    Figures,
    Findings,
    Population,
    Reach,
    StoreInfo,
    TestReach,
    Timings,
)
from oocsd.notes import shareable
from oocsd.text import inert, printable

Row = dict[str, Any]


def document(result: Population) -> dict[str, Any]:
    return (
        ({"format": RESULT_FORMAT} if isinstance(result, Findings | Curve) else {})
        | _plain(result)
        | {"notes": shareable(result.notes)}
    )


def _plain(value: Any) -> Any:
    """Fields that do not apply are left out. A pureness is null where there are no rows to have one."""
    if isinstance(value, Condition):
        return value.to_dict()
    if isinstance(value, ColumnType):
        return {name: _plain(field) for name, field in vars(value).items() if field}
    if isinstance(value, dict):
        return {key: _plain(entry) for key, entry in value.items()}
    if is_dataclass(value):
        keeps_none = isinstance(value, Reach | TestReach)
        plain = {
            name: _plain(field)
            for name, field in vars(value).items()
            if (field is not None or keeps_none) and name[0] != "_"
        }
        if isinstance(value, Figures) and "boxes" in plain:
            plain["boxes"] = [{"conditions": box} for box in plain["boxes"]]
        return {name: plain[name] for name in ("description", "sql", "conditions") if name in plain} | plain
    return [_plain(one) for one in value] if isinstance(value, list | tuple) else value


def subgroup_rows(findings: Findings) -> list[Row]:
    rows = []
    for rank, subgroup in enumerate(findings.subgroups, 1):
        row = {"rank": rank, "description": subgroup.description, **_figure_cells(subgroup, findings)}
        row |= {f"count_{label}": count for label, count in (subgroup.counts or {}).items()}
        for prefix, other in (("holdout", subgroup.holdout), ("earlier", subgroup.earlier)):
            if other:
                row |= {f"{prefix}_{name}": cell for name, cell in _figure_cells(other, findings).items()}
        rows.append(row | {"sql": subgroup.sql})
    return rows


def _figure_cells(figures: Figures, findings: Findings) -> Row:
    low, high = figures.interval or (None, None)
    level: Row = (
        {"mean": figures.mean}
        if findings.mean is not None
        else {"class": figures.label, "rate": figures.rate}
    )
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


def as_csv(rows: list[Row], names: list[str]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    for cells in [names, *(row.values() for row in rows)]:
        writer.writerow(inert(printable(cell)) if isinstance(cell, str) else cell for cell in cells)
    return out.getvalue()
