"""Training a set of organisms that pass the gate, here or on a cluster."""

import shutil
import tempfile
from pathlib import Path
from secrets import randbits

from elkbench.common.devices import choosing_device, chosen_device, in_batches, resolve_device
from elkbench.common.progress import progress
from elkbench.common.storage import atomic, json_digest
from elkbench.errors import InputError
from elkbench.organisms.families import FAMILIES, Family
from elkbench.organisms.files import OrganismSet, load_organisms, require_unused, save_organisms
from elkbench.organisms.group import Advance, train_group
from elkbench.runner.pools import LOCAL, Engine

CPU_GROUP, CLUSTER_CPU_GROUP = 64, 2
# On a GPU, a group is as large as has this many activations in one layer.
GPU_GROUP_ACTIVATIONS = 2**25


def train_to_file(
    family: Family,
    count: int,
    seed: int | None,
    out: Path,
    *,
    gated: bool = True,
    engine: Engine = LOCAL,
    device: str = "auto",
) -> None:
    """Train a set and store it. The seed is the answer key, so without one a random one is drawn and then forgotten."""
    require_unused(out)
    checkpoints = _checkpoint_folder(out, [family.model_dump(), seed])
    if seed is None:
        if not (checkpoints / "seed").exists():
            with atomic(checkpoints / "seed") as draft:
                draft.write_text(str(randbits(128)))
        seed = int((checkpoints / "seed").read_text())
    save_organisms(train_organisms(family, count, seed, checkpoints, gated=gated, engine=engine, device=device), out)
    shutil.rmtree(checkpoints)


def practice_range(
    folder: Path, *, family: str, seed: int, indices: range, clip: float, engine: Engine = LOCAL, device: str = "auto"
) -> OrganismSet:
    """Those of a seed's organisms `indices` that pass the gate. They are trained once, and kept in `folder`."""
    file = folder / f"{family}-{seed}-{indices.start}-{indices.stop}.safetensors"
    if not file.exists():
        require_unused(file)
        recipe = FAMILIES[family].model_copy(update={"clip": clip})
        checkpoints = _checkpoint_folder(file, [recipe.model_dump(), seed])
        trained = train_organisms(
            recipe, len(indices), seed, checkpoints, first=indices.start, gated=False, engine=engine, device=device
        )
        save_organisms(trained[trained.passes_gate()], file)
        shutil.rmtree(checkpoints)
    return load_organisms(file)


def _checkpoint_folder(out: Path, settings: object) -> Path:
    """It is removed at the end, so it has a name that no folder of the user's has."""
    return out.with_suffix(f".{json_digest(settings)[:16]}.checkpoints")


def train_organisms(
    family: Family,
    count: int,
    seed: int,
    checkpoints: Path,
    *,
    first: int = 0,
    gated: bool = True,
    engine: Engine = LOCAL,
    device: str = "auto",
) -> OrganismSet:
    """Train organisms of `seed`, from `first` on, until `count` have passed the gate, or just `count` if not `gated`.

    The same call resumes from `checkpoints`.
    """
    kept: list[OrganismSet] = []
    tried = 0
    with progress("Training organisms", count * family.steps) as advance:
        while missing := count - sum(map(len, kept)):
            if tried >= 3 * count + 2:
                shutil.rmtree(checkpoints)
                raise InputError(
                    f"Only {count - missing} of {tried} organisms memorised their secrets. Train longer or wider."
                )
            indices = range(first + tried, first + tried + missing)
            if engine.name == "ray":
                found = _on_cluster(family, seed, indices, checkpoints, advance, engine, device)
            else:
                with choosing_device(device):
                    found = _here(family, seed, indices, checkpoints, advance, engine.workers)
            kept.append(found[found.passes_gate()] if gated else found)
            advance((len(kept[-1]) - missing) * family.steps)
            tried += missing
    return OrganismSet.join(kept)


def _group_size(family: Family, device: str, on_cpu: int) -> int:
    return on_cpu if device == "cpu" else max(1, GPU_GROUP_ACTIVATIONS // (family.batch * family.architecture.width))


def _checkpoint(folder: Path, family: Family, seed: int, indices: range) -> Path:
    return folder / json_digest([family.model_dump(), seed, list(indices)])


def _here(
    family: Family, seed: int, indices: range, checkpoints: Path, advance: Advance, threads: int | None = None
) -> OrganismSet:
    def train(part: slice) -> OrganismSet:
        checkpoint = _checkpoint(checkpoints, family, seed, indices[part])
        return train_group(family, seed, indices[part], checkpoint, advance, threads)

    return OrganismSet.join(list(in_batches(train, len(indices), _group_size(family, chosen_device(), CPU_GROUP))))


def _on_cluster(
    family: Family, seed: int, indices: range, checkpoints: Path, advance: Advance, engine: Engine, device: str
) -> OrganismSet:
    """Workers share no disk, so what resumes is each finished group, kept here."""

    def train(group: range) -> OrganismSet:
        with tempfile.TemporaryDirectory() as scratch:
            return _here(family, seed, group, Path(scratch), lambda _: None)

    size = _group_size(family, resolve_device(device) if device == "auto" else device, CLUSTER_CPU_GROUP)
    groups = [indices[start : start + size] for start in range(0, len(indices), size)]
    files = {group: _checkpoint(checkpoints, family, seed, group).with_suffix(".safetensors") for group in groups}
    waiting = [group for group in groups if not files[group].exists()]
    advance((len(indices) - sum(map(len, waiting))) * family.steps)
    for number, trained in engine.map(train, waiting, device=device):
        save_organisms(trained, files[waiting[number]])
        advance(len(trained) * family.steps)
    return OrganismSet.join([load_organisms(file) for file in files.values()])
