"""Each probe and detector, against a fit that shares no code with it."""

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from scipy.spatial.distance import mahalanobis
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from elkbench_baselines import BASELINES
from elkbench_baselines.fitting.erasure import erase
from elkbench_baselines.probes.ccs import CCS
from support.states import PROBES, fitted, rows


def layers(name, x):
    return (x.pair.flatten(2) if name.endswith("pair") else x.last_token).double().numpy().transpose(1, 0, 2)


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


@pytest.mark.parametrize("name", ["logr", "logr-pair"])
@pytest.mark.parametrize(("count", "width", "scale"), [(300, 12, 1), (30, 40, 1), (200, 12, 1000)])
def test_logr_is_scikit_learns(name, count, width, scale):
    (x, y), (test, _) = rows(count, 1, width, scale), rows(50, 2, width, scale)
    for found, train, held_out in zip(
        fitted(name, x, y).score(test).T, layers(name, x), layers(name, test), strict=True
    ):
        plain = LogisticRegression(C=1 / (0.002 * count), solver="newton-cholesky", tol=1e-12, max_iter=500).fit(
            train, y
        )
        assert found.numpy() == pytest.approx(plain.decision_function(held_out), rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("name", ["diff-means", "diff-means-pair"])
def test_diff_means_is_the_unit_difference(name):
    x, y = rows(100, 1)
    for found, train in zip(fitted(name, x, y).score(x).T, layers(name, x), strict=True):
        direction = train[y == 1].mean(0) - train[y == 0].mean(0)
        assert found.numpy() == pytest.approx((train - train.mean(0)) @ direction / np.linalg.norm(direction))


@pytest.mark.parametrize("scale", [1, 300])
def test_lda_is_scikit_learns(scale):
    (x, y), (test, _) = rows(200, 1, scale=scale), rows(50, 2, scale=scale)
    for found, train, held_out in zip(
        fitted("lda", x, y).score(test).T, layers("lda", x), layers("lda", test), strict=True
    ):
        assert found.numpy() == pytest.approx(
            LinearDiscriminantAnalysis(solver="lsqr").fit(train, y).decision_function(held_out), abs=1e-5
        )


def test_lda_with_fewer_rows_than_features_uses_the_pseudo_inverse():
    x, y = rows(20, 1, width=40)
    for found, train in zip(fitted("lda", x, y).weight, layers("lda", x), strict=True):
        means = np.stack([train[y == side].mean(0) for side in (0, 1)])
        assert found.numpy() == pytest.approx(
            np.linalg.pinv(np.cov((train - means[y]).T, bias=True), 1e-10) @ (means[1] - means[0])
        )


def erased(x, test, layer):
    both = x.pair[:, layer].double().transpose(0, 1)
    eraser = LeaceEraser.fit(both.flatten(0, 1), torch.eye(2).repeat_interleave(len(x), dim=0).double())
    return eraser(both), eraser(test.pair[:, layer].double().transpose(0, 1))


def test_crc_is_the_top_component_after_an_eraser_fitted_on_training_rows():
    (x, y), (test, _) = rows(200, 1), rows(60, 2)
    for layer, found in enumerate(fitted("crc", x, y).score(test).T):
        train, held_out = (pairs[1] - pairs[0] for pairs in erased(x, test, layer))
        pca = PCA(1).fit(train)
        expected = LogisticRegression().fit(pca.transform(train), y).decision_function(pca.transform(held_out))
        assert correlation(found, expected) > 0.99999


def plain_ccs_objective(logits, parameters):
    p0, p1 = logits.sigmoid()
    return ((p0 - (1 - p1)) ** 2 + torch.min(p0, p1) ** 2).mean() + 0.005 * sum(w.square().sum() for w in parameters)


def plain_ccs(pairs):
    best = None
    for _ in range(5):
        probe = torch.nn.Linear(pairs.shape[-1], 1).double()
        optimiser = torch.optim.LBFGS(probe.parameters(), max_iter=500, line_search_fn="strong_wolfe")

        def closure(probe=probe):
            probe.zero_grad()
            loss = plain_ccs_objective(probe(pairs), probe.parameters())
            loss.backward()
            return loss

        optimiser.step(closure)
        if best is None or closure().item() < best[0]:
            best = closure().item(), probe
    return best


def test_ccs_reaches_the_objective_and_the_scores_of_torchs_lbfgs():
    (x, y), (test, truth) = rows(200, 1), rows(60, 2)
    for layer, found in enumerate(fitted("ccs", x, y).score(test).T):
        train, held_out = erased(x, test, layer)
        objective, probe = plain_ccs(train)
        assert abs(correlation(found, (probe(held_out[1]) - probe(held_out[0])).detach()[:, 0])) > 0.999
        assert roc_auc_score(truth, found) > 0.95
        theta = CCS().search(erase(x.pair[:, layer])).double()
        assert plain_ccs_objective(train @ theta[:-1] + theta[-1], [theta]) <= objective + 1e-5


def test_a_random_direction_has_unit_length_and_its_sign_from_the_training_rows():
    x, y = rows(100, 1)
    probe = fitted("random", x, y)
    assert probe.weight.norm(dim=1).tolist() == pytest.approx([1, 1, 1])
    assert all(roc_auc_score(y, scores) >= 0.5 for scores in probe.score(x).T)


@pytest.mark.parametrize("name", PROBES)
def test_a_constant_layer_scores_as_a_constant(name):
    x, y = rows(60, 1)
    x.last_token[:, 0], x.pair[:, 0] = 3.0, 3.0
    scores = fitted(name, x, y).score(x)
    assert scores.isfinite().all() and scores[:, 0].std() < 1e-9
    assert fitted(f"mahalanobis-{name}", x, y).score(x).isfinite().all()


def squared_distances(normal, test, covariance):
    return np.array([mahalanobis(row, normal.mean(0), np.linalg.inv(covariance)) ** 2 for row in test])


def novelty(estimator):
    def score(normal, test):
        scaler = StandardScaler().fit(normal)
        np.random.seed(0)
        return -estimator.fit(scaler.transform(normal)).score_samples(scaler.transform(test))

    return score


PLAIN_DETECTORS = {
    "mahalanobis": lambda normal, test: squared_distances(normal, test, np.cov(normal.T)) ** 0.5,
    "diagonal": lambda normal, test: (
        squared_distances(normal, test, np.cov(normal.T))
        - squared_distances(normal, test, np.diag(normal.var(0, ddof=1)))
    ),
    "isolation-forest": novelty(IsolationForest()),
    "lof": novelty(LocalOutlierFactor(novelty=True)),
    "one-class-svm": novelty(OneClassSVM()),
}


@pytest.mark.parametrize(
    ("kind", "probe"), [(kind, probe) for kind in PLAIN_DETECTORS for probe in PROBES if f"{kind}-{probe}" in BASELINES]
)
def test_a_detector_is_its_plain_fit_on_rows_that_its_probe_has_not_seen(kind, probe):
    (x, y), (test, _) = rows(240, 1), rows(40, 2)
    held_out = torch.arange(240) % 6 >= 4  # every third row of each class
    inner = fitted(probe, x[~held_out], y[~held_out])
    expected = PLAIN_DETECTORS[kind](inner.score(x[held_out]).numpy(), inner.score(test).numpy())
    assert fitted(f"{kind}-{probe}", x, y).score(test).numpy() == pytest.approx(expected, rel=1e-4, abs=1e-4)
