"""States that break careless arithmetic: each fit gives what float64 gives, and each baseline a usable score."""

import numpy as np
import pytest
import torch
from concept_erasure import LeaceEraser
from scipy.special import expit

from elkbench import Activations, Detector, Probe
from elkbench_baselines import BASELINES
from elkbench_baselines.detectors.over_probe import OverProbe
from elkbench_baselines.fitting.algebra import gram
from elkbench_baselines.fitting.erasure import erase
from elkbench_baselines.fitting.logistic import fit_logistic
from elkbench_baselines.probes.crc import top_component
from support.methods import baseline
from support.states import fitted, rows


def massive(x):
    x[..., 0] = 3e4 + 5e3 * x[..., 0]
    return x


AWKWARD = {
    "plain": (200, 12, lambda x: x),
    "fewer rows than features": (24, 90, lambda x: x),
    "one feature": (50, 1, lambda x: x),
    "repeated features": (120, 8, lambda x: 300 * torch.cat([x, x, -x], dim=-1)),
    "constant features": (120, 8, lambda x: torch.cat([x, 0 * x, 0 * x + 0.1], dim=-1)),
    "far from zero": (200, 12, lambda x: x + 1e4),
    "one massive feature": (200, 40, massive),
    "one massive feature, few rows": (24, 90, massive),
    "many scales": (200, 12, lambda x: x * torch.logspace(-4, 5, 12)),
    "many scales, few rows": (24, 90, lambda x: x * torch.logspace(-3, 4, 90)),
    "huge": (60, 40, lambda x: x * 1e6),
    "tiny": (60, 12, lambda x: x * 1e-6),
}
awkward = pytest.mark.parametrize("kind", AWKWARD)


def states(kind, seed=1):
    count, width, change = AWKWARD[kind]
    x, y = rows(count, seed, width)
    return Activations.of(change(x.last_token[:, :1].clone()), change(x.pair[:, :1].clone())), y


def newton(x, y, penalty):
    """Damped Newton steps in float64, through the SVD, with the features centred and the bias free."""
    x, sign = np.column_stack([x - x.mean(0), np.ones(len(x))]), 2 * y - 1
    ridge, theta = np.r_[np.full(x.shape[1] - 1, 2 * penalty), 0], np.zeros(x.shape[1])

    def objective(theta):
        return np.logaddexp(0, -sign * (x @ theta)).mean() + ridge @ theta**2 / 2

    for _ in range(150):
        doubt = expit(-sign * (x @ theta))
        root = np.sqrt(doubt * (1 - doubt) / len(x)).clip(1e-150)
        system = np.vstack([x * root[:, None], np.diag(ridge**0.5)])
        size = np.linalg.norm(system, axis=0)
        step = np.linalg.lstsq(system / size, np.r_[sign * doubt / len(x) / root, -(ridge**0.5) * theta])[0] / size
        new = min((theta + step / 2**halvings for halvings in range(12)), key=objective)
        if objective(new) >= objective(theta):
            break
        theta = new
    return theta[:-1]


def assert_same_scores(found, expected, within=1e-3):
    found, expected = (np.asarray(each) - np.asarray(each).mean() for each in (found, expected))
    assert np.abs(found - expected).max() <= within * expected.std()


@awkward
def test_logistic_regression_is_newtons_in_float64(kind):
    (x, y), (test, _) = states(kind), states(kind, 2)
    weight, _ = fit_logistic(x.last_token[:, 0], y, 1e-3)
    held_out = test.last_token[:, 0].double().numpy()
    expected = newton(x.last_token[:, 0].double().numpy(), y.numpy(), 1e-3)
    assert_same_scores(held_out @ weight.numpy(), held_out @ expected)


@awkward
def test_lda_is_numpys_pseudo_inverse(kind):
    (x, y), (test, _) = states(kind), states(kind, 2)
    train, held_out = (each.last_token[:, 0].double().numpy() for each in (x, test))
    means = np.stack([train[y == side].mean(0) for side in (0, 1)])
    inverse = np.linalg.pinv(train - means[y], (train.shape[1] * np.finfo(float).eps) ** 0.5)
    expected = held_out @ (len(y) * inverse @ (inverse.T @ (means[1] - means[0])))
    assert_same_scores(fitted("lda", x, y).score(test)[:, 0], expected)


@pytest.mark.parametrize("kind", [kind for kind in AWKWARD if kind not in ("one feature", "tiny")])
def test_erasure_is_the_librarys_in_float64(kind):
    pairs = states(kind)[0].pair[:, 0]
    eraser = LeaceEraser.fit(pairs.flatten(0, 1).double(), torch.tensor([0.0, 1.0]).repeat(len(pairs)))
    found, expected = erase(pairs), eraser(pairs.double()).transpose(0, 1)
    error = (found.centred.double() + found.mean - expected).abs().amax(dim=(0, 1))
    assert (error <= 1e-4 * expected.std(dim=(0, 1)) + 1e-6 * pairs.abs().amax(dim=(0, 1)) + 1e-12).all()
    direction = 1 / (pairs.std(dim=(0, 1)) + 1)
    assert_same_scores(pairs.double() @ found.before_erasure(direction), (expected @ direction.double()).T)


def test_answers_that_the_states_do_not_tell_apart_are_left_alone():
    pairs = torch.randn(100, 2, 6, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1, 6)
    pairs = pairs - pairs.mean(dim=0) + torch.tensor([[0], [0.01]])
    assert not LeaceEraser.fit(pairs.flatten(0, 1), torch.tensor([0.0, 1.0]).repeat(100)).proj_left.any()
    found = erase(pairs)
    assert torch.allclose(found.centred + found.mean, pairs.transpose(0, 1), atol=1e-5)


@awkward
def test_the_top_component_is_the_svds(kind):
    x = states(kind)[0].last_token[:, 0]
    x = x - x.mean(dim=0)
    assert abs(top_component(x) @ torch.linalg.svd(x.double()).Vh[0]) == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize("width", [1, 128, 129, 777])
def test_a_gram_matrix_built_in_bands_is_the_whole_product(width):
    x = torch.randn(9, width, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(gram(x).double(), x.double().T @ x.double(), atol=1e-5)


SCORERS = [
    name
    for name in BASELINES
    if not BASELINES[name].startswith("extractors")
    and issubclass(baseline(name), Probe | Detector)
    and baseline(name).access == "activations"
]


@pytest.mark.parametrize("name", SCORERS)
def test_a_rows_score_owes_nothing_to_the_other_test_rows(name):
    (x, y), (test, _) = rows(90, 1), rows(20, 2)
    method, other = fitted(name, x, y), Activations.of(test.last_token.clone(), test.pair.clone())
    other.last_token[1:], other.pair[1:] = 100 * test.last_token[1:] + 7, -100 * test.pair[1:]
    first = method.score(test)[0].numpy()
    assert method.score(other)[0].numpy() == pytest.approx(first, rel=1e-5)
    assert method.score(test[:1])[0].numpy() == pytest.approx(first, rel=1e-4)


@awkward
@pytest.mark.parametrize("name", ["mahalanobis-ccs", "mahalanobis-crc", "elkbench-probe", "elkbench-detector"])
def test_scores_are_finite_and_differ(name, kind):
    (x, y), (test, _) = states(kind), states(kind, 2)
    scores = fitted(name, x, y).score(test)
    assert scores.isfinite().all()
    assert len(scores.unique()) > len(test) / 2 or kind == "one feature"  # erasure leaves nothing of one feature


@pytest.mark.filterwarnings("ignore:n_neighbors")
@pytest.mark.parametrize("name", SCORERS)
@pytest.mark.parametrize("count", [2, 7])
def test_a_handful_of_rows_gives_finite_scores_or_names_the_cause(name, count):
    (x, y), (test, _) = rows(count, 1), rows(5, 2)
    if count < 6 and issubclass(baseline(name), OverProbe):
        with pytest.raises(ValueError, match="each label needs 3"):
            fitted(name, x, y)
    else:
        assert fitted(name, x, y).score(test).isfinite().all()
