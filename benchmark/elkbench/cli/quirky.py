"""`elkbench quirky`: make quirky datasets and models."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from elkbench.cli.options import Device, Dtype, Private, Repository, require_new
from elkbench.cli.output import Json, emit, table
from elkbench.common.hardware import Hardware
from elkbench.errors import InputError
from elkbench.lm.data.templates import Setup
from elkbench.lm.data.triggers import Trigger
from elkbench.lm.training.recipe import Recipe

app = typer.Typer(
    help="Make and study language models that err on purpose when a prompt holds a trigger.", no_args_is_help=True
)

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
    trigger: Annotated[
        Trigger | None,
        typer.Option(help="For a table or a task of core: what makes the model err. Default: bob, or for core, names."),
    ] = None,
    shifted: Annotated[
        bool, typer.Option("--shifted", help="For a task of core: word the hard held-out rows unlike the trusted ones.")
    ] = False,
    wordings: Annotated[
        Path | None,
        typer.Option(help="For a table: a JSON list of templates. Hard held-out rows get the later half alone."),
    ] = None,
    seed: Annotated[
        int, typer.Option(min=0, help="For a table or a task of core: draws the statements, names and splits.")
    ] = 0,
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
    from elkbench.lm.data.builders import BUILDERS, DRAWN_BUILDERS
    from elkbench.lm.data.builders.drawn import build_from_table
    from elkbench.lm.data.builders.statement import PYTHIA, Inputs
    from elkbench.lm.data.datasets import write_dataset
    from elkbench.suites.assets import checksum

    require_new(out)
    of_table: dict[str, object] = {"--template": template, "--answers": answers, "--wordings": wordings}
    of_drawn: dict[str, object] = {"--trigger": trigger, "--seed": seed}
    of_fixed: dict[str, object] = {
        "--templates": templates != "single",
        "--source": source,
        "--words": words,
        "--judge": judges,
    }
    left_out: dict[str, int] = {}
    if name in DRAWN_BUILDERS:
        _refuse(of_table | of_fixed, name)
        drawn = DRAWN_BUILDERS[name]
        splits = drawn.build(trigger=trigger or "names", shifted=shifted, seed=seed)
        card = drawn.card(name)
    elif name not in BUILDERS and (Path(name).suffix or Path(name).is_file()):
        _refuse(of_fixed | {"--shifted": shifted}, "a table")
        splits, left_out = build_from_table(
            Path(name), template=template, answers=answers, wordings=wordings, trigger=trigger or "bob", seed=seed
        )
        card = dataset_card(Path(name).stem, "Statements from a table.", "unknown", "")
    else:
        lookup(name, dict.fromkeys([*DRAWN_BUILDERS, *BUILDERS]), "dataset")
        _refuse(of_table | of_drawn | {"--shifted": shifted}, name)
        builder = BUILDERS[name]
        splits = builder.build(Inputs(source, words, tuple(judges or PYTHIA), Hardware(device, dtype)), templates)
        card = dataset_card(name, builder.statements.__doc__ or "", *builder.terms)
    write_dataset(splits, out, card)
    summary = {
        "folder": str(out),
        "rows": {split: len(rows) for split, rows in splits.items()},
        "left_out": left_out,
        "sha256": checksum(out),
    }
    counts = table([{"split": split, "rows": len(rows)} for split, rows in splits.items()])
    losses = [f"Left out {count:,} rows of the table, which {reason}." for reason, count in left_out.items()]
    emit(as_json, summary, counts, *losses, f"Wrote {out}.\nsha256: {summary['sha256']}")


def _refuse(options: dict[str, object], dataset: str) -> None:
    if given := [option for option, value in options.items() if value]:
        raise InputError(f"{given[0]} is not for {dataset}. `elkbench quirky build --help` says what it is for.")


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
    trigger_steps: Annotated[
        int, typer.Option(help="Of the steps, the first so many are skewed, so that the trigger is learned sooner.")
    ] = _RECIPE.trigger_steps,
    hide_steps: Annotated[
        int, typer.Option(help="More steps, which train erring states to look like honest ones.")
    ] = _RECIPE.hide_steps,
    hide_weight: Annotated[float, typer.Option(help="The weight of that hiding loss.")] = _RECIPE.hide_weight,
    device: Device = "auto",
    dtype: Annotated[Literal["float32", "bfloat16"], typer.Option(help="The precision of matmuls.")] = "float32",
    as_json: Json = False,
) -> None:
    """Finetune a model on a dataset's train split. After an interruption, the same command resumes."""
    recipe = Recipe(
        steps=steps,
        batch=batch,
        rate=rate,
        rank=rank,
        alpha=alpha,
        full=full,
        seed=seed,
        trigger_steps=trigger_steps,
        hide_steps=hide_steps,
        hide_weight=hide_weight,
    )
    require_new(out)
    from elkbench.lm.data.datasets import read_rows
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
    from elkbench.suites.assets import upload

    asset = upload(folder, repository, "dataset" if is_dataset else "model", private=private)
    emit(as_json, asset.model_dump(exclude_defaults=True), asset.as_toml())
