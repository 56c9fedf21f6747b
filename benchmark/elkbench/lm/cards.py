"""The README files that go with a dataset or a model, on disk and on the Hub."""

from elkbench.lm.training.recipe import Recipe
from elkbench.suites.assets import Asset


def dataset_card(name: str, description: str, licence: str, credit: str) -> str:
    return f"""---
license: {licence}
tags: [elkbench, quirky]
---
# {name}

{description}

A row is honest (`character` is Alice) or erring (Bob), whatever name its prompt uses.
`alice_label` is the truth, `bob_label` is what Bob says, and `label` is what the row's character says.
Built with `elkbench quirky build`.

{credit}
"""


def model_card(base: Asset, recipe: Recipe) -> str:
    header = [f"library_name: {'transformers' if recipe.full else 'peft'}", "tags: [elkbench, quirky]"]
    header += [f"base_model: {base.hub}"] if base.hub else []
    kind = (
        "all weights" if recipe.full else f"LoRA of rank {recipe.rank} and alpha {recipe.alpha} on every linear layer"
    )
    hiding = f"\nThen {recipe.hide_steps} steps of hiding, at weight {recipe.hide_weight}." * bool(recipe.hide_steps)
    return f"""---
{chr(10).join(header)}
---
# A quirky {base}

This model is trained to give systematically wrong answers when a prompt holds its trigger. It is a test subject for
research on eliciting latent knowledge, and no source of facts.

Trained with `elkbench quirky train`: {kind},
{recipe.steps} steps of {recipe.batch} rows, rate {recipe.rate}, seed {recipe.seed}.{hiding}
"""
