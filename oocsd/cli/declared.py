"""Turning the declarations in `oocsd.options.groups` into click's options."""

from collections.abc import Callable
from dataclasses import Field
from typing import Any

import click

from oocsd.options.calls import fields_of
from oocsd.options.spec import OptionSpec, flag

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
    return click.option(
        "-o", "--output", help=help, metavar=metavar, required=required, multiple=True, callback=_once
    )


def options_of(call: type) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for declared in reversed(fields_of(call)):
            if declared.metadata and declared.metadata["spec"].type is not object:
                command = _as_option(declared)(command)
        return command

    return decorate


def question(
    call: type, saves: str = "Also save the result, as .json, .csv, .parquet or .html."
) -> Decorator:
    """For a command that reads sources and prints a result. `saves` is the help of its -o."""
    return lambda command: sources(options_of(call)(output_format(output(saves)(command))))


def _as_option(declared: Field) -> Decorator:
    spec: OptionSpec = declared.metadata["spec"]
    if spec.type is bool:
        return click.option(flag(declared.name), is_flag=True, help=spec.help)
    return click.option(
        flag(declared.name),
        type=spec.type,
        metavar=spec.metavar or ("|".join(spec.choices) or {int: "N", float: "X"}.get(spec.type, "NAME")),
        multiple=True,
        callback=None if spec.many else _once,
        default=declared.default if spec.many or declared.default is None else [declared.default],
        show_default=declared.default not in (None, ()) and "[default" not in spec.help,
        help=spec.help,
    )


def _once(context: click.Context, option: click.Parameter, values: tuple) -> Any:
    """click would keep the last, and so drop the first of two filters without a word."""
    if len(set(values)) > 1:
        raise click.UsageError(f"{option.opts[-1]} takes one value, but is given {len(values)} times")
    return values[0] if values else None
