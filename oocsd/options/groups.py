"""Every option, declared once. The Python calls and the command line are both made from these fields."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, get_args

from oocsd.errors import UsageError
from oocsd.options.spec import Options, flag, option, target_option
from oocsd.qualities import QUALITIES

if TYPE_CHECKING:
    from fractions import Fraction

# The stated limits. Within them, sums fit 64 bits, codes 16, and lists the least budget.
MAX_ROWS = 10**11
MAX_COLUMNS = 5_000
MAX_CLASSES = 1_000
MAX_K = 100_000
MAX_DIVERSE_K = 1_000
MAX_CHANGES = 100
MAX_DEPTH = 12
MAX_RATIO_CELL = 1e60  # so that the squares of products stay finite
MAX_LINE_BYTES = 1_000_000

DEFAULT_BINS = 10  # few enough to prove a search on; tuning then reaches the fine cuts
DEFAULT_BUMP_BINS = 64  # boxes are not tuned, so their cuts must be fine already
DEFAULT_MAX_VALUES = 1_000  # with the two other codes, they fit ten bits
DEFAULT_MAX_OVERLAP = 0.5  # past that, two subgroups are mostly the same rows

METRICS = ("error", "fpr", "fnr", "precision", "recall", "logloss", "calibration", "auc", "mae", "mse")

# What stays the same in every segment when all of them move alike. docs/methods/diff.md explains each.
Scale = Literal["difference", "ratio", "odds"]
SCALES: tuple[Scale, ...] = get_args(Scale)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reading(Options):
    """How files are read, where they leave it open."""

    table: str | None = option(None, "The sheet or database table to read. [default: the only one]")
    sql: str | None = option(
        None,
        "Read this query over the sources, each of which is a table named as its file is.",
        metavar="QUERY",
    )
    encoding: str | None = option(None, "Encoding of text files, such as cp1252 or utf-16. [default: utf-8]")
    delimiter: str | None = option(
        None, "Field separator, 'tab' or 'spaces'. [default: found in the file]", metavar="CHAR"
    )
    no_header: bool = option(False, "The first row is data; name the columns column1, column2, ...", bool)
    skip_rows: int | None = option(None, "Lines above the header. [default: found in the file]", int)
    header_rows: int | None = option(
        None, "Rows of header; the first names the columns. [default: 1]", int, low=1, high=20
    )
    skip_footer: int | None = option(
        None, "Lines under the table. [default: found in the file]", int, high=100
    )
    decimal: str | None = option(
        None, "Decimal mark, where 1,234 could be either.", choices=("point", "comma")
    )
    date_order: str | None = option(
        None, "Order of 01/02/2024, where it could be either.", choices=("dmy", "mdy", "ymd")
    )
    short_years: str | None = option(
        None, "Whether the year 55 is 1955 (past) or 2055 (near).", choices=("past", "near")
    )
    clock: str | None = option(
        None, "Whether 45:10 is hours and minutes, or minutes and seconds.", choices=("h:mm", "m:ss")
    )
    percent: str | None = option(
        None, "Whether 5% is written 0.05 or 5 where it lacks its sign.", choices=("fraction", "points")
    )
    missing: Sequence[str] = option((), "Text that means a missing value. Repeatable.", metavar="TEXT")
    copies: str | None = option(
        None, "Count files with the same content once, or each.", choices=("once", "each")
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Shape(Options):
    """What is asked of a table, and how it becomes codes. A store fixes the latter when it is built."""

    target: str | None = option(None, "Column to explain, or an SQL expression.", metavar="COL")
    count: str | None = target_option(
        "Each row stands for this many equal, separate rows.",
        counts_rows=True,
        rows="{rows}, counted by {column}",
    )
    out_of: str | None = target_option(
        "The target counts successes out of this many trials.",
        counts_rows=True,
        rows="{rows} ({column})",
        noun="trial",
    )
    weight: str | None = target_option(
        "Weigh rates and means, as in a survey. Sizes and evidence go by the rows.",
        rows="{rows}, weighted by {column}",
    )
    per: str | None = target_option("Explain sum(target) / sum(COL).", subject="{target} per {column}")
    where: str | None = option(None, "Use only the rows that pass this SQL test.", metavar="SQL")
    columns: Sequence[str] = option((), "Use only these columns in conditions. Repeatable.", metavar="COL")
    exclude: Sequence[str] = option((), "Leave a column out. Repeatable.", metavar="COL")
    categorical: Sequence[str] = option((), "Treat a column as labels. Repeatable.", metavar="COL")
    numeric: Sequence[str] = option((), "Treat a column as numbers. Repeatable.", metavar="COL")
    tags: Sequence[str] = option(
        (), "Split this text at commas, semicolons or bars; free text, into words. Repeatable.", metavar="COL"
    )
    bins: int | None = option(
        None, "Quantile bins for numbers and dates. [default: 10; bump: 64]", int, low=2, high=100
    )
    max_values: int | None = option(
        None, "Most frequent values or tags kept for each column. [default: 1000]", int, low=1, high=60_000
    )
    timezone: str | None = option(
        None,
        "Zone of the hours and weekdays, such as Europe/Oslo. [default: as written, or UTC]",
        metavar="ZONE",
    )
    no_time_parts: bool = option(
        False, "Do not offer the hour, weekday and month of timestamps and dates.", bool
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.target_options) > 1:
            raise UsageError(f"give only one of {', '.join(map(flag, self.target_options))}")

    @property
    def target_options(self) -> dict[str, str]:
        return {name: text for name in TARGET_OPTIONS if (text := getattr(self, name, None)) is not None}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelOptions(Options):
    """Predictions of the target, to find where they are worst."""

    prediction: Sequence[str] = option(
        (),
        "Find where these predictions of the target are worst. Repeat it for the scores of each class.",
        metavar="COL",
    )
    metric: str | None = option(
        None, "What makes predictions bad. [default: error for classes, mae for numbers]", choices=METRICS
    )
    baseline: Sequence[str] = option(
        (), "Find where --prediction is worse than these. Repeatable in the same way.", metavar="COL"
    )
    threshold: float | None = option(
        None, "Scores from this up predict the positive class. [default: 0.5]", float, low=-math.inf
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("metric", "baseline", "threshold"):
            if not self.prediction and getattr(self, name) not in (None, ()):
                raise UsageError(f"{flag(name)} needs --prediction, the column of a model's predictions")

    @property
    def model_columns(self) -> dict[str, str | list[str]]:
        """As a result has them: a name, or a list of several."""
        given = {"prediction": self.prediction, "baseline": self.baseline}
        return {option: list(own) if own[1:] else own[0] for option, own in given.items() if own}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TailOptions(Options):
    """A quantile of the target, in place of its mean."""

    quantile: float | None = option(
        None, "Explain this quantile of a number, such as 0.95.", float, high=1, open_ended=True, metavar="Q"
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class UnitOptions(Options):
    """Which rows are not independent."""

    unit: str | None = option(
        None,
        "Rows that share this column's value are not independent. [default: a key in which the target clusters]",
        metavar="COL",
    )
    no_unit: bool = option(False, "Take all rows as independent, whatever key they share.", bool)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.unit is not None and self.no_unit:
            raise UsageError("give only one of --unit, --no-unit")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PeriodOptions(Options):
    """The two sides of a comparison, within one table."""

    before: str | None = option(None, "The earlier side: the rows that pass this SQL test.", metavar="SQL")
    after: str | None = option(None, "The later side.", metavar="SQL")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.before is None) != (self.after is None):
            raise UsageError("--before and --after go together; give both")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SideOptions(PeriodOptions):
    """What `diff` compares."""

    by: str | None = option(
        None, "The sides are the values of this column: two, or a control and its arms.", metavar="COL"
    )
    control: str | int | float | None = option(
        None, "The value of --by to compare against. [default: by its name, or the first]", metavar="VALUE"
    )
    expected: str | None = target_option(
        "Compare the target's sum with this forecast or plan.", may_be_negative=True
    )
    total: bool = option(False, "Compare sums, such as revenue, and not rates or means.", bool)
    scale: str | None = option(
        None,
        "What is the same in groups that move alike. [default: difference in an experiment, or else any that fits]",
        choices=SCALES,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(one is not None for one in (self.by, self.before, self.expected)) > 1:
            raise UsageError("name the sides either with --by, with --before and --after, or with --expected")
        if self.scale and (self.total or self.expected is not None):
            raise UsageError("--scale is for rates and means; totals are always compared in proportion")
        if self.control is not None and self.by is None:
            raise UsageError("--control is a value of the column that --by names; give that too")


TARGET_OPTIONS = {
    one.name: one.metadata["companion"]
    for one in fields(Shape) + fields(SideOptions)
    if "companion" in one.metadata
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HistoryOptions(Options):
    """`diff` without sides: when the metric changed."""

    over: str | None = option(
        None, "Find when the metric changed, along this column of dates.", metavar="COL"
    )
    period: str | None = option(
        None,
        "What --over counts by. [default: from the data]",
        choices=("minute", "hour", "day", "week", "month"),
    )
    last: int | None = option(None, "Report only changes that began in the last N periods.", int, low=1)
    known: Sequence[str] = option(
        (), "Pass over the changes that this result of --over has or knew. Repeatable.", metavar="RESULT.json"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("period", "last", "known"):
            if self.over is None and getattr(self, name):
                raise UsageError(f"{flag(name)} needs --over, the column of dates")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DiffOptions(Options):
    no_target: bool = option(
        False, "Compare the rows of a store, and not the target that it was built with.", bool
    )
    k: int = option(6, "Most findings to give.", int, low=1, high=MAX_CHANGES)
    depth: int | None = option(
        None,
        "Most conditions in a finding. [default: 3, or enough for one cell of a cube]",
        int,
        low=1,
        high=MAX_DEPTH,
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StoreOptions(Options):
    """What a store keeps besides codes."""

    measure: Sequence[str] = option(
        (),
        "Keep a column's numbers exactly, for means, weights, counts and ratios. Repeatable.",
        metavar="COL",
    )
    all_measures: bool = option(False, "Keep every column of numbers so.", bool)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ExploreOptions(Options):
    """The page, and what it opens on."""

    positive: Any = option(None, "Class of interest. [default: the rarer of two]", metavar="VALUE")
    direction: str | None = option(
        None, "Look for high or low values. [default: high]", choices=("high", "low")
    )
    port: int = option(0, "Listen on this port. [default: any that is free]", int, high=65_535)
    no_browser: bool = option(False, "Only print the page's address.", bool)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Resources(Options):
    memory: str | None = option(
        None,
        "Cap on the process's peak resident size, such as 1GB. [default: from free memory]",
        metavar="SIZE",
    )
    threads: int | None = option(None, "Most threads to use. [default: all cores]", int, low=1, high=1024)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Cluster(Options):
    scheduler: str | None = option(None, "Dask scheduler whose workers build and count.", metavar="ADDRESS")
    client: Any = option(None, "A distributed.Client, in place of `scheduler`.", object)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ListOptions(Options):
    """What any list of subgroups is asked."""

    positive: str | int | float | None = option(
        None, "Class of interest. [default: the rarer of two]", metavar="VALUE"
    )
    k: int = option(10, "Most subgroups to give.", int, low=1, high=MAX_K)
    min_size: int | float | str = option(
        "1", "Fewest rows in a subgroup: a count, or a share such as 5%.", metavar="ROWS|5%"
    )
    negate: bool = option(False, "Also try x != v.", bool)
    value_sets: bool = option(False, "Also try x in {...}, for a binary or numeric target.", bool)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RankingOptions(ListOptions):
    """What to look for. These decide the answer."""

    quality: str | Callable[..., Any] | None = option(
        None,
        "How subgroups are scored. [default: drivers by evidence; others by ps, gini for several classes, or mean]",
        choices=QUALITIES,
        takes_function=True,
    )
    direction: str | None = option(
        None,
        "Look for high or for low means, ratios or rates of success. [default: high]",
        choices=("high", "low"),
    )
    size_exponent: float | None = option(None, "Weight of size in ps and mean. [default: 1]", float, high=1)
    keep: str | None = option(
        None,
        "Which subgroups compete. [default: drivers]",
        choices=("drivers", "diverse", "improving", "all"),
    )
    exact: bool = option(False, "Prove each driver the best, whatever it costs.", bool)
    max_overlap: float | None = option(
        None, "Largest Jaccard overlap between diverse subgroups. [default: 0.5]", float, high=1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        least_rows(self.min_size, 1)
        if self.keep is None:
            object.__setattr__(self, "keep", "drivers" if self.max_overlap is None else "diverse")
        if self.keep in ("drivers", "diverse") and self.k > MAX_DIVERSE_K:
            raise UsageError(
                f"-k is limited to {MAX_DIVERSE_K:,} with --keep {self.keep}; use --keep improving or all"
            )
        if self.max_overlap is not None and self.keep != "diverse":
            raise UsageError(f"--max-overlap applies to --keep diverse, not to --keep {self.keep}")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AnswerOptions(Options):
    """What `mine` gives beside its findings."""

    no_factors: bool = option(False, "Do not look for the columns that matter most.", bool)
    value: str | None = option(
        None, "An amount for each row, such as revenue, to report what is at stake.", metavar="COL"
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ReportOptions(Options):
    """How the answer is worded. Each is a field of the result."""

    title: str | None = option(None, "The heading of the report.", metavar="TEXT")
    rows_are: str | None = option(
        None, "What to call the rows, in the plural, such as customers.", metavar="WORD"
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DepthOptions(Options):
    """How far to search."""

    depth: int = option(3, "Most conditions in a subgroup.", int, low=1, high=MAX_DEPTH)
    time_limit: float | None = option(
        None,
        "Stop the search after this long and give the best so far.",
        float,
        open_ended=True,
        metavar="SECONDS",
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SearchOptions(DepthOptions):
    """By what means to search. These cannot change the answer."""

    estimate: str = option(
        "auto",
        "Bound to prune with: auto, none, classic, corners, tight, or a number d for oe^d.",
        metavar="NAME",
    )
    counter: str = option("auto", "How rows are counted.", choices=("auto", "bitmap", "fptree"))
    batch_size: int | None = option(
        None, "Nodes expanded in one pass. [default: what memory allows]", int, low=1, metavar="NODES"
    )
    io_cost: float | None = option(
        None, "Plan as if storage were this slow.", float, metavar="SECONDS_PER_MB"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not re.fullmatch(r"auto|none|classic|corners|tight|[1-9][0-9]*", self.estimate):
            raise UsageError(
                f"--estimate cannot be {self.estimate!r}; use auto, none, classic, corners, tight or 1, 2, 3, ..."
            )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SignificanceOptions(Options):
    """How findings are checked against chance."""

    alpha: float = option(0.05, "Significance level, after correction.", float, high=1, open_ended=True)
    holdout: float | None = option(
        None, "Share of rows kept from the search, to test its winners.", float, high=1, open_ended=True
    )
    seed: int = option(0, "Seed of the hold-out split, and of a long table's sample.", int)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class AppendOptions(Options):
    """What `append` cannot see in the files."""

    fresh: bool = option(
        False, "The new files hold new rows, though they seem to repeat or replace others.", bool
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ApplyOptions(PeriodOptions):
    """How `apply` carries saved rules over to other data."""

    where: str | None = option(None, "Use this SQL test in place of the saved filter.", metavar="SQL")
    fresh: bool = option(False, "The search saw none of these rows, so they are a new test.", bool)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CheckOptions(Options):
    """The rules that a user has written, and how to test them."""

    rule: Any = option((), "A rule as oocsd prints it, or in SQL. Repeatable.", metavar="RULE")
    # It hides the method of that name, which the other parts of a call still have.
    given: Sequence[str] = option(
        (), "Compare with the rows that are alike in this column. Repeatable.", metavar="COL"
    )
    positive: Any = option(None, "Class of interest. [default: the rarer of two]", metavar="VALUE")
    alpha: float = option(0.05, "Significance level, after correction.", float, high=1, open_ended=True)

    def __post_init__(self) -> None:
        # A rule may also be a finding, and a result stands for all of its findings.
        rules = getattr(self.rule, "subgroups", self.rule)
        rules = rules if isinstance(rules, list | tuple) else [rules] * (rules is not None)
        texts = [getattr(one, "rule", None) or getattr(one, "description", one) for one in rules]
        object.__setattr__(self, "rule", texts)
        super().__post_init__()
        if not 0 < len(self.rule) <= MAX_DIVERSE_K:
            raise UsageError(f'give 1 to {MAX_DIVERSE_K:,} rules to check, as in --rule "age > 60"')


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CompareOptions(Options):
    keep: str | None = option("diverse", "Which subgroups compete.", choices=("diverse", "improving", "all"))
    estimate: Sequence[str] = option(
        ("1", "2", "4", "tight", "auto"), "Estimate to time. Repeatable.", metavar="NAME"
    )
    depth: Sequence[int] = option((2, 3), "Depth to time. Repeatable.", int, low=1, high=MAX_DEPTH)
    counter: Sequence[str] = option(
        ("bitmap",), "Counter to time. Repeatable.", choices=("auto", "bitmap", "fptree")
    )
    batch_size: int | None = option(None, "Nodes expanded in one pass.", int, low=1, metavar="NODES")
    io_cost: float | None = option(
        None, "Let auto plan as if storage were this slow.", float, metavar="SECONDS_PER_MB"
    )
    time_limit: float = option(
        60.0, "Seconds allowed for each run.", float, open_ended=True, metavar="SECONDS"
    )
    repeat: int = option(1, "Time each run this often, and report the fastest.", int, low=1)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hunt(Options):
    """The bump hunt. The defaults from `initial_trees` on are the paper's."""

    positive: str | int | float | None = option(
        None, "Class to capture. [default: the rarer of two]", metavar="VALUE"
    )
    pureness: Sequence[float] = option(
        (),
        "Least share of positives among the rows reached, on unseen data. Repeatable. [default: a range]",
        float,
        low=0.0001,
        high=1,
    )
    budget: int | float | str | None = option(
        None, "Reach the most positives with this many rows, in place of a pureness.", metavar="ROWS|10%"
    )
    gain: float | None = option(
        None,
        "What each positive reached earns. With --cost, the most profitable plan is chosen.",
        float,
        open_ended=True,
        metavar="X",
    )
    cost: float | None = option(
        None, "What each contact costs, positive or not.", float, open_ended=True, metavar="Y"
    )
    max_boxes: int = option(6, "Most boxes in a plan.", int, low=1, high=100)
    per_box: bool = option(False, "Ask the pureness of each box, not of their union.", bool)
    depth: int = option(6, "Depth of the trees, and so the most conditions in a box.", int, low=1, high=8)
    min_size: int | float | str | None = option(
        None, "Fewest rows that a box adds. [default: 0.5%, or less for a rare class]", metavar="ROWS|5%"
    )
    halvings: int = option(5, "Random halvings behind the aim and the test curve.", int, low=2, high=1000)
    sample: int = option(50_000, "Search on about this many rows at most.", int, low=100, metavar="ROWS")
    seed: int = option(0, "Seed of the sample, the halvings and the trees.", int)
    initial_trees: int = option(30, "Trees in the first generation.", int, low=2, high=1000)
    survivors: int = option(20, "Trees kept in each generation.", int, low=2, high=1000)
    generations: int = option(20, "Generations in each restart.", int, high=100_000)
    mutation: float = option(0.05, "Chance that a node's column mutates.", float, high=1)
    restarts: int = option(20, "Independent runs of the genetic algorithm.", int, low=2, high=1000)
    trials: int = option(500, "The ceiling is the best expected from this many restarts.", int, low=2)

    def __post_init__(self) -> None:
        super().__post_init__()
        least_rows(self.min_size or "1", 1)
        if (self.gain or self.cost) and not 0 < (self.cost or 0) < (self.gain or 0):
            raise UsageError(
                "give both --gain, for each positive reached, and a lower --cost, for each contact, "
                "as in --gain 120 --cost 5"
            )
        if self.gain and self.per_box and not self.pureness:
            raise UsageError("--per-box needs a --pureness to ask of each box")
        if self.budget is None:
            return
        if not _as_rows(self.budget, 1, "budget"):
            raise UsageError("--budget must be more than 0")
        if self.pureness or self.per_box:
            raise UsageError(
                "--budget takes the place of a pureness, so give no --pureness or --per-box with it"
            )


# Each kind of example: what its rows are, and its target.
EXAMPLES = {
    "customers": ("customers", "churned"),
    "visits": ("visits", "bought"),
    "trial": ("users", "bought"),
    "scored": ("loans", "defaulted"),
    "subscribers": ("subscribers", "churned"),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Example(Options):
    kind: str = option("customers", "Which table to make up.", choices=EXAMPLES)
    rows: int = option(100_000, "Number of rows.", int, low=1)
    seed: int = option(0, "Seed of the random values.", int, high=2**62)


def least_rows(wanted: int | float | str, rows: int) -> int:
    """`--min-size` as a number of rows."""
    return max(1, math.ceil(_as_rows(wanted, rows, "min_size")))


def most_rows(wanted: int | float | str, rows: int) -> int:
    """`--budget` as a number of rows."""
    return max(1, math.floor(_as_rows(wanted, rows, "budget")))


def _as_rows(wanted: int | float | str, rows: int, name: str) -> "Fraction":
    from fractions import Fraction

    text = str(wanted)
    if re.fullmatch(r"0*[1-9][0-9]{0,17}", text):
        return Fraction(text)
    if re.fullmatch(r"0?\.[0-9]+", text):
        return Fraction(text) * rows
    share = re.fullmatch(r"([0-9]*\.?[0-9]+) ?%", text)
    if not share or float(share[1]) > 100:
        raise UsageError(f"{flag(name)} must be a number of rows or a share such as 5%, not {text!r}")
    return Fraction(share[1]) * rows / 100
