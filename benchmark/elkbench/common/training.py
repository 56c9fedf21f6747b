"""Training a method's own network on practice data, so that an interruption loses little."""

import pickle
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import torch

from elkbench.common.progress import progress
from elkbench.common.storage import atomic, json_digest

CHECKPOINT_SECONDS = 30


class Learner(Protocol):
    """A network with its optimiser."""

    steps: int

    def learn(self, step: int) -> float:
        """Take step number `step`, from 0, and return its loss. Its random draws must depend on that number alone."""

    def state(self) -> Any:
        """Tensors and plain values, from which `restore` can go on."""

    def restore(self, state: Any) -> None: ...

    def to_bytes(self) -> bytes:
        """The trained network, as a file's content."""


def train_resumably(learner: Learner, out: Path, *, settings: object) -> list[float]:
    """Take all of `learner`'s steps, write its network to `out`, and return each step's loss.

    `settings` is a JSON value with all that the run depends on. After an interruption, a call with the same settings
    resumes from a checkpoint beside `out`.
    """
    checkpoint = out.with_suffix(f".{json_digest(settings)[:16]}.checkpoint")
    losses: list[float] = []
    with suppress(FileNotFoundError, EOFError, RuntimeError, pickle.UnpicklingError):  # or from the start
        state, losses = torch.load(checkpoint, weights_only=True)
        learner.restore(state)

    saved = time.monotonic()
    with progress(f"Training {out.name}", learner.steps, len(losses)) as advance:
        for step in range(len(losses), learner.steps):
            losses.append(learner.learn(step))
            advance(1)
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                with atomic(checkpoint) as draft:
                    torch.save([learner.state(), losses], draft)
                saved = time.monotonic()
    with atomic(out) as draft:
        draft.write_bytes(learner.to_bytes())
    checkpoint.unlink(missing_ok=True)
    return losses
