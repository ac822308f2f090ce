"""The calls that give a view, and the commands that do the same."""

import logging
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from oocsd import api
from oocsd.columns.conditions import all_of
from oocsd.explorer.view import PageView
from oocsd.options.calls import BuildCall, CheckCall, DiffCall, ExploreCall, MineCall
from oocsd.options.groups import TARGET_OPTIONS, ModelOptions, Reading, TailOptions
from oocsd.options.spec import flag
from oocsd.query.origin import find_origin
from oocsd.readers.locations import as_list, is_address, public_address, source_name, store_path
from oocsd.runtime.files import scratch_folder
from oocsd_storage import Folder

_CALLS = {"build": BuildCall, "mine": MineCall, "check": CheckCall, "diff": DiffCall}
_ANSWERS_KEPT = 16  # so that Back and saving need no new search
_OF_THE_ROWS = ("count", "weight")
_OF_ONE_TARGET = {*TARGET_OPTIONS, *(one.name for one in fields(ModelOptions) + fields(TailOptions))} - {
    *_OF_THE_ROWS
}
_FOR_BUILDING = {
    "where",
    "columns",
    "exclude",
    "categorical",
    "numeric",
    "tags",
    "timezone",
    "bins",
    "max_values",
}


@dataclass(frozen=True)
class Question:
    verb: str
    options: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, verb: str, **options: Any) -> Self:
        """With those of the options that are set, and that the verb takes."""
        taken = {one.name for one in fields(_CALLS[verb])}
        return cls(
            verb, tuple(one for one in options.items() if one[0] in taken and one[1] not in (None, "", ()))
        )

    def command(self, *sources: str) -> str:
        words = ["oocsd", self.verb, *sources]
        for name, value in self.options:
            for one in value if isinstance(value, tuple) else [value]:
                words += [flag(name)] if one is True else [flag(name), str(one)]
        return shlex.join(words)


class Questions:
    """On one store. No view can name another source, or a file to write."""

    def __init__(self, store: Path, options: dict[str, Any], name: str, building: str = "") -> None:
        """Commands call the store by `name`. `building` is the command that makes it, if it is temporary."""
        self._store, self._options, self.name, self.building = store, options, name, building
        self._answer = lru_cache(_ANSWERS_KEPT)(self._answer_afresh)
        self._opened = lru_cache(1)(lambda version: replace(find_origin(store, None), kept={}))
        self.info, self.title = api.info(store), source_name(store)
        self.first_target = options.get("target") or self.info.target

    def ask(self, question: Question) -> Any:
        return self._answer(question, Folder(self._store).manifest.path.stat().st_mtime_ns)

    def _answer_afresh(self, question: Question, version: int) -> Any:
        """An append gives the store a new version."""
        return getattr(api, question.verb)(self._opened(version), **dict(question.options))

    def findings(self, view: PageView) -> Question:
        return self._question("mine", view, view.within(), exclude=self._excluded(view))

    def rule(self, view: PageView) -> Question:
        return self._question("check", view, view.within(), rule=(view.rule,))

    def pins(self, view: PageView) -> Question:
        return self._question("check", view, rule=view.pin)

    def comparison(self, view: PageView) -> Question:
        """Rows that meet both rules count only for the narrower."""
        after, before = view.first, view.second
        if before:
            rules = (after, before, all_of([after, before]))
            first, second, both = self.ask(self.pins(replace(view, pin=rules))).subgroups
            if both.size and first.size > second.size:
                after = all_of([after, f"({before}) is not true"])
            elif both.size:
                before = all_of([before, f"({after}) is not true"])
        sides: dict[str, Any] = {
            "before": before or f"({after}) is not true",
            "after": after,
            "exclude": self._excluded(view),
        }
        if view.compare == "rows":
            return self._question("diff", PageView(), no_target=True, weight=None, **sides)
        return self._question("diff", view, **sides)

    def _excluded(self, view: PageView) -> tuple[str, ...]:
        return (*self._options.get("exclude", ()), *view.exclude)

    def _question(self, verb: str, view: PageView, where: str = "", **more: Any) -> Question:
        unsuited = {"target", *(() if view.target == self.first_target else _OF_ONE_TARGET)}
        unsuited |= {"columns", "exclude"} if verb == "check" else set()
        options = {name: value for name, value in self._options.items() if name not in unsuited}
        options |= {"positive": view.positive, "direction": view.direction}
        if view.direction and verb != "mine" and view.target in self.info.measures:
            more["numeric"] = (view.target,)  # or a few whole numbers would be taken as classes
        options["where"] = all_of([options.get("where"), where])
        return Question.of(verb, target=view.target, **options | more)


@contextmanager
def open_questions(call: ExploreCall) -> Iterator[Questions]:
    """A source that is no store is read into one, which lasts as long as this does."""
    options = call.non_defaults()
    if store := store_path(call.source):
        yield Questions(store, options, str(store))
        return
    name, build = source_name(call.source) or "table", Question.of("build", **options, all_measures=True)
    sources = [
        public_address(one) if is_address(one) else str(one) if isinstance(one, str | Path) else "SOURCE"
        for one in as_list(call.source)
    ]
    logger, kept_name = logging.getLogger("oocsd"), f"{Path(name).stem}.store"
    logger.info("Reading %r into a temporary store.", name)
    with scratch_folder() as folder:
        api.build(call.source, folder / name, **dict(build.options))
        spent = _FOR_BUILDING | call.part(Reading).non_defaults().keys()
        options = {option: value for option, value in options.items() if option not in spent}
        yield Questions(folder / name, options, kept_name, build.command(*sources, "-o", kept_name))
