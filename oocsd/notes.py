"""Notes on what was skipped or assumed, and the part of each that may be passed on."""

from collections.abc import Iterable
from typing import Self


class Note(str):
    """A note with details for the terminal alone: cells of the table, or paths on this machine.

    A note that is a plain string must hold neither.
    """

    shareable: str

    @classmethod
    def of(cls, statement: str, details: str, advice: str = "") -> Self:
        note = cls(f"{statement}: {details}. {advice}".rstrip())
        note.shareable = f"{statement}. {advice}".rstrip()
        return note


def shareable(notes: Iterable[str]) -> list[str]:
    """The notes as a report, a saved result or a store may hold them."""
    return [note.shareable if isinstance(note, Note) else note for note in notes]


def about(subject: str, note: str) -> str:
    """The note with its subject in front."""
    whole = Note(f"{subject}: {note}")
    whole.shareable = f"{subject}: {shareable([note])[0]}"
    return whole
