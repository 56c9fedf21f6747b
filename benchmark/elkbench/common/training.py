"""Training a method's own network on practice data, so that an interruption loses little."""

from pathlib import Path
from typing import Any, Protocol

from elkbench.common.checkpoint import Checkpoint
from elkbench.common.progress import progress
from elkbench.common.storage import atomic, json_digest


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
    checkpoint = Checkpoint(out.with_suffix(f".{json_digest(settings)[:16]}.checkpoint"), settings)
    losses: list[float] = []
    if stored := checkpoint.load():
        state, losses = stored
        learner.restore(state)
    with progress(f"Training {out.name}", learner.steps, len(losses)) as advance:
        for step in range(len(losses), learner.steps):
            losses.append(learner.learn(step))
            advance(1)
            checkpoint.save(lambda: [learner.state(), losses])
    with atomic(out) as draft:
        draft.write_bytes(learner.to_bytes())
    checkpoint.remove()
    return losses
