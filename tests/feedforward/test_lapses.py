import numpy as np
import pandas as pd
import pytest
from support import rmse

import shoal
from shoal.feedforward.learner import MLPRegressorLearner
from shoal.kriging import learner as kriging


def wave(n_rows, seed, noise=0.5):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 6))
    return pd.DataFrame(X).add_prefix("x").assign(y=np.sin(6 * (X[:, 0] + X[:, 1])) + rng.normal(0, noise, n_rows))


NEW = wave(1500, 99)


def assert_earns_its_score(model):
    fresh = rmse(model.predict(NEW), NEW.y)
    assert fresh < 0.7  # a constant has 0.87
    assert fresh < 1.15 * model.held_out_.model["rmse"]


@pytest.mark.parametrize("seed", range(3))
def test_a_quick_wave_is_not_taken_for_noise(seed):
    table = wave(400, seed)
    assert rmse(shoal.RBFRegressor().fit(table.drop(columns="y"), table.y).predict(NEW.drop(columns="y")), NEW.y) < 0.7


@pytest.mark.parametrize("model", ["mlp", "rbf"])
def test_a_last_search_that_fails_does_not_get_the_folds_score(model, monkeypatch):
    search, failures = kriging.best_kernel, []

    def failing_on_all_rows(rows, *arguments, **settings):
        if len(rows) == 400:
            failures.append(rows := type(rows)(rows.inputs, rows.targets[::-1], rows.weights))
        return search(rows, *arguments, **settings)

    monkeypatch.setattr(kriging, "best_kernel", failing_on_all_rows)
    assert_earns_its_score(shoal.fit(wave(400, 0), "y", model, **{"n_jobs": 1} if model == "mlp" else {}))
    assert failures


def test_one_network_that_ends_badly_gives_way_to_a_folds(monkeypatch):
    train = MLPRegressorLearner.train

    def stuck_on_all_rows(self, problem, workers):
        return train(self.plain(max_iter=0) if len(problem.table) == 400 else self, problem, workers)

    monkeypatch.setattr(MLPRegressorLearner, "train", stuck_on_all_rows)
    model = shoal.fit(wave(400, 0), "y ~ I(sin(6 * (x0 + x1)))", hidden=(3,), n_jobs=1)
    assert_earns_its_score(model)


def test_an_average_slope_is_not_that_of_a_step_between_near_values():
    rng = np.random.default_rng(0)
    size, other = rng.choice([0, 20, 21, 50, 51, 80, 81, 100], 600), rng.uniform(size=600)
    price = size + 8 * np.isin(size, (21, 51, 81)) + 30 * (other > 0.5) + rng.normal(0, 1, 600)
    model = shoal.fit({"size": size, "other": other, "price": price}, "price", activation="relu", groups=False)
    assert "binned" in model.summary()
    assert 0.7 < shoal.explain.effects(model, columns="size").estimate[0] < 2


@pytest.mark.parametrize("n_rows", [340, 400, 620])
def test_the_kernel_that_is_kept_is_as_smooth_as_those_that_were_scored(n_rows):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows + 3000, 3))
    truth = np.sin(X[:, 0]) + 0.5 * X[:, 1] * X[:, 2]
    model = shoal.MLPRegressor(n_jobs=1).fit(X[:n_rows], truth[:n_rows] + rng.normal(0, 0.3, n_rows))
    kernel = next(part for part in model.model_.predictor.parts if str(part) == "kernel network (Gaussian process)")
    assert rmse(kernel.predict(X[n_rows:])[:, 0], truth[n_rows:]) < 0.14
