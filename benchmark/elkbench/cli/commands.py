"""The tree of commands."""

import typer

from elkbench.cli import (
    bench,
    board,
    cache,
    drawn_organisms,
    extractor,
    figure,
    methods,
    organism_studies,
    organisms,
    quirky,
    quirky_studies,
    reader,
    reproduce,
    scoring,
    suite,
    verify,
)

app = typer.Typer(
    help="The benchmark for methods that read out what a network knows but does not say.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (methods, scoring, board, verify, reproduce, bench):
    app.add_typer(group.app)
app.add_typer(figure.app, name="figure")
app.add_typer(cache.app, name="cache")
app.add_typer(suite.app, name="suite")
organisms.app.add_typer(organism_studies.app)
organisms.app.add_typer(drawn_organisms.app)
app.add_typer(organisms.app, name="organisms")
app.add_typer(extractor.app, name="extractor")
app.add_typer(reader.app, name="reader")
quirky.app.add_typer(quirky_studies.app)
app.add_typer(quirky.app, name="quirky")
