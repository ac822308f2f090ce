"""A question as it applies to one forest: the quality function, and what must be counted for it."""

from dataclasses import dataclass, replace

import numpy as np

from oocsd.counting.measures import Classes, Sums
from oocsd.errors import DataError, UsageError
from oocsd.options import Question
from oocsd.schema import find_positive
from oocsd.search.formula import MEAN, Formula, class_formula
from oocsd.tree.fixed_point import mean_units
from oocsd.tree.forest import Forest


@dataclass(frozen=True)
class Goal:
    quality: str
    positive: str | None = None
    direction: str | None = None
    size_exponent: float | None = None

    @property
    def is_one_sided(self) -> bool:
        return self.quality in ("ps", "mean")

    def measure(self, forest: Forest) -> Classes | Sums:
        if self.quality == "mean":
            totals, mean = forest.totals, float(mean_units(np.array(forest.totals.sums)))
            assert totals.lowest is not None and totals.highest is not None and self.size_exponent is not None
            reach = (
                max(totals.highest - mean, 2) if self.direction == "high" else min(totals.lowest - mean, -2)
            )
            return Sums(mean, float(reach), self.size_exponent, scale=2.0 ** (60 - totals.rows.bit_length()))
        labels = forest.schema.target.classes
        if self.positive is not None:
            return Classes(np.array([label != self.positive for label in labels], np.int64))
        return by_label(forest)

    def formula(self, forest: Forest) -> Formula:
        measure, exponent = self.measure(forest), 1.0 if self.size_exponent is None else self.size_exponent
        if isinstance(measure, Sums):
            unit, rows, none = forest.schema.target.unit, float(forest.totals.rows), np.empty(0)
            return Formula(MEAN, rows, exponent, none, none, measure.mean, measure.reach, measure.scale, unit)
        return class_formula(self.quality, np.bincount(measure.lane_of_class, forest.class_rows, 2), exponent)


def by_label(forest: Forest) -> Classes:
    """A lane for each class, in the order of their labels: sums of floats must not depend on the codes."""
    lane_of = {label: lane for lane, label in enumerate(forest.class_totals)}
    return Classes(np.array([lane_of[label] for label in forest.schema.target.classes]))


def wants_numeric_target(question: Question) -> bool | None:
    """What the question says about a target that holds numbers."""
    if question.quality == "mean" or question.direction is not None:
        return True
    return False if question.quality is not None or question.positive is not None else None


def set_goal(question: Question, forest: Forest, notes: list[str]) -> Goal:
    target = forest.schema.target
    if question.direction is not None and not target.is_numeric:
        raise UsageError(
            f"--direction is for numbers, and {target.name!r} was read as classes; to find where a class is "
            "rare, name the other with --positive"
        )
    if wants_numeric_target(question) not in (None, target.is_numeric):
        held = "numbers, for --quality mean" if target.is_numeric else "classes, which have no mean"
        flag = "--categorical" if target.is_numeric else "--numeric"
        raise UsageError(
            f"the target {target.name!r} was read as {held}; build or mine the source with {flag}"
        )
    exponent = 1.0 if question.size_exponent is None else question.size_exponent
    if target.is_numeric:
        if question.positive is not None:
            raise UsageError("--positive names a class, and a mean has none; use --direction")
        return Goal("mean", direction=question.direction or "high", size_exponent=exponent)
    if sum(map(bool, forest.class_totals.values())) < 2:
        raise DataError(f"the rows to search hold only one class of {target.name!r}")
    is_binary = question.positive is not None or len(target.classes) == 2
    goal = Goal(question.quality or ("ps" if is_binary else "gini"))
    if is_binary or goal.quality == "ps":
        goal = replace(goal, positive=find_positive(question.positive, forest.class_totals, notes))
    if goal.quality != "ps" and question.size_exponent is not None:
        raise UsageError(f"--size-exponent applies to ps and mean, not to {goal.quality}")
    if question.value_sets and not is_binary:
        raise UsageError("--value-sets needs a binary or numeric target; name one class with --positive")
    return replace(goal, size_exponent=exponent) if goal.quality == "ps" else goal
