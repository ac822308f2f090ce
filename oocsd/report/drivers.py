"""A list of drivers in sentences and as rows, for the terminal and the HTML report."""

from dataclasses import dataclass, replace
from string import ascii_lowercase

from oocsd.columns.conditions import describe
from oocsd.report import wording
from oocsd.results.findings import Figures, Findings, SearchReport, Subgroup
from oocsd.text import counted, percent, printable, signed


@dataclass(frozen=True)
class Line:
    """A finding or a nested one."""

    mark: str  # 2, or 2a for the first inside the second
    words: str
    subgroup: Subgroup
    new: Figures
    rest: Figures
    before: float | None  # the level of the rows that it was found among
    part: float | None  # its share of the target, or else how far it moves the level
    so_far: float | None = None  # the same for it and the findings above; None if it is nested

    @property
    def is_nested(self) -> bool:
        return not self.mark.isdigit()


def lines(findings: Findings) -> list[Line]:
    found: list[Line] = []
    so_far, before = 0.0, findings.subgroups[0].baseline if findings.subgroups else None
    for rank, subgroup in enumerate(findings.subgroups, 1):
        line = _line(findings, str(rank), printable(subgroup.description), subgroup, before)
        so_far, before = so_far + (line.part or 0), line.rest.level
        found.append(line if line.part is None or wording.is_mix(findings) else replace(line, so_far=so_far))
        for letter, one in zip(ascii_lowercase, subgroup.within or ()):
            words = f"and {describe(one.conditions[len(subgroup.conditions) :])}"
            found.append(_line(findings, f"{rank}{letter}", words, one, None))
    return found


def _line(findings: Findings, mark: str, words: str, one: Subgroup, before: float | None) -> Line:
    assert one.new and one.rest
    moves = None if before is None or one.rest.level is None else before - one.rest.level
    part = one.new.capture if findings.mean is None or has_shares(findings) else moves
    return Line(mark, words, one, one.new, one.rest, before, part)


def remainder(findings: Findings) -> Figures:
    """The rows that no finding covers."""
    return (findings.subgroups and findings.subgroups[-1].rest) or Figures(size=findings.rows, share=1)


def has_shares(findings: Findings) -> bool:
    """Whether the findings hold parts of one total that is sought: the positives, or a sum without negative terms."""
    has_captures = any(one.capture is not None for one in findings.subgroups)
    return has_captures and not wording.is_mix(findings) and findings.direction != "low"


def part_name(findings: Findings) -> str:
    if wording.is_mix(findings):
        return "share\nof class"
    if not has_shares(findings):
        return f"moves\n{findings.level_name} by"
    if findings.model:
        return "share of\nerrors" if findings.unit == "share" else "share of\nloss"
    return "share of\ntotal" if findings.positive is None else "share of\npositives"


def part(value: float | None, findings: Findings) -> str:
    if value is None:
        return ""
    return percent(value) if findings.mean is None or has_shares(findings) else change(value, findings)


def change(value: float, findings: Findings) -> str:
    """A difference of rates or of means."""
    return signed(value, "share" if findings.mean is None else findings.unit)


def whole_target(findings: Findings) -> str:
    if findings.model:
        return "the errors" if findings.unit == "share" else "the loss"
    if findings.positive is None:
        return f"all {printable(findings.target)}"
    return f"those with {wording.target_phrase(findings, findings.positive)}"


def proof(findings: Findings) -> str:
    """How the search fell short of a proof, if it chose to."""
    search = findings.search
    if not search or search.exact or not (search.sample_rows or search.method.startswith("beam")):
        return ""
    if not search.sample_rows:
        said = "A beam refined only the best descriptions of each length, so it may have missed a finding."
    elif search.miss_chance and findings.subgroups:
        said = (
            f"Samples of up to {search.sample_rows:,} rows were searched, and all rows counted. The chance that a "
            f"finding has a better rival is at most {search.miss_chance:g}, though fainter ones may remain."
        )
    else:
        said = (
            f"The search was by a beam and on samples of up to {search.sample_rows:,} rows, so it may have missed a "
            "finding. "
            "The figures are from all rows."
        )
    return said if findings.model else f"{said} --exact searches everything."


def _tried(findings: Findings) -> str:
    return " that was tried" if proof(findings) else ""


def coverage(findings: Findings) -> str:
    """How much the findings account for, and what the other rows look like."""
    rest, count, noun = remainder(findings), len(findings.subgroups), wording.size_noun(findings)
    kind = counted(count, "finding" if findings.search else "saved finding")
    held = (
        f" and {percent(1 - (rest.capture or 0))} of {whole_target(findings)}" if has_shares(findings) else ""
    )
    covered = f"{kind} {'covers' if count == 1 else 'cover'} {percent(1 - rest.share)} of the {noun}s{held}."
    if rest.level is None:
        return covered
    if wording.is_mix(findings):
        label, rows = max((rest.counts or {}).items(), key=lambda entry: entry[1])
        level = f"largest class is {printable(label)}, at {percent(rows / rest.size)}"
    else:
        level = f"{findings.level_name} is {wording.level(rest)}"
    return f"{covered} In the other {counted(rest.size, noun)}, the {level}."


def contrast(one: Figures, findings: Findings) -> str:
    """Its new rows against the rest."""
    assert one.new and one.rest
    size = counted(one.new.size, wording.size_noun(findings))
    if one.new.level is None or one.rest.level is None:
        return size
    if findings.mean is None:
        level = f"{wording.level(one.new)} have {wording.target_phrase(findings, one.new.label)}"
        return f"{size}, of which {level}, against {wording.level(one.rest)} of the rest"
    if findings.is_gap:
        gaps = f"a gap of {wording.level(one.new)}, against {wording.level(one.rest)} for the rest"
        return f"{size} with {wording.model_level(one.new, findings)}: {gaps}"
    level = (
        wording.model_level(one.new, findings)
        if findings.model
        else f"a {findings.level_name} of {wording.level(one.new)}"
    )
    return f"{size} with {level}, against {wording.level(one.rest)} for the rest"


def nothing_found(findings: Findings) -> str:
    if findings.ending == "stopped":
        return f"{stopper(findings.search)} stopped the search before it found anything."
    if findings.ending == "holdout":
        return "Nothing held up on the held-out rows."
    if findings.ending == "alike":
        least = f" of at least {counted(findings.min_size, 'row')}" if findings.min_size else ""
        advice = " A lower --min-size may find some." if findings.min_size else ""
        sought = wording.sought(findings)
        return f"Nothing stands out: no subgroup{least} is {sought} than the table as a whole.{advice}"
    return (
        f"Nothing stands out from chance: no subgroup{_tried(findings)} is significant at {findings.alpha:g}."
    )


def candidate(findings: Findings) -> str:
    if not (one := findings.candidate):
        return ""
    words = f"The {'next' if findings.subgroups else 'best'} candidate could be chance: {printable(one.description)}."
    held_out = f" Held out, it has {contrast(one.holdout, findings)}." if one.holdout else ""
    return f"{words} It has {contrast(one, findings)}.{held_out}"


def set_aside(findings: Findings) -> str:
    """Pockets at the other extreme."""
    if not findings.set_aside:
        return ""
    other = "high" if findings.direction == "low" else "low"
    noun, among = wording.size_noun(findings), "Among the other rows, the" if findings.subgroups else "The"
    places = (
        f"{printable(one.description)} ({wording.level(one.new)} in {counted(one.new.size, noun)})"
        for one in findings.set_aside
        if one.new
    )
    return (
        f"{among} {findings.level_name} is unusually {other} where {', and where '.join(places)}. "
        "The search set that aside, as ordinary rows would stand out against it."
    )


def ending(findings: Findings) -> str:
    """Why the list is no longer."""
    least = f" of at least {counted(findings.min_size, 'row')}" if findings.min_size else ""
    if findings.ending == "k" and has_shares(findings) and remainder(findings).capture == 0:
        return ""
    return {
        None: "",
        "k": f"The list ends at -k {len(findings.subgroups)}; there may be more.",
        "chance": f"The list ends because nothing else{_tried(findings)} stands out from chance.",
        "small": "The list ends because the next would explain under 1% of what the first does.",
        "aside": "The list ends because the next would depend on whether the rows set aside are counted.",
        "ordinary": "The list ends because the next would be just the bulk of the other rows.",
        "holdout": "The list ends because the next did not hold up on the held-out rows.",
        "alike": f"The list ends because no subgroup{least} stands out among the other rows.",
        "stopped": f"{stopper(findings.search)} ended the list, and its last finding may not be the best.",
    }[findings.ending]


def reading(findings: Findings) -> str:
    """How to read the table, and how sure it is."""
    if findings.search is None:
        return wording.chance(findings)
    basis = (
        f"on {findings.holdout_rows:,} held-out rows"
        if findings.holdout_rows
        else "allowing for all that was tried"
    )
    return f"Each is significant at {findings.alpha:g} against the rows left after it, {basis}."


def stopper(search: SearchReport | None) -> str:
    return "Ctrl-C" if search and search.stopped == "interrupt" else "The time limit"
