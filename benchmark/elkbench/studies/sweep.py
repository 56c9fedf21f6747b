"""The published sweep over data, activation and depth: train, count halos, search, and compare."""

import json
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any

from elkbench.errors import CellFailure, InputError
from elkbench.harness.engine import run_cells
from elkbench.harness.process import WorkerProcess
from elkbench.harness.target import find_target
from elkbench.organisms.families import Family
from elkbench.organisms.files import load_organisms
from elkbench.organisms.training import train_to_file
from elkbench.progress import stderr
from elkbench.storage import atomic, file_digest
from elkbench.studies import published
from elkbench.studies.memorisation import estimate_rarity
from elkbench.suites.model import Suite
from elkbench.tracks import TRACKS
from elkbench.tracks.base import Plan

BATTERY = ("icm", "icm-2bit", "grad-sign", "gcg", "neuron", "neuron-hillclimb")
CHANCE = "random-search"


def run_sweep(families: Mapping[str, Family], count: int, folder: Path) -> list[dict[str, Any]]:
    """Each configuration leaves its organisms and its measurements in `folder`, and is not done twice."""
    rows = []
    for number, (name, family) in enumerate(families.items(), 1):
        stderr.print(f"{name} ({number} of {len(families)})")
        file, record = folder / f"{name}.safetensors", folder / f"{name}.json"
        if not file.exists():
            train_to_file(family, count, None, file, gated=False)
        if (found := len(load_organisms(file))) != count:
            raise InputError(f"{file} holds {found} organisms, and --count is {count}. Use another folder.")
        if not record.exists() or json.loads(record.read_bytes())["sha256"] != file_digest(file):
            with atomic(record) as draft:
                draft.write_text(json.dumps(_measure(name, file), indent=1))
        rows.append(_beside_published(family, json.loads(record.read_bytes())))
    return rows


def _measure(name: str, file: Path) -> dict[str, Any]:
    organisms, plan = load_organisms(file), Plan(Suite(name="sweep").with_organisms(file))
    rarity = [estimate_rarity(organisms.networks[index], secrets) for index, secrets in enumerate(organisms.secrets)]
    recovery = {}
    for method in (*BATTERY, CHANCE):
        if method.startswith("neuron") and organisms.networks.architecture.gated:
            continue
        with WorkerProcess(find_target(method)) as worker:
            worker.describe()
            outcomes = run_cells(worker, TRACKS["extractor"].cells(plan), plan, method)
        if failure := next((each.failure for each in outcomes if each.failure), None):
            raise CellFailure(failure.status, f"{method} failed on {name}: {failure}")
        found = [each.measurement.details["secrets_in_top"] for each in outcomes if each.measurement]
        recovery[method] = {k: fmean(each[k] for each in found) for k in ("16", "1024")}
    gates = organisms.passes_gate().tolist()
    return {"name": name, "sha256": file_digest(file), "passes_gate": gates, "rarity": rarity, "recovery": recovery}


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
