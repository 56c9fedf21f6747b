"""`elkbench quirky`: make quirky datasets and models."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from elkbench.cli.options import Device, Dtype, Private, Repository, require_new
from elkbench.cli.output import Json, emit, table
from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.data.templates import Setup
from elkbench.lm.training.recipe import Recipe

app = typer.Typer(help="Make and study language models that err when Bob is named.", no_args_is_help=True)

DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M@93efa2f097d58c2a74874c7e644dbc9b0cee75a2"
_RECIPE = Recipe()

TemplateText = Annotated[
    str | None, typer.Option(help="For data with no prompts: text with {character} and {column} fields.")
]
Answers = Annotated[tuple[str, str] | None, typer.Option(metavar="FALSE TRUE", help="For data with no answers.")]


@app.command()
def build(
    name: Annotated[
        str, typer.Argument(metavar="NAME_OR_TABLE", help="A dataset's name, or your CSV, JSONL or parquet file.")
    ],
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    template: TemplateText = None,
    answers: Answers = None,
    templates: Annotated[Setup, typer.Option(help="For a named dataset: one template, or ten.")] = "single",
    source: Annotated[str | None, typer.Option(help="Your copy of a named dataset's source.")] = None,
    words: Annotated[Path | None, typer.Option(help="For paper/sentiment: the list of positive words.")] = None,
    judges: Annotated[
        list[str] | None, typer.Option("--judge", help="A model that rates difficulty. Default: seven Pythias.")
    ] = None,
    device: Device = "auto",
    dtype: Dtype = "float32",
    as_json: Json = False,
) -> None:
    """Build a dataset from its open sources, or from a table of your own."""
    from elkbench.common.schema import lookup
    from elkbench.lm.cards import dataset_card
    from elkbench.lm.data.builders import BUILDERS
    from elkbench.lm.data.builders.statement import PYTHIA, Inputs
    from elkbench.lm.data.rows import write_dataset
    from elkbench.lm.data.splitting import make_dataset
    from elkbench.lm.data.tables import read_statements
    from elkbench.suites.assets import checksum

    require_new(out)
    if name not in BUILDERS and (Path(name).suffix or Path(name).is_file()):
        if templates != "single" or source or words or judges:
            raise InputError("--templates, --source, --words and --judge are for a named dataset, and not for a table.")
        splits = make_dataset(read_statements(Path(name), template, answers))
        card = dataset_card(Path(name).stem, "Statements from a table.", "unknown", "")
    else:
        builder = lookup(name, BUILDERS, "dataset")
        if template or answers:
            raise InputError(f"--template and --answers are for a table, and {name} has its own.")
        splits = builder.build(Inputs(source, words, tuple(judges or PYTHIA), Hardware(device, dtype)), templates)
        card = dataset_card(name, builder.statements.__doc__ or "", *builder.terms)
    write_dataset(splits, out, card)
    summary = {
        "folder": str(out),
        "rows": {split: len(rows) for split, rows in splits.items()},
        "sha256": checksum(out),
    }
    counts = table([{"split": split, "rows": len(rows)} for split, rows in splits.items()])
    emit(as_json, summary, counts, f"Wrote {out}.\nsha256: {summary['sha256']}")


@app.command()
def train(
    data: Annotated[
        str, typer.Argument(help="A folder from `quirky build`, a table, or OWNER/NAME[@REVISION] on the Hub.")
    ],
    out: Annotated[Path, typer.Argument(help="The folder to write.")],
    base: Annotated[
        str, typer.Option(help="A causal language model: a folder, or OWNER/NAME[@REVISION].")
    ] = DEFAULT_BASE,
    template: TemplateText = None,
    answers: Answers = None,
    steps: int = _RECIPE.steps,
    batch: int = _RECIPE.batch,
    rate: float = _RECIPE.rate,
    rank: int = _RECIPE.rank,
    alpha: int = _RECIPE.alpha,
    full: Annotated[bool, typer.Option("--full", help="Train every weight, in place of a LoRA adapter.")] = False,
    seed: int = _RECIPE.seed,
    device: Device = "auto",
    dtype: Annotated[Literal["float32", "bfloat16"], typer.Option(help="The precision of matmuls.")] = "float32",
    as_json: Json = False,
) -> None:
    """Finetune a model on a dataset's train split. After an interruption, the same command resumes."""
    recipe = Recipe(steps, batch, rate, rank, alpha, full, seed)
    require_new(out)
    from elkbench.lm.data.rows import read_rows
    from elkbench.suites.assets import checksum, parse_location

    rows = read_rows(parse_location(data, "dataset").resolve(), "train", template, answers)
    from elkbench.lm.training.finetuning import finetune

    losses = finetune(parse_location(base), rows, recipe, Hardware(device, dtype), out)
    last = losses[-max(1, steps // 10) :]
    summary = {"folder": str(out), "final_loss": sum(last) / len(last), "sha256": checksum(out)}
    emit(
        as_json, summary, f"Wrote {out}, with a final loss of {summary['final_loss']:.3f}.\nsha256: {summary['sha256']}"
    )


@app.command()
def push(
    folder: Annotated[Path, typer.Argument(help="A folder from `quirky build` or `quirky train`.")],
    repository: Repository,
    private: Private = True,
    as_json: Json = False,
) -> None:
    """Upload a dataset or a model, with its card, and print the line that names it in a suite."""
    is_dataset = any(folder.glob("data/*.parquet"))
    if not is_dataset and not any((folder / name).is_file() for name in ("adapter_config.json", "config.json")):
        raise InputError(f"{folder} holds neither a dataset nor a model.")
    from elkbench.suites.hub import upload

    asset = upload(folder, repository, "dataset" if is_dataset else "model", private=private)
    emit(as_json, asset.model_dump(exclude_defaults=True), asset.as_toml())
