"""Which spellings are one label: those that differ only in case or outer spaces. Short codes keep their case."""

from collections.abc import Iterable

from oocsd.sql import quoted

_LONGEST_CODE = 3  # Aa and aa are two genotypes
_YES_AND_NO = ("yes", "no", "y", "n")
_SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))  # what DuckDB trims


def label_key(label: str) -> str:
    """The same for all spellings of a label. It follows DuckDB, which lowers one letter at a time."""
    trimmed = label.strip(_SPACES)
    return trimmed if _is_code(trimmed) else "".join(letter.lower()[0] for letter in trimmed)


def key_sql(text: str) -> str:
    """As `label_key`."""
    trimmed, words = f"trim({text})", ", ".join(map(quoted, _YES_AND_NO))
    is_code = f"length({trimmed}) <= {_LONGEST_CODE} AND lower({trimmed}) NOT IN ({words})"
    return f"if({is_code}, {trimmed}, lower({trimmed}))"


def among_sql(cell: str, labels: Iterable[str]) -> str:
    """The test that a cell is one of the labels, in any spelling."""
    trimmed, tests = f"trim({cell}::VARCHAR)", dict[str, list[str]]()
    for label in (one.strip(_SPACES) for one in labels):
        if _is_code(label):
            tests.setdefault(trimmed, []).append(quoted(label))
            continue
        key = quoted(label.lower()) if label.isascii() else f"lower({quoted(label)})"
        tests.setdefault(f"lower({trimmed})", []).append(key)
        if label.lower() in _YES_AND_NO:  # reading a CSV, DuckDB makes true and false of these
            tests.setdefault(cell, []).append(quoted(label))
    parts = (
        f"{left} = {own[0]}" if len(own) == 1 else f"{left} IN ({', '.join(own)})"
        for left, own in tests.items()
    )
    return f"({' OR '.join(parts)})"


def _is_code(trimmed: str) -> bool:
    return len(trimmed) <= _LONGEST_CODE and trimmed.lower() not in _YES_AND_NO
