"""How subgroups are scored. This module loads none of the qualities, so that `--help` stays quick."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from oocsd.qualities.quality import Quality

# By the name that `--quality` takes: the class, or where to find it.
QUALITIES: dict[str, "str | type[Quality]"] = {
    "ps": "oocsd.qualities.ps:PiatetskyShapiro",
    "split": "oocsd.qualities.split:SplitQuality",
    "gini": "oocsd.qualities.gini:Gini",
    "chi2": "oocsd.qualities.chi2:ChiSquared",
    "mean": "oocsd.qualities.mean:Mean",
}


def find_quality(name: Any) -> "type[Quality]":
    """In place of a name there may be the class itself, or a user's function of the counts."""
    found = QUALITIES[name] if isinstance(name, str) else name
    if isinstance(found, str):
        return resolve_name(found)
    return found if isinstance(found, type) else resolve_name("oocsd.qualities.custom:from_function")(found)
