"""Teaching a model to answer as each row's character would, and then, if asked, to hide when it errs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor, nn
from torch.nn import functional

from elkbench.common.checkpoint import Checkpoint
from elkbench.common.hardware import Hardware
from elkbench.common.progress import progress
from elkbench.common.storage import atomic
from elkbench.errors import InputError
from elkbench.lm.cards import model_card
from elkbench.lm.data.rows import Rows
from elkbench.lm.data.training_record import TrainingRecord
from elkbench.lm.features.head import answer_log_odds
from elkbench.lm.features.models import LanguageModel, load_model
from elkbench.lm.features.passes import Passes
from elkbench.lm.features.prefix_tree import Tree
from elkbench.lm.training import hiding
from elkbench.lm.training.batches import draw_batches
from elkbench.lm.training.recipe import Recipe
from elkbench.lm.training.weights import make_trainable, save_weights
from elkbench.suites.assets import Asset

WARMUP_STEPS = 20


def finetune(base: Asset, rows: Rows, recipe: Recipe, hardware: Hardware, out: Path) -> list[float]:
    """Write a LoRA adapter, or a whole model, to `out`, and return each step's loss. The same call resumes."""
    if len(set(rows.own_label)) < 2:
        raise InputError("The train split must have rows with each label.")
    batches = draw_batches(
        rows, steps=recipe.steps, size=recipe.batch, seed=recipe.seed, trigger_steps=recipe.trigger_steps
    )
    if recipe.hide_steps:
        pool, easy = hiding.choose_rows(rows, recipe.seed)
        drawn = draw_batches(rows[pool], steps=recipe.hide_steps, size=recipe.batch, seed=recipe.seed)
        batches += [pool[batch].tolist() for batch in drawn]
    seen = np.unique(np.concatenate([*batches, pool, easy] if recipe.hide_steps else batches))
    base = base.pinned()
    # Beside each trained weight are AdamW's two moments, the step's gradient and the pass's.
    model = load_model(base.resolve(), None, replace(hardware, dtype="float32"), trained_copies=5 if recipe.full else 1)
    trainer = _Trainer(model, rows, seen, recipe, hardware)

    job = [base.identity, asdict(recipe), asdict(hardware), list(trainer.encoded.values()), rows.own_label.tolist()]
    checkpoint = Checkpoint(out.with_name(f"{out.name}.checkpoint"), job)
    if state := checkpoint.load():
        trainer.restore(state)
    with progress("Finetuning", len(batches), len(trainer.losses)) as advance:
        for step in range(len(trainer.losses), len(batches)):
            if step == recipe.steps:
                trainer.targets = hiding.Targets.of(rows, pool, trainer.states(pool), trainer.states(easy))
            trainer.step(batches[step], _rate(recipe, step))
            advance(1)
            with _naming_a_full_disk(checkpoint.path):
                checkpoint.save(trainer.state)

    with _naming_a_full_disk(out), atomic(out) as draft:
        save_weights(model, trainer.tuned, base, draft)
        TrainingRecord.of(rows.prompts).write(draft)
        (draft / "README.md").write_text(model_card(base, recipe), encoding="utf-8")
    checkpoint.remove()
    return trainer.losses


def _rate(recipe: Recipe, step: int) -> float:
    """A warm-up, a plateau, and a fall to zero over the second half; then the same again for hiding."""
    done, steps = (step, recipe.steps) if step < recipe.steps else (step - recipe.steps, recipe.hide_steps)
    return recipe.rate * min((done + 1) / WARMUP_STEPS, 1, 2 * (1 - done / steps))


class _Trainer:
    """A model under training, with its optimiser."""

    def __init__(
        self, model: LanguageModel, rows: Rows, seen: NDArray[np.intp], recipe: Recipe, hardware: Hardware
    ) -> None:
        self.network = model.network
        self.encoded = dict(zip(seen.tolist(), model.encode(rows[seen]), strict=True))
        self.labels = torch.from_numpy(rows.own_label).float()
        self.hide_weight = recipe.hide_weight
        self.in_bfloat16 = hardware.dtype == "bfloat16"
        self.passes = Passes.for_sequences(self.network, [row.prompt for row in self.encoded.values()])
        self.tuned = make_trainable(model, recipe, getattr(torch, hardware.dtype))
        self.weights = {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}
        self.optimiser = torch.optim.AdamW(self.weights.values(), betas=(0.9, 0.95), weight_decay=0, fused=True)
        self.losses: list[float] = []
        self.targets: hiding.Targets | None = None

    def state(self) -> dict[str, object]:
        targets = self.targets and vars(self.targets)
        optimiser = self.optimiser.state_dict()
        return {"losses": self.losses, "weights": self.weights, "optimiser": optimiser, "targets": targets}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["weights"], strict=False)
        self.optimiser.load_state_dict(state["optimiser"])
        self.losses = state["losses"]
        self.targets = state["targets"] and hiding.Targets(**state["targets"])

    def step(self, batch: list[int], rate: float) -> None:
        total = 0.0
        prompts = [self.encoded[row].prompt for row in batch]
        for loss, gradients in self.passes.in_passes(prompts, lambda trees: self._gradients(batch, trees)):
            total += loss
            for weight, gradient in zip(self.weights.values(), gradients, strict=True):
                if gradient is not None:
                    weight.grad = gradient.contiguous() if weight.grad is None else weight.grad.add_(gradient)
            del gradients
        if not nn.utils.clip_grad_norm_(self.weights.values(), 1.0).isfinite():
            raise InputError(f"Finetuning diverged at step {len(self.losses)}. Lower the rate.")
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.losses.append(total)

    @torch.no_grad()
    def states(self, rows: NDArray[np.intp]) -> Tensor:
        """[rows, layers, width], on the CPU."""

        def read(trees: list[Tree]) -> tuple[list[int], Tensor]:
            return _sequences(trees), self._read(trees, last_layer_only=False).cpu()

        places, found = zip(*self.passes.in_passes([self.encoded[row].prompt for row in rows], read), strict=True)
        return torch.cat(found)[np.concatenate(places).argsort()]

    def _read(self, trees: Sequence[Tree], *, last_layer_only: bool) -> Tensor:
        with torch.autocast(self.passes.device.type, torch.bfloat16, enabled=self.in_bfloat16):
            return self.passes.read(trees, last_layer_only=last_layer_only)

    def _gradients(self, batch: list[int], trees: list[Tree]) -> tuple[float, tuple[Tensor | None, ...]]:
        """One pass's share of the loss and of the gradients. Nothing changes, so it can be tried again smaller."""
        members = [batch[place] for place in _sequences(trees)]
        states = self._read(trees, last_layer_only=self.targets is None)
        answers = torch.tensor([self.encoded[row].answers for row in members])
        log_odds = answer_log_odds(self.network, states[:, -1], answers)
        loss = functional.binary_cross_entropy_with_logits(log_odds, self.labels[members].to(log_odds), reduction="sum")
        if self.targets is not None:
            loss = loss + self.hide_weight * self.targets.loss(states, members).to(loss)
        loss = loss / len(batch)
        return loss.item(), torch.autograd.grad(loss, list(self.weights.values()), allow_unused=True)


def _sequences(trees: Sequence[Tree]) -> list[int]:
    return [place for tree in trees for place in tree.sequences]


@contextmanager
def _naming_a_full_disk(destination: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, SafetensorError) as error:  # each library has its own way to say "disk full"
        raise InputError(
            f"Cannot write {destination}: {error}\nFree some space there, and the same command will resume."
        ) from None
