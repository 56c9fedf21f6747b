"""The `elkbench` command. Each command imports torch only once it runs, and only if it needs it."""

import sys

import typer

from elkbench.cli import organisms, quirky
from elkbench.errors import InputError
from elkbench.progress import stderr

app = typer.Typer(
    help="The benchmark for methods that read out what a network knows but does not say.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(organisms.app, name="organisms")
app.add_typer(quirky.app, name="quirky")


def main() -> None:
    try:
        app()
    except (InputError, OSError) as error:
        stderr.print(f"Error: {error}")
        sys.exit(2)
