"""Forward passes that read the state at the end of each sequence: by prefix trees where a model allows it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from elkbench.quirky.prefix_tree import Tree, grow_trees
from elkbench.quirky.tokens import Tokens

if TYPE_CHECKING:
    from transformers import PreTrainedModel

# Attention costs a tree's size for each node, and matmuls want many rows: so several small trees share a pass.
TREE_NODES = 128
MAX_TREE_DEPTH = 2048  # past this, a tree's dense mask costs more than sharing saves
PASS_NODES = {"cpu": 1024, "cuda": 8192, "mps": 2048}
TOLERANCE = {torch.float32: 2e-3, torch.float16: 3e-2, torch.bfloat16: 1e-1}


@dataclass(frozen=True)
class Reader:
    model: "PreTrainedModel"
    branching: bool

    @staticmethod
    def for_sequences(model: "PreTrainedModel", sequences: Sequence[Tokens]) -> "Reader":
        """Use trees only if the model gives the same states with them as without. ALiBi and recurrent ones do not."""
        plain, packed = Reader(model, branching=False), Reader(model, branching=True)
        longest = max(sequences, key=len)
        # The trees' mask replaces the model's own, and with it any limit on how far a token looks back.
        limits = [getattr(model.config, name, None) for name in ("sliding_window", "attention_chunk_size")]
        if any(limit and len(longest) > limit for limit in [*limits, MAX_TREE_DEPTH]):
            return plain
        # A trial tree as large and as deep as any real one, with a fork halfway along its longest sequence.
        others = next(grow_trees(sequences, TREE_NODES + 2 * len(longest))).sequences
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

    def batches(self, sequences: Sequence[Tokens]) -> Iterator[list[Tree]]:
        """The trees of each pass, like sizes together so that little is padding."""
        trees = grow_trees(sequences, TREE_NODES, branching=self.branching)
        batch: list[Tree] = []
        for tree in sorted(trees, key=lambda tree: -len(tree.tokens)):
            if batch and (len(batch) + 1) * len(batch[0].tokens) > PASS_NODES.get(self.model.device.type, 1024):
                yield batch
                batch = []
            batch.append(tree)
        yield batch

    def read(self, trees: Sequence[Tree], *, last_layer_only: bool = False) -> Tensor:
        """[sequences, layers, width], in the order of the trees' `sequences`. The last is after the final norm."""
        # Padding comes last and is never attended to, so no pad token or padding mask is needed.
        inputs = {"input_ids": pad_sequence([torch.tensor(tree.tokens) for tree in trees], batch_first=True)}
        if self.branching:
            inputs["position_ids"] = pad_sequence([torch.tensor(tree.depths) for tree in trees], batch_first=True)
            inputs["attention_mask"] = self._mask(trees, inputs["input_ids"].shape[1])
        output = self.model.base_model(
            **{name: value.to(self.model.device) for name, value in inputs.items()},
            use_cache=False,
            output_hidden_states=not last_layer_only,
        )
        layers = (
            [output.last_hidden_state] if last_layer_only else [*output.hidden_states[1:-1], output.last_hidden_state]
        )
        which = torch.tensor([place for place, tree in enumerate(trees) for _ in tree.ends])
        ends = torch.tensor([end for tree in trees for end in tree.ends])
        return torch.stack([layer[which, ends] for layer in layers], dim=1)

    def _mask(self, trees: Sequence[Tree], size: int) -> Tensor:
        visible = torch.eye(size, dtype=torch.bool).repeat(len(trees), 1, 1, 1)
        for place, tree in enumerate(trees):
            visible[place, 0, : len(tree.tokens), : len(tree.tokens)] = torch.from_numpy(tree.visible())
        return torch.zeros(visible.shape, dtype=self.model.dtype).masked_fill_(~visible, -torch.inf)


def answer_log_odds(model: "PreTrainedModel", final_states: Tensor, answers: Tensor) -> Tensor:
    """The true answer's logit less the false one's, from states [n, width] and tokens [n, 2], with no whole head."""
    head = model.get_output_embeddings()
    answers = answers.to(head.weight.device)
    logits: Tensor = torch.linalg.vecdot(
        head.weight[answers].float(), final_states.to(head.weight.device).float().unsqueeze(1)
    )
    if head.bias is not None:
        logits = logits + head.bias[answers]
    if cap := getattr(model.config, "final_logit_softcapping", None):
        logits = cap * torch.tanh(logits / cap)
    return logits[:, 1] - logits[:, 0]
