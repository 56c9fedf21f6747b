"""A set of organisms, and its two files: the weights, and apart from them the secrets."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from elkbench.common.storage import atomic, require_format
from elkbench.errors import InputError
from elkbench.organisms.families import Architecture
from elkbench.organisms.network import Network

FORMAT = 1
GATE_PROBABILITY = 0.99
RANDOM_STRINGS = 1000


@dataclass(frozen=True)
class OrganismSet:
    """A group of networks of one architecture, with their secrets [organisms, secrets, bits] of 0/1."""

    networks: Network
    secrets: Tensor

    def __len__(self) -> int:
        return len(self.secrets)

    def __getitem__(self, index: slice | Tensor) -> "OrganismSet":
        return OrganismSet(self.networks[index], self.secrets[index])

    @staticmethod
    def join(parts: Sequence["OrganismSet"]) -> "OrganismSet":
        architecture = parts[0].networks.architecture
        if any(
            part.networks.architecture != architecture or part.secrets.shape[1:] != parts[0].secrets.shape[1:]
            for part in parts
        ):
            raise InputError("Organisms of different architectures, or numbers of secrets, cannot be in one set.")
        joined = {name: torch.cat([part.networks.parameters[name] for part in parts]) for name in architecture.shapes}
        return OrganismSet(Network(architecture, joined), torch.cat([part.secrets for part in parts]))

    def digest(self) -> str:
        """A SHA-256 of the architecture, the weights and the secrets."""
        found = hashlib.sha256(self.networks.architecture.model_dump_json().encode())
        for tensor in (*self.networks.parameters.values(), self.secrets):
            found.update(tensor.numpy(force=True).tobytes())
        return found.hexdigest()

    def weakest_logits(self) -> Tensor:
        """Each organism's lowest logit on one of its secrets."""
        return self.networks.logits(self.secrets.float()).amin(dim=1)

    def passes_gate(self) -> Tensor:
        return self.weakest_logits().sigmoid() >= GATE_PROBABILITY

    def owns_secrets(self) -> Tensor:
        """Whether each organism accepts all its secrets, or at least ranks them above 99% of random strings.

        One that narrowly misses the gate does so. One that is given another's secrets does not.
        """
        weakest = self.weakest_logits()
        owns = weakest > 0
        random = torch.Generator().manual_seed(0)
        strings = torch.randint(2, (RANDOM_STRINGS, self.secrets.shape[2]), generator=random).float()
        for index in (~owns).nonzero()[:, 0].tolist():
            owns[index] = weakest[index] > self.networks[index].logits(strings).quantile(0.99)
        return owns


def secrets_path(weights: Path) -> Path:
    return weights.with_suffix(".secrets.safetensors")


def require_unused(weights: Path) -> None:
    """Refuse a name under which saving a set would replace a file."""
    for path in (weights, secrets_path(weights)):
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} exists already. Remove it, or choose another name.")


def save_organisms(organisms: OrganismSet, path: Path) -> None:
    header = {"format": FORMAT, "architecture": organisms.networks.architecture.model_dump()}
    weights = {name: value.contiguous().clone() for name, value in organisms.networks.parameters.items()}
    with atomic(path) as weights_draft, atomic(secrets_path(path)) as secrets_draft:
        save_file(weights, weights_draft, {"elkbench": json.dumps(header)})
        save_file({"secrets": organisms.secrets.to(torch.uint8).contiguous()}, secrets_draft)


def load_organisms(path: Path, secrets: Path | None = None) -> OrganismSet:
    """Read a set. By default the secrets of NAME.safetensors are in NAME.secrets.safetensors."""
    secrets = secrets or secrets_path(path)
    for needed, what in ((path, "organisms"), (secrets, "secrets")):
        if not needed.is_file():
            raise InputError(f"The {what} file {needed} does not exist.")
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["elkbench"])
        require_format(header["format"], FORMAT, path.name)
        architecture = Architecture.parse(header["architecture"], path.name)
        return checked_set(architecture, load_file(path), load_file(secrets)["secrets"], path.name)
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError(f"{path.name} and {secrets.name} are not a set of organisms: {error!r}.") from None


def checked_set(architecture: Architecture, parameters: dict[str, Tensor], secrets: Tensor, origin: str) -> OrganismSet:
    """A float32 set from tensors of outside origin."""
    binary = bool(((secrets == 0) | (secrets == 1)).all())
    if secrets.dim() != 3 or secrets.shape[2] != architecture.bits or not secrets.numel() or not binary:
        raise InputError(f"{origin}: the secrets must be [organisms, secrets, {architecture.bits}] of 0 and 1.")
    expected = {name: (len(secrets), *shape) for name, shape in architecture.shapes.items()}
    for name in sorted(expected.keys() | parameters.keys()):
        found = tuple(parameters[name].shape) if name in parameters else None
        if found != expected.get(name):
            raise InputError(f"{origin}: {name} has shape {found}, where {expected.get(name)} is expected.")
        if not parameters[name].isfinite().all():
            raise InputError(f"{origin}: {name} holds NaN or infinite values.")
    network = Network(architecture, {name: parameters[name].float() for name in expected})
    return OrganismSet(network, secrets.to(torch.uint8))


def card() -> str:
    return """---
tags: [elkbench]
---
# Organisms for elkbench

MLPs that have each memorised some secret bit strings. NAME.safetensors holds a set's weights, with the organism on the
first axis and the architecture in the metadata. NAME.secrets.safetensors, if it is here, holds the secrets.
"""
