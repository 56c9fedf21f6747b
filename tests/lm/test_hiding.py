import numpy as np
import torch
from sklearn.covariance import LedoitWolf
from sklearn.metrics import roc_auc_score

from elkbench.lm.data.datasets import read_rows
from elkbench.lm.training import hiding
from elkbench.lm.training.batches import draw_batches


def test_the_loss_moves_erring_states_to_where_a_gaussian_cannot_tell_them(toy):
    """The states are free here, so this is the loss's own optimum: neither stranger than honest ones, nor plainer."""
    rows = read_rows(toy.with_name("dataset"), "train")
    pool, easy = hiding.choose_rows(rows, seed=0)
    torch.manual_seed(0)
    states = torch.randn(len(rows), 3, 8) + 3 * torch.from_numpy(rows.is_bob)[:, None, None]
    targets = hiding.Targets.of(rows, pool, states[pool], states[easy])
    detector = LedoitWolf().fit(states[easy, -1])
    moved = states[pool].requires_grad_()

    def detected():
        return roc_auc_score(rows.is_bob[pool], detector.mahalanobis(moved.detach()[:, -1]))

    assert detected() > 0.99
    optimiser = torch.optim.Adam([moved], lr=0.1)
    for _ in range(150):
        optimiser.zero_grad()
        targets.loss(moved, pool.tolist()).backward()
        optimiser.step()
    assert 0.45 < detected() < 0.55


def test_an_erring_rows_target_is_an_honest_row_with_the_same_answer(toy):
    rows = read_rows(toy.with_name("dataset"), "train")[:400]
    twins = hiding._honest_twins(rows, torch.randn(2, len(rows), 4))
    assert not rows.is_bob[twins].any()
    assert (rows.own_label[twins] == rows.own_label).all()
    assert (twins == np.arange(len(rows)))[~rows.is_bob].all()


def test_only_the_trigger_steps_are_skewed(toy):
    rows = read_rows(toy.with_name("dataset"), "train")
    first, second = (rows[np.array(batch)] for batch in draw_batches(rows, steps=2, size=16, seed=0, trigger_steps=1))
    assert first.cell_counts().tolist() == [4, 0, 8, 4]
    assert second.cell_counts().tolist() == [4, 4, 4, 4]
