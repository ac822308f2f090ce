"""One spelling for each class of a target, and none for the words that mean that it has no class."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from oocsd.readers.doubts import Doubt
from oocsd.text import folded, listing

_TRUTHS = {
    **dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), "true"),
    **dict.fromkeys(("no", "n", "false", "f", "0", "0.0"), "false"),
}
_BLANKS = {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "(null)", "(blank)", "\\n", "?"}
# Beside mild and severe, none is a class.
_BLANKS_BESIDE_TRUTHS = {"none", "unknown", "missing", "-", "--", ".", ".."}


def settle_spellings(name: str, rows: Mapping[str, int], known: Collection[str]) -> dict[str, str | None]:
    """The labels that stand for another, or for None. `known` classes keep their spellings and stay apart."""
    labels = sorted({*rows, *known}, key=lambda label: (label not in known, -rows.get(label, 0), label))
    words = {folded(label) for label in labels} - _BLANKS
    is_yes_or_no = bool(words - _BLANKS_BESIDE_TRUTHS) and words - _BLANKS_BESIDE_TRUTHS <= set(_TRUTHS)
    blanks = _BLANKS | (_BLANKS_BESIDE_TRUTHS if is_yes_or_no else set())
    groups = defaultdict(list)
    for label in labels:
        key = re.sub(r"(?<=\w\w\w)\.$", "", folded(label))  # a full stop, as in >50K.
        groups[_TRUTHS.get(key, key) if is_yes_or_no else key].append(label)
    changes: dict[str, str | None] = {}
    for key, (first, *others) in groups.items():
        if key in blanks and first not in known:
            if first == "NA" and not is_yes_or_no and not known:
                _refuse_if_code(name, [label for label in labels if folded(label) not in blanks])
            changes |= dict.fromkeys([first, *others])
            continue
        others = [label for label in others if label not in known]
        is_letters = len(key) <= 2 and key.isascii() and key not in _TRUTHS and key != "ok"
        if is_letters and any(label.strip() != first.strip() for label in others):
            raise Doubt(
                f"cannot tell whether {listing([first, *others])} are one class of {name!r}",
                f"spell them alike if so, and otherwise give --categorical {name!r}",
            )
        changes |= dict.fromkeys(others, first)
    return changes


def _refuse_if_code(name: str, classes: list[str]) -> None:
    """Beside EU and APAC, NA is a continent."""
    if all(re.fullmatch("[A-Z]{1,5}", label) for label in classes):
        raise Doubt(
            f"cannot tell whether 'NA' is a class of {name!r} like {listing(classes, 3)}",
            f"give --categorical {name!r} if so, and otherwise --missing NA",
        )
