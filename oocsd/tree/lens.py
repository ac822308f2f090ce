"""How a question sees the leaves: which of them it wants, and what their target is."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from oocsd.targets.target import Input, StatsTest, Target
from oocsd.tree.selection import All, Selection


@dataclass(frozen=True)
class Recipe:
    """For a store, which keeps cells and not one target's statistics. Rows without the target are passed over."""

    target: Target
    classes: tuple[Selection, ...] | None = (
        None  # the leaves of each; None for the first level, where 0 is no class
    )
    measures: Mapping[Input, int] = field(default_factory=dict)
    labelled: Mapping[Input, tuple[Selection, ...]] = field(default_factory=dict)  # the leaves of each label

    @property
    def needs_cells(self) -> bool:
        """Whether the target must be worked out for each leaf."""
        return bool(self.measures or self.labelled)


@dataclass(frozen=True)
class Lens:
    recipe: Recipe | None = None  # None where the tree was grown for one target
    selection: Selection | None = None
    tests: tuple[StatsTest, ...] = ()
    # They hold each leaf once. Class c of group g is counted as the class c * len(groups) + g, and leaves
    # that have sums get g as their last statistic.
    groups: tuple[Selection, ...] = ()

    def only(self, selection: Selection | None, tests: tuple[StatsTest, ...] = ()) -> "Lens":
        both = (
            All((self.selection, selection)) if self.selection and selection else self.selection or selection
        )
        return replace(self, selection=both, tests=self.tests + tests)

    @property
    def regroups(self) -> bool:
        """Whether the stored runs are not those that it wants."""
        recipe = self.recipe
        has_other_target = recipe and (recipe.classes is not None or recipe.needs_cells)
        return bool(self.selection or self.tests or self.groups or has_other_target)
