"""What the user asked, as the one object that every step from opening to verifying reads."""

from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any

from oocsd.errors import UsageError
from oocsd.options.groups import (
    AnswerOptions,
    HistoryOptions,
    ModelOptions,
    RankingOptions,
    Reading,
    SearchOptions,
    Shape,
    SideOptions,
    SignificanceOptions,
    TailOptions,
    UnitOptions,
)
from oocsd.options.spec import Options, flag
from oocsd.qualities import find_quality

if TYPE_CHECKING:
    from oocsd.qualities.quality import Quality


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Query(
    Shape,
    TailOptions,
    ModelOptions,
    SideOptions,
    HistoryOptions,
    UnitOptions,
    RankingOptions,
    AnswerOptions,
    SearchOptions,
    SignificanceOptions,
    Reading,
):
    """The options of a call. `Target.settle` fills in the quality, class and direction that they leave open."""

    positive: str | None = None
    default_quality: "str | type[Quality]" = "ps"

    # What the verb asks besides

    # Whether the target's numbers are amounts, and not classes; None if that is open.
    amounts: bool | None = None
    prefers_amounts: bool = False  # failing that, whether they are even if few, unless just 0 and 1
    has_sides: bool = False
    is_drift: bool = False  # the sides are compared without a target
    is_tuned: bool = False  # thresholds will be, so columns get fine cuts
    treatment: str | None = None  # of several arms, the one to compare; by default the first
    time_unit: str | None = None  # these three are those of a saved result
    paired_by: tuple[str, ...] = ()
    dispersion: tuple[float, float, float] | None = None
    is_two_sided: bool = False  # a search looks one way, but a user's rule may turn out high or low
    written: tuple[str, ...] = ()  # the rules of `check`, and the columns that it holds fixed
    may_be_constant: bool = False  # only `apply` has a use for a target that does not vary

    @classmethod
    def of(cls, call: Options, **more: Any) -> "Query":
        """From those of a call's groups of options that a query has."""
        groups = (group for group in cls.__mro__ if issubclass(group, Options) and isinstance(call, group))
        query = cls(**{one.name: getattr(call, one.name) for group in groups for one in fields(group)} | more)
        if not query.prediction:
            return query if "amounts" in more else replace(query, amounts=query.asks_for_amounts)
        if query.target_options:
            raise UsageError(
                f"--prediction judges each row once, and takes no {flag(min(query.target_options))}"
            )
        if query.prediction == query.baseline:
            raise UsageError("--baseline must be the predictions of another model")
        return query

    @property
    def predictions(self) -> dict[str, str]:
        """The columns or expressions of a model and its baseline, by their roles, such as "baseline 0"."""
        return {
            f"{option} {place}": text
            for option in self.model_columns
            for place, text in enumerate(getattr(self, option))
        }

    @property
    def derives_target(self) -> bool:
        """Whether what is searched is worked out from the target, so that no store was built for it."""
        return bool(self.predictions or self.quantile)

    @property
    def expressions(self) -> list[str]:
        """Further SQL or names, whose columns must be read even if no condition may use them."""
        # A bare name would have to be of one type.
        written = (f"({one})" for one in filter(None, [*self.written, self.over]))
        return [
            *filter(None, [*self.predictions.values(), self.value, self.by, self.before, self.after]),
            *written,
        ]

    @property
    def keeps_rows_apart(self) -> bool:
        """Whether rows with equal codes may yet be parted, so that their amounts must not be summed."""
        return self.is_tuned or self.has_sides or self.holdout is not None

    @property
    def asks_for_amounts(self) -> bool | None:
        """What the quality, the direction and the class say about a target that holds numbers."""
        target = self.quality and find_quality(self.quality).target
        if target == "amounts" or self.direction is not None:
            return True
        return False if target or self.positive is not None else None

    def ranked_by(self, default_quality: "str | type[Quality]") -> "Query":
        """Unless the user has named another quality."""
        query = replace(self, default_quality=default_quality)
        if self.size_exponent is not None and not query.quality_class.takes_exponent:
            raise UsageError(f"--size-exponent applies to ps and mean, not to {query.quality_class.name}")
        return query

    @property
    def quality_class(self) -> "type[Quality]":
        return find_quality(self.quality or self.default_quality)

    @property
    def is_one_sided(self) -> bool:
        return self.quality_class.target != "classes"

    @property
    def exponent(self) -> float:
        return 1.0 if self.size_exponent is None else self.size_exponent

    @property
    def sign(self) -> int:
        return -1 if self.direction == "low" else 1

    @property
    def as_settled(self) -> dict[str, Any]:
        """The fields of a result that say what was looked for."""
        quality = self.quality_class
        return {
            "quality": quality.name,
            "positive": self.positive,
            "direction": self.direction,
            "size_exponent": self.exponent if quality.takes_exponent else None,
        }
