"""What `info` and `compare` report, as plain frozen data."""

from dataclasses import dataclass
from typing import Any

from oocsd.columns.conditions import Value
from oocsd.results.findings import Population, SearchReport


@dataclass(frozen=True, kw_only=True)
class Run:
    storage: str
    cache: str | None  # "cold" or "warm", for a persistent run
    estimate: str
    counter: str
    depth: int
    timed_out: bool
    search: SearchReport


@dataclass(frozen=True, kw_only=True)
class Timings(Population):
    quality: str
    build_seconds: float | None  # None if the source was a store
    store_bytes: int
    same_answer: bool
    runs: list[Run]


@dataclass(frozen=True)
class ColumnInfo:
    name: str
    kind: str
    values: int | None
    cuts: tuple[Value, ...] | None
    all_cuts: tuple[Value, ...] | None = None  # with the fine ones, if it has any


@dataclass(frozen=True, kw_only=True)
class StoreInfo(Population):
    format: int
    is_open: bool  # to other targets than its own
    stored_rows: int  # with the target or without
    targets: list[str]  # what can be a --target, besides comparisons
    measures: list[str]
    columns: list[ColumnInfo]
    sources: list[dict[str, Any]]
    segments: int
    leaves: int
    nodes: int
    compression: float  # cells for each tree node
    bytes: int
