"""What a forest is opened for."""

from dataclasses import dataclass, field

from oocsd.errors import UsageError
from oocsd.options.groups import Dependence, Model, Parting, Question, Shape
from oocsd.options.spec import flag
from oocsd.targets.probe import Wish
from oocsd.targets.target import wants_amounts


@dataclass(frozen=True)
class Purpose:
    wish: Wish = field(default_factory=Wish)
    will_split: bool = False  # for a hold-out
    is_tuned: bool = False  # thresholds will be, so rows stay apart and columns get fine cuts
    needs_contrast: bool = True  # only `apply` has a use for a target that does not vary
    dependence: Dependence = field(default_factory=lambda: Dependence(no_unit=True))
    parting: Parting | None = None

    @property
    def texts(self) -> list[str]:
        """Further SQL or names, whose columns must be read even if no condition may use them."""
        model, parting = self.wish.model, self.parting
        sides = (parting.by, parting.before, parting.after) if parting else ()
        return list(filter(None, [*(model.texts.values() if model else ()), *sides]))


def wish_for(question: Question, shape: Shape, model: Model | None = None) -> Wish:
    if model is None or model.prediction is None:
        return Wish(wants_amounts(question))
    if shape.target_options:
        raise UsageError(f"--prediction judges each row once, and takes no {flag(min(shape.target_options))}")
    if model.prediction == model.baseline:
        raise UsageError("--baseline must be the predictions of another model")
    return Wish(model=model, positive=None if question.positive is None else str(question.positive))
