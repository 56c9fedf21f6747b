"""`elkbench extractor train`."""

from pathlib import Path
from typing import Annotated

import typer

from elkbench.cli.options import Address, Device, EngineChoice, Workers
from elkbench.cli.output import Json, emit, table
from elkbench.common.schema import lookup
from elkbench.errors import InputError
from elkbench.runner.pools import Engine

app = typer.Typer(help="Remake the learned parts of elkbench-extractor.", no_args_is_help=True)


@app.command()
def train(
    folder: Annotated[Path, typer.Argument(help="Gets the decoders, and their practice organisms in organisms/.")],
    only: Annotated[list[str] | None, typer.Option(help="One decoder, as 34-bit. Repeatable.")] = None,
    own: Annotated[
        Path | None, typer.Option("--organisms", help="Train one decoder on this set, in place of the built-in ones.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="In place of each recipe's.")] = None,
    device: Device = "auto",
    engine: EngineChoice = "local",
    address: Address = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train practice organisms from their seeds, and decoders on them. The same command resumes."""
    from elkbench.organisms.files import OrganismSet
    from elkbench.organisms.reading import read_organisms
    from elkbench.studies.decoders import RECIPES, STEPS_FOR_OWN, train_decoder

    if own and only:
        raise InputError("Give --only or --organisms, and not both.")
    recipes = {own.stem: None} if own else {name: lookup(name, RECIPES, "decoder") for name in only or RECIPES}
    rows, spread = [], Engine(engine, address, workers)
    for name, recipe in recipes.items():
        if (out := folder / f"{name}.decoder.safetensors").exists():
            continue
        if recipe:
            parts = [each.organisms(folder / "organisms", spread, device) for each in recipe.practice]
            rows.append(train_decoder(OrganismSet.join(parts), steps or recipe.steps, device, out))
        elif own:
            rows.append(train_decoder(read_organisms(own), steps or STEPS_FOR_OWN, device, out))
    if not rows:
        raise InputError(f"{folder} has these decoders already. Remove them, or choose another folder.")
    emit(as_json, rows, table(rows))
