"""What every quality has: a score, and perhaps a bound.

The notation is that of Grosskreutz, Rüping and Wrobel: a subgroup has m[i] rows of class i and n in all,
and the table has N rows and the class shares p0[i].
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from itertools import product
from typing import ClassVar, Literal, Protocol

import numpy as np

from oocsd.errors import UsageError

KEY_DIGITS = 12  # rounding errors stay below these

_MOST_CORNER_CLASSES = 10  # each of their corners takes a call of the score


@dataclass(frozen=True)
class BoundLimits:
    """How hard a costly bound should try."""

    threshold: float = 0.0  # under this, it need only show that nothing reaches it
    steps: int = 100_000
    stop: np.ndarray = field(default_factory=lambda: np.zeros(1, np.uint8))


class Quality(ABC):
    """Its methods take `counts[lane, subgroup]`, and give a float for each subgroup."""

    name: ClassVar[str]
    target: ClassVar[Literal["one class", "classes", "amounts"]]
    takes_exponent: ClassVar[bool] = False  # whether --size-exponent means something to it
    is_bound_by_positives: bool = False  # its tight bound reads lane 0 alone

    exponent: float

    @abstractmethod
    def score(self, counts: np.ndarray) -> np.ndarray:
        """Higher is better. Subgroups may be empty, and then their scores are never used."""

    def bound(self, counts: np.ndarray) -> np.ndarray:
        """At least the score of every subset of each subgroup. By default, nothing is pruned."""
        return np.full(counts.shape[1], np.inf)

    # A quality that has several bounds, of different costs, overrides the next two.

    @property
    def estimates(self) -> tuple[str, ...]:
        """What `--estimate auto` chooses from, the loosest first."""
        return ("tight",)

    def estimate(self, name: str, counts: np.ndarray, limits: BoundLimits) -> np.ndarray:
        """The bound of that name. One that the quality does not have is refused."""
        if name == "classic":
            raise UsageError("--estimate classic is a bound for the quality ps only")
        if name != "tight":
            raise UsageError(
                f"--estimate {name} is not a bound for the quality {self.name}; use tight or none"
            )
        return self.bound(counts)

    def bound_keys(self, name: str, counts: np.ndarray, limits: BoundLimits | None = None) -> np.ndarray:
        """As `estimate`, rounded like scores and never under one."""
        values = self.estimate(name, counts, limits or BoundLimits())
        return keys(values * (1 + np.sign(values) * 5e-16 * (16 + len(counts))))


class ClassQuality(Quality):
    """Lanes are classes, in the order of their labels. With a positive class, lane 0 is that and lane 1 the rest."""

    target: ClassVar[Literal["one class", "classes", "amounts"]] = "classes"
    is_convex: ClassVar[bool] = False  # in the counts, which gives it a bound

    def __init__(self, totals: np.ndarray, exponent: float = 1.0) -> None:
        self.totals, self.exponent = totals.astype(float), exponent
        self.rows = float(totals.sum())

    def bound(self, counts: np.ndarray) -> np.ndarray:
        """oe*, equation 1: a convex score is highest where each class is kept whole or dropped."""
        if not self.is_convex or len(counts) > _MOST_CORNER_CLASSES:
            return super().bound(counts)
        best = np.full(counts.shape[1], -np.inf)
        for kept in product((0, 1), repeat=len(counts)):
            corner = counts * np.array(kept)[:, None]
            scores = self.score(corner)
            # A corner without a score proves nothing, unless it is the empty one.
            best = np.maximum(
                best, np.where(np.isfinite(scores), scores, np.where(corner.any(axis=0), np.inf, 0))
            )
        return best


class Amounts(Protocol):
    """How a quality reads the lanes of a mean or a ratio. Residuals are positive in the direction sought."""

    reach: float  # at least the largest residual of a row
    height: float  # the table's level, negated if it is sought low
    spread: float  # the sum over all rows of (weight * residual)^2
    whole: np.ndarray  # the lanes of all rows. Lane 0 counts them

    def weights(self, counts: np.ndarray) -> np.ndarray:
        """The rows, or the sum of their weights or denominators."""

    def residuals(self, counts: np.ndarray) -> np.ndarray:
        """The subgroup's level less the table's."""

    def potentials(self, counts: np.ndarray) -> np.ndarray:
        """At least the sum of weight * (r / reach)^(1 / exponent) over the rows' positive residuals r."""


class AmountQuality(Quality):
    target: ClassVar[Literal["one class", "classes", "amounts"]] = "amounts"

    def __init__(self, amounts: Amounts, exponent: float = 1.0) -> None:
        self.amounts, self.exponent = amounts, exponent


def keys(values: np.ndarray) -> np.ndarray:
    """Qualities are compared and reported to 12 significant digits, so that rounding cannot break a tie."""
    with np.errstate(divide="ignore", invalid="ignore"):
        places = KEY_DIGITS - 1 - np.floor(np.log10(np.abs(values))).clip(-290, 290)
    up, down = 10.0 ** places.clip(0, None), 10.0 ** (-places).clip(0, None)
    return np.rint(values * up / down) * down / up + 0.0


def just_under(key: float) -> float:
    """A value under all those that round to `key`."""
    return float(key - abs(key) * 10.0 ** (1 - KEY_DIGITS))
