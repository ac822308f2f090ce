"""What `bump` reports, as plain frozen data."""

from dataclasses import dataclass
from typing import Literal

from oocsd.columns.conditions import Condition
from oocsd.columns.types import ColumnType
from oocsd.results.findings import Population
from oocsd.results.witnesses import Witnesses


@dataclass(frozen=True, kw_only=True)
class Reach:
    """What a union of boxes holds."""

    capture: float
    pureness: float | None  # None if it holds no rows
    size: int
    positives: int


@dataclass(frozen=True, kw_only=True)
class Box:
    description: str
    sql: str
    conditions: tuple[Condition, ...]
    size: int
    positives: int
    capture: float
    pureness: float
    new: Reach  # its rows that no earlier box holds


@dataclass(frozen=True, kw_only=True)
class TestReach:
    capture: float
    pureness: float | None
    capture_sd: float
    pureness_sd: float | None
    halvings: int


@dataclass(frozen=True, kw_only=True)
class Ceiling:
    capture: float
    location: float
    scale: float
    maxima: list[int]
    trials: int
    fit_distance: float | None  # Kolmogorov-Smirnov; None if all maxima are equal
    fit: str


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    pureness: float | None  # as asked. None for a budget
    budget: int | None
    aim: float | None  # the pureness sought in training
    reachable: bool
    usable: bool = False
    verdict: str = ""
    sql: str
    boxes: list[Box]
    expected: Reach  # on as many unseen rows
    train: Reach
    greedy: Reach
    holdout: TestReach
    greedy_holdout: TestReach
    ceiling: Ceiling
    profit: float | None = None  # of `expected`


@dataclass(frozen=True, kw_only=True)
class Choice:
    """What pays best. Contacting no one earns 0."""

    gain: float
    cost: float
    contact: Literal["plan", "everyone", "no one"]
    plan: int | None = None  # its place in the curve
    profit: float
    profit_of_everyone: float


@dataclass(frozen=True, kw_only=True)
class Curve(Population):
    curve: list[CurvePoint]
    choice: Choice | None = None
    leaks: list[str] | None = None
    columns: dict[str, ColumnType]
    per_box: bool
    sample_rows: int
    seed: int
    witnesses: Witnesses | None = None
