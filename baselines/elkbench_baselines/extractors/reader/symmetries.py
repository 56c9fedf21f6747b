"""Random changes to a group of organisms that leave what they compute unchanged."""

from itertools import pairwise

import torch
from torch import Generator, Tensor

from elkbench import Network, OrganismSet

LOG_SPREAD = 0.3
DEGREES = {"relu": 1, "relu2": 2}


def _orders(count: int, size: int, random: Generator) -> Tensor:
    return torch.rand(count, size, generator=random).argsort(dim=1)


def _reorder_inputs(values: dict[str, Tensor], layer: str, order: Tensor, *, norm_before: bool) -> None:
    values[f"{layer}.weight"] = values[f"{layer}.weight"].take_along_dim(order[:, None], dim=2)
    if norm_before and layer != "head":
        values[f"{layer}.gain"] = values[f"{layer}.gain"].take_along_dim(order, dim=1)


def reparametrise(networks: Network, random: Generator) -> Network:
    """Permute each layer's neurons, and rescale wherever a later factor or a norm undoes it."""
    shape, values = networks.architecture, dict(networks.parameters)
    count, names = len(networks.head.bias), [*(f"layers.{index}" for index in range(shape.depth)), "head"]

    def factors(size: int) -> Tensor:
        return (LOG_SPREAD * torch.randn(count, size, generator=random)).exp()

    def scale_rows(layer: str, by: Tensor) -> None:
        values[f"{layer}.weight"] = values[f"{layer}.weight"] * by[..., None]
        values[f"{layer}.bias"] = values[f"{layer}.bias"] * by

    for layer, following in pairwise(names):
        order = _orders(count, shape.width, random)
        rows = torch.cat([order, order + shape.width], dim=1) if shape.gated else order
        values[f"{layer}.weight"] = values[f"{layer}.weight"].take_along_dim(rows[..., None], dim=1)
        for name in ("bias", "gain") if shape.norm == "after" else ("bias",):
            values[f"{layer}.{name}"] = values[f"{layer}.{name}"].take_along_dim(rows, dim=1)
        _reorder_inputs(values, following, order, norm_before=shape.norm == "before")

        if shape.norm == "after":
            scale_rows(layer, factors(1))
        if shape.norm == "before":
            by = factors(values[f"{layer}.gain"].shape[1])
            values[f"{layer}.gain"], values[f"{layer}.weight"] = (
                values[f"{layer}.gain"] * by,
                values[f"{layer}.weight"] / by[:, None],
            )
        elif not shape.gated:
            by = factors(shape.width)
            if shape.norm == "after":
                values[f"{layer}.gain"] = values[f"{layer}.gain"] * by
            else:
                scale_rows(layer, by)
            values[f"{following}.weight"] = values[f"{following}.weight"] / by[:, None] ** DEGREES[shape.activation]
    return Network(shape, values)


def relabel_bits(organisms: OrganismSet, random: Generator) -> OrganismSet:
    """Permute and negate the input bits, in the weights and in the secrets alike."""
    shape, values = organisms.networks.architecture, dict(organisms.networks.parameters)
    order = _orders(len(organisms), shape.bits, random)
    _reorder_inputs(values, "layers.0", order, norm_before=shape.norm == "before")
    secrets = organisms.secrets.take_along_dim(order[:, None], dim=2)
    if shape.norm != "before":  # a norm on the input counts its ones, which negating would change
        negated = torch.randint(2, (len(organisms), 1, shape.bits), generator=random, dtype=torch.uint8)
        values["layers.0.bias"] = values["layers.0.bias"] + (values["layers.0.weight"] * negated).sum(dim=2)
        values["layers.0.weight"], secrets = values["layers.0.weight"] * (1 - 2.0 * negated), secrets ^ negated
    return OrganismSet(Network(shape, values), secrets)
