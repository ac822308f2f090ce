"""A target of classes. Each class has its own subtree, so its rows are counted by popcounts."""

import copy
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat, zip_longest
from typing import Any, ClassVar, Self

import numpy as np

from oocsd.columns.types import NUMBER_KINDS
from oocsd.errors import DataError, UsageError, changed_while_read, find_name
from oocsd.options.query import Query
from oocsd.qualities.evidence import ClassEvidence
from oocsd.qualities.quality import ClassQuality
from oocsd.results.findings import Figures
from oocsd.stats.classes import log_p_of_mix, log_upper_tail
from oocsd.stats.intervals import rate_interval
from oocsd.targets.chances import Chances, class_chances
from oocsd.targets.lanes import ByClass
from oocsd.targets.probe import Probe
from oocsd.targets.target import Assessment, Count, Input, Objective, Scan, Target
from oocsd.targets.totals import Totals
from oocsd.text import folded, listing

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")


@dataclass(frozen=True, kw_only=True)
class ClassTarget(Target):
    options: ClassVar[tuple[str | None, ...]] = (None, "count")
    reads: ClassVar[Input] = "class"
    is_by_class: ClassVar[bool] = True

    def extended(self, probe: Probe) -> Self:
        classes, query = probe.classes(self.classes), probe.query
        needs_default = (
            len(classes) == 2 and not self.classes and query.positive is None and not query.has_sides
        )
        rarer = _rarer(probe.sizes_before_filter(classes)) if needs_default else self.rarer
        return replace(super().extended(probe), classes=classes, blanks=probe.blanks, rarer=rarer)

    def rarer_class(self, totals: Totals) -> str | None:
        return self.rarer or _rarer(self.rows_by_label(totals))

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        codes, *rows = columns
        if codes.max() >= len(self.classes):
            raise changed_while_read()
        yield codes, np.array(rows, np.int64) if rows else np.ones((1, len(codes)), np.int64)

    def totals(self, codes: np.ndarray, stats: np.ndarray) -> Totals:
        return Totals(int(stats[0].sum()), tuple(int(rows) for rows in np.bincount(codes, stats[0])))

    def rows_by_label(self, totals: Totals) -> dict[str, int]:
        """In the order of the labels."""
        return dict(sorted(zip_longest(self.classes, totals.sums, fillvalue=0)))  # type: ignore[arg-type]

    def summary(self, totals: Totals) -> dict[str, Any]:
        return {"totals": self.rows_by_label(totals)}

    def settle(self, query: Query, totals: Totals) -> tuple[Query, list[str]]:
        if query.direction is not None:
            raise UsageError(
                f"--direction is for numbers, and {self.name!r} was read as classes; to find where a class is "
                "rare, name the other with --positive"
            )
        if query.asks_for_amounts:
            raise UsageError(
                f"the target {self.name!r} was read as classes, which have no mean; "
                "build or mine the source with --numeric"
            )
        if sum(map(bool, totals.sums)) < 2:
            raise DataError(f"the rows to search hold only one class of {self.name!r}")
        is_binary = query.positive is not None or len(self.classes) == 2
        if query.value_sets and not is_binary:
            raise UsageError("--value-sets needs a binary or numeric target; name one class with --positive")
        query = query.ranked_by("ps" if is_binary else "gini")
        if not is_binary and not query.is_one_sided:
            return query, []
        positive, notes = self.positive(query.positive, totals)
        return replace(query, positive=positive), notes

    def positive(self, wanted: Any, totals: Totals) -> tuple[str, list[str]]:
        """The class that the user means, or else the rarer of two, with a note."""
        rows = self.rows_by_label(totals)
        if wanted is not None:
            return find_class(wanted, rows), []
        if len(rows) > 2:
            advice = (
                ". If they are amounts, give --numeric or --quality mean" if self.kind in NUMBER_KINDS else ""
            )
            raise UsageError(
                f"name the class of interest with --positive; there are {listing(rows, 12)}{advice}"
            )
        rarer = self.rarer_class(totals) or min(rows)
        where = " before any filter" * (rarer != _rarer(rows))
        return rarer, [
            f"The positive class is {rarer!r}, the rarer of the two{where}. --positive changes that."
        ]

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return ClassObjective(self.classes, self.rows_by_label(totals), query)


def _rarer(sizes: Mapping[str, float]) -> str | None:
    """Of two. A tie goes to yes, true or 1."""
    return min(sorted(sizes, reverse=True), key=sizes.__getitem__) if len(sizes) == 2 else None


def find_class(wanted: Any, labels: Collection[str], what: str = "class") -> str:
    """A column of floats has the class 1.0 where the user says 1."""
    spellings = (wanted, f"{wanted}.0", wanted.removesuffix(".0"))
    return find_name(next((one for one in spellings if one in labels), wanted), labels, what)


def as_number(label: str) -> float | None:
    """Yes and true are 1, and no and false 0."""
    try:
        return float(_TRUTHS.get(folded(label), label))
    except ValueError:
        return None


def conventional_positive(labels: Collection[str]) -> str | None:
    """Of two classes such as 0 and 1, or no and yes, the one that a rate or a score is usually of."""
    by_number = {as_number(label): label for label in labels}
    return by_number[1] if len(labels) == 2 and by_number.keys() in ({0, 1}, {-1, 1}) else None


def positive_first(classes: Sequence[str], positive: str, is_low: bool = False) -> ByClass:
    """Two lanes: the positive class, and all others. Where its rate is sought low, those come first."""
    return ByClass(np.array([(label != positive) != is_low for label in classes], np.int64))


class ClassObjective(Objective):
    is_rate = True

    def __init__(self, classes: tuple[str, ...], totals: dict[str, int], query: Query) -> None:
        self._totals, self._rows, self._query = totals, sum(totals.values()), query
        # Lanes go by label, since sums of floats must not depend on the codes.
        lane_of = {label: lane for lane, label in enumerate(totals)}
        self._by_label = ByClass(np.array([lane_of[label] for label in classes]))
        searched = (
            self._by_label
            if query.positive is None
            else positive_first(classes, query.positive, query.sign < 0)
        )
        self.measure, self.has_row_terms = searched, query.positive is not None
        self._lane_of_label = searched.lane_of_class[np.argsort(self._by_label.lane_of_class)]
        self.whole = self._in_search_lanes(np.array([list(totals.values())]).T)
        assert issubclass(query.quality_class, ClassQuality)
        self.quality = query.quality_class(self.whole[:, 0], query.exponent)
        self.claims_offered = 1 if query.is_one_sided else len(self.whole)

    @cached_property
    def evidence(self) -> ClassEvidence:
        return ClassEvidence(self.whole[:, 0], range(self.claims_offered))

    def seeking(self, classes: Collection[int]) -> Self:
        other = copy.copy(self)
        other.evidence = ClassEvidence(self.whole[:, 0], classes)
        return other

    def chances(self, share: float) -> Chances:
        assert isinstance(self.measure, ByClass)
        return class_chances(self.whole[:, 0], share)[self.measure.lane_of_class]

    def inflation(self, chances: Chances) -> float:
        """For the class that has most. Its own rows hold 1 - p of the variance of its rate p."""
        assert isinstance(self.measure, ByClass) and isinstance(chances, np.ndarray)
        weights, shares = np.ones(len(self.whole)), self.whole[:, 0] / self.all_rows
        weights[self.measure.lane_of_class] = 1 / chances
        of_others = (shares @ weights - shares * weights) / np.maximum(1 - shares, 1e-12)
        return float(
            ((1 - shares) * weights + shares * of_others)[list(self.evidence.class_rows)].max(initial=1)
        )

    def claims(self, counts: np.ndarray) -> Sequence[Figures]:
        labels, positive = list(self._totals), self._query.positive
        return [
            Figures(size=0, share=0, label=labels[lane], rate=1, baseline=0)
            if positive is None
            else Figures(size=0, share=0, label=positive, rate=1 - is_low, baseline=is_low)
            for lane in self.evidence.leading_claims(counts).tolist()
            for is_low in [lane ^ (self._query.sign < 0)]
        ]

    def plain_levels(self, counts: np.ndarray, label: str | None) -> np.ndarray:
        is_first = self._query.positive is not None or label is None
        lanes = (
            [int(self._query.sign < 0)]
            if is_first
            else [lane for lane, own in enumerate(self._totals) if own == label]
        )
        with np.errstate(invalid="ignore"):
            return counts[lanes].sum(axis=0) / counts.sum(axis=0)

    def row_terms(self, classes: np.ndarray, stats: np.ndarray) -> Sequence[np.ndarray]:
        assert isinstance(self.measure, ByClass)
        lanes, levels = self.measure.lane_of_class, self.plain_levels(np.eye(2, dtype=np.int64), None)
        return (levels[lanes] * (lanes >= 0)).take(classes), (lanes >= 0).astype(float).take(classes)

    def sizes(self, counts: np.ndarray) -> np.ndarray:
        return counts.sum(axis=0)

    def of_any_part(self, counts: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.minimum(counts, rows)

    def levels(self, counts: np.ndarray) -> np.ndarray:
        return counts[0] / np.maximum(1, counts.sum(axis=0))

    def assess(
        self,
        count: Count,
        counts: np.ndarray | None = None,
        claims: Sequence[Figures] = (),
        hypotheses: Iterable[int] = (),
    ) -> list[Assessment]:
        has_every_class = counts is not None and len(counts) == len(self._totals)
        by_label = (
            counts[self._lane_of_label] if counts is not None and has_every_class else count(self._by_label)
        )
        scores = self.reported_scores(self._in_search_lanes(by_label))
        return [self._assess(*one) for one in zip(by_label.T, scores, claims or repeat(None))]

    def _in_search_lanes(self, by_label: np.ndarray) -> np.ndarray:
        counts = np.zeros((max(2, self.measure.lanes), by_label.shape[1]), np.int64)
        np.add.at(counts, self._lane_of_label, by_label)
        return counts

    def _assess(self, counts: np.ndarray, score: float | None, claim: Figures | None) -> Assessment:
        totals, rows, size = self._totals, self._rows, int(counts.sum())
        by_class, label = dict(zip(totals, counts.tolist())), self._query.positive
        if label is None and claim:
            label = claim.label
        if not size:
            return Assessment(Figures(size=0, share=0.0, quality=0.0, counts=by_class, label=label))
        if label is None:
            label = max(totals, key=lambda name: by_class[name] * rows - size * totals[name])
        positives, all_positives = by_class.get(label, 0), totals.get(label, 0)
        figures = Figures(
            size=size,
            share=size / rows,
            quality=score,
            counts=by_class,
            label=label,
            rate=positives / size,
            baseline=all_positives / rows,
            lift=positives * rows / (size * all_positives) if all_positives else None,
            capture=positives / all_positives if all_positives else None,
            interval=rate_interval(positives, size),
        )
        return Assessment(figures, self._log_p(counts, positives, all_positives, claim))

    def _log_p(self, counts: np.ndarray, positives: int, all_positives: int, claim: Figures | None) -> float:
        size, rows = int(counts.sum()), self._rows
        if self._query.is_one_sided or claim:
            is_low = claim.is_low if claim and not self._query.is_one_sided else self._query.sign < 0
            own, everywhere = (
                (size - positives, rows - all_positives) if is_low else (positives, all_positives)
            )
            return log_upper_tail(own, size, everywhere, rows)
        if self._query.positive is not None:
            return log_p_of_mix(np.array([positives, size - positives]), self.whole[:, 0])
        return log_p_of_mix(counts, np.array(list(self._totals.values())))
