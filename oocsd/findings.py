"""What the miners report, as plain frozen data."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from oocsd.column_types import ColumnType
from oocsd.conditions import Condition, Value
from oocsd.witnesses import Witnesses

RESULT_FORMAT = 2

# Why a list of drivers is no longer. docs/search.md explains each.
Ending = Literal["k", "chance", "small", "ordinary", "aside", "holdout", "alike", "stopped"]


def attributes(instance: Any) -> dict[str, Any]:
    """As `vars`, for a dataclass that may have slots."""
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}


@dataclass(frozen=True, kw_only=True, slots=True)
class Figures:
    """What is known of one set of rows."""

    size: int
    share: float  # of all rows
    quality: float | None = None
    counts: dict[str, int] | None = None  # for a class target
    label: str | None = None  # the positive class, or else the one that is most in excess here
    rate: float | None = None  # the share of `label`
    mean: float | None = None  # for a numeric target
    unit: str | None = None  # "seconds", for the mean of times or durations
    baseline: float | None = None  # the rate or mean of the whole table
    lift: float | None = None
    capture: float | None = None  # the share of all rows of `label`, or of a sum without negative terms
    interval: tuple[float, float] | None = None  # 95%, for the rate or mean
    p_value: float | None = None
    significant: bool | None = None
    new: "Figures | None" = None  # for a driver: its rows that no earlier one covers
    rest: "Figures | None" = None  # the rows that are left after it

    @property
    def level(self) -> float | None:
        return self.rate if self.mean is None else self.mean


@dataclass(frozen=True, kw_only=True, slots=True)
class Band:
    """A value of a column, or a stretch of them."""

    text: str
    size: int
    level: float | None
    is_inside: bool = False  # the subgroup's condition holds here


@dataclass(frozen=True, kw_only=True, slots=True)
class Profile:
    """The rate or mean along one column."""

    column: str
    bands: tuple[Band, ...]
    label: str | None = None  # the class whose rate it is
    explained: float | None = None  # the share of the target's variance, beyond what chance would give


class FollowUp(Protocol):
    """What a result's subgroups can do in Python."""

    def mask(self, subgroup: Any, frame: Any) -> Any: ...

    def mine(self, subgroup: Any, options: dict[str, Any]) -> Any: ...


@dataclass(frozen=True, kw_only=True, slots=True)
class Subgroup(Figures):
    description: str
    sql: str
    conditions: tuple[Condition, ...]
    holdout: Figures | None = None
    without: tuple[Figures, ...] | None = None  # the subgroup with each condition dropped in turn
    boxes: tuple[tuple[Condition, ...], ...] | None = None  # for a bump's union, in place of `conditions`
    earlier: Figures | None = None  # from `apply`: the figures that were saved
    evidence: float | None = None  # for a driver: of `new` against `rest`
    hypotheses: int | None = None  # what the search's test of it is corrected for
    within: "list[Subgroup] | None" = None  # the drivers among its new rows
    profiles: tuple[Profile, ...] | None = None  # along each ordered column, with its other conditions met
    _follow_up: FollowUp | None = field(default=None, compare=False, repr=False)

    def mask(self, frame: Any) -> Any:
        """A numpy array that says for each row of a frame or file whether it matches, and passes the filter."""
        assert self._follow_up
        return self._follow_up.mask(self, frame)

    def mine(self, **options: Any) -> Any:
        """Mine just its rows, from the same source and with the same options, but for those given."""
        assert self._follow_up
        return self._follow_up.mine(self, options)


@dataclass(frozen=True, kw_only=True)
class Population:
    """The rows that a result is about."""

    rows: int
    target: str
    target_options: dict[str, str] | None = None  # such as {"per": "orders"}
    totals: dict[str, int] | None = None
    weights: dict[str, float] | None = None  # of each class
    mean: float | None = None
    metric: str | None = None  # what to call `mean`, if it is no plain one
    unit: str | None = None
    positive: str | None = None
    where: str | None = None
    source: str = ""
    notes: list[str]

    @property
    def level_name(self) -> str:
        return self.metric or ("rate" if self.mean is None else "mean")


@dataclass(frozen=True, kw_only=True)
class SearchReport:
    exact: bool
    method: str
    stopped: str | None  # "time limit" or "interrupt"
    unexplored_bound: float | None  # the most that a subgroup which was not searched could score
    estimate: str
    counter: str
    depth: int
    nodes: int
    expanded: int
    passes: int
    bytes_read: int
    estimates: int
    seconds: float
    count_seconds: float
    io_seconds: float
    estimate_seconds: float
    batch_size: int
    node_charge: float
    levels: list[dict[str, int]]
    choices: list[dict[str, Any]]
    explanation: list[str]


@dataclass(frozen=True, kw_only=True)
class Findings(Population):
    quality: str | None
    direction: str | None
    size_exponent: float | None
    alpha: float
    subgroups: list[Subgroup]
    columns: dict[str, ColumnType]
    keep: str | None = None
    min_size: int | None = None  # if it was above 1
    hypotheses: int | None = None  # the number that p-values are corrected for
    searched: int | None = None  # the descriptions that the rules were chosen from
    fresh: bool | None = None  # from `apply`: whether the search saw none of these rows
    holdout_rows: int | None = None
    overlaps: list[list[float]] | None = None  # Jaccard, between the first subgroups
    ending: Ending | None = None
    candidate: Subgroup | None = None  # the best that could be chance, or the first to fail on held-out rows
    set_aside: list[Subgroup] | None = None  # pockets at the other extreme, which the search went on without
    strongest_columns: list[Profile] | None = None
    leaks: list[str] | None = None  # columns that all but determine the target
    search: SearchReport | None = None
    witnesses: Witnesses | None = None  # of the rows that the search saw
    witnessed_rows: int | None = None
    witnessed_target: list[float] | None = None  # as from `target_fingerprint`


@dataclass(frozen=True, kw_only=True)
class Box:
    description: str
    sql: str
    conditions: tuple[Condition, ...]
    size: int
    positives: int
    capture: float
    pureness: float


@dataclass(frozen=True, kw_only=True)
class Reach:
    """What a union of boxes holds."""

    capture: float
    pureness: float | None  # None if it holds no rows
    size: int
    positives: int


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
    pureness: float
    reachable: bool
    usable: bool = False
    verdict: str = ""
    sql: str
    boxes: list[Box]
    train: Reach
    greedy: Reach
    holdout: TestReach
    greedy_holdout: TestReach
    ceiling: Ceiling


@dataclass(frozen=True, kw_only=True)
class Curve(Population):
    curve: list[CurvePoint]
    columns: dict[str, ColumnType]
    per_box: bool
    sample_rows: int
    seed: int
    witnesses: Witnesses | None = None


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
    is_open: bool  # to other targets; one that began in format 1 is not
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
