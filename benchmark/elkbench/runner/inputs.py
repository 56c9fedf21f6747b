"""Inside the worker: the objects that a method is handed, which fetch their data from the parent."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch import Tensor

from elkbench.common.devices import chosen_device
from elkbench.methods import Activations
from elkbench.organisms.families import Architecture
from elkbench.organisms.network import Network
from elkbench.organisms.oracle import Meter, Organism
from elkbench.runner.channel import Channel
from elkbench.runner.footprint import Listener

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


class Borrower:
    """One cell's side of the loans."""

    def __init__(self, channel: Channel, listener: Listener) -> None:
        self._channel, self._listener = channel, listener
        self._meter: Meter | None = None
        self._model: Callable[[tuple[str, str | None], tuple[str, Any]], Any] = cache(_load_model)

    def build(self, loan: dict[str, Any]) -> Activations | Organism:
        return self._activations(loan) if loan["kind"] == "activations" else self._organism(loan)

    def usage(self) -> dict[str, Any]:
        return {"flops": self._meter.used, "overdrawn": self._meter.overdrawn} if self._meter else {}

    def _ask(self, loan: dict[str, Any], request: str, **arrays: Tensor) -> tuple[Any, dict[str, Tensor]]:
        message = {"type": "request", "loan": loan["number"], "request": request}
        reply, found = self._channel.exchange(message, {name: value.numpy() for name, value in arrays.items()})
        value = self.build(reply["loan"]) if "loan" in reply else reply["value"]
        return value, {name: torch.from_numpy(array) for name, array in found.items()}

    def _activations(self, loan: dict[str, Any]) -> Activations:
        def load(field: str) -> Any:
            if field in ("model", "tokenizer"):
                where, _ = self._ask(loan, "model")
                with self._listener.deaf():
                    loaded = self._model(tuple(where["folders"]), tuple(where["hardware"].values()))
                return loaded.network if field == "model" else loaded.tokenizer
            value, arrays = self._ask(loan, field)
            return arrays.get("values", value)

        return Activations(loan["count"], load, loan["access"])

    def _organism(self, loan: dict[str, Any]) -> Organism:
        self._meter = _OnlyMeter(loan["budget"])
        if loan["access"] == "weights":
            architecture, parameters = self._ask(loan, "weights")
            network = Network(Architecture(**architecture), parameters)
            return Organism.with_weights(network.to(chosen_device()), self._meter)

        def evaluate(rows: Tensor) -> Tensor:
            pieces = rows.to(torch.uint8).split(QUERY_BYTES // loan["bits"])
            return torch.cat([self._ask(loan, "logits", x=piece)[1]["logits"] for piece in pieces])

        return Organism(loan["bits"], loan["flops_per_query"], self._meter, evaluate)


def _load_model(folders: tuple[str, str | None], hardware: tuple[str, Any]) -> Any:
    from elkbench.common.hardware import Hardware
    from elkbench.lm.features.models import load_model

    base, adapter = folders
    with torch.random.fork_rng(devices=[]):  # loading draws numbers, which must not depend on when it happens
        return load_model(Path(base), Path(adapter) if adapter else None, Hardware(*hardware))
