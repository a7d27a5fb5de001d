"""Make a command's arguments, flags and help from the options that it declares."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import MISSING
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperCommand

from ..compiler.declaring import SECTIONS, Declared, Group, in_help_order
from ..compiler.messages import flag

METAVARS = {str: "TEXT", list[str]: "TEXT", int: "N", float: "NUMBER"}

Function = Callable[..., None]


class Command(NamedTuple):
    function: Function
    example: str


def command(
    example: str, like: Callable[..., object] | None, *groups: type[Group]
) -> Callable[[Function], Command]:
    """Its help is the first line of the function that it is `like`.

    A later group's option takes the place of an earlier one's of the same name.
    """

    def describe(function: Function) -> Command:
        options = {one.name: one for group in groups for one in in_help_order(group)}
        parameters = list(map(_parameter, options.values()))
        vars(function)["__signature__"] = inspect.Signature(parameters)
        function.__annotations__ = {p.name: p.annotation for p in parameters}
        function.__doc__ = ((like or function).__doc__ or "").partition("\n")[0]
        return Command(function, f"hiergen {function.__name__} {example}")

    return describe


def _parameter(declared: Declared) -> inspect.Parameter:
    name, kind, default, option = (
        declared.name,
        declared.kind,
        declared.default,
        declared.option,
    )
    if kind == Sequence[str]:
        kind, default = list[str], None if default == () else default
    elif not (declared.choices or kind in (int, float)):
        kind = str
    if option.argument:
        details = typer.Argument(metavar=option.argument, help=option.help)
    else:
        details = typer.Option(
            flag(name),
            *["-o"] * (name == "output"),
            help=option.help,
            metavar="PATH" if option.path else METAVARS.get(kind),
            rich_help_panel=option.section,
        )
    # From Python a result can be had without saving it, but a command would lose it.
    is_required = default is MISSING or (name == "output" and not option.is_extra)
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=inspect.Parameter.empty if is_required else default,
        annotation=Annotated[kind, details],
    )


class SectionedHelp(TyperCommand):
    """Typer has sections only through Rich, which would triple the time of --help."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {name: [] for name in ("Arguments", *SECTIONS)}
        for parameter in self.get_params(ctx):
            section = getattr(parameter, "rich_help_panel", None) or SECTIONS[0]
            section = (
                "Arguments" if parameter.param_type_name == "argument" else section
            )
            sections[section].append(parameter.get_help_record(ctx))
        for name, records in sections.items():
            if records:
                with formatter.section(name):
                    formatter.write_dl(records)

    def format_help_text(self, ctx: Any, formatter: Any) -> None:
        super().format_help_text(ctx, formatter)
        with formatter.section("Example"):
            formatter.write(f"  {self.epilog}\n")

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """It holds the example, which belongs above the options."""
