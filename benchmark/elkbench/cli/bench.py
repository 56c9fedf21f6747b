"""`elkbench bench`."""

from typing import Annotated

import typer

from elkbench.cli.output import Json, emit, table
from elkbench.progress import stderr
from elkbench.suites.assets import parse_location

app = typer.Typer()

PYTHIA_160M = "EleutherAI/pythia-160m@50f5173d932e8e61f858120bcb800b97af589f46"
TOLERANCE = 1e-3


@app.command()
def bench(
    base: Annotated[str, typer.Option(help="The language model: a folder, or OWNER/NAME[@REVISION].")] = PYTHIA_160M,
    sizes: Annotated[
        list[int] | None, typer.Option("--rows", min=1, help="Repeatable. Default: 1,000 and 4,000.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Time the activation pass beside the one-row-at-a-time loop, and check that they agree."""
    from elkbench.studies.bench.activations import bench_activations

    rows = bench_activations(parse_location(base), sizes or (1000, 4000))
    emit(as_json, rows, table(rows))
    if any(row["relative_error"] > TOLERANCE for row in rows):
        stderr.print(f"The two differ by more than {TOLERANCE:g}.")
        raise typer.Exit(1)
