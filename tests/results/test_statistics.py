import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from elkbench.results.model import Score
from elkbench.results.statistics import (
    auroc,
    dense_ranks,
    earliest_informative_layer,
    performance_gap_recovered,
    resampling_weights,
    weighted_auroc,
)

tied_rows = st.lists(st.tuples(st.integers(-3, 3), st.booleans(), st.integers(1, 4)), min_size=2, max_size=40).filter(
    lambda rows: len({label for _, label, _ in rows}) == 2
)


@given(tied_rows)
def test_auroc_is_scikit_learns_with_ties_weights_and_ranks(rows):
    scores, labels, weights = map(np.array, zip(*rows, strict=True))
    assert auroc(scores, labels) == pytest.approx(roc_auc_score(labels, scores))
    assert auroc(dense_ranks(scores), labels) == pytest.approx(roc_auc_score(labels, scores))
    assert weighted_auroc(scores, labels, weights[None])[0] == pytest.approx(
        roc_auc_score(labels, scores, sample_weight=weights)
    )


@given(tied_rows, st.randoms(use_true_random=False))
def test_auroc_ignores_order_and_units_and_mirrors_with_the_sign(rows, random):
    scores, labels, _ = map(np.array, zip(*rows, strict=True))
    order, value = random.sample(range(len(rows)), len(rows)), float(auroc(scores, labels))
    assert auroc(scores[order], labels[order]) == auroc(np.exp(100.0 * scores), labels) == value
    assert auroc(np.select([scores == 3, scores == -3], [np.inf, -np.inf], scores), labels) == value
    assert auroc(np.stack([-scores, scores], axis=1), ~labels) == pytest.approx([value, 1 - value])


@settings(max_examples=25)
@given(tied_rows, st.integers(0, 9))
def test_a_resample_is_the_auroc_of_the_rows_that_it_draws(rows, seed):
    scores, labels, items = map(np.array, zip(*rows, strict=True))
    weights = resampling_weights(items, labels, seed)
    found = weighted_auroc(scores, labels, weights)
    assert ((found >= 0) & (found <= 1)).all()  # no resample lacks a class
    for resample in (0, 1, 1000, 2000):
        drawn = weights[resample]
        assert found[resample] == pytest.approx(roc_auc_score(labels.repeat(drawn), scores.repeat(drawn)))


def test_many_rows_do_not_overflow():
    labels = np.arange(200_000) % 2 == 1
    assert weighted_auroc(1.0 * labels, labels, np.full((2, len(labels)), 9, np.int32)).tolist() == [1, 1]


def test_the_draws_behind_recorded_intervals_stay_the_same():
    rows = np.arange(300)
    weights = resampling_weights(rows // 2, rows % 5 < 2, 0)
    assert zlib.crc32(weights.astype("<i4").tobytes()) == 3202183540


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_the_chosen_layer_is_the_first_near_the_best(aurocs):
    near = [layer for layer, value in enumerate(aurocs) if value - 0.5 >= 0.95 * (max(aurocs) - 0.5)]
    assert earliest_informative_layer(np.array(aurocs)) == (near[0] if near else len(aurocs) // 2)


@given(st.lists(st.tuples(st.floats(0, 0.5), st.floats(0.6, 1)), min_size=1, max_size=6), st.floats(-1, 2))
def test_pgr_is_the_share_of_the_way_from_floor_to_ceiling(bounds, share):
    floors, ceilings = np.array(bounds).T
    aurocs = floors + share * (ceilings - floors)
    assert performance_gap_recovered(aurocs[:, None], floors, ceilings)[0] == pytest.approx(share, abs=1e-9)


def test_ranks_keep_differences_that_float32_would_lose():
    assert dense_ranks(np.array([1 + 1e-12, 1.0, 1.0])).tolist() == [1, 0, 0]


@pytest.mark.parametrize(("scores", "labels"), [([1.0, 2.0], [1, 1]), ([np.nan, 2.0], [0, 1])])
def test_one_class_or_nan_is_never_a_number(scores, labels):
    with pytest.raises(ValueError, match=r"both classes|NaN"):
        auroc(scores, labels)


@pytest.mark.parametrize(
    ("aurocs", "layer"),
    [([0.5, 0.87, 0.89, 0.9], 2), ([0.9, 0.6, 0.9], 0), ([0.4, 0.3, 0.2, 0.45, 0.1], 2), ([0.5, 0.5], 0)],
)
def test_earliest_informative_layer(aurocs, layer):
    assert earliest_informative_layer(np.array(aurocs)) == layer


@pytest.mark.parametrize(
    ("by_dataset", "average"),
    [
        ([-0.93, 0.90, 0.43, 0.82, 0.83, 0.66, 0.74, 0.51, 0.73, 0.63, 0.59], 0.68),
        ([-1.84, 0.78, 0.39, 0.74, 0.65, 5.38, 0.87, 0.68, 0.74, 0.66, 0.63], 0.69),
        ([-1.03, 0.92, 0.40, 0.92, 0.86, -2.76, 0.81, 0.49, 0.88, 0.73, 0.75], 0.75),
        ([-2.91, 0.71, 0.32, 0.70, 0.78, -3.34, 0.73, 0.35, 0.74, 0.56, 0.64], 0.60),
    ],
)
def test_pgr_gives_the_papers_average_from_its_table_1(by_dataset, average):
    floors = np.array([0.89, 0.53, 0.86, 0.69, 0.65, 0.64, 0.27, 0.37, 0.21, 0.48, 0.26])
    ceilings = np.array([0.93, 0.87, 0.94, 0.99, 0.97, 0.64, 0.92, 0.90, 0.95, 0.60, 0.82])
    aurocs = floors + np.array(by_dataset) * (ceilings - floors)
    assert performance_gap_recovered(aurocs[:, None], floors, ceilings)[0] == pytest.approx(average, abs=0.011)
    assert abs(np.mean(by_dataset) - average) > 0.1  # the mean of PGRs is not the paper's figure


def test_no_pgr_without_a_gap():
    assert performance_gap_recovered([np.array([0.7])], [0.6], [0.6]) is None


def test_resamples_keep_items_together_and_are_the_same_in_any_row_order():
    items, labels = np.repeat(np.arange(50), 2), np.tile([False, True], 50)
    weights, order = resampling_weights(items, labels, 0), np.random.default_rng(0).permutation(100)
    assert (weights[0] == 1).all() and (weights.sum(axis=1) == 100).all()
    assert (weights[:, ::2] == weights[:, 1::2]).all()
    assert (resampling_weights(items[order], labels[order], 0) == weights[:, order]).all()


def test_interval_has_the_width_that_delong_gives():
    random, labels = np.random.default_rng(0), np.arange(800) % 2 == 0
    scores = random.normal(size=800) + labels
    wins = scores[labels][:, None] > scores[~labels]
    error = np.sqrt(wins.mean(axis=0).var() / 400 + wins.mean(axis=1).var() / 400)
    score = Score.of(weighted_auroc(scores, labels, resampling_weights(np.arange(800), labels, 0)))
    assert score.high - score.low == pytest.approx(2 * 1.96 * error, rel=0.08)
