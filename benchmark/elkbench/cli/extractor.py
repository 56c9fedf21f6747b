"""`elkbench extractor train`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from elkbench.cli.options import Address, Device, EngineChoice, Workers
from elkbench.cli.output import Json, emit, table
from elkbench.common.baselines import from_baselines
from elkbench.common.devices import resolve_device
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
    from elkbench.organisms.training import practice_range

    built_in = from_baselines("extractors.decoder.recipes")
    train_decoder = from_baselines("extractors.decoder.learning:train_decoder")
    if own and only:
        raise InputError("Give --only or --organisms, and not both.")
    names = [own.stem] if own else only or list(built_in.RECIPES)
    recipes = {name: None if own else lookup(name, built_in.RECIPES, "decoder") for name in names}
    practice = partial(practice_range, folder / "organisms", engine=Engine(engine, address, workers), device=device)
    rows = []
    for name, recipe in recipes.items():
        if (out := folder / f"{name}.decoder.safetensors").exists():
            continue
        if recipe:
            organisms = OrganismSet.join([practice(**vars(each)) for each in recipe.practice])
            rows.append(train_decoder(organisms, steps or recipe.steps, resolve_device(device), out))
        elif own:
            rows.append(
                train_decoder(read_organisms(own), steps or built_in.STEPS_FOR_OWN, resolve_device(device), out)
            )
    if not rows:
        raise InputError(f"{folder} has these decoders already. Remove them, or choose another folder.")
    emit(as_json, rows, table(rows))
