import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from sklearn import metrics
from support import assert_matches, curve

from shoal.core.rows import Rows
from shoal.tasks.scores import class_scores, regression_scores
from shoal.validation.cases import distinct_cases, distinct_rows
from shoal.validation.folds import make_folds


def folds_of(X, y, counts=None, **labels):
    cases = distinct_cases(
        Rows(X, y[:, None] * 1.0, np.ones(len(y)) if counts is None else counts), counts=counts, **labels
    )
    folds = make_folds(cases, np.random.default_rng(0))
    return folds, cases.source[folds.case]


@given(st.lists(st.tuples(*[st.sampled_from([0.0, 1e-9, 1.0, 1e9, 1e9 + 1])] * 3), min_size=1, max_size=40))
def test_distinct_rows_are_those_of_numpy(rows):
    table = np.array(rows)
    first, copy_of = distinct_rows(table)
    assert sorted(first) == sorted(np.unique(table, axis=0, return_index=True)[1])
    assert (table[first][copy_of] == table).all()


def test_classes_are_spread_evenly():
    X, _ = curve(160)
    y = np.random.default_rng(0).permutation(160) // 16 // 9
    folds, rows = folds_of(X, y, strata=y)
    assert np.bincount(folds.fold, y[rows]).tolist() == [2] * 8


def test_groups_and_copies_stay_together():
    X, y = curve(120)
    folds, rows = folds_of(X, y, groups=np.arange(120) // 6)
    assert len(set(zip(rows // 6, folds.fold, strict=True))) == 20
    folds, rows = folds_of(np.tile(X, (3, 1)), np.tile(y, 3))
    assert (len(rows), set(folds.parts.counts), folds.parts.weight_per_observation) == (120, {3}, 3)


def test_a_count_is_split_over_the_folds():
    rng = np.random.default_rng(0)
    cells = np.indices((3, 3, 2)).reshape(3, -1).T * 1.0
    counts = rng.integers(30, 90, len(cells)) * 1.0
    folds, rows = folds_of(cells[:, :2], cells[:, 2], counts)
    assert_matches(np.bincount(rows, folds.parts.counts), counts)
    assert np.bincount(rows).min() >= 6


@pytest.mark.parametrize("seed", range(3))
def test_a_log_gets_blocks_and_a_sorted_table_does_not(seed):
    drift = lfilter([0.3], [1, -0.95], np.random.default_rng(seed).standard_normal((400, 4)), axis=0)
    folds, rows = folds_of(drift[:, :3], np.sin(drift[:, 0]) + 0.5 * drift[:, 3])
    assert (np.diff(folds.fold[np.argsort(rows)]) >= 0).all()
    X, y = curve(400, seed=seed)
    for key in X[:, 0], y:
        assert not folds_of(X[np.argsort(key)], y[np.argsort(key)])[0].contiguous


@given(st.integers(0, 999))
def test_scores_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    weights, y, chances = (
        rng.uniform(0.1, 3, 30),
        np.arange(30) % 3,
        rng.dirichlet([1, 1, 1], 10)[rng.integers(10, size=30)],
    )
    scores, extra = class_scores(chances, np.eye(3)[y], weights, chances.argmax(axis=1)), {"sample_weight": weights}
    assert_matches(scores["log_loss"], metrics.log_loss(y, chances, **extra))
    assert_matches(scores["auc"], metrics.roc_auc_score(y, chances, multi_class="ovr", **extra))
    assert_matches(scores["recall"], metrics.recall_score(y, chances.argmax(axis=1), average=None, **extra))
    scores = regression_scores(chances[:, :1], y[:, None] * 1.0, weights)
    assert_matches(scores["r2"], metrics.r2_score(y, chances[:, 0], **extra))
    assert_matches(scores["rmse"], metrics.root_mean_squared_error(y, chances[:, 0], **extra))
