"""Inside the worker: building a method's inputs, which fetch their data from an `InputProvider` in the parent."""

import pkgutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from elkbench.runner.channel import Channel


class InputClient:
    """The worker's end of one `InputProvider`. The function that the provider names as its `builder` is handed one."""

    def __init__(self, inputs: "CellInputs", description: dict[str, Any]) -> None:
        self._inputs = inputs
        self.description = description  # what the provider's `describe` returned
        self.shared = inputs.shared  # for what the inputs of one cell share, such as a loaded model

    def ask(self, request: Any, **arrays: Tensor) -> tuple[Any, dict[str, Tensor]]:
        """What the provider's `serve` answers to a JSON value with arrays. Another provider comes back built."""
        message = {"type": "request", "input": self.description["number"], "request": request}
        reply, found = self._inputs.channel.exchange(message, {name: value.numpy() for name, value in arrays.items()})
        value = self._inputs.build(reply["input"]) if "input" in reply else reply["value"]
        return value, {name: torch.from_numpy(array) for name, array in found.items()}

    def measure(self, measuring: AbstractContextManager[dict[str, Any]]) -> None:
        """Enter a context until the call ends. What its dict then holds goes to the parent, as `Returned.usage`."""
        self._inputs.measures.append(self._inputs.call.enter_context(measuring))


class CellInputs:
    """The inputs of one cell."""

    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.shared: dict[Any, Any] = {}
        self.call = ExitStack()
        self.measures: list[dict[str, Any]] = []

    @contextmanager
    def during_call(self, usage: dict[str, Any]) -> Iterator[None]:
        with self.call:
            yield
        while self.measures:
            usage |= self.measures.pop()

    def build(self, description: Any) -> Any:
        """The input that a provider describes. A plain number stays as it is."""
        if not isinstance(description, dict):
            return description
        return pkgutil.resolve_name(description["builder"])(InputClient(self, description))
