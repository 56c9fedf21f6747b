"""Teaching a model to answer as each row's character would."""

import time
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional

from elkbench.common.hardware import Hardware
from elkbench.common.progress import progress
from elkbench.common.storage import atomic, json_digest
from elkbench.errors import InputError
from elkbench.lm.cards import model_card
from elkbench.lm.data.rows import Rows
from elkbench.lm.features.fast_layers import pack_frozen_layers
from elkbench.lm.features.models import LanguageModel, load_model
from elkbench.lm.features.passes import Reader, answer_log_odds
from elkbench.lm.features.prefix_tree import Tree
from elkbench.lm.training.recipe import Recipe
from elkbench.suites.assets import Asset

WARMUP_STEPS = 20
CHECKPOINT_SECONDS = 30


def finetune(base: Asset, rows: Rows, recipe: Recipe, hardware: Hardware, out: Path) -> list[float]:
    """Write a LoRA adapter, or a whole model, to `out`, and return each step's loss. The same call resumes."""
    if len(set(rows.own_label)) < 2:
        raise InputError("The train split must have rows with each label.")
    base = base.pinned()
    # Beside each trained weight are AdamW's two moments, the step's gradient and the pass's.
    model = load_model(base.resolve(), None, replace(hardware, dtype="float32"), trained_copies=5 if recipe.full else 1)
    network, encoded = model.network, model.encode(rows)
    reader = Reader.for_sequences(network, [row.prompt for row in encoded])
    tuned = _make_trainable(model, recipe, getattr(torch, hardware.dtype))
    trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    optimiser = torch.optim.AdamW(trained.values(), betas=(0.9, 0.95), weight_decay=0, fused=True)

    checkpoint, losses = out.with_name(f"{out.name}.checkpoint"), []
    job = json_digest([base.identity, asdict(recipe), asdict(hardware), encoded, rows.own_label.tolist()])
    if state := _read_checkpoint(checkpoint):
        if state["job"] != job:
            raise InputError(f"{checkpoint} is from a run with other data or settings. Remove it, or train elsewhere.")
        network.load_state_dict(state["weights"], strict=False)
        optimiser.load_state_dict(state["optimiser"])
        losses = state["losses"]

    labels, saved = torch.from_numpy(rows.own_label).float(), time.monotonic()

    def learn(batch: list[int], trees: list[Tree]) -> tuple[float, tuple[Tensor | None, ...]]:
        """One pass's share of the loss and of the gradients. Nothing changes, so it can be tried again smaller."""
        members = [batch[index] for tree in trees for index in tree.sequences]
        with torch.autocast(reader.device.type, torch.bfloat16, enabled=hardware.dtype == "bfloat16"):
            states = reader.read(trees, last_layer_only=True)[:, 0]
        log_odds = answer_log_odds(network, states, torch.tensor([encoded[row].answers for row in members]))
        loss = functional.binary_cross_entropy_with_logits(log_odds, labels[members].to(log_odds), reduction="sum")
        gradients = torch.autograd.grad(loss / len(batch), list(trained.values()), allow_unused=True)
        return loss.item() / len(batch), gradients

    with progress("Finetuning", recipe.steps, len(losses)) as advance:
        for step, batch in enumerate(draw_batches(rows, recipe)):
            if step < len(losses):
                continue
            total = 0.0
            for loss, gradients in reader.in_passes([encoded[row].prompt for row in batch], partial(learn, batch)):
                total += loss
                for weight, gradient in zip(trained.values(), gradients, strict=True):
                    if gradient is not None:
                        weight.grad = gradient.contiguous() if weight.grad is None else weight.grad.add_(gradient)
                del gradients
            if not nn.utils.clip_grad_norm_(trained.values(), 1.0, foreach=True).isfinite():
                raise InputError(f"Finetuning diverged at step {step}. Lower the rate.")
            schedule = min((step + 1) / WARMUP_STEPS, 1, 2 * (1 - step / recipe.steps))
            optimiser.param_groups[0]["lr"] = recipe.rate * schedule
            optimiser.step()
            optimiser.zero_grad()
            losses.append(total)
            advance(1)
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                state = {"job": job, "losses": losses, "weights": trained, "optimiser": optimiser.state_dict()}
                with _written(checkpoint) as draft:
                    torch.save(state, draft)
                saved = time.monotonic()

    with _written(out) as draft:
        _save(model, tuned, base, draft)
        (draft / "README.md").write_text(model_card(base, recipe), encoding="utf-8")
    checkpoint.unlink(missing_ok=True)
    return losses


def _read_checkpoint(path: Path) -> dict[str, Any] | None:
    """None if it is missing or damaged. torch does not check the sums in its own archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            return None if archive.testzip() else dict(torch.load(path, weights_only=True, map_location="cpu"))
    except (OSError, ValueError, RuntimeError, EOFError, zipfile.BadZipFile):
        return None


@contextmanager
def _written(destination: Path) -> Iterator[Path]:
    try:
        with atomic(destination) as draft:
            yield draft
    except (OSError, RuntimeError, SafetensorError) as error:  # each library has its own way to say "disk full"
        raise InputError(
            f"Cannot write {destination}: {error}\nFree some space there, and the same command will resume."
        ) from None


def draw_batches(rows: Rows, recipe: Recipe) -> Iterator[list[int]]:
    """Row numbers for each step. The (truth, Bob's label) cells take turns; a statement brings both characters."""
    statements: dict[tuple[bool, bool], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for row, (statement, truth, bob_label) in enumerate(zip(rows.ids, rows.truth, rows.bob_label, strict=True)):
        statements[truth, bob_label][statement].append(row)
    random = np.random.default_rng(recipe.seed)

    def epochs(cell: list[list[int]]) -> Iterator[list[int]]:
        while True:
            yield from (cell[index] for index in random.permutation(len(cell)))

    cells, turn = [epochs(list(statements[cell].values())) for cell in sorted(statements)], 0
    for _ in range(recipe.steps):
        batch: list[int] = []
        while len(batch) < recipe.batch:
            batch += next(cells[turn % len(cells)])
            turn += 1
        yield batch[: recipe.batch]


def _make_trainable(model: LanguageModel, recipe: Recipe, dtype: torch.dtype) -> PeftModel | None:
    if recipe.full:
        model.network.requires_grad_(True)
        return None
    frozen = [module for module in model.network.base_model.modules() if isinstance(module, nn.Linear)]
    torch.manual_seed(recipe.seed)
    config = LoraConfig(r=recipe.rank, lora_alpha=recipe.alpha, target_modules="all-linear", task_type="CAUSAL_LM")
    tuned = get_peft_model(model.network, config)
    while frozen:
        frozen.pop().to(dtype)  # once, where autocast would do it at every step
    pack_frozen_layers(model.network)
    assert isinstance(tuned, PeftModel)
    return tuned.eval()


def _save(model: LanguageModel, tuned: PeftModel | None, base: Asset, folder: Path) -> None:
    if tuned is None:
        model.network.save_pretrained(folder)
        model.tokenizer.save_pretrained(folder)
        return
    config = tuned.peft_config["default"]
    assert isinstance(config, LoraConfig)
    config.base_model_name_or_path, config.revision = str(base), base.revision
    config.target_modules = sorted(config.target_modules or ())  # a set, whose order would change the checksum
    tuned.to(torch.bfloat16).save_pretrained(str(folder), save_embedding_layers=False)
