"""What every kind of target has. docs/architecture.md follows one from the table to the report."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from oocsd.columns.types import CLOCK_KINDS, Kind, can_share_column
from oocsd.errors import DataError, UsageError
from oocsd.options.query import Query
from oocsd.qualities.evidence import Evidence
from oocsd.qualities.quality import Quality, keys
from oocsd.results.findings import Figures
from oocsd.stats.normal import log_normal_tail
from oocsd.targets.chances import Chances, even_chances
from oocsd.targets.lanes import ByClass, Measure, RowCounts
from oocsd.targets.probe import Probe
from oocsd.targets.totals import Totals

Count = Callable[[Measure], np.ndarray]  # gives `[lane, subgroup]`
Scan = Callable[[], Iterable[np.ndarray]]  # gives each segment's `stats`
# From leaves' `stats` to whether each stays; it travels to workers.
StatsTest = Callable[[np.ndarray], np.ndarray]
# A row's place in `Target.classes` or in `Target.predicted_labels`, or else a float. Times are in seconds.
Input = str  # "class", "amount", "companion", or a role in `Query.predictions`


@dataclass(frozen=True, slots=True)
class Assessment:
    figures: Figures
    log_p: float = 0.0  # not yet corrected

    def at_most(self, z_squared: float, tails: int = 1) -> Self:
        """No more significant than this z, which was the best of so many `tails`."""
        return replace(self, log_p=min(0.0, max(self.log_p, log_normal_tail(z_squared) + math.log(tails))))

    def judged(self, p_value: float, alpha: float) -> Figures:
        return replace(self.figures, p_value=p_value, significant=p_value <= alpha)


class Objective(ABC):
    """A target's metric on some rows: what the search counts, and what those counts mean."""

    measure: Measure  # the lanes that the search adds up
    quality: Quality
    whole: np.ndarray  # `[lane, 1]`, for all rows
    claims_offered = 1  # how many `claims` has to choose from
    has_row_terms = False  # whether its level is a ratio of two sums over rows, which `row_terms` gives
    is_rate = False  # whether that is a share of rows, or of their weight
    has_sides = False
    is_of_shares = False  # whether it compares how many rows a subgroup has, and not their level

    @property
    @abstractmethod
    def evidence(self) -> Evidence:
        """What ranks drivers. It reads the same lanes as `quality`."""

    @property
    def bounding_measure(self) -> Measure:
        """The lanes of `measure`, and then any that only bounds read."""
        return self.measure

    @property
    def bounding_whole(self) -> np.ndarray:
        return self.whole

    def seeking(self, classes: Collection[int]) -> Self:
        """With evidence for just these of its `class_rows`."""
        return self

    def critical_values(self, counts: np.ndarray, usual: float) -> np.ndarray | float:
        """For each subgroup, the evidence that is as rare under chance as the `usual` is in a chi-squared test."""
        return usual

    def chances(self, share: float) -> Chances:
        """For a sample of about this share of the rows."""
        return even_chances(share)

    def inflation(self, chances: Chances) -> float:
        """If its rows were drawn so: how many times more evidence chance gives than it would among all rows."""
        assert isinstance(chances, np.ndarray)
        return 1 / float(chances.min())

    def without_outliers(self) -> StatsTest | None:
        """If a few rows hold much of the variance, and so blunt every test: how to tell the others."""
        return None

    def claims(self, counts: np.ndarray) -> Sequence[Figures]:
        """Where the query leaves it open: the class and direction that each subgroup has most evidence for."""
        return ()

    @abstractmethod
    def plain_levels(self, counts: np.ndarray, label: str | None) -> np.ndarray:
        """Rates of the class `label`, means or ratios, for charts. NaN where there is none."""

    def row_terms(self, classes: np.ndarray, stats: np.ndarray) -> Sequence[np.ndarray]:
        """What each row of these leaves adds to the level's numerator, and to its denominator."""
        raise NotImplementedError

    def sizes(self, counts: np.ndarray) -> np.ndarray:
        """The rows that bear on the level."""
        return counts[0]

    def sizes_by_side(self, counts: np.ndarray) -> np.ndarray:
        """`[side, subgroup]`."""
        return self.sizes(counts)[None]

    def weights(self, counts: np.ndarray) -> np.ndarray:
        """The level's denominator."""
        return self.sizes(counts)

    @property
    def all_rows(self) -> int:
        return int(self.sizes(self.whole)[0])

    def leads(self, counts: np.ndarray, whole: np.ndarray, label: str | None) -> np.ndarray:
        """What the test of a subgroup is about, among the rows of `whole`. It is 0 where nothing is unusual."""
        return self.plain_levels(counts, label) - self.plain_levels(whole - counts, label)

    def samples(self, counts: np.ndarray, whole: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """The sets of rows whose levels make up the lead: the sign of each, and its sizes."""
        return [(1, self.sizes(counts)), (-1, self.sizes(whole - counts))]

    def of_any_part(self, counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Lanes whose bound holds for any of so many of each subgroup's rows, even if they share leaves."""
        return counts

    @abstractmethod
    def levels(self, counts: np.ndarray) -> np.ndarray:
        """What orders a column's values for --value-sets, the best highest."""

    @abstractmethod
    def assess(
        self,
        count: Count,
        counts: np.ndarray | None = None,
        claims: Sequence[Figures] = (),
        hypotheses: Iterable[int] = (),
    ) -> list[Assessment]:
        """The figures and tests of some subgroups, whose `counts` in `measure` the caller may have.

        `claims` are their figures on other rows: each is then tested for its own class, in its own direction.
        `hypotheses` are what each p-value will be corrected for, which says whether it is worth refining.
        """

    def reported_scores(self, counts: np.ndarray) -> list[float | None]:
        scores = keys(self.quality.score(counts)).tolist()
        return [score if np.isfinite(score) else None for score in scores]


@dataclass(frozen=True, kw_only=True)
class Target(ABC):
    """Its fields are kept in a store's manifest."""

    options: ClassVar[tuple[str | None, ...]]  # the values of `option` that this kind is for
    reads: ClassVar[Input] = "amount"  # of its own cells; or else "class"
    is_by_class: ClassVar[bool] = False  # whether leaves have no statistic but their rows
    has_sums: ClassVar[bool] = False  # whether leaves have further statistics, which add up

    name: str  # a column, or an SQL expression as the user typed it
    kind: Kind
    option: str | None = None
    companion: str | None = None
    classes: tuple[str, ...] = ()  # in code order
    blanks: tuple[str, ...] = ()  # labels that were read as missing
    rarer: str | None = None  # of its two classes before any filter, if there was one
    is_merged: bool = True  # whether rows with equal codes may share a leaf

    # From the table to leaves

    @classmethod
    def fits(cls, probe: Probe) -> bool:
        return True

    @classmethod
    def from_probe(cls, probe: Probe) -> Self:
        return cls(name=probe.name, kind=probe.kind, option=probe.option, companion=probe.companion).extended(
            probe
        )

    def extended(self, probe: Probe) -> Self:
        """Check new rows, and take in their classes. Codes that are in use keep their meaning."""
        if probe.kind != self.kind and (self.classes or not can_share_column(self.kind, probe.kind)):
            raise DataError(f"the target is {self.kind} in the store, but {probe.kind} in the new data")
        return self

    @property
    def inputs(self) -> tuple[Input, ...]:
        """The columns that `encode` takes."""
        return (self.reads, "companion") if self.option else (self.reads,)

    @property
    def measures(self) -> dict[Input, str]:
        """The names of those of its inputs that are numbers."""
        names: dict[Input, str | None] = {"amount": self.name, "companion": self.companion}
        return {role: name for role, name in names.items() if role in self.inputs and name is not None}

    @property
    def is_rate(self) -> bool:
        """Whether its level is a share of rows, or of their weight."""
        return bool(self.classes)

    def answers(self, query: Query) -> bool:
        """Whether a store's totals for it serve a query that names the same columns."""
        return True

    @property
    def kept_measures(self) -> dict[str, Kind]:
        """Those whose values even a temporary forest keeps, since its leaves do not show them."""
        return {}

    @property
    def predicted_labels(self) -> dict[Input, tuple[str, ...]]:
        """For each of its inputs that is a model's. There are none where that gives numbers."""
        return {}

    @property
    def first_level_codes(self) -> int:
        """How many `encode` may give."""
        return len(self.classes)

    @property
    def row_measure(self) -> Measure:
        """The cheapest that has the rows in lane 0."""
        return ByClass(np.zeros(self.first_level_codes, np.int64)) if self.is_by_class else RowCounts()

    def notes(self, probe: Probe) -> list[str]:
        """On how it was read."""
        return probe.notes(self.classes)

    @abstractmethod
    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        """The rows as leaves, once or several times: their first level's codes, and `stats[statistic, leaf]`.

        Statistic 0 is the rows that a leaf stands for. Leaves with further statistics all have the code 0.
        """

    @abstractmethod
    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        """Of leaves whose rows all have the same target."""

    def repeated(self, stats: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For leaves that are each to stand for so many `times` their rows."""
        return np.vstack([stats[:1] * times, stats[1:]])

    def is_centred(self, totals: Totals) -> bool:
        """Whether the `buckets` of these rows are fine enough about their own level."""
        return True

    def fractions(self, stats: np.ndarray, positive: str | None) -> tuple[np.ndarray, np.ndarray | float]:
        """For leaves that have sums: what each of their rows adds to the level's numerator and denominator."""
        raise NotImplementedError

    def totals_of_cells(self, *columns: np.ndarray) -> Totals:
        found = Totals()
        for codes, stats in self.encode(*columns) if len(columns[0]) else ():
            if (is_row := stats[0] > 0).any():
                found += self.totals(
                    np.broadcast_to(codes, len(is_row))[is_row],
                    stats[:, is_row] if not is_row.all() else stats,
                )
        return found

    def rarer_class(self, totals: Totals) -> str | None:
        """Of two, in the whole source."""
        return None

    def has_level(self, totals: Totals) -> bool:
        """Whether these rows have a rate, mean or ratio, and so an `objective`."""
        return totals.rows > 0

    def check_totals(self, totals: Totals) -> None:
        """Refuse a store whose sums could overflow."""
        return

    # From a question to figures

    @abstractmethod
    def summary(self, totals: Totals) -> dict[str, Any]:
        """The fields of `Population` that describe the target."""

    def settle(self, query: Query, totals: Totals) -> tuple[Query, list[str]]:
        """The query with its defaults filled in, and notes on them. One that does not suit the target is an error."""
        return settle_amounts(query, self.name), []

    @abstractmethod
    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        """The query may have been settled on other rows, and its positive class may be absent here."""

    @property
    def only_value(self) -> str | None:
        """Of a target that does not vary, as a message would show it."""
        return repr(self.classes[0]) if len(self.classes) == 1 else None

    @property
    def stated(self) -> dict[str, Any]:
        """The option that goes with the target, if any."""
        return {self.option: self.companion} if self.option else {}

    @property
    def shown_unit(self) -> str | None:
        return "seconds" if self.kind in CLOCK_KINDS else None


def settle_amounts(query: Query, name: str) -> Query:
    """For any target that has a mean or a ratio."""
    if query.asks_for_amounts is False:
        raise UsageError(
            f"the target {name!r} was read as numbers, for --quality mean; build or mine the source with --categorical"
        )
    if query.positive is not None:
        raise UsageError("--positive names a class, and a mean has none; use --direction")
    if (quality := (query := query.ranked_by("mean")).quality_class).target != "amounts":
        raise UsageError(f"--direction is for numbers, and the quality {quality.name} for classes")
    return replace(query, direction=query.direction or "high")


def lift_of(mean: float, baseline: float, has_negatives: bool) -> float | None:
    """Where values can be negative, a mean near 0 is no yardstick."""
    return mean / baseline if baseline > (0.01 * mean if has_negatives else 0) and mean >= 0 else None
