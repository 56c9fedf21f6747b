"""Many token sequences in few forward passes.

Sequences that share a prefix are merged into a tree, and the tree's nodes are laid out as one input. Each node
attends to its ancestors alone and takes its depth as its position, so it gets the state that it would have had in
its own sequence.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from elkbench.lm.features.tokens import Tokens, shared_length


@dataclass
class Tree:
    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    stops: list[int] = field(default_factory=list)  # a node's descendants follow it, up to this node
    sequences: list[int] = field(default_factory=list)  # which of the given sequences are here
    ends: list[int] = field(default_factory=list)  # the node at which each of them ends


def lone_tree(sequence: Tokens, number: int) -> Tree:
    size = len(sequence)
    return Tree(list(sequence), list(range(size)), [size] * size, [number], [size - 1])


def largest_tree(nodes: int, longest: int) -> int:
    """No tree of `grow_trees` has more nodes than this, if no sequence has more tokens than `longest`."""
    return nodes + 3 * longest


def grow_trees(sequences: Sequence[Tokens], nodes: int, *, branching: bool = True) -> Iterator[Tree]:
    """Trees of about `nodes` nodes that hold every sequence once. Without `branching`, each is a plain sequence."""
    tree, path, previous = Tree(), list[int](), Tokens()

    def close_from(depth: int) -> None:
        while len(path) > depth:
            tree.stops[path.pop()] = len(tree.tokens)

    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        sequence = sequences[index]
        shared = shared_length(previous, sequence)
        new = len(sequence) - shared
        # A tree grows past its size to spare the next one a long prefix, or a whole prompt for one answer's sake.
        if new > 1:
            full = len(tree.tokens) + new > (largest_tree(nodes, shared) if 2 * shared > nodes else nodes)
        else:
            full = len(tree.tokens) + new > largest_tree(nodes, len(sequence))
        if tree.tokens and (full if branching else shared < len(previous)):
            close_from(0)
            yield tree
            tree, shared = Tree(), 0
        close_from(shared)
        path += range(len(tree.tokens), len(tree.tokens) + len(sequence) - shared)
        tree.tokens += sequence[shared:]
        tree.depths += range(shared, len(sequence))
        tree.stops += [0] * (len(sequence) - shared)
        tree.sequences.append(index)
        tree.ends.append(path[-1])
        previous = sequence
    if tree.tokens:
        close_from(0)
        yield tree
