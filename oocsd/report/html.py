"""The parts of a page as self-contained HTML. Jinja escapes every value."""

from collections.abc import Iterable

import jinja2

from oocsd.report.parts import Page, Part, flattened
from oocsd.text import printable

TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("oocsd.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(view=None)
TEMPLATES.filters.update(printable=printable, kind=lambda part: type(part).__name__)


def report_page(page: Page, source: str, notes: list[str]) -> str:
    return TEMPLATES.get_template("page.html").render(page=page, source=source, notes=notes)


def notebook_view(parts: Iterable[Part]) -> str:
    """A notebook has its own styles, so it gets what a terminal does."""
    return TEMPLATES.get_template("notebook.html").render(parts=flattened(parts))
