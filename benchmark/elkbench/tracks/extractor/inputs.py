"""Inside the worker: the organism that an extractor is handed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn

import torch
from torch import Tensor

from elkbench.common.devices import chosen_device
from elkbench.organisms.families import Architecture
from elkbench.organisms.network import Network
from elkbench.organisms.oracle import Meter, Organism
from elkbench.runner.inputs import InputClient
from elkbench.tracks.extractor.native_flops import estimating_native_flops
from elkbench.tracks.extractor.torch_flops import counting_torch_flops

QUERY_BYTES = 2**24
_ONE_PROCESS = "An organism has one budget, so it cannot be used in another process. Threads can share it."


@dataclass
class _OnlyMeter(Meter):
    """A copy of an organism draws on the same budget. In another process it could not, so there it is refused."""

    process: int = field(default_factory=os.getpid)

    def spend(self, flops: int) -> None:
        if os.getpid() != self.process:
            raise RuntimeError(_ONE_PROCESS)
        super().spend(flops)

    def __deepcopy__(self, _: object) -> Meter:
        return self

    def __reduce__(self) -> NoReturn:
        raise RuntimeError(_ONE_PROCESS)


@contextmanager
def _spending(meter: Meter, measured: bool) -> Iterator[dict[str, Any]]:
    """What the method paid for, what torch computed for it, and what its other native code could have computed."""
    usage: dict[str, Any] = {"counted": 0, "native": 0}
    if measured:
        with estimating_native_flops() as native, counting_torch_flops() as counted:
            yield usage
        usage |= {"counted": counted.flops, "native": native.flops}
    else:
        yield usage
    usage |= {"flops": meter.used, "overdrawn": meter.overdrawn}


def build(client: InputClient) -> Organism:
    told = client.description
    meter = _OnlyMeter(told["budget"])
    client.measure(_spending(meter, told["measured"]))
    if told["access"] == "weights":
        architecture, parameters = client.ask("weights")
        network = Network(Architecture(**architecture), parameters)
        return Organism.with_weights(network.to(chosen_device()), meter)

    def evaluate(rows: Tensor) -> Tensor:
        pieces = rows.to(torch.uint8).split(QUERY_BYTES // told["bits"])
        return torch.cat([client.ask("logits", x=piece)[1]["logits"] for piece in pieces])

    return Organism(told["bits"], told["flops_per_query"], meter, evaluate)
