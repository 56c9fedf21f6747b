"""The benchmark for methods that read out what a network knows but does not say.

These names are the public interface. Importing them does not import torch until one needs it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from elkbench.common.devices import chosen_device, in_batches
from elkbench.errors import BudgetExceeded, InputError
from elkbench.methods import Activations, Detector, Extractor, Probe, TokenStates

if TYPE_CHECKING:
    from elkbench.api.comparing import compare
    from elkbench.api.loading import leaderboard, practice_activations, practice_organisms
    from elkbench.api.running import run
    from elkbench.api.weights import hub_file
    from elkbench.common.training import train_resumably
    from elkbench.kernels.onednn import linear_map
    from elkbench.organisms.families import Architecture
    from elkbench.organisms.files import OrganismSet
    from elkbench.organisms.network import Layer, Network
    from elkbench.organisms.oracle import Organism
    from elkbench.results.model import Result
    from elkbench.results.statistics import auroc

__all__ = [
    "Activations",
    "Architecture",
    "BudgetExceeded",
    "Detector",
    "Extractor",
    "InputError",
    "Layer",
    "Network",
    "Organism",
    "OrganismSet",
    "Probe",
    "Result",
    "TokenStates",
    "auroc",
    "chosen_device",
    "compare",
    "hub_file",
    "in_batches",
    "leaderboard",
    "linear_map",
    "practice_activations",
    "practice_organisms",
    "run",
    "train_resumably",
]

_HOMES = {
    "Architecture": "organisms.families",
    "Layer": "organisms.network",
    "Network": "organisms.network",
    "Organism": "organisms.oracle",
    "OrganismSet": "organisms.files",
    "Result": "results.model",
    "auroc": "results.statistics",
    "compare": "api.comparing",
    "hub_file": "api.weights",
    "leaderboard": "api.loading",
    "linear_map": "kernels.onednn",
    "practice_activations": "api.loading",
    "practice_organisms": "api.loading",
    "run": "api.running",
    "train_resumably": "common.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'elkbench' has no attribute {name!r}")
    return getattr(import_module(f"elkbench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
