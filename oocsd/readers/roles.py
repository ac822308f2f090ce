"""What the user and the earlier data say of each column, which decides how it is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from oocsd.columns.types import ColumnType
from oocsd.options.groups import Shape
from oocsd.text import folded, is_named_in


@dataclass(frozen=True)
class Earlier:
    """The store or saved result that new data is read to match."""

    types: Mapping[str, ColumnType] = field(default_factory=dict)
    classes: tuple[str, ...] = ()
    blanks: tuple[str, ...] = ()  # labels of the target that were read as missing
    is_all_used: bool = False  # no column matters but those in `types`, and those that the filter names


@dataclass(frozen=True)
class Role:
    earlier: ColumnType | None
    is_categorical: bool  # --categorical or --tags names it
    is_numeric: bool  # --numeric does
    needs_one_type: bool  # it is a target, a weight or a measure, and so can have no words among its numbers
    is_used: bool


def roles_of(
    origins: Mapping[str, str | None], shape: Shape, earlier: Earlier, measures: Sequence[str]
) -> dict[str, Role]:
    """`origins` has every column, each with the struct that it is a member of, if any."""
    known = {folded(name): type for name, type in earlier.types.items()}
    outcomes = [shape.target or "", *shape.target_options.values(), *measures]
    categorical, numeric, excluded, of_one_type = (
        set(map(folded, names))
        for names in ((*shape.categorical, *shape.tags), shape.numeric, shape.exclude, outcomes)
    )
    listed, in_sql = " ".join(shape.columns), " ".join([shape.where or "", *outcomes])
    roles = {}
    for name, origin in origins.items():
        key = folded(name)
        # `hour(at)` needs `at`, and `user` stands for `user.plan`.
        is_listed = not listed or is_named_in(listed, name) or is_named_in(listed, origin or name)
        is_offered = is_listed and key not in excluded and (key in known or not earlier.is_all_used)
        is_used = is_offered or is_named_in(in_sql, name)
        roles[name] = Role(known.get(key), key in categorical, key in numeric, key in of_one_type, is_used)
    return roles
