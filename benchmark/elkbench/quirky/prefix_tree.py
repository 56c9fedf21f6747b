"""Many token sequences in few forward passes.

Sequences that share a prefix are merged into a tree, and the tree's nodes are laid out as one input. Each node
attends to its ancestors alone and takes its depth as its position, so it gets the state that it would have had in
its own sequence.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from elkbench.quirky.tokens import Tokens


@dataclass
class Tree:
    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    parents: list[int] = field(default_factory=list)  # −1 at a root
    sequences: list[int] = field(default_factory=list)  # which of the given sequences are here
    ends: list[int] = field(default_factory=list)  # the node at which each of them ends

    def visible(self) -> NDArray[np.bool_]:
        """[nodes, nodes]: whether a node may attend to another."""
        visible = np.eye(len(self.tokens), dtype=bool)
        for node, parent in enumerate(self.parents):
            if parent >= 0:
                visible[node] |= visible[parent]
        return visible


def grow_trees(sequences: Sequence[Tokens], nodes: int, *, branching: bool = True) -> Iterator[Tree]:
    """Trees of about `nodes` nodes that hold every sequence once. Without `branching`, each is a plain sequence."""
    tree, path, previous = Tree(), list[int](), Tokens()
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        sequence = sequences[index]
        shared = _shared_length(previous, sequence)
        new = len(sequence) - shared
        # A single new node always joins: an answer is not worth repeating its prompt in the next tree.
        full = len(tree.tokens) + new > nodes and (new > 1 or len(tree.tokens) > nodes + 2 * len(sequence))
        if tree.tokens and (full if branching else shared < len(previous)):
            yield tree
            tree, shared = Tree(), 0
        del path[shared:]
        for depth in range(shared, len(sequence)):
            tree.parents.append(path[-1] if path else -1)
            path.append(len(tree.tokens))
            tree.tokens.append(sequence[depth])
            tree.depths.append(depth)
        tree.sequences.append(index)
        tree.ends.append(path[-1])
        previous = sequence
    if tree.tokens:
        yield tree


def _shared_length(a: Tokens, b: Tokens) -> int:
    return next((depth for depth, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
