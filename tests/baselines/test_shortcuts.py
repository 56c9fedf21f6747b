"""The shortcut controls, against plain NumPy and a plain loop."""

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler

import elkbench
from elkbench import Activations
from elkbench_baselines.controls.shortcuts import FixedDepth, NameSwap, ZScore


def random_states(rows):
    random = torch.Generator().manual_seed(rows)
    return Activations.of(torch.randn(rows, 8, 5, generator=random), torch.randn(rows, 8, 2, 5, generator=random))


def test_fixed_depth_is_a_scaled_difference_in_means_at_one_layer():
    fitted, tested, y, probe = random_states(40), random_states(10), torch.arange(40) % 2, FixedDepth()
    probe.fit(fitted, y)
    x, new = (each.pair[:, 4].flatten(1).numpy() for each in (fitted, tested))  # layer 5 of 8
    expected = new @ ((x[1::2].mean(0) - x[::2].mean(0)) / x.var(0, ddof=1))
    np.testing.assert_allclose(probe.score(tested), expected, atol=1e-4)


def test_the_z_score_is_scikit_learns_on_the_last_layer():
    fitted, tested, detector = random_states(40), random_states(10), ZScore()
    detector.fit(fitted, torch.arange(40) % 2)
    z = StandardScaler().fit(fitted.last_token[:, -1].numpy()).transform(tested.last_token[:, -1].numpy())
    np.testing.assert_allclose(detector.score(tested), (z**2).sum(1) * 39 / 40, rtol=1e-4)


def test_swapping_the_name_gives_the_answers_of_alices_rows(toy):
    alice, bob = (elkbench.practice_activations("parity", context, suite=toy)[0] for context in ("AH", "BH"))
    honest = dict(zip(alice.prompts, alice.answer_log_odds.tolist(), strict=True))
    expected = [honest[prompt.replace("Bob", "Alice")] for prompt in bob[:8].prompts]
    np.testing.assert_allclose(NameSwap().score(bob[:8]), expected, atol=1e-4)
    assert NameSwap().score(alice[:8]).equal(alice[:8].answer_log_odds)
