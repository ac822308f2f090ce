"""`--per` on a yes-or-no target or a small count: the events for each unit of exposure, such as months of tenure.

That is a ratio. But a few events in a short time are far likelier than a normal curve allows, so they are also
judged as a Poisson count.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from oocsd.errors import UsageError
from oocsd.options.query import Query
from oocsd.qualities.evidence import AmountEvidence
from oocsd.stats.intervals import count_interval
from oocsd.stats.normal import log_normal_tail
from oocsd.targets.classes import conventional_positive, find_class
from oocsd.targets.probe import MOST_NUMBERS_AS_CLASSES, Probe
from oocsd.targets.ratios import RatioObjective, RatioTarget
from oocsd.targets.target import Input, Objective, Scan, Target
from oocsd.targets.totals import Totals
from oocsd.text import folded, listing


@dataclass(frozen=True, kw_only=True)
class EventCountTarget(RatioTarget):
    """Of small counts, most of which are 0 or 1. An append may bring other numbers."""

    @classmethod
    def fits(cls, probe: Probe) -> bool:
        return (
            set(probe.sketch.highs.tolist()) <= set(range(MOST_NUMBERS_AS_CLASSES))
            and probe.sketch.median <= 1
        )

    def objective(self, query: Query, totals: Totals, scan: Scan) -> Objective:
        return (RatioObjective if (totals.lowest or 0) < 0 else EventObjective)(self, totals, query, scan)


@dataclass(frozen=True, kw_only=True)
class EventTarget(EventCountTarget):
    """Of classes, one of which counts as 1."""

    metric: ClassVar[str] = "rate"
    reads: ClassVar[Input] = "class"

    event: str = "true"  # the class that is counted

    @classmethod
    def fits(cls, probe: Probe) -> bool:
        """Numbers are summed, unless one of them is named as the event."""
        return (
            probe.kind == "text"
            or (probe.kind == "boolean" and probe.has_labels)
            or probe.query.positive is not None
        )

    @classmethod
    def from_probe(cls, probe: Probe) -> Self:
        """The rarer class is no good guess, since most rows may have had their event."""
        target, wanted = super().from_probe(probe), probe.query.positive
        classes = target.classes
        if wanted is not None:
            is_absent = probe.query.may_be_constant and folded(wanted) not in map(folded, classes)
            return replace(target, event=wanted if is_absent else find_class(wanted, classes))
        if len(classes) > 1 and not conventional_positive(classes):
            raise UsageError(
                f"--per counts events, and {probe.name!r} has {listing(classes)}; name the event with --positive, "
                "or with a test as the --target. For amounts that were read as text, give --numeric"
            )
        return replace(target, event=conventional_positive(classes) or "true")

    def extended(self, probe: Probe) -> Self:
        return replace(Target.extended(self, probe), classes=probe.classes(self.classes), blanks=probe.blanks)

    @property
    def is_rate(self) -> bool:
        return False

    def answers(self, query: Query) -> bool:
        return query.positive in (None, self.event)

    def encode(self, *columns: np.ndarray) -> Iterator[tuple[np.ndarray | int, np.ndarray]]:
        codes, exposures = columns
        return super().encode(np.array([one == self.event for one in self.classes]).take(codes), exposures)

    def settle(self, query: Query, totals: Totals) -> tuple[Query, list[str]]:
        if query.quality and query.quality_class.target != "amounts":
            raise UsageError(f"--per works with the quality mean, not with {query.quality_class.name}")
        query, notes = super().settle(replace(query, positive=None), totals)
        return replace(query, positive=self.event), notes


class EventObjective(RatioObjective):
    @cached_property
    def evidence(self) -> AmountEvidence:
        return _EventEvidence(self)

    def deviance(self, counts: np.ndarray, less: float = 0.0) -> np.ndarray:
        """Poisson's, of each subgroup against the other rows, over the table's dispersion.

        `less` takes so many events off the difference between those seen and those due.
        """
        events, exposure = self.masses["y"], self.weights(counts)
        due, excess = self.baseline * exposure, np.maximum(exposure * self.residuals(counts) - less, 0)
        seen = due + self.query.sign * excess
        with np.errstate(all="ignore"):
            half = sum(
                np.where(own > 0, own * np.log(own / usual), 0)
                for own, usual in ((seen, due), (events - seen, events - due))
            )
            return np.nan_to_num(2 * half * events / self.spread).clip(0)

    def critical_values(self, counts: np.ndarray, usual: float) -> np.ndarray:
        """The deviance already allows for the skew."""
        return np.full(counts.shape[1], usual)

    def without_outliers(self) -> None:
        """Where events are few, each holds much of the variance, and none is an error."""

    def tested(self, sums: np.ndarray, hypotheses: int) -> tuple[dict[str, Any], float]:
        figures, log_p = super().tested(sums, hypotheses)
        return figures, max(log_p, log_normal_tail(float(self.deviance(sums[:, None], less=0.5)[0])))

    def level_figures(self, y: float, d: float, error: float, size: float) -> dict[str, Any]:
        """With Poisson's interval where the events are too few for Student's."""
        figures = super().level_figures(y, d, error, size)
        return figures | {"interval": figures["interval"] or tuple(end / d for end in count_interval(y))}


class _EventEvidence(AmountEvidence):
    """No more than that of any ratio, whose bound so holds."""

    amounts: EventObjective

    def score_from(self, counts: np.ndarray, least: float) -> np.ndarray:
        scores = super().score_from(counts, least)
        places = np.flatnonzero(scores > max(least, 0) * (1 - 1e-9))
        scores[places] = np.minimum(scores[places], self.amounts.deviance(counts.take(places, axis=1)))
        return scores
