"""For drift: the rows of a forest without a target, in two classes."""

from oocsd.counting.counter import Counter
from oocsd.targets.classes import ClassTarget
from oocsd.tree.lens import Lens
from oocsd.tree.selection import Not, Selection

_TWO_CLASSES = ClassTarget(name="", kind="boolean", classes=("false", "true"))


def with_classes(counter: Counter, positive: Selection, among: Selection | None = None) -> Counter:
    """The class "true" has the `positive` rows. Only those `among` count."""
    forest = counter.forest.only(among).by(Lens(target=_TWO_CLASSES, classes=(Not(positive), positive)))
    return counter.on(forest).surveyed()
