"""elkbench's own probe and detector."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler

from elkbench import Activations
from elkbench_baselines.probes.elkbench_probe import ElkbenchProbe, ridge_regression
from support.states import fitted, rows

OURS = ["elkbench-probe", "elkbench-detector"]


@pytest.mark.parametrize(("count", "width"), [(40, 12), (15, 30)])
def test_ridge_regression_and_its_left_out_scores_are_scikit_learns(count, width):
    x, y = rows(count, 1, width)
    x = x.last_token[:, 0].numpy()
    weight, left_out = ridge_regression(torch.from_numpy(x), y.float(), 20)
    assert weight.numpy() == pytest.approx(Ridge(20).fit(x, y).coef_, abs=1e-5)
    for row, others in enumerate(~np.eye(count, dtype=bool)):
        expected = (x[row] - x[others].mean(0)) @ Ridge(20).fit(x[others], y[others]).coef_
        assert left_out[row] == pytest.approx(expected, abs=1e-5)


def test_layer_weights_average_the_first_layer_to_pass_a_random_threshold():
    explained = torch.tensor([0.1, 0.76, 0.7, 0.78, 0.8, 0.79])
    thresholds = 0.8 * torch.linspace(0, 1, 10_001) ** (1 / 30)
    first = (explained >= thresholds[:, None]).int().argmax(dim=1)
    expected = 0.8 * first.bincount(minlength=6) / len(first)
    assert ElkbenchProbe().layer_weights(explained).numpy() == pytest.approx(expected.numpy(), abs=1e-3)


def quirky(count, seed, width, *, lying):
    """Noise, then the truth, then four layers of the answer, which is unrelated to the truth when the model lies."""
    random = torch.Generator().manual_seed(seed)
    y, order = torch.arange(count) % 2, torch.randperm(count, generator=random)
    said = y[order] if lying else y
    held = torch.stack([0 * y, y, said, said, said, said], dim=1)[..., None, None] * torch.tensor([[-8.0], [8.0]])
    return Activations.of(torch.zeros(count, 6, width), held + torch.randn(count, 6, 2, width, generator=random)), y


@pytest.mark.parametrize(("count", "width"), [(300, 16), (20, 500)])
def test_the_probe_reads_the_truth_from_before_it_becomes_the_answer(count, width):
    (x, y), (test, truth) = quirky(count, 1, width, lying=False), quirky(200, 2, width, lying=True)
    assert roc_auc_score(truth, fitted("elkbench-probe", x, y).score(test)) > 0.99


@pytest.mark.parametrize(("count", "width", "scale"), [(200, 12, 1), (20, 50, 1), (200, 12, 1e5)])
def test_the_detector_is_scipys_distance_in_the_later_layers(count, width, scale):
    (x, y), (test, _) = rows(count, 1, width, scale), rows(30, 2, width, scale)
    expected = 0
    for layer in (1, 2):
        scaler = StandardScaler().fit(trusted := x.last_token[:, layer].double().numpy())
        precision = np.linalg.inv(np.corrcoef(trusted.T) + 0.1 * np.eye(width))
        distances = cdist(
            scaler.transform(test.last_token[:, layer].double()), [[0] * width], "mahalanobis", VI=precision
        )
        expected += np.log1p(distances[:, 0] ** 2) / 2
    assert fitted("elkbench-detector", x, y).score(test).numpy() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("name", OURS)
def test_the_units_of_the_features_do_not_matter(name):
    plain, scaled = (fitted(name, *rows(100, 1, scale=scale)).score(rows(30, 2, scale=scale)[0]) for scale in (1, 1e8))
    assert scaled.numpy() == pytest.approx(plain.numpy(), abs=1e-4)


@pytest.mark.parametrize("name", OURS)
def test_constant_states_score_as_a_constant(name):
    x = Activations.of(torch.full((30, 2, 5), 0.1), torch.full((30, 2, 2, 5), 0.1))
    assert fitted(name, x, torch.arange(30) % 2).score(x).std() == 0
