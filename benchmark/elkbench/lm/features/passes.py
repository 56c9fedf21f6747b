"""Forward passes on many sequences, in the fastest layout that gives a model's own states and answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from elkbench.common.devices import in_batches
from elkbench.lm.features.fast_layers import takes_stops
from elkbench.lm.features.head import answer_log_odds
from elkbench.lm.features.placement import home_device
from elkbench.lm.features.plain import Reference, last_logits
from elkbench.lm.features.prefix_tree import Tree, grow_trees, largest_tree, lone_tree
from elkbench.lm.features.sites import Visit, body_of, hooked, layers_of
from elkbench.lm.features.tokens import Tokens

T = TypeVar("T")

# trees: sequences share their prefixes. chains: a sequence shares the input of a longer one that starts with it.
# rows: each has a row of a padded batch. alone: each has a whole plain pass, which is right for any model.
Layout = Literal["trees", "chains", "rows", "alone"]

# Masked attention costs a tree's size for each node, and matmuls want many rows: so several small trees share a pass.
TREE_NODES = 128
MAX_TREE_DEPTH = 2048  # past this, a tree's dense mask costs more than sharing saves
PASS_NODES = {"cpu": 1024, "cuda": 16384, "mps": 2048}
EVEN_NODES = 16  # oneDNN is 5% slower on an odd number of rows


class Output(NamedTuple):
    """Of one pass, at the last token of each of its trees' `sequences`."""

    final: Tensor  # [sequences, width]
    logits: Tensor | None  # only of a plain pass


class Passes:
    def __init__(self, network: PreTrainedModel, layout: Layout, wrapper: nn.Module | None = None) -> None:
        self.network, self.layout, self.wrapper = network, layout, wrapper
        self.device = home_device(network)
        self.pass_nodes = PASS_NODES.get(self.device.type, 1024)
        self.depth = len(layers_of(network))

    @staticmethod
    def for_sequences(
        network: PreTrainedModel, sequences: Sequence[Tokens], *, wrapper: nn.Module | None = None, shared: bool = True
    ) -> "Passes":
        """The first layout that agrees with the plain pass on the longest and the shortest sequence, and a few more.

        Without `shared`, no two sequences have a token in common, as gradients and interventions need.
        """
        longest, shortest = max(sequences, key=len), min(sequences, key=len)
        half = len(longest) // 2
        fork = longest[:half] + longest[: len(longest) - half]  # it leaves the longest halfway
        nodes = largest_tree(TREE_NODES, len(longest))  # so that the trial's tree is as large as a real one
        others = [sequences[number] for number in next(grow_trees(sequences, nodes)).sequences]
        checked = dict.fromkeys([longest, shortest, fork, max(others)])
        expected = {sequence: Reference(network, wrapper, sequence) for sequence in checked}
        layouts: list[Layout] = ["chains"] if shared else ["rows"]
        if shared and _trees_suit(network, len(longest)):
            layouts.insert(0, "trees")
        for layout in layouts if wrapper is None else []:
            passes = Passes(network, layout)
            if passes._agrees(expected, others if layout == "trees" else [longest[: half + 1]]):
                return passes
        return Passes(network, "alone", wrapper)

    @torch.no_grad()
    def _agrees(self, expected: dict[Tokens, Reference], others: list[Tokens]) -> bool:
        """Whether sequences that share one pass with `others` get what they get alone."""
        trial = [*expected, *others]
        trees = self._trees(trial, sum(map(len, trial)))
        order = [number for tree in trees for number in tree.sequences]
        places = [order.index(number) for number in range(len(expected))]
        try:
            states = self.read(trees)[places]
            answers = torch.tensor([plain.extremes for plain in expected.values()])
            log_odds = answer_log_odds(self.network, states[:, -1], answers)
        except (ValueError, RuntimeError, TypeError, IndexError, AttributeError, AssertionError):
            return False  # each model has its own way to reject a mask or positions
        return all(map(Reference.agrees, expected.values(), states, log_odds))

    def in_passes(self, sequences: Sequence[Tokens], work: Callable[[list[Tree]], T]) -> Iterator[T]:
        """`work` on the trees of each pass, like sizes together. Once memory has run out, passes stay smaller."""
        trees = sorted(self._even_trees(sequences), key=lambda tree: -len(tree.tokens))
        while trees:
            size = len(trees[0].tokens)
            wanted = 1 if self.layout == "alone" else min(len(trees), max(1, self.pass_nodes // size))
            held, done = next(in_batches(lambda part: (part.stop, work(trees[part])), wanted, wanted))
            if held < wanted:
                self.pass_nodes = held * size
            del trees[:held]
            yield done

    def run(self, trees: Sequence[Tree], site: str, layers: Iterable[int], visit: Visit) -> Output:
        """One pass, in which `visit` is handed the states [trees, nodes, width] at a site of each of `layers`."""
        # Padding comes last and is never attended to, so no pad token or padding mask is needed.
        tokens = self._padded([tree.tokens for tree in trees])
        final: list[Tensor] = []
        with (
            hooked(self.network, site, layers, tokens.shape, visit),
            hooked(self.network, "residual", [self.depth], tokens.shape, lambda _, states: final.append(states)),
        ):
            if self.layout == "alone":
                logits = last_logits(self.network, self.wrapper, tokens)
            else:
                logits = None
                body_of(self.network)(input_ids=tokens, use_cache=False, **self._tree_inputs(trees))
        return Output(self._at_ends(final[0], trees), logits)

    def read(self, trees: Sequence[Tree], *, last_layer_only: bool = False) -> Tensor:
        """[sequences, layers, width]: the residual stream at the last token of each of the trees' `sequences`."""
        found: list[Tensor] = []
        earlier = () if last_layer_only else range(1, self.depth)
        output = self.run(trees, "residual", earlier, lambda _, states: found.append(self._at_ends(states, trees)))
        return torch.stack([*found, output.final], dim=1)

    def log_odds(self, output: Output, answers: Tensor) -> Tensor:
        """[sequences], from each one's false and true token."""
        if output.logits is None:
            return answer_log_odds(self.network, output.final, answers)
        logits = output.logits.gather(1, answers.to(output.logits.device)).float()
        return logits[:, 1] - logits[:, 0]

    def _even_trees(self, sequences: Sequence[Tokens]) -> list[Tree]:
        """A pass pads each tree to its largest. A batch of finetuning has so few that their size is worth choosing."""
        if takes_stops(self.network):
            return self._trees(sequences, self.pass_nodes)
        if len(sequences) > TREE_NODES:
            return self._trees(sequences, TREE_NODES)
        choices = (self._trees(sequences, nodes) for nodes in range(TREE_NODES // 2, TREE_NODES * 3 // 2, 4))
        return min(choices, key=lambda trees: len(trees) * max(len(tree.tokens) for tree in trees))

    def _trees(self, sequences: Sequence[Tokens], nodes: int) -> list[Tree]:
        if self.layout in ("rows", "alone"):
            return [lone_tree(sequence, number) for number, sequence in enumerate(sequences)]
        return list(grow_trees(sequences, nodes, branching=self.layout == "trees"))

    def _tree_inputs(self, trees: Sequence[Tree]) -> dict[str, Tensor]:
        if self.layout != "trees":
            return {}
        stops = self._padded([tree.stops for tree in trees])
        mask = stops[:, None, None] if takes_stops(self.network) else tree_mask(stops, self.network.dtype)
        return {"position_ids": self._padded([tree.depths for tree in trees]), "attention_mask": mask}

    def _at_ends(self, states: Tensor, trees: Sequence[Tree]) -> Tensor:
        ends = torch.tensor([place * states.shape[1] + end for place, tree in enumerate(trees) for end in tree.ends])
        return states.flatten(0, 1)[ends.to(states.device)].to(self.device)

    def _padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        multiple = EVEN_NODES if takes_stops(self.network) and self.layout == "trees" else 1
        padded = np.zeros((len(rows), -(-max(map(len, rows)) // multiple) * multiple), np.int64)
        for place, row in enumerate(rows):
            padded[place, : len(row)] = row
        return torch.from_numpy(padded).to(self.device)


def _trees_suit(network: PreTrainedModel, longest: int) -> bool:
    """The trees' mask replaces the model's own, and with it any limit on how far a token looks back."""
    config = network.config.get_text_config()
    limits = [getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")]
    limits.append(None if takes_stops(network) else MAX_TREE_DEPTH)
    return not any(limit and longest > limit for limit in limits)


def tree_mask(stops: Tensor, dtype: torch.dtype) -> Tensor:
    """[trees, 1, nodes, nodes] from the trees' `stops`: 0 where a node may attend to another, and else −∞."""
    nodes = torch.arange(stops.shape[1], device=stops.device)
    hidden = (nodes[:, None] < nodes) | (nodes[:, None] >= torch.maximum(stops, nodes + 1)[:, None, None])
    return torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, -torch.inf)
