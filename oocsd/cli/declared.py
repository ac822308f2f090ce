"""Turning the declarations in `oocsd.options` into click's options."""

from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any

import click

from oocsd.api import OPTIONS
from oocsd.options import Rule, flag

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

sources = click.argument("source", nargs=-1, required=True)
force = click.option("--force", is_flag=True, help="Replace what is there.")
plot = click.option("--plot", metavar="FILE", help="Draw to a .png or .svg file.")
output_format = click.option(
    "--format",
    "output_format",
    type=click.Choice(["table", "json", "csv"]),
    default="table",
    help="What to print.",
)


def output(help: str, metavar: str = "FILE", required: bool = False) -> Decorator:
    return click.option("-o", "--output", help=help, metavar=metavar, required=required)


def options_of(verb: str) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for declared in reversed([declared for group in OPTIONS[verb] for declared in fields(group)]):
            if declared.metadata["rule"].type is not object:
                command = _as_option(declared)(command)
        return command

    return decorate


def _as_option(declared: Field) -> Decorator:
    rule: Rule = declared.metadata["rule"]
    if rule.type is bool:
        return click.option(flag(declared.name), is_flag=True, help=rule.help)
    return click.option(
        flag(declared.name),
        type=rule.type,
        metavar=rule.metavar or ("|".join(rule.choices) or {int: "N", float: "X"}.get(rule.type, "NAME")),
        multiple=rule.many,
        default=declared.default,
        show_default=declared.default not in (None, ()),
        help=rule.help,
    )
