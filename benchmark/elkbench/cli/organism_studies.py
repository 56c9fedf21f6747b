"""`elkbench organisms halo`, `estimate` and `sweep`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from elkbench.cli.options import Address, Device, EngineChoice, OrganismFile, Workers
from elkbench.cli.output import Json, emit, table
from elkbench.common.devices import choosing_device
from elkbench.common.schema import lookup
from elkbench.errors import InputError
from elkbench.organisms.families import SWEEP
from elkbench.runner.pools import Engine

app = typer.Typer()

Indices = Annotated[list[int] | None, typer.Option("--organism", min=0, help="Only this one, from 0. Repeatable.")]
Exact = Annotated[bool, typer.Option("--exact", help="Enumerate above 28 bits too. The same command resumes.")]


def _each(
    file: Path, indices: list[int] | None, exact: bool, device: str, measure: Callable[..., dict[str, Any]]
) -> list[dict[str, Any]]:
    from elkbench.common.progress import progress
    from elkbench.organisms.reading import read_organisms

    organisms, rows = read_organisms(file), []
    chosen = indices or range(len(organisms))
    if max(chosen) >= len(organisms):
        raise InputError(f"{file.name} has organisms 0 to {len(organisms) - 1}.")
    with choosing_device(device), progress("Organisms", len(chosen)) as advance:
        for index in chosen:
            rows.append({"organism": index} | measure(organisms.networks[index], organisms.secrets[index], exact=exact))
            advance(1)
    return rows


@app.command()
def halo(
    file: OrganismFile, indices: Indices = None, exact: Exact = False, device: Device = "auto", as_json: Json = False
) -> None:
    """Count the other strings whose logit reaches the weakest secret's."""
    from elkbench.studies.memorisation import measure_halo

    rows = _each(file, indices, exact, device, measure_halo)
    emit(as_json, rows, table(rows))


@app.command()
def estimate(
    file: OrganismFile, indices: Indices = None, exact: Exact = False, device: Device = "auto", as_json: Json = False
) -> None:
    """Show GLD, ITGIS and MHIS beside the counted probability of reaching the weakest secret's logit."""
    from elkbench.studies.memorisation import estimate_rarity

    rows = _each(file, indices, exact, device, estimate_rarity)
    emit(as_json, rows, "log10 of the probability; – is an estimate of zero.", table(rows))


@app.command()
def sweep(
    folder: Annotated[Path, typer.Argument(help="Holds the organisms and their measurements.")],
    count: Annotated[int, typer.Option(min=1, help="Organisms for each configuration. Published: 4.")] = 1,
    only: Annotated[list[str] | None, typer.Option(help="One configuration, as hard-relu2-3. Repeatable.")] = None,
    device: Device = "auto",
    engine: EngineChoice = "local",
    address: Address = None,
    workers: Workers = None,
    as_json: Json = False,
) -> None:
    """Train the 24 published configurations, count their halos and run the search battery. The same command resumes."""
    families = {name: lookup(name, SWEEP, "configuration") for name in only or SWEEP}
    from elkbench.studies.sweep import run_sweep

    rows = run_sweep(families, count, folder, Engine(engine, address, workers), device)
    columns = ("name", "halo", "published_halo", "best", "published_best", "by", "chance")
    shown = [
        {key: f"{row[key]:g}" if isinstance(row[key], float) else row[key] for key in columns}
        | {"gate": all(row["passes_gate"])}
        for row in rows
    ]
    emit(as_json, rows, table(shown, "Secrets of 16 that the best search finds"))
