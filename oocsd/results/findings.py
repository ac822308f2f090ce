"""What `mine`, `check`, `apply` and `diff` report, as plain frozen data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from oocsd.columns.conditions import Condition, in_full
from oocsd.columns.types import ColumnType
from oocsd.options.groups import Scale
from oocsd.results.witnesses import Witnesses

RESULT_FORMAT = 3

# Why a list of drivers is no longer. docs/methods/search.md explains each.
Ending = Literal["k", "chance", "small", "level", "holdout", "alike", "few", "stopped"]

ChangeKind = Literal["rate", "mix"]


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
    unit: str | None = None  # of the mean: "seconds" for times or durations, "share" for a model's rates
    # A quantile, or a model's metric, which is `mean` too unless there is a --baseline.
    value: float | None = None
    baseline_value: float | None = None  # the metric of the other model
    predicted: float | None = None  # the two means whose difference is the calibration
    observed: float | None = None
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

    @property
    def is_low(self) -> bool:
        return (self.level or 0) < (self.baseline or 0)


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


@dataclass(frozen=True, kw_only=True, slots=True)
class FactorBand:
    text: str
    sql: str
    size: int
    weight: float  # its share of the rows, or of the weights or denominators, by which levels are pooled
    level: float | None  # its own rate or mean
    adjusted: float  # the same, with the other factors held as they are in the table
    effect: float
    _boxes: Sequence[tuple[Condition, ...]] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Factor:
    column: str
    share: float  # of the target's variance
    stand_ins: list[str]  # columns that could take its place
    on_scale: int  # so many of its first bands are neighbours, in order
    bands: list[FactorBand]


@dataclass(frozen=True, kw_only=True)
class Factors:
    """On the `scale`, a row's fitted value is `base` plus the effect of each of its bands."""

    explained: float
    scale: Literal["logit", "plain"]
    base: float
    columns: list[Factor]
    sample_rows: int | None = None  # if the effects were fitted to a sample


@dataclass(frozen=True, slots=True)
class Rule:
    """A finding that is to be verified. In a list of drivers, the nested ones follow their parent."""

    # One, but for a bump's plan. A nested one has its parent's conditions.
    boxes: tuple[tuple[Condition, ...], ...]
    claim: Figures | None = None  # it is tested for this class and direction
    hypotheses: int = 1  # the descriptions that it was chosen from
    is_nested: bool = False


@dataclass(frozen=True, slots=True)
class Stake:
    """The sum of `--value` over some rows."""

    total: float
    positives: float | None  # over those of the positive class, for a rate


@dataclass(frozen=True, slots=True)
class Matched:
    """A subgroup's rows that have other rows like them in the columns of `--given`."""

    size: int
    level: float | None


class FollowUp(Protocol):
    """What a result's subgroups can do in Python."""

    def masks(self, subgroups: Any, frame: Any) -> Any: ...

    def mine(self, subgroup: Any, options: dict[str, Any]) -> Any: ...

    def check(self, subgroup: Any, add: Any, drop: Any, options: dict[str, Any]) -> Any: ...


class Maskable:
    """A finding of any kind. Each declares the field itself, as it may have slots."""

    __slots__ = ()
    _follow_up: FollowUp | None

    def mask(self, frame: Any) -> Any:
        """A numpy array that says for each row of a frame or file whether it matches, and passes the filter."""
        assert self._follow_up
        return self._follow_up.masks([self], frame)[:, 0]


@dataclass(frozen=True, kw_only=True, slots=True)
class Subgroup(Figures, Maskable):
    description: str
    sql: str
    conditions: tuple[Condition, ...]
    holdout: Figures | None = None
    stake: Stake | None = None  # over all rows that match, held-out ones too
    without: tuple[Figures, ...] | None = None  # the subgroup with each condition dropped in turn
    boxes: tuple[tuple[Condition, ...], ...] | None = None  # for a bump's union, in place of `conditions`
    earlier: Figures | None = None  # from `apply`: the figures that were saved
    evidence: float | None = None  # for a driver: of `new` against `rest`
    hypotheses: int | None = None  # what the search's test of it is corrected for
    within: "list[Subgroup] | None" = None  # the drivers among its new rows
    profiles: tuple[Profile, ...] | None = None  # along each ordered column, with its other conditions met
    expected: float | None = None  # under --given: the level of the other rows, in the mix of those `matched`
    matched: Matched | None = None
    _follow_up: FollowUp | None = field(default=None, compare=False, repr=False)

    @property
    def rule(self) -> str:
        """Its description with nothing left out, which `check` and `where` read back."""
        return in_full(self.boxes or [self.conditions])

    def check(self, add: str | Sequence[str] = (), drop: str | Sequence[str] = (), **options: Any) -> Any:
        """Check it on the same source, without the columns or conditions in `drop`, and with those in `add`."""
        assert self._follow_up
        return self._follow_up.check(self, add, drop, options)

    def mine(self, **options: Any) -> Any:
        """Mine just its rows, from the same source and with the same options, but for those given."""
        assert self._follow_up
        return self._follow_up.mine(self, options)


@dataclass(frozen=True)
class Dispersion:
    """How far the rates of the rows of `--out-of` vary by themselves."""

    correlation: float  # between two trials of one row
    freedom: float  # of that estimate
    skew: float  # Tukey's g, of one row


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
    model: dict[str, Any] | None = None  # the options that name and judge its predictions
    quantile: float | None = None  # `value` is the target at this one
    tail: str | None = None  # how the positives compare with that value, such as ">"
    value: float | None = None  # these four are as in `Figures`
    baseline_value: float | None = None
    predicted: float | None = None
    observed: float | None = None
    positive: str | None = None
    where: str | None = None
    unit_column: str | None = None  # tests and intervals go by its values, and not by rows
    time_column: str | None = None  # they also allow for its days differing, and following one another
    dispersion: Dispersion | None = None
    source: str = ""
    title: str | None = None
    rows_are: str | None = None  # a plural noun
    notes: list[str]

    @property
    def level_name(self) -> str:
        return "gap" if self.is_gap else self.metric or ("rate" if self.mean is None else "mean")

    @property
    def is_gap(self) -> bool:
        """Whether its `mean` is the difference of two figures of a model."""
        return self.predicted is not None or self.baseline_value is not None


@dataclass(frozen=True, kw_only=True)
class SearchReport:
    exact: bool
    method: str
    stopped: str | None  # "time limit" or "interrupt"
    unexplored_bound: float | None  # the most that a subgroup which was not searched could score
    sample_rows: int | None = None  # of the largest sample that was searched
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
class Listed(Population):
    """A result that is a list of findings."""

    subgroups: Sequence[Any]
    growing: list[str] | None = None  # the columns that grow with the time at risk
    _follow_up: FollowUp | None = field(default=None, compare=False, repr=False)

    def masks(self, frame: Any) -> Any:
        """The `mask` of each finding, as the columns of one array."""
        assert self._follow_up
        return self._follow_up.masks(self.subgroups, frame)


@dataclass(frozen=True, kw_only=True)
class Findings(Listed):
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
    is_written: bool | None = None  # from `check`: the user wrote the rules
    given: list[str] | None = None  # the columns that it held fixed
    holdout_rows: int | None = None
    overlaps: list[list[float]] | None = None  # Jaccard, between the first subgroups
    ending: Ending | None = None
    candidate: Subgroup | None = None  # the best that could be chance, or the first to fail on held-out rows
    set_aside: list[Subgroup] | None = None  # pockets at the other extreme, which the search went on without
    factors: Factors | None = None
    value_column: str | None = None  # what stakes are sums of
    stake: Stake | None = None
    strongest_columns: list[Profile] | None = None
    leaks: list[str] | None = None  # columns that all but determine the target
    search: SearchReport | None = None
    witnesses: Witnesses | None = None  # of the rows that the search saw
    witnessed_rows: int | None = None
    witnessed_target: list[float] | None = None  # as from `target_fingerprint`


@dataclass(frozen=True, kw_only=True)
class Level:
    """Some rows of one side."""

    rows: int
    value: float | None  # their rate, mean, ratio or total; None if they have none
    at_quantile: float | None = None  # under --quantile, where `value` is the rate of rows in the tail


@dataclass(frozen=True, kw_only=True)
class Side(Level):
    name: str  # such as "June.csv" or "arm = B"
    where: str | None = None  # None for a side that is a source of its own


@dataclass(frozen=True, kw_only=True)
class Move:
    """How some rows differ between the sides."""

    before: Level
    after: Level
    change: float | None  # None if a side has no value
    interval: tuple[float, float] | None  # 95%, for the change
    contribution: float  # to the overall change
    rate_part: float  # of the contribution
    mix_part: float
    expected: float | None = None  # the change, had they moved as the other rows did


@dataclass(frozen=True, kw_only=True)
class Change(Move, Maskable):
    """A finding of `diff`. Its figures are those of its rows that no earlier one covers."""

    description: str
    sql: str
    conditions: tuple[Condition, ...]
    kind: ChangeKind
    is_down: bool  # against what was expected of its change, or for a mix, of its share
    scales: tuple[Scale, ...] | None = None  # for a rate: those on which it stands out
    covered: int  # its further rows, which count under earlier findings
    matching: Move | None = None  # with those, if there are any
    p_value: float
    significant: bool
    hypotheses: int
    holdout: Move | None = None
    earlier: Move | None = None  # from `apply`: the figures that were saved
    _follow_up: FollowUp | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class HugeRow:
    """One that would drown every test. It is in no finding, and counts under the rest."""

    description: str  # some of its labels
    side: Literal["before", "after"]
    value: float
    contribution: float


@dataclass(frozen=True, kw_only=True)
class Changes(Listed):
    before: Side
    after: Side
    change: float
    interval: tuple[float, float] | None
    is_total: bool
    is_experiment: bool
    alpha: float
    subgroups: list[Change]
    rest: Move
    # Where that differs: the rest without huge rows, and with an experiment's shifts of mix.
    others: Move | None = None
    huge_rows: list[HugeRow] | None = None
    columns: dict[str, ColumnType]
    paired_by: list[str] | None = None  # the columns that name a cell, if the table is a cube
    shifted: list[str] | None = None  # the columns that differ between the arms of an experiment
    comparisons: int | None = None  # the arms that p-values are also corrected for
    mirrors: list[str] | None = None  # columns that only tell the sides apart
    leaks: list[str] | None = None
    scale: Scale | None = None  # on which the other rows moved most alike
    ending: Ending | None = None
    holdout_rows: int | None = None
    fresh: bool | None = None
    search: SearchReport | None = None
    witnesses: Witnesses | None = None


@dataclass(frozen=True, kw_only=True)
class Arms(Population):
    """Of a `diff` with more than two sides."""

    control: str
    arms: Mapping[str, Changes]  # each against the control
