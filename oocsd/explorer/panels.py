"""The parts of the page as HTML, and the files that it saves."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from oocsd.columns.conditions import Condition, in_full
from oocsd.columns.types import NUMBER_KINDS
from oocsd.errors import OocsdError
from oocsd.explorer.questions import Question, Questions
from oocsd.explorer.view import PageView
from oocsd.report.html import TEMPLATES
from oocsd.text import capital, listing

TUNED = "Tests of rules tuned by hand are not corrected for that tuning, or for any search that led to them."


@dataclass(frozen=True)
class Threshold:
    """What a condition can be moved to. One that is no threshold has just its own text."""

    texts: list[str]
    place: int


class Panels:
    def __init__(self, questions: Questions) -> None:
        self._questions = questions
        self._asking: dict[str, Callable[[PageView], Question | None]] = {
            "trail": lambda view: None,
            "rule": lambda view: questions.rule(view) if view.rule else None,
            "pins": lambda view: questions.pins(view) if view.pin else None,
            "answer": self._main_question,
        }

    def page(self, nonce: str) -> str:
        return TEMPLATES.get_template("explore.html").render(questions=self._questions, nonce=nonce)

    def panel(self, name: str, view: PageView) -> str:
        """It keeps its buttons beside an error, so that the user can undo the cause."""
        question = result = error = None
        try:
            question = self._asking[name](view) if view.target else None
            result = question and self._questions.ask(question)
        except OocsdError as refusal:
            error = f"error: {refusal}"
        if result and question and question.verb == "diff":
            result = _with_short_names(result, view)
        return TEMPLATES.get_template("panels.html").render(
            panel=name,
            view=view,
            questions=self._questions,
            result=result,
            error=error,
            command=question and question.command(self._questions.name),
            threshold=self._threshold,
            tuned=TUNED,
        )

    def file(self, name: str, view: PageView) -> str:
        """A report.html, rules.json or rules.csv."""
        if name == "report.html":
            result = self._questions.ask(self._main_question(view))
            left_out = [f"Left out {listing(view.exclude, 12)}, by choice."] if view.exclude else []
            return replace(result, notes=[*left_out, *result.notes]).to_html()
        rules = self._questions.ask(self._questions.pins(view))
        return "".join(replace(rules, notes=[TUNED, *rules.notes]).pieces(name.removeprefix("rules.")))

    def _main_question(self, view: PageView) -> Question:
        return (self._questions.comparison if view.first else self._questions.findings)(view)

    def _threshold(self, one: Condition) -> Threshold:
        """The store's own cuts, since it can count those for any column."""
        column = next((own for own in self._questions.info.columns if own.name == one.column), None)
        cuts = (column.all_cuts or column.cuts or ()) if column and one.is_cut else ()
        key: Callable[[Any], Any] = float if one.kind in NUMBER_KINDS else str
        place = bisect_left(cuts, key(one.value), key=key) if cuts else 0
        moved = [replace(one, op="<=" if one.op[0] == "<" else ">", value=cut) for cut in cuts]
        texts = [in_full([[own]]) for own in (*moved[:place], one, *moved[place:])]
        return Threshold(list(dict.fromkeys(texts)), place)


def _with_short_names(result: Any, view: PageView) -> Any:
    """The page has the pinned rules beside a comparison, which would be hard to read with them in its sentences."""

    def named(side: Any, rule: str) -> Any:
        name = f"pin {view.pin.index(rule) + 1}" if rule in view.pin else rule
        name = name if side.name == rule else f"the rest of {name}" if rule else "all other rows"
        return replace(side, name=name, where=None)

    before, after = named(result.before, view.second), named(result.after, view.first)
    return replace(result, before=before, after=after, title=f"{capital(after.name)} against {before.name}")
