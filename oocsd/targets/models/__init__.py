"""`--prediction`: the target is how wrong a model is. One file for each family of metrics."""

from oocsd.errors import UsageError
from oocsd.targets.models.auc import AucTarget
from oocsd.targets.models.gaps import GapTarget
from oocsd.targets.models.judging import read_model
from oocsd.targets.models.losses import LossTarget
from oocsd.targets.models.mistakes import MistakeTarget
from oocsd.targets.models.model_target import ModelTarget
from oocsd.targets.probe import Probe

MODEL_TARGETS: tuple[type[ModelTarget], ...] = (MistakeTarget, LossTarget, AucTarget, GapTarget)


def model_target(probe: Probe) -> ModelTarget:
    judge = read_model(probe)
    kind = next((kind for kind in MODEL_TARGETS if kind.takes(judge)), None)
    if kind is None:
        raise UsageError(
            f"--baseline compares two models row by row, which --metric {judge.metric} does not; "
            "use error, fpr, fnr, recall, logloss, mae or mse"
        )
    return kind.of(judge, probe)
