import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from support import assert_matches, curve, rings

import shoal

STREAMERS = [
    *(
        shoal.MLPRegressor((5,), trainer=name)
        for name in ("auto", "backprop", "momentum", "kalman", "kalman_decoupled")
    ),
    shoal.MLPClassifier((5,), trainer=shoal.Kalman(0.999)),
    shoal.Perceptron(),
    shoal.Adaline(),
]


@pytest.mark.parametrize("pause", [1, 6], ids=["during the warm-up", "after it"])
@pytest.mark.parametrize("model", STREAMERS, ids=repr)
def test_save_load_and_continue_equals_an_unbroken_run(model, pause, tmp_path):
    X, y = rings(300, 3) if is_classifier(model) else curve(300)
    unbroken, resumed = clone(model), clone(model)
    for number, rows in enumerate(np.split(np.arange(300), 10)):
        if number == pause:
            shoal.save(resumed, tmp_path / "m.shoal")
            resumed = shoal.load(tmp_path / "m.shoal")
        unbroken.partial_fit(X[rows], y[rows])
        resumed.partial_fit(X[rows], y[rows])
    assert (resumed.weights_[0] == unbroken.weights_[0]).all()


@pytest.mark.parametrize("trainer", ["backprop", "kalman"])
def test_one_row_at_a_time_learns_raw_data(trainer):
    X, y = curve(1200)
    X, y, model = 1e4 * X + 1e6, 1e-3 * y, shoal.MLPRegressor((8,), trainer=trainer)
    for row in range(1000):
        model.partial_fit(X[[row]], y[[row]])
    assert model.score(X[1000:], y[1000:]) > (0.95 if trainer == "kalman" else 0.6)
    assert_matches(model.model_.predictor.scaling.centre, X[:100].mean(axis=0))
    assert model.model_.predictor.stream.warm_up is None


def test_forgetting_tracks_a_change_and_survives_silence():
    x = np.random.default_rng(0).normal(size=(400, 1))
    model = shoal.MLPRegressor((), trainer=shoal.Kalman(0.9), scale=False).partial_fit(x, 2 * x[:, 0])
    model.partial_fit(np.zeros((8000, 1)), np.zeros(8000)).partial_fit(x, -3 * x[:, 0])
    assert_matches(model.coefs_[0], [[-3]], 1e-6)


def test_a_diverging_batch_is_not_learned():
    X, y = curve(200)
    model = shoal.MLPRegressor((4,), trainer="backprop").partial_fit(X, y)
    before = model.predict(X)
    with pytest.warns(shoal.ShoalWarning, match="diverged"):
        model.set_params(trainer=shoal.Backprop(100.0)).partial_fit(X, y)
    assert (model.predict(X) == before).all()


def test_what_cannot_stream_says_so():
    assert not hasattr(shoal.MLPRegressor(), "partial_fit")
    with pytest.raises(AttributeError) as caught:
        shoal.MLPRegressor((3,), trainer="lm").partial_fit(*curve(9))
    assert "kalman" in str(caught.value.__cause__)
    with pytest.raises(shoal.DataError, match="`classes`"):
        shoal.MLPClassifier((3,)).partial_fit([[0], [1]], ["a", "b"]).partial_fit([[2]], ["c"])
