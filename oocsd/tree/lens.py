"""How a query sees the leaves: which of them it wants, and what their target is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain

from oocsd.targets.target import Input, StatsTest, Target
from oocsd.tree.measure_tests import MeasureTest
from oocsd.tree.schema import Schema
from oocsd.tree.selection import CLASS_LEVEL, EVERY_ROW, All, Selection, items_in


@dataclass(frozen=True)
class Lens:
    selection: Selection | None = None
    tests: tuple[StatsTest, ...] = ()
    measure_tests: tuple[MeasureTest, ...] = ()  # columns that follow the stored ones
    # They hold each leaf once. Class c of group g is counted as the class c * len(groups) + g, and leaves
    # that have sums get g as their last statistic.
    groups: tuple[Selection, ...] = ()

    # A store keeps cells, from which these make a target. Rows without it are passed over.
    target: Target | None = None  # None where the tree was grown for one target
    classes: tuple[Selection, ...] | None = None  # the leaves of each, unless they are the tree's first level
    measures: Mapping[Input, int] = field(default_factory=dict)
    labelled: Mapping[Input, tuple[Selection, ...]] = field(default_factory=dict)  # the leaves of each label
    is_own: bool = False  # the target is the store's, for which its segments may keep samples

    @classmethod
    def own(cls, schema: Schema) -> "Lens":
        """For the target that an open store was built with."""
        target, numbers = schema.target, list(schema.measures)
        measures = {role: numbers.index(name) for role, name in target.measures.items()}
        classes = None if "class" in target.inputs else (EVERY_ROW,)
        return cls(target=target, classes=classes, measures=measures, is_own=True)

    def only(self, selection: Selection | None, tests: tuple[StatsTest, ...] = ()) -> "Lens":
        both = (
            All((self.selection, selection)) if self.selection and selection else self.selection or selection
        )
        return replace(self, selection=both, tests=self.tests + tests)

    @property
    def needs_cells(self) -> bool:
        """Whether the target must be worked out for each leaf."""
        return bool(self.measures or self.labelled)

    @property
    def reweighs(self) -> bool:
        """Whether it does more than select leaves by their codes."""
        return bool(self.tests or self.groups or self.classes is not None or self.needs_cells)

    @property
    def columns(self) -> set[int]:
        """Those whose codes it reads."""
        labelled = chain.from_iterable(self.labelled.values())
        parts = (self.selection or EVERY_ROW, *self.groups, *(self.classes or ()), *labelled)
        return {item.column for item in items_in(All(parts))} - {CLASS_LEVEL}
