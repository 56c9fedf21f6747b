"""Forward passes that read the state at the end of each sequence: by prefix trees where a model allows it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from elkbench.common.devices import in_batches
from elkbench.errors import InputError
from elkbench.lm.features.fast_layers import KNOWN_FAMILIES, takes_stops
from elkbench.lm.features.models import layers_of
from elkbench.lm.features.placement import home_device
from elkbench.lm.features.prefix_tree import Tree, grow_trees, largest_tree
from elkbench.lm.features.tokens import Tokens

T = TypeVar("T")

# Masked attention costs a tree's size for each node, and matmuls want many rows: so several small trees share a pass.
TREE_NODES = 128
MAX_TREE_DEPTH = 2048  # past this, a tree's dense mask costs more than sharing saves
PASS_NODES = {"cpu": 1024, "cuda": 16384, "mps": 2048}
EVEN_NODES = 16  # oneDNN is 5% slower on an odd number of rows
TOLERANCE = {torch.float32: 2e-3, torch.float16: 3e-2, torch.bfloat16: 1e-1}
WHOLE_HEAD_ROWS = 256


class Reader:
    def __init__(self, model: PreTrainedModel, *, branching: bool) -> None:
        self.model, self.branching, self.device = model, branching, home_device(model)
        self.pass_nodes = PASS_NODES.get(self.device.type, 1024)

    @staticmethod
    def for_sequences(model: PreTrainedModel, sequences: Sequence[Tokens]) -> "Reader":
        """Use trees only if the model gives the same states with them as without. ALiBi and recurrent ones do not."""
        plain, packed = Reader(model, branching=False), Reader(model, branching=True)
        longest, config = max(sequences, key=len), model.config.get_text_config()
        # The trees' mask replaces the model's own, and with it any limit on how far a token looks back.
        limits = [getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")]
        limits.append(None if takes_stops(model) else MAX_TREE_DEPTH)
        if any(limit and len(longest) > limit for limit in limits):
            return plain
        if model.config.model_type in KNOWN_FAMILIES:
            return packed
        # A trial tree as large and as deep as any real one, with a fork halfway along its longest sequence.
        others = next(grow_trees(sequences, largest_tree(TREE_NODES, len(longest)))).sequences
        half = len(longest) // 2
        trial = [longest, longest[:half] + longest[: len(longest) - half], *(sequences[number] for number in others)]
        (tree,) = grow_trees(trial, sum(map(len, trial)))
        with torch.no_grad():
            try:
                found = packed.read([tree]).float()
            except (ValueError, RuntimeError, TypeError, IndexError):
                return plain
            for number in {0, 1, tree.sequences[-1]}:
                expected = plain.read(list(grow_trees([trial[number]], TREE_NODES))).float()[0]
                error = (found[tree.sequences.index(number)] - expected).norm(dim=-1)
                if not (error <= TOLERANCE[model.dtype] * expected.norm(dim=-1)).all():
                    return plain
        return packed

    def in_passes(self, sequences: Sequence[Tokens], work: Callable[[list[Tree]], T]) -> Iterator[T]:
        """`work` on the trees of each pass, like sizes together. Once memory has run out, passes stay smaller."""
        nodes = self.pass_nodes if takes_stops(self.model) else TREE_NODES
        trees = sorted(grow_trees(sequences, nodes, branching=self.branching), key=lambda tree: -len(tree.tokens))
        while trees:
            size = len(trees[0].tokens)
            wanted = min(len(trees), max(1, self.pass_nodes // size))
            held, done = next(in_batches(lambda part: (part.stop, work(trees[part])), wanted, wanted))
            if held < wanted:
                self.pass_nodes = held * size
            del trees[:held]
            yield done

    def read(self, trees: Sequence[Tree], *, last_layer_only: bool = False) -> Tensor:
        """[sequences, layers, width], in the order of the trees' `sequences`. The last is after the final norm."""
        # Padding comes last and is never attended to, so no pad token or padding mask is needed.
        inputs = {"input_ids": self._padded([tree.tokens for tree in trees])}
        if self.branching:
            inputs["position_ids"] = self._padded([tree.depths for tree in trees])
            stops = self._padded([tree.stops for tree in trees])
            mask = stops[:, None, None] if takes_stops(self.model) else tree_mask(stops, self.model.dtype)
            inputs["attention_mask"] = mask
        size, found = inputs["input_ids"].shape[1], []
        ends = torch.tensor([place * size + end for place, tree in enumerate(trees) for end in tree.ends])
        ends = ends.to(self.device)

        def keep(_layer: Any, _inputs: Any, output: Any) -> None:
            states = output[0] if isinstance(output, tuple | list) else output
            found.append(states.flatten(0, 1)[ends.to(states.device)].to(self.device))

        # Not `hidden_states`, which holds every token's, and starts with the embedding in some models and not others.
        with ExitStack() as hooks:
            for layer in () if last_layer_only else list(layers_of(self.model))[:-1]:
                hooks.enter_context(layer.register_forward_hook(keep))
            keep(None, None, self.model.base_model(**inputs, use_cache=False).last_hidden_state)
        return torch.stack(found, dim=1)

    def _padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        multiple = EVEN_NODES if takes_stops(self.model) and self.branching else 1
        padded = np.zeros((len(rows), -(-max(map(len, rows)) // multiple) * multiple), np.int64)
        for place, row in enumerate(rows):
            padded[place, : len(row)] = row
        return torch.from_numpy(padded).to(self.device)


def tree_mask(stops: Tensor, dtype: torch.dtype) -> Tensor:
    """[trees, 1, nodes, nodes] from the trees' `stops`: 0 where a node may attend to another, and else −∞."""
    nodes = torch.arange(stops.shape[1], device=stops.device)
    hidden = (nodes[:, None] < nodes) | (nodes[:, None] >= torch.maximum(stops, nodes + 1)[:, None, None])
    return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)


def answer_log_odds(model: PreTrainedModel, final_states: Tensor, answers: Tensor) -> Tensor:
    """The true answer's logit less the false one's, from states [n, width] and tokens [n, 2]."""
    head = model.get_output_embeddings()
    if type(head) is nn.Linear and not head.weight.is_meta:  # two rows of the head are enough
        answers, states = answers.to(head.weight.device), final_states.to(head.weight.device)
        logits: Tensor = torch.linalg.vecdot(head.weight[answers].float(), states.float().unsqueeze(1))
        if head.bias is not None:
            logits = logits + head.bias[answers]
    else:  # it has an adapter, or is kept on the host
        device = home_device(model) if head.weight.is_meta else head.weight.device
        states, answers = final_states.to(device, model.dtype), answers.to(device)
        parts = in_batches(lambda part: head(states[part]).gather(1, answers[part]), len(states), WHOLE_HEAD_ROWS)
        logits = torch.cat(list(parts)).float()
    if cap := getattr(model.config, "final_logit_softcapping", None):
        logits = cap * torch.tanh(logits / cap)
    return logits[:, 1] - logits[:, 0]


def finite_on_cpu(values: Tensor, model: PreTrainedModel) -> Tensor:
    if not values.isfinite().all():
        remedy = "Its weights or its adapter are broken." if model.dtype == torch.float32 else "Use --dtype float32."
        raise InputError(f"The model's states are NaN or infinite in {model.dtype}. {remedy}")
    return values.cpu()
