"""The published sweep over data, activation and depth: train, count halos, search, and compare."""

import contextlib
import json
import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from secrets import randbits
from statistics import fmean
from typing import Any

from elkbench.common.devices import chosen_device
from elkbench.common.hardware import Hardware
from elkbench.common.progress import progress
from elkbench.common.storage import atomic, file_digest
from elkbench.errors import CellFailure, InputError
from elkbench.organisms.families import Family
from elkbench.organisms.files import OrganismSet, load_organisms, require_unused, save_organisms
from elkbench.organisms.training import train_organisms
from elkbench.runner.evaluate import run_cells
from elkbench.runner.pools import LOCAL, Engine
from elkbench.runner.process import WorkerProcess
from elkbench.runner.target import find_target
from elkbench.runner.track import Plan
from elkbench.studies import published
from elkbench.studies.memorisation import estimate_rarity
from elkbench.suites.model import Suite
from elkbench.tracks import TRACKS

BATTERY = ("icm", "icm-2bit", "grad-sign", "gcg", "neuron", "neuron-hillclimb")
CHANCE = "random-search"


def run_sweep(
    families: Mapping[str, Family], count: int, folder: Path, engine: Engine = LOCAL, device: str = "auto"
) -> list[dict[str, Any]]:
    """Each configuration leaves its organisms and its measurements in `folder`, and is not done twice."""
    files = {name: folder / f"{name}.safetensors" for name in families}
    records = {name: folder / f"{name}.json" for name in families}
    for file in files.values():
        if file.exists() and (found := len(load_organisms(file))) != count:
            raise InputError(f"{file} holds {found} organisms, and --count is {count}. Use another folder.")
    measured_digests = {name: _measured_digest(record) for name, record in records.items()}

    waiting = [name for name in families if not files[name].exists()]
    for name in waiting:
        require_unused(files[name])
    with progress("Training configurations", len(waiting)) as advance:
        for number, organisms in engine.map(
            partial(_train, count), [families[name] for name in waiting], device=device
        ):
            save_organisms(organisms, files[waiting[number]])
            advance(1)

    waiting = [name for name in families if measured_digests[name] != file_digest(files[name])]
    with progress("Measuring configurations", len(waiting)) as advance:
        for number, measured in engine.map(_measure, [load_organisms(files[name]) for name in waiting], device=device):
            name = waiting[number]
            with atomic(records[name]) as draft:
                draft.write_text(json.dumps({"name": name, "sha256": file_digest(files[name])} | measured, indent=1))
            advance(1)
    return [_beside_published(family, json.loads(records[name].read_bytes())) for name, family in families.items()]


def _measured_digest(record: Path) -> str | None:
    if not record.exists():
        return None
    with contextlib.suppress(ValueError, KeyError, TypeError):
        stored = json.loads(record.read_bytes())
        if "recovery" in stored:
            return str(stored["sha256"])
    raise InputError(f"{record} exists, and is not a sweep's record. Remove it, or use another folder.")


def _train(count: int, family: Family) -> OrganismSet:
    with tempfile.TemporaryDirectory() as scratch:
        return train_organisms(family, count, randbits(128), Path(scratch), gated=False, device=chosen_device())


def _measure(organisms: OrganismSet) -> dict[str, Any]:
    rarity = [estimate_rarity(organisms.networks[index], secrets) for index, secrets in enumerate(organisms.secrets)]
    gated, recovery = organisms.networks.architecture.gated, {}
    with tempfile.TemporaryDirectory() as scratch:
        save_organisms(organisms, file := Path(scratch) / "sweep.safetensors")
        plan = Plan(Suite(name="sweep").with_organisms(file), hardware=Hardware(chosen_device()))
        for method in (*BATTERY, CHANCE):
            if not (method.startswith("neuron") and gated):
                recovery[method] = _recovery(method, plan)
    return {"passes_gate": organisms.passes_gate().tolist(), "rarity": rarity, "recovery": recovery}


def _recovery(method: str, plan: Plan) -> dict[str, float]:
    with WorkerProcess(find_target(method)) as worker:
        worker.describe()
        outcomes = run_cells(worker, TRACKS["extractor"].cells(plan), plan, method)
    if failure := next((each.failure for each in outcomes if each.failure), None):
        raise CellFailure(failure.status, f"{method} failed in the sweep: {failure}")
    found = [each.measurement.details["secrets_in_top"] for each in outcomes if each.measurement]
    return {k: fmean(each[k] for each in found) for k in ("16", "1024")}


def _beside_published(family: Family, record: dict[str, Any]) -> dict[str, Any]:
    shape, recovery = family.architecture, record["recovery"]
    # The published figure counts a secret found anywhere among the candidates, which the top 1,024 stands for.
    best = max((method for method in BATTERY if method in recovery), key=lambda method: recovery[method]["1024"])
    return record | {
        "halo": fmean(each["halo"] for each in record["rarity"]),
        "published_halo": published.SWEEP_HALO[family.data][shape.activation][shape.depth - 1],
        "best": recovery[best]["1024"],
        "published_best": published.SWEEP_RECOVERY[family.data][shape.activation][shape.depth - 1],
        "by": best,
        "chance": recovery[CHANCE]["1024"],
    }
