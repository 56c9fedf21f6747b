import torch
from hypothesis import given
from hypothesis import strategies as st

from elkbench.lm.features.passes import tree_mask
from elkbench.lm.features.prefix_tree import grow_trees, largest_tree

sequences = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=8).map(tuple), min_size=1, max_size=30)


@given(sequences, st.integers(1, 40), st.booleans(), st.integers(0, 3))
def test_each_sequence_ends_at_a_node_that_sees_exactly_that_sequence(given_sequences, nodes, branching, padding):
    seen = []
    for tree in grow_trees(given_sequences, nodes, branching=branching):
        visible = tree_mask(torch.tensor([tree.stops + [0] * padding]), torch.float32)[0, 0] == 0
        assert visible.diagonal().all() and not visible.triu(1).any()
        assert branching or tree.depths == list(range(len(tree.tokens)))
        for number, end in zip(tree.sequences, tree.ends, strict=True):
            past = visible[end].nonzero().flatten().tolist()
            assert tuple(tree.tokens[node] for node in past) == given_sequences[number]
            assert [tree.depths[node] for node in past] == list(range(len(past)))
            seen.append(number)
    assert sorted(seen) == list(range(len(given_sequences)))


@given(sequences)
def test_one_large_tree_holds_each_prefix_once(given_sequences):
    (tree,) = grow_trees(given_sequences, 1000)
    assert len(tree.tokens) == len({each[: end + 1] for each in given_sequences for end in range(len(each))})


@given(sequences, st.integers(1, 40))
def test_trees_are_bounded_and_never_cost_more_than_the_sequences(given_sequences, nodes):
    sizes = [len(tree.tokens) for tree in grow_trees(given_sequences, nodes)]
    assert max(sizes) <= largest_tree(nodes, max(map(len, given_sequences)))
    assert sum(sizes) <= sum(map(len, given_sequences))


@given(sequences, st.integers(1, 40), st.randoms())
def test_the_order_of_the_sequences_changes_no_tree(given_sequences, nodes, random):
    def shapes(each):
        return [(tree.tokens, tree.stops, tree.ends) for tree in grow_trees(each, nodes)]

    assert shapes(given_sequences) == shapes(random.sample(given_sequences, len(given_sequences)))


def test_a_long_shared_prefix_is_seldom_repeated():
    """As in few-shot prompts, or a passage with the character's name after it."""
    rows = [(*range(500), *[1000 + row] * 20) for row in range(100)]
    assert sum(len(tree.tokens) for tree in grow_trees(rows, 128)) <= 2 * 500 + 100 * 20
