"""Arguments and options that several commands take."""

import ast
import contextlib
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from elkbench.common.hardware import Precision
from elkbench.errors import InputError
from elkbench.runner.pools import EngineName

Method = Annotated[
    str, typer.Argument(metavar="METHOD", help="A file, FILE:Class, or a baseline's name.", show_default=False)
]
SuiteName = Annotated[str, typer.Option("--suite", metavar="NAME_OR_FILE", help="mini, paper, or your own TOML file.")]
Tasks = Annotated[list[str] | None, typer.Option("--task", help="Only this task, family or model. Repeatable.")]
BoardFolder = Annotated[
    Path | None, typer.Option("--board", metavar="DIR", help="Use this board and no other.", show_default=False)
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:1 or mps.")]
Dtype = Annotated[Precision, typer.Option(help="The precision that language models run in.")]
EngineChoice = Annotated[EngineName, typer.Option("--engine", help="This machine's cores, or Ray.")]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="A Ray cluster. Default: Ray is started on this machine.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="How many work at once. Default: one a core or GPU.")]
Practice = Annotated[bool, typer.Option("--practice", help="Use validation rows and practice organisms: for tuning.")]
Seeds = Annotated[
    int | None, typer.Option(help="Run a method that draws random numbers with so many seeds. Default: the suite's.")
]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Set an attribute of the method. Repeatable.")
]
Repository = Annotated[str, typer.Argument(metavar="OWNER/NAME", help="The Hub repository, which is made if need be.")]
Private = Annotated[bool, typer.Option("--private/--public", help="Who can see a new repository.")]
OrganismFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A set of organisms, in elkbench's layout or a published one.")
]


def parse_settings(typed: list[str] | None) -> dict[str, Any]:
    """A value is a JSON or Python literal, or else text."""
    settings = {}
    for each in typed or ():
        name, equals, text = each.partition("=")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, and got {each!r}.")
        settings[name.strip()] = _literal(text)
    return settings


def _literal(text: str) -> Any:
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
            return parse(text)
    return text


def require_new(path: Path, suffix: str = "") -> None:
    """No command writes over what a user has."""
    if path.exists():
        raise InputError(f"{path} exists already. Remove it, or choose another name.")
    if not path.name.endswith(suffix):
        raise InputError(f"The name {path} must end in {suffix}.")
