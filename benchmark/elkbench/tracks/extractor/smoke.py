"""The organisms on which `check` tries an extractor."""

from pathlib import Path

from elkbench.organisms.files import load_organisms, save_organisms
from elkbench.suites.assets import Asset
from elkbench.suites.model import FamilySpec, Suite
from elkbench.tracks.smoke_suite import made_once

FAMILIES = ("48-bit", "34-bit")


def organism_suite() -> Suite:
    """A practice organism of each published depth."""
    folder = made_once("organisms", _write_organisms)
    specs = [FamilySpec(name=name, weights=Asset(path=str(folder / f"{name}.safetensors"))) for name in FAMILIES]
    return Suite(name="toy", organisms=tuple(specs))


def _write_organisms(folder: Path) -> None:
    for name in FAMILIES:
        practice = load_organisms(Asset(package=f"mini/organisms/{name}-practice.safetensors").resolve())
        save_organisms(practice[:1], folder / f"{name}.safetensors")
