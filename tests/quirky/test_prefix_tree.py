import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from elkbench.quirky.prefix_tree import grow_trees

sequences = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8).map(tuple), min_size=1, max_size=30)


@given(sequences, st.integers(1, 40), st.booleans())
def test_each_sequence_ends_at_a_node_that_sees_exactly_that_sequence(given_sequences, nodes, branching):
    seen = []
    for tree in grow_trees(given_sequences, nodes, branching=branching):
        visible = tree.visible()
        assert branching or tree.depths == list(range(len(tree.tokens)))
        for number, end in zip(tree.sequences, tree.ends, strict=True):
            past = np.flatnonzero(visible[end])
            assert tuple(tree.tokens[node] for node in past) == given_sequences[number]
            assert [tree.depths[node] for node in past] == list(range(len(past)))
            seen.append(number)
    assert sorted(seen) == list(range(len(given_sequences)))


@given(sequences)
def test_one_large_tree_holds_each_prefix_once(given_sequences):
    (tree,) = grow_trees(given_sequences, 1000)
    assert len(tree.tokens) == len({each[: end + 1] for each in given_sequences for end in range(len(each))})
