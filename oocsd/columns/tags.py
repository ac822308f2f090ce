"""Cells that hold several tags: lists, and text that is split. To a search, each tag is a column of true and false."""

from typing import Literal

from oocsd.sql import quoted

Split = Literal["list", "separators", "words"]

SEPARATORS = ",;|"
_PADDING = r"""\s"'\[\]{}"""  # programs write a list as text with these around its tags
_PATTERNS = {
    "separators": f"[^{SEPARATORS}{_PADDING}](?:[^{SEPARATORS}]*[^{SEPARATORS}{_PADDING}])?",
    "words": r"[\pL\pM\pN_]+",
}


def tags_sql(cell: str, split: Split, keeps_case: bool = False) -> str:
    """A cell's tags as a list. Those of text are compared in lower case."""
    if split == "list":
        return cell
    text = f"{cell}::VARCHAR" if keeps_case else f"lower({cell}::VARCHAR)"
    return f"regexp_extract_all({text}, {quoted(_PATTERNS[split])})"


def tag_key(tag: str, split: Split) -> str:
    """As `tags_sql` gives it. DuckDB lowers one letter at a time."""
    return tag if split == "list" else "".join(letter.lower()[0] for letter in tag)


def contains_sql(cell: str, split: Split, tag: str) -> str:
    return f"list_contains({tags_sql(cell, split)}, {quoted(tag_key(tag, split))})"


def tag_name(column: str, tag: str) -> str:
    """Of the column that says which rows have the tag."""
    return f"{column} contains {tag}"
