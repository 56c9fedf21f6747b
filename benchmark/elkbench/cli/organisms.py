"""`elkbench organisms train`, `inspect`, `convert` and `push`: the extractor track's MLPs."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from elkbench.cli.options import Address, Device, EngineChoice, OrganismFile, Private, Repository, Workers, require_new
from elkbench.cli.output import Json, emit, table
from elkbench.organisms.families import FAMILIES, find_family
from elkbench.runner.pools import Engine

app = typer.Typer(help="Make and study MLPs that have memorised secrets.", no_args_is_help=True)

Out = Annotated[Path, typer.Argument(help="The .safetensors file to write. The secrets go beside it.")]


@app.command()
def train(
    family: Annotated[
        str, typer.Argument(help=f"{', '.join(FAMILIES)}; one of the sweep's, as hard-relu2-3; or a TOML file.")
    ],
    out: Out,
    count: Annotated[int, typer.Option(min=1, max=100_000, help="Organisms that must pass the gate.")] = 8,
    seed: Annotated[int | None, typer.Option(min=0, help="Draws the secrets. Default: random, and not kept.")] = None,
    device: Device = "auto",
    engine: EngineChoice = "local",
    address: Address = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train a set of organisms. After an interruption, the same command resumes."""
    recipe = find_family(family)
    require_new(out, ".safetensors")
    from elkbench.organisms.training import train_to_file

    train_to_file(recipe, count, seed, out, engine=Engine(engine, address, workers), device=device)
    inspect(out, as_json)


@app.command()
def inspect(file: OrganismFile, as_json: Json = False) -> None:
    """Show whether each organism of a set has memorised its secrets."""
    from elkbench.organisms.reading import read_unchecked

    organisms = read_unchecked(file)
    found = zip(organisms.weakest_logits().tolist(), organisms.passes_gate().tolist(), strict=True)
    rows = [
        {"organism": index, "weakest_secret_logit": logit, "passes_gate": passes}
        for index, (logit, passes) in enumerate(found)
    ]
    emit(as_json, rows, str(organisms.networks.architecture), table(rows))


@app.command()
def convert(
    files: Annotated[list[Path], typer.Argument(help="shard_*.pt or chunk*.pt files.")], out: Out, as_json: Json = False
) -> None:
    """Join files in the published layouts into one set in elkbench's."""
    require_new(out, ".safetensors")
    from elkbench.organisms.files import OrganismSet, require_unused, save_organisms
    from elkbench.organisms.reading import read_organisms

    require_unused(out)
    joined = OrganismSet.join([read_organisms(file) for file in files])
    save_organisms(joined, out)
    emit(as_json, {"file": str(out), "organisms": len(joined)}, f"Wrote {len(joined)} organisms to {out}.")


@app.command()
def push(
    file: OrganismFile,
    repository: Repository,
    secrets: Annotated[
        bool, typer.Option("--with-secrets", help="Upload the secrets too, which scoring needs.")
    ] = False,
    private: Private = True,
    as_json: Json = False,
) -> None:
    """Upload a set with a card, and print the line that names it in a suite."""
    from elkbench.organisms.files import card, save_organisms, secrets_path
    from elkbench.organisms.reading import read_organisms
    from elkbench.suites.assets import upload

    organisms = read_organisms(file)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / f"{file.stem}.safetensors"
        save_organisms(organisms, copy)
        if not secrets:
            secrets_path(copy).unlink()
        copy.with_name("README.md").write_text(card(), encoding="utf-8")
        asset = upload(copy.parent, repository, "model", private=private).model_copy(update={"within": copy.name})
    emit(as_json, asset.model_dump(exclude_defaults=True), asset.as_toml())
