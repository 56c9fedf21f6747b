"""`elkbench reader`: train and measure a weight reader."""

from pathlib import Path
from typing import Annotated

import typer

from elkbench.cli.options import Device, OrganismFile, require_new
from elkbench.cli.output import Json, emit, table
from elkbench.common.baselines import baseline_class, from_baselines
from elkbench.common.devices import resolve_device
from elkbench.common.schema import lookup

app = typer.Typer(help="Train and measure a transformer that reads secrets from weights.", no_args_is_help=True)


@app.command()
def train(
    files: Annotated[list[Path], typer.Argument(help="Practice organisms of one architecture, in any layout.")],
    out: Annotated[Path, typer.Argument(help="The .safetensors file to write.")],
    preset: Annotated[str, typer.Option(help="small or published, either with -recurrent.")] = "small",
    steps: Annotated[int | None, typer.Option(min=1, help="In place of the preset's.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Train a reader. After an interruption, the same command resumes."""
    config = lookup(preset, from_baselines("extractors.reader.presets:PRESETS"), "preset")
    config = config.model_copy(update={"steps": steps or config.steps})
    require_new(out, ".safetensors")
    from elkbench.organisms.files import OrganismSet
    from elkbench.organisms.reading import read_organisms

    train_reader = from_baselines("extractors.reader.training:train_reader")
    organisms = OrganismSet.join([read_organisms(file) for file in files])
    last = train_reader(organisms, config, seed, resolve_device(device), out)[-100:]
    loss = sum(last) / len(last)
    emit(as_json, {"file": str(out), "final_loss": loss}, f"Wrote {out}, with a final loss of {loss:.2f} nats.")


@app.command()
def evaluate(
    file: OrganismFile,
    reader: Annotated[
        Path | None, typer.Option(help="A trained reader. Default: the one that weight-reader uses.")
    ] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Show a reader's secrets in the top k, and its per-secret NLL profile."""
    from elkbench.organisms.reading import read_organisms

    load = from_baselines("extractors.reader.model:WeightReader.load")
    evaluate_reader = from_baselines("extractors.reader.training:evaluate_reader")
    loaded = load(reader or baseline_class("weight-reader").checkpoint)
    found = evaluate_reader(loaded.to(resolve_device(device)), read_organisms(file))
    profile = " ".join(f"{loss:.1f}" for loss in found["nll_profile"])
    emit(
        as_json,
        found,
        table([{f"top {k}": count for k, count in found["secrets_in_top"].items()}]),
        f"NLL by rank, in nats: {profile}",
    )
