"""Findings that earlier runs have reported."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from oocsd.columns.conditions import Condition
from oocsd.errors import DataError, UsageError
from oocsd.history.search import NEAR
from oocsd.options.calls import AnyPath
from oocsd.results.findings import Population
from oocsd.results.history import Reported


def read_known(names: Iterable[str], output: AnyPath | None, asked: Population) -> list[Reported]:
    """With those that they knew themselves. The one that this run will write need not exist yet."""
    paths = (Path(name).expanduser() for name in names)
    earlier = (path for path in paths if path.exists() or path != Path(output or "").expanduser())
    return list(dict.fromkeys(one for path in earlier for one in _read(path, asked)))


def _read(path: Path, asked: Population) -> list[Reported]:
    if not path.exists():
        raise UsageError(
            f"there is no {path} for --known; give it to -o too, and the first run will start it"
        )
    try:
        saved = json.loads(path.read_bytes())
        about = (saved["target"], saved.get("target_options"), saved.get("positive"))
        known = [_reported(one) for one in saved["over"] and (*saved.get("known", ()), *saved["subgroups"])]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise DataError(f"{path} is not a result of `oocsd diff --over` saved as JSON") from error
    if about != (asked.target, asked.target_options, asked.positive):
        raise UsageError(f"{path} is about another metric, of {about[0]!r}; keep a --known file for each")
    return known


def _reported(saved: dict[str, Any]) -> Reported:
    return Reported(
        description=str(saved["description"]),
        conditions=tuple(Condition.from_dict(one, "text") for one in saved["conditions"]),
        kind=saved["kind"],
        is_down=bool(saved["is_down"]),
        since=str(saved["since"]),
        until=saved.get("until") and str(saved["until"]),
    )


def is_known(found: Reported, known: Reported, periods: list[str]) -> bool:
    """As more periods come, a change may be dated a little otherwise, and gain or lose a condition."""
    own, theirs = ({_gist(one) for one in each.conditions} for each in (found, known))
    is_related = own == theirs or bool(own and theirs and (own <= theirs or theirs <= own))
    times = np.array(
        [*periods, found.since, known.since, known.until or known.since], dtype=_time_type(periods)
    )
    since, first, last = np.searchsorted(times[:-3], times[-3:])
    is_alike = (found.kind, found.is_down) == (known.kind, known.is_down)
    return is_related and is_alike and bool(first - 2 * NEAR <= since <= last + 2 * NEAR)


def _time_type(periods: list[str]) -> str:
    return "M8[s]" if "-" in periods[0][1:] else "int64"


def _gist(condition: Condition) -> tuple:
    """Cuts move as rows come."""
    return condition.column, condition.op, None if condition.is_cut else condition.value
