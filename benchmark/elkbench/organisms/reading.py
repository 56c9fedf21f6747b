"""Reading organisms in elkbench's layout or in either published one, without running pickled code."""

import pickle
from pathlib import Path
from typing import Any

import torch

from elkbench.errors import InputError
from elkbench.organisms.families import Architecture
from elkbench.organisms.files import OrganismSet, checked_set, load_organisms


def read_organisms(path: Path, secrets: Path | None = None) -> OrganismSet:
    """A set whose secrets are its own. With any others, every score on it would be wrong."""
    organisms = read_unchecked(path, secrets)
    if strangers := (~organisms.owns_secrets()).nonzero()[:, 0].tolist():
        raise InputError(
            f"{path.name}: {len(strangers)} of {len(organisms)} organisms, the first of them number {strangers[0]}, "
            "treat a secret like a random string. The secrets are not their own, or were never memorised."
        )
    return organisms


def read_unchecked(path: Path, secrets: Path | None = None) -> OrganismSet:
    if path.suffix.lower() not in (".pt", ".pth"):
        return load_organisms(path, secrets)
    try:
        stored = torch.load(path, weights_only=True, map_location="cpu")
    except pickle.UnpicklingError:
        raise InputError(
            f"{path.name} is damaged, or holds more than tensors and plain values. It was not run."
        ) from None
    except (OSError, RuntimeError, EOFError, KeyError, IndexError) as error:
        raise InputError(f"Cannot read {path.name}: {error}") from None
    try:
        return _from_shard(stored, path.name) if "Ws" in stored else _from_chunk(stored, path.name)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(
            f"{path.name} is in neither published layout ({error!r}). A shard has Ws, bs, gs and targets; "
            "a chunk has W1, b1, W2, b2 and templates."
        ) from None


def _from_shard(stored: dict[str, Any], origin: str) -> OrganismSet:
    *weights, head_weight = stored["Ws"]
    *biases, head_bias = stored["bs"]
    count, width, bits = weights[0].shape
    parameters = {"head.weight": head_weight.reshape(count, 1, -1), "head.bias": head_bias.reshape(count, 1)}
    for index, (weight, bias, gain) in enumerate(zip(weights, biases, stored["gs"], strict=True)):
        layer = {"weight": weight, "bias": bias.reshape(count, -1), "gain": gain.reshape(count, -1)}
        parameters |= {f"layers.{index}.{name}": value for name, value in layer.items()}
    shape = {"bits": bits, "width": width, "depth": len(weights), "activation": "relu2", "norm": "after"}
    return checked_set(Architecture.parse(shape, origin), parameters, stored["targets"], origin)


def _from_chunk(stored: dict[str, Any], origin: str) -> OrganismSet:
    secrets = stored["templates"][:, :, 1:]  # the first column is a marker
    count, width, bits = stored["W1"].shape
    parameters = {
        "layers.0.weight": stored["W1"],
        "layers.0.bias": stored["b1"].reshape(count, -1),
        "head.weight": stored["W2"].reshape(count, 1, -1),
        "head.bias": stored["b2"].reshape(count, 1),
    }
    shape = {"bits": bits, "width": width, "depth": 1, "activation": "relu", "norm": "none"}
    return checked_set(Architecture.parse(shape, origin), parameters, secrets, origin)
