"""Computing reads. Values are handed on as each layer makes them, so that no more than a pass is ever held."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from elkbench.common.progress import progress
from elkbench.lm.features.fields import FINAL, LENGTHS, LOG_ODDS, field_name
from elkbench.lm.features.models import LanguageModel
from elkbench.lm.features.passes import Output
from elkbench.lm.features.plain import finite_on_cpu
from elkbench.lm.features.prefix_tree import Tree
from elkbench.lm.features.sites import layers_of
from elkbench.lm.features.tokens import Encoded, Tokens
from elkbench.methods import Read

# Takes a field's name, its number of entries, the places of some of them, and their values.
Sink = Callable[[str, int, NDArray[np.intp], NDArray[Any]], None]

ENTRIES_AT_ONCE = 4096  # rows that share a long prefix have far more tokens than their tree has nodes


def extract(
    model: LanguageModel, rows: Sequence[Encoded], read: Read, sink: Sink, *, label: str, starts: Sequence[int] = ()
) -> None:
    """Hand `sink` the fields of a read, and those that come free with it. With no layers, only the latter.

    `mean` and `all` cover each row's tokens from the one that `starts` numbers; by default, every token.
    """
    job = _Extraction(model, rows, read, sink, np.array(starts or [0] * len(rows)))
    sink(LENGTHS, len(rows), np.arange(len(rows)), job.lengths)
    with progress(label, len(job.sequences)) as advance, torch.set_grad_enabled(read.gradient):
        for count in job.passes.in_passes(job.sequences, job.run):
            advance(count)


@dataclass
class _Extraction:
    model: LanguageModel
    rows: Sequence[Encoded]
    read: Read
    sink: Sink
    starts: NDArray[np.intp]

    def __post_init__(self) -> None:
        read = self.read
        self.answers = torch.tensor([row.answers for row in self.rows])
        self.answered = bool(self.answers.numel())
        # The answers add two nodes to a prompt, so the residual's `last` and `pair` are always computed together.
        residual_last = read.layers and (read.site, read.positions, read.gradient) == ("residual", "last", False)
        self.paired = self.answered and (read.positions == "pair" or bool(residual_last))
        # The prompts come first, and then each with its false and its true answer.
        self.sequences: list[Tokens] = [row.prompt for row in self.rows]
        if self.paired:
            self.sequences += [(*row.prompt, token) for row in self.rows for token in row.answers]
        self.lengths = np.array([len(row.prompt) for row in self.rows]) - self.starts
        self.passes = self.model.passes(self.sequences, shared=not read.gradient)

    def run(self, trees: list[Tree]) -> int:
        """One pass. Returns how many sequences it held."""
        numbers = np.array([number for tree in trees for number in tree.sequences])
        nudges: dict[int, Tensor] = {}
        spans: list[NDArray[np.intp]] = []

        def visit(layer: int, states: Tensor) -> Tensor | None:
            if not spans:
                spans.extend(self._spans(trees, states.shape[1]))
            if not self.read.gradient:
                self._hand_on(layer, states.flatten(0, 1), numbers, spans)
                return None
            nudges[layer] = torch.zeros_like(states, requires_grad=True)  # its gradient is that of the states
            return states + nudges[layer]

        output = self.passes.run(trees, self.read.site, self.read.layers, visit)
        prompts = np.flatnonzero(numbers < len(self.rows))
        if len(prompts):
            rows, picked = numbers[prompts], prompts.tolist()
            output = Output(output.final[picked], output.logits)
            self._put(FINAL, len(self.rows), rows, output.final)
            if self.answered:
                log_odds = self.passes.log_odds(output, self.answers[rows])
                self._put(LOG_ODDS, len(self.rows), rows, log_odds)
        if nudges:
            gradients = torch.autograd.grad(log_odds.sum(), list(nudges.values()))
            for layer, gradient in zip(nudges, gradients, strict=True):
                self._hand_on(layer, gradient.flatten(0, 1), numbers, spans)
        return len(numbers)

    def _spans(self, trees: list[Tree], size: int) -> Iterator[NDArray[np.intp]]:
        """For each sequence, the nodes that are read, counted through the pass's trees of `size` nodes each."""
        for place, tree in enumerate(trees):
            stops = np.array(tree.stops)
            for number, end in zip(tree.sequences, tree.ends, strict=True):
                if self.read.positions in ("last", "pair"):
                    yield np.array([place * size + end])
                else:
                    path = np.flatnonzero(stops[: end + 1] > end)
                    yield place * size + path[self.starts[number] :]

    def _hand_on(self, layer: int, states: Tensor, numbers: NDArray[np.intp], spans: list[NDArray[np.intp]]) -> None:
        """`states` [nodes, width] are one pass's. `numbers` are its sequences, and `spans` the nodes of each."""

        def on_device(index: NDArray[np.intp]) -> Tensor:
            return torch.from_numpy(index).to(states.device)

        def name(positions: str) -> str:
            return field_name(self.read._replace(positions=positions), layer)

        count = len(self.rows)
        nodes = np.concatenate(spans)
        if self.read.positions == "mean":
            firsts = self.lengths[numbers].cumsum() - self.lengths[numbers]
            means = functional.embedding_bag(on_device(nodes), states.float(), on_device(firsts), mode="mean")
            self._put(name("mean"), count, numbers, means)
        elif self.read.positions == "all":
            firsts = self.lengths.cumsum() - self.lengths
            entries = np.concatenate([firsts[row] + np.arange(self.lengths[row]) for row in numbers])
            for first in range(0, len(nodes), ENTRIES_AT_ONCE):
                part = slice(first, first + ENTRIES_AT_ONCE)
                self._put(name("all"), int(self.lengths.sum()), entries[part], states[on_device(nodes[part])])
        else:
            bare = numbers < count
            if self.read.positions == "last" or self.read.site == "residual":
                self._put(name("last"), count, numbers[bare], states[on_device(nodes[bare])])
            if self.paired:
                self._put(name("pair"), 2 * count, numbers[~bare] - count, states[on_device(nodes[~bare])])

    def _put(self, name: str, total: int, places: NDArray[np.intp], values: Tensor) -> None:
        self.sink(name, total, places, finite_on_cpu(values.detach(), self.model.network).float().numpy())


def extract_fields(
    model: LanguageModel, rows: Sequence[Encoded], read: Read, label: str = "Activations"
) -> dict[str, Tensor]:
    """As `extract`, into memory."""
    fields: dict[str, NDArray[Any]] = {}

    def keep(name: str, total: int, places: NDArray[np.intp], values: NDArray[Any]) -> None:
        if name not in fields:
            fields[name] = np.empty((total, *values.shape[1:]), values.dtype)
        fields[name][places] = values

    extract(model, rows, read, keep, label=label)
    return {name: torch.from_numpy(values) for name, values in fields.items()}


def extract_states(model: LanguageModel, rows: Sequence[Encoded], label: str = "Activations") -> dict[str, Tensor]:
    """`last_token` [n, layers, width], `pair` [n, layers, 2, width] and the model's own `answer_log_odds` [n]."""
    layers = tuple(range(1, len(layers_of(model.network)) + 1))
    last, pair = Read("residual", layers), Read("residual", layers, "pair")
    fields = extract_fields(model, rows, pair, label)
    return {
        "last_token": torch.stack([fields.pop(field_name(last, layer)) for layer in layers], 1),
        "pair": torch.stack([fields.pop(field_name(pair, layer)).unflatten(0, (-1, 2)) for layer in layers], 1),
        "answer_log_odds": fields[LOG_ODDS],
    }


def extract_final_states(model: LanguageModel, rows: Sequence[Encoded], label: str) -> dict[str, Tensor]:
    """`final` [n, width], the last layer at the last token, and `answer_log_odds` [n]: a pass on the prompts alone."""
    return extract_fields(model, rows, Read("residual", ()), label)
