"""In the method's process: the `Activations` that stand for a `RowProvider`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from elkbench.methods import Activations, Read, TokenStates

if TYPE_CHECKING:
    from elkbench.lm.features.models import LanguageModel
    from elkbench.runner.inputs import InputClient
    from elkbench.tracks.row_provider import RowProvider


def build(client: "InputClient") -> Activations:
    return _activations(client.description, client.ask, client.shared, lambda: None)


def in_this_process(provider: "RowProvider", models: dict[Any, Any] | None = None) -> Activations:
    """With no worker. The model that computes a read is dropped after it, since nobody says when the work is done."""
    models = {} if models is None else models

    def ask(request: Any, **tensors: Tensor) -> tuple[Any, dict[str, Tensor]]:
        answer: Any = provider.serve(request, {name: each.numpy() for name, each in tensors.items()})
        if not isinstance(answer, tuple):
            return in_this_process(answer, models), {}
        return answer[0], {name: torch.from_numpy(each) for name, each in answer[1].items()}

    return _activations(provider.describe(), ask, models, provider.source.release)


def _activations(
    description: dict[str, Any],
    ask: Callable[..., tuple[Any, dict[str, Tensor]]],
    models: dict[Any, Any],
    release: Callable[[], None],
) -> Activations:
    def load(field: str) -> Any:
        value, tensors = ask(field)
        release()
        if field in ("model", "tokenizer"):
            loaded = _model(models, **value)
            return loaded.tokenizer if field == "tokenizer" else loaded.wrapper or loaded.network
        return tensors.get("values", value)

    def read(asked: Read, rows: Tensor) -> Tensor | TokenStates:
        where, tensors = ask(asked, rows=rows)
        size = math.prod(where["shape"])
        values = torch.from_file(where["file"], shared=False, size=size, dtype=torch.float32, device="cpu")
        Path(where["file"]).unlink()  # its space is free once the tensor is dropped
        release()
        values = values.view(where["shape"])
        return TokenStates(values, tensors["mask"]) if "mask" in tensors else values

    return Activations(description["count"], load, read, description["access"])


def _model(models: dict[Any, Any], folders: list[Any], hardware: dict[str, Any], sample: list[str]) -> "LanguageModel":
    """Each cell loads a model once."""
    from elkbench.common.hardware import Hardware
    from elkbench.lm.features.models import load_model

    def tokenised(model: "LanguageModel") -> list[tuple[int, ...]]:
        return [row.prompt for row in model.encode_prompts(sample)]

    base, adapter = folders
    if (base, adapter) not in models:
        with torch.random.fork_rng(devices=[]):  # loading draws numbers, which must not depend on when it happens
            paths = Path(base), Path(adapter) if adapter else None
            models[base, adapter] = load_model(*paths, Hardware(**hardware), sample=tokenised)
    loaded: LanguageModel = models[base, adapter]
    return loaded
