"""Flags made from the declarations in `evalkit.options`, and the few that only the command line has."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from msgspec import Struct

from evalkit.options import RULE, Options, flag_of

Command = TypeVar("Command", bound=Callable[..., None])
OUTPUT = "Output"

Dumps = Annotated[
    list[str],
    typer.Argument(metavar="DUMP", help="A .pt, .parquet, .npz or .npy file, its shards, or a folder of them."),
]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="FOLDER", help="Where files go. Default: evalkit-out/NAME.", rich_help_panel=OUTPUT),
]
AsJson = Annotated[
    bool, typer.Option("--json", metavar=" ", help="Print the summary, alone, as JSON.", rich_help_panel=OUTPUT)
]
NoPlots = Annotated[bool, typer.Option("--no-plots", metavar=" ", help="Draw no figures.", rich_help_panel=OUTPUT)]
Config = Annotated[
    Path | None,
    typer.Option(
        "--config", metavar="FILE.toml", help="Take options from a file; flags beat it.", rich_help_panel="Running"
    ),
]


def flags_of(
    names: Iterable[str], schema: type[Struct] = Options, prefix: str = "", **overrides: Any
) -> list[inspect.Parameter]:
    """Declare options as text, so that a flag, a config key and a keyword are checked by the same code."""
    parameters = []
    for name in names:
        hint = schema.__annotations__[name]
        about, kind = hint.__metadata__[0], str(hint.__origin__)
        is_switch = kind == "bool | None"
        settings = {
            "help": about.description,
            "metavar": " " if is_switch else about.extra.get("metavar", "N" if "[int," in kind else "X"),
            "rich_help_panel": about.extra["group"],
            "show_default": False,
        }
        option = typer.Option(about.extra.get("flag", flag_of(prefix + name)), **settings | overrides)
        annotation: Any = Annotated[bool | None, option] if is_switch else Annotated[str | None, option]
        if settings["metavar"] == RULE:
            annotation = Annotated[list[str] | None, option]
        parameters.append(
            inspect.Parameter(prefix + name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    return parameters


def takes(*groups: list[inspect.Parameter]) -> Callable[[Command], Command]:
    """Put these flags in the place of the command's `**flags`."""

    def declare(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        parameters = [*own, *(parameter for group in groups for parameter in group)]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return declare
