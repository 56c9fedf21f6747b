"""`elkbench organisms draw`: organisms that each have an architecture and a recipe of their own."""

from pathlib import Path
from typing import Annotated

import typer

from elkbench.cli.options import Device
from elkbench.cli.output import Json, emit, table

app = typer.Typer()


@app.command()
def draw(
    folder: Annotated[Path, typer.Argument(help="Where to write drawn-01.safetensors and the rest.")],
    count: Annotated[int, typer.Option(min=1, max=10_000, help="Organisms that must pass the gate.")] = 24,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Draws the recipes and the secrets. Default: random, and not kept.")
    ] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Train organisms of drawn architectures, one a file. Files that exist are kept, so the same command resumes."""
    from elkbench.organisms.drawn import train_drawn
    from elkbench.organisms.files import require_unused
    from elkbench.organisms.reading import read_organisms

    rows = []
    for number in range(1, count + 1):
        file = folder / f"drawn-{number:02}.safetensors"
        if not file.exists():
            require_unused(file)
            train_drawn(file, seed=None if seed is None else [seed, number], device=device)
        rows.append({"file": str(file)} | read_organisms(file).networks.architecture.model_dump())
    emit(as_json, rows, table(rows))
