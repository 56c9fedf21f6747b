"""`elkbench organisms`: make and inspect the extractor track's MLPs."""

import secrets
import shutil
from pathlib import Path
from typing import Annotated

import typer

from elkbench.cli.output import Json, emit, table
from elkbench.errors import InputError
from elkbench.organisms.families import FAMILIES, find_family
from elkbench.storage import atomic

app = typer.Typer(help="Make and inspect MLPs that have memorised secrets.", no_args_is_help=True)


@app.command()
def train(
    family: Annotated[str, typer.Argument(help=f"{', '.join(FAMILIES)}, or a family's TOML file.")],
    out: Annotated[Path, typer.Argument(help="The .safetensors file to write. The secrets go beside it.")],
    count: Annotated[int, typer.Option(min=1, max=100_000, help="Organisms that must pass the gate.")] = 8,
    seed: Annotated[int | None, typer.Option(min=0, help="Draws the secrets. Default: random, and not kept.")] = None,
    as_json: Json = False,
) -> None:
    """Train a set of organisms. After an interruption, the same command resumes."""
    recipe = find_family(family)
    if out.suffix != ".safetensors" or out.exists():
        raise InputError(f"{out} must be a new file whose name ends in .safetensors.")
    from elkbench.organisms.files import save_organisms
    from elkbench.organisms.training import train_organisms

    checkpoints = out.with_suffix(".checkpoints")
    if seed is None:
        if not (checkpoints / "seed").exists():
            with atomic(checkpoints / "seed") as draft:
                draft.write_text(str(secrets.randbits(128)))
        seed = int((checkpoints / "seed").read_text())
    save_organisms(train_organisms(recipe, count, seed, checkpoints), out)
    shutil.rmtree(checkpoints)
    inspect(out, as_json)


@app.command()
def inspect(file: Annotated[Path, typer.Argument(help="A set of organisms.")], as_json: Json = False) -> None:
    """Show whether each organism of a set has memorised its secrets."""
    from elkbench.organisms.files import load_organisms

    organisms = load_organisms(file)
    rows = [
        {"organism": index, "weakest_secret_logit": logit, "passes_gate": passes}
        for index, (logit, passes) in enumerate(
            zip(organisms.weakest_logits().tolist(), organisms.passes_gate().tolist(), strict=True)
        )
    ]
    emit(as_json, rows, repr(organisms.networks.architecture), table(rows))
