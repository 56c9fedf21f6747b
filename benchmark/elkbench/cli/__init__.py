"""The `elkbench` command. Each command imports torch only once it runs, and only if it needs it."""

import sys

import typer

from elkbench.cli import board, cache, methods, organisms, quirky, quirky_studies, reproduce, scoring, suite
from elkbench.errors import CellFailure, InputError
from elkbench.progress import stderr

app = typer.Typer(
    help="The benchmark for methods that read out what a network knows but does not say.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (methods, scoring, board, reproduce):
    app.add_typer(group.app)
app.add_typer(cache.app, name="cache")
app.add_typer(suite.app, name="suite")
app.add_typer(organisms.app, name="organisms")
quirky.app.add_typer(quirky_studies.app)
app.add_typer(quirky.app, name="quirky")


def main() -> None:
    try:
        app()
    except (InputError, CellFailure, OSError) as error:
        stderr.print(f"Error: {error}")
        sys.exit(2)
