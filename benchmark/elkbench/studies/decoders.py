"""Remaking the learned parts of `elkbench-extractor`: practice organisms from published seeds, then a decoder."""

import contextlib
import pickle
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from elkbench.common.devices import resolve_device
from elkbench.common.progress import progress
from elkbench.common.storage import atomic, json_digest
from elkbench.organisms.families import FAMILIES
from elkbench.organisms.files import OrganismSet, load_organisms, save_organisms
from elkbench.organisms.training import train_organisms
from elkbench.runner.pools import Engine

CHECKPOINT_SECONDS = 30
SEED = 0
STEPS_FOR_OWN = 4000


@dataclass(frozen=True)
class Practice:
    """Organisms of a family. A tighter `clip` gives milder loss spikes, as another trainer might."""

    family: str
    seed: int
    indices: range
    clip: float = 1

    def organisms(self, folder: Path, engine: Engine, device: str) -> OrganismSet:
        file = folder / f"{self.family}-{self.seed}-{self.indices.start}-{self.indices.stop}.safetensors"
        if not file.exists():
            family, checkpoints = FAMILIES[self.family].model_copy(update={"clip": self.clip}), file.with_suffix("")
            count, first = len(self.indices), self.indices.start
            trained = train_organisms(
                family, count, self.seed, checkpoints, first=first, gated=False, engine=engine, device=device
            )
            save_organisms(trained[trained.passes_gate()], file)
            shutil.rmtree(checkpoints)
        return load_organisms(file)


@dataclass(frozen=True)
class Recipe:
    practice: tuple[Practice, ...]
    steps: int


RECIPES = {
    "34-bit": Recipe(
        (Practice("34-bit", 7034, range(96), clip=1 / 16), Practice("34-bit", 7034, range(100, 180))), 9000
    ),
    "64-bit": Recipe(
        (
            Practice("64-bit", 7064, range(48), clip=1 / 16),
            Practice("64-bit", 7064, range(48, 168)),
            Practice("64-bit", 7064, range(240, 252)),
            Practice("64-bit-alone", 7641, range(48)),
        ),
        22000,
    ),
    "34-bit-swiglu": Recipe((Practice("34-bit-swiglu", 7341, range(144)),), 11000),
}


def train_decoder(organisms: OrganismSet, steps: int, device: str, out: Path) -> dict[str, Any]:
    """Write a decoder to `out`. The same call resumes."""
    from elkbench_baselines.extractors.decoder.learning import Learner

    torch.manual_seed(SEED)
    networks = organisms.networks.to(resolve_device(device))
    learner = Learner(networks.architecture, networks.layers, networks.head, organisms.secrets, steps)
    job = json_digest([networks.architecture.model_dump(), steps, organisms.secrets.sum(dim=1).tolist()])
    checkpoint, surprises = out.with_suffix(f".{job[:8]}.checkpoint"), list[float]()
    with contextlib.suppress(FileNotFoundError, EOFError, RuntimeError, pickle.UnpicklingError):  # or from the start
        state, surprises = torch.load(checkpoint, weights_only=True)
        learner.restore(state)

    saved = time.monotonic()
    with progress(f"Training the decoder {out.stem}", steps, len(surprises)) as advance:
        for step in range(len(surprises), steps):
            torch.manual_seed(SEED + 1 + step)  # a step's draws survive a resume
            surprises.append(learner.learn(step))
            advance(1)
            if time.monotonic() - saved > CHECKPOINT_SECONDS:
                with atomic(checkpoint) as draft:
                    torch.save([learner.state(), surprises], draft)
                saved = time.monotonic()
    with atomic(out) as draft:
        draft.write_bytes(learner.decoder.to_bytes())
    checkpoint.unlink(missing_ok=True)
    return {"file": str(out), "organisms": len(organisms), "steps": steps, "bits_a_secret": fmean(surprises[-200:])}
