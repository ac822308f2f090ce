"""The kinds of target. Each is stored under its name, and the first that fits a table is taken."""

from dataclasses import asdict
from typing import Any

from oocsd.targets.cells import ExpectedTarget
from oocsd.targets.classes import ClassTarget
from oocsd.targets.events import EventCountTarget, EventTarget
from oocsd.targets.means import MeanTarget
from oocsd.targets.models.auc import AucTarget
from oocsd.targets.models.gaps import GapTarget
from oocsd.targets.models.losses import LossTarget
from oocsd.targets.models.mistakes import MistakeTarget
from oocsd.targets.probe import Probe
from oocsd.targets.ratios import RatioTarget
from oocsd.targets.successes import SuccessTarget
from oocsd.targets.tails import TailTarget
from oocsd.targets.target import Target
from oocsd.targets.weighted_means import WeightedMeanTarget
from oocsd.targets.weighted_rates import WeightedRateTarget

TARGETS: dict[str, type[Target]] = {
    "tail": TailTarget,
    "mistakes": MistakeTarget,
    "loss": LossTarget,
    "auc": AucTarget,
    "gap": GapTarget,
    "successes": SuccessTarget,
    "expected": ExpectedTarget,
    "events": EventTarget,
    "event count": EventCountTarget,
    "ratio": RatioTarget,
    "weighted mean": WeightedMeanTarget,
    "weighted rate": WeightedRateTarget,
    "mean": MeanTarget,
    "classes": ClassTarget,
}


def choose_target(probe: Probe) -> Target:
    kind = next(kind for kind in TARGETS.values() if probe.option in kind.options and kind.fits(probe))
    return kind.from_probe(probe)


def target_to_dict(target: Target) -> dict[str, Any]:
    return {"type": next(name for name, kind in TARGETS.items() if kind is type(target)), **asdict(target)}


def target_from_dict(saved: dict[str, Any]) -> Target:
    return TARGETS[saved["type"]](**{name: value for name, value in saved.items() if name != "type"})
