import numpy as np
import pytest
from support import rings, rmse

import shoal


def teacher(n_rows, seed):
    """Three tanh units on the first three of eight inputs."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 8))
    hidden = np.tanh(X[:, :3] @ [[1.5, -1, 0.5], [0.8, 1.2, -1.5], [-0.6, 1, 1.2]] + [0.5, -0.5, 0])
    return X, hidden @ [1, -1.2, 0.8] + 0.1 * rng.standard_normal(n_rows)


TRAINING, FRESH = teacher(600, 0), teacher(3000, 1)


def error(model):
    return rmse(model.predict(FRESH[0]), FRESH[1])


@pytest.mark.parametrize("method", ["obs", "obd", "magnitude"])
def test_pruning_finds_the_teacher(method):
    whole, pruned = (shoal.MLPRegressor((20,), prune=prune).fit(*TRAINING) for prune in (None, method))
    assert sum(np.count_nonzero(matrix) for matrix in pruned.coefs_) <= pruned.free_.sum() <= 0.2 * len(pruned.free_)
    assert pruned.inputs_used_.tolist() == [True] * 3 + [False] * 5
    assert error(pruned) <= 1.05 * error(whole)


@pytest.mark.parametrize("by", ["evidence", "validation"])
def test_pruning_units_and_inputs(by):
    units = shoal.MLPRegressor((10,), prune=shoal.Prune(remove="units", by=by)).fit(*TRAINING)
    assert 3 <= np.count_nonzero(units.coefs_[1]) <= 4
    inputs = shoal.MLPRegressor((4,), prune=shoal.Prune(remove="inputs", by=by)).fit(*TRAINING)
    assert inputs.inputs_used_.tolist() == [True] * 3 + [False] * 5
    assert max(error(units), error(inputs)) < 0.11


@pytest.mark.parametrize("by", ["evidence", "validation"])
def test_growth_stops_near_the_teachers_size(by):
    model = shoal.MLPRegressor((15,), grow=shoal.Grow(by=by)).fit(*TRAINING)
    assert 3 <= len(model.coefs_[1]) <= 4
    assert len(model.sizes_["n_weights"]) < 10
    assert error(model) < 0.11


def test_cascade_correlation_feeds_each_unit_with_all_earlier_ones():
    model = shoal.MLPClassifier((12,), grow="cascade").fit(*rings(400))
    assert [matrix.shape for matrix in model.weights_] == [(3 + k, 1) for k in range(len(model.weights_))]
    assert model.score(*rings(1000, seed=1)) > 0.9


def test_a_decay_per_input_silences_the_noise_inputs():
    sizes = np.linalg.norm(shoal.MLPRegressor((5,), weight_decay="relevance").fit(*TRAINING).coefs_[0], axis=1)
    assert sizes[3:].max() < 0.03 * sizes[:3].min()
