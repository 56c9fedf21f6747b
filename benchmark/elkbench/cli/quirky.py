"""`elkbench quirky`: make quirky datasets and models."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from elkbench.cli.output import Json, emit, table
from elkbench.errors import InputError
from elkbench.quirky.hardware import Hardware
from elkbench.quirky.recipe import Recipe
from elkbench.schema import lookup
from elkbench.suites.assets import checksum, parse_location

app = typer.Typer(help="Make and study language models that err when Bob is named.", no_args_is_help=True)

DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M@93efa2f097d58c2a74874c7e644dbc9b0cee75a2"
_RECIPE = Recipe()


def _require_new(folder: Path) -> None:
    if folder.exists():
        raise InputError(f"{folder} exists already. Remove it, or name a new folder.")


@app.command()
def build(name: str, out: Path, as_json: Json = False) -> None:
    """Build a dataset from its open sources."""
    import pandas as pd

    from elkbench.quirky.builders import BUILDERS
    from elkbench.quirky.cards import dataset_card
    from elkbench.quirky.rows import write_dataset
    from elkbench.quirky.splitting import make_dataset

    builder = lookup(name, BUILDERS, "dataset")
    _require_new(out)
    statements = pd.DataFrame(builder.statements()).assign(false_answer=builder.answers[0], true_answer=builder.answers[1])
    splits = make_dataset(statements, [builder.template], builder.cast)
    write_dataset(splits, out, dataset_card(name, builder.statements.__doc__ or "", builder.licence, builder.credit))
    emit(as_json, {}, table([{"split": k, "rows": len(v)} for k, v in splits.items()]))


@app.command()
def train(
    data: Annotated[str, typer.Argument(help="A folder from `quirky build`, or OWNER/NAME[@REVISION] on the Hub.")],
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    base: Annotated[str, typer.Option(help="A causal language model: a folder, or OWNER/NAME[@REVISION].")] = DEFAULT_BASE,
    steps: int = _RECIPE.steps,
    batch: int = _RECIPE.batch,
    rate: float = _RECIPE.rate,
    rank: int = _RECIPE.rank,
    alpha: int = _RECIPE.alpha,
    full: Annotated[bool, typer.Option("--full", help="Train every weight, in place of a LoRA adapter.")] = False,
    seed: int = _RECIPE.seed,
    device: str = "auto",
    dtype: Annotated[Literal["float32", "bfloat16"], typer.Option(help="The precision of matmuls.")] = "float32",
    as_json: Json = False,
) -> None:
    """Finetune a model on a dataset's train split. After an interruption, the same command resumes."""
    settings = {"steps": steps, "batch": batch, "rate": rate, "rank": rank, "alpha": alpha, "full": full, "seed": seed}
    recipe = Recipe.parse(settings, "The recipe")
    _require_new(out)
    from elkbench.quirky.rows import read_split, to_rows

    rows = to_rows(read_split(parse_location(data, "dataset").resolve(), "train"))
    from elkbench.quirky.finetuning import finetune

    losses = finetune(parse_location(base), rows, recipe, Hardware(device, dtype), out)
    last = losses[-max(1, steps // 10) :]
    summary = {"folder": str(out), "final_loss": sum(last) / len(last), "sha256": checksum(out)}
    emit(as_json, summary, f"Wrote {out}, with a final loss of {summary['final_loss']:.3f}.\nsha256: {summary['sha256']}")
