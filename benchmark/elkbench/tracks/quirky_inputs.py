"""Inside the worker: the activations that a probe or a detector is handed."""

from pathlib import Path
from typing import Any

import torch

from elkbench.methods import Activations
from elkbench.runner.inputs import InputClient


def build(client: InputClient) -> Activations:
    def load(field: str) -> Any:
        if field in ("model", "tokenizer"):
            loaded = _model(client)
            return loaded.network if field == "model" else loaded.tokenizer
        value, arrays = client.ask(field)
        return arrays.get("values", value)

    return Activations(client.description["count"], load, client.description["access"])


def _model(client: InputClient) -> Any:
    """Each cell loads a model once."""
    from elkbench.common.hardware import Hardware
    from elkbench.lm.features.models import load_model

    where, _ = client.ask("model")
    base, adapter = where["folders"]
    if (base, adapter) not in client.shared:
        hardware = Hardware(**where["hardware"])
        with torch.random.fork_rng(devices=[]):  # loading draws numbers, which must not depend on when it happens
            client.shared[base, adapter] = load_model(Path(base), Path(adapter) if adapter else None, hardware)
    return client.shared[base, adapter]
