"""Descriptions, as the rounds of a list propose them and as they have tested them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from oocsd.columns.conditions import Condition
from oocsd.results.findings import Figures
from oocsd.stats.corrections import bonferroni

Description = tuple[Condition, ...]  # values before thresholds, each by column name; a range starts low


@dataclass(frozen=True)
class Candidate:
    conditions: Description
    score: float = field(compare=False)
    counts: np.ndarray = field(compare=False)


@dataclass(frozen=True)
class Driver:
    conditions: Description  # for a nested one, just those that it adds
    counts: np.ndarray  # `[lane, 1]`, in its round
    claim: Figures | None  # its class and direction, where the query leaves those open
    evidence: float
    excess: float
    hypotheses: int  # what its test is corrected for
    log_p: float  # not yet corrected
    is_past_outliers: bool = False  # it was found without the most extreme rows
    within: tuple["Driver", ...] = ()

    def passes(self, alpha: float) -> bool:
        return bonferroni(self.log_p, self.hypotheses) <= alpha


def in_rank_order(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Each once. Among equals, the order stays."""
    return sorted(dict.fromkeys(candidates), key=lambda one: (-one.score, len(one.conditions)))


def columns_of(candidates: Iterable[Candidate]) -> list[str]:
    return list(dict.fromkeys(condition.feature for one in candidates for condition in one.conditions))


def as_description(conditions: Iterable[Condition]) -> Description:
    return tuple(sorted(conditions, key=lambda one: (one.op in ("<=", ">"), one.feature, one.op != ">")))
