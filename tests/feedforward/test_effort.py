import numpy as np
import pandas as pd
import pytest
from support import rmse

import shoal
from shoal.kriging.learner import KernelLearner
from shoal.validation.crossvalidation import CrossValidation


def saddle(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 3))
    noise = rng.normal(size=n_rows)
    return X, np.sin(3 * X[:, 0]) * X[:, 1] + 0.1 * noise / noise.std()


X, y = saddle(240)
NEW_X, NEW_Y = saddle(4000, seed=1)


@pytest.mark.parametrize(
    ("effort", "n_folds", "n_rows"), [("quick", 4, 240), ("default", 8, 240), ("thorough", 16, 130)]
)
def test_each_effort_is_scored_honestly(effort, n_folds, n_rows):
    model = shoal.MLPRegressor(effort=effort, n_jobs=1).fit(*saddle(n_rows))
    error, (lower, upper) = rmse(model.predict(NEW_X), NEW_Y), model.predict_interval(NEW_X).T
    assert model.held_out_.method.startswith(f"{n_folds} shuffled folds")
    assert error < 0.125
    assert 0.87 < model.held_out_.model["rmse"] / error < 1.2
    assert 0.91 < np.mean((lower < NEW_Y) & (upper > NEW_Y)) < 0.99


def test_without_time_the_baselines_are_still_scored():
    model = shoal.fit(pd.DataFrame(X).assign(y=y), "y", max_time=0)
    assert {str(each) for each in model.model_.predictor.members} <= {"constant", "linear"}
    assert model.held_out_.method.startswith("2 of 8")
    assert "max_time cut the fit short" in " ".join(model.summary().split())
    assert model.held_out_.model["rmse"] == pytest.approx(
        model.evaluate(pd.DataFrame(NEW_X).assign(y=NEW_Y))["rmse"], 0.2
    )


def test_ample_time_changes_nothing():
    usual, limited = (shoal.MLPRegressor(effort="quick", max_time=seconds).fit(X, y) for seconds in (None, 1e6))
    assert (usual.predict(NEW_X) == limited.predict(NEW_X)).all()


@pytest.mark.parametrize("seconds", [20, 40, 60])
def test_a_race_is_planned_to_end_in_time(seconds, monkeypatch):
    """On a clock that moves by a second with each trial."""
    run, clock = CrossValidation.run, {"now": 0.0}

    def ticking(trials, *arguments):
        finished = run(trials, *arguments)
        trials._trials = {task: trial._replace(seconds=1.0) for task, trial in trials._trials.items()}
        clock.update(now=trials.workers.started + len(trials._trials), spent=len(trials._trials))
        return finished

    monkeypatch.setattr(CrossValidation, "run", ticking)
    monkeypatch.setattr("shoal.ensemble.heats.perf_counter", lambda: clock["now"])
    model = shoal.MLPRegressor(max_time=seconds, n_jobs=1).fit(X, y)
    assert 0.4 * seconds < clock["spent"] <= seconds
    assert rmse(model.predict(NEW_X), NEW_Y) < 0.7 * model.held_out_.linear["rmse"]


@pytest.mark.parametrize("n_rows", [240, 800])
def test_a_shared_search_sees_no_row_that_it_is_scored_on(n_rows, monkeypatch):
    searched, pairs = {}, []
    learn, relearn = KernelLearner.learn, KernelLearner.relearn

    def learning(self, problem, workers):
        searched[id(found := learn(self, problem, workers))] = set(problem.cases.source)
        return found

    def relearning(self, tuned, problem, workers):
        pairs.append((searched[id(tuned)], set(problem.cases.source)))
        return relearn(self, tuned, problem, workers)

    monkeypatch.setattr(KernelLearner, "learn", learning)
    monkeypatch.setattr(KernelLearner, "relearn", relearning)
    shoal.MLPRegressor(n_jobs=1).fit(*saddle(n_rows))
    assert len(pairs) == 8
    assert all(seen < training for seen, training in pairs)


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"effort": "fast"}, "quick"), ({"effort": "quick", "hidden": (3,)}, "ensemble"), ({"max_time": -1}, "max_time")],
)
def test_bad_efforts_are_named(settings, words):
    with pytest.raises(shoal.ParameterError, match=words):
        shoal.MLPRegressor(**settings).fit(X, y)


def test_reusing_the_matrix_gains_more_in_each_step():
    def loss(reuse, seed):
        trainer = shoal.LevenbergMarquardt(reuse=reuse)
        model = shoal.MLPRegressor((25,), trainer=trainer, weight_decay=0, max_iter=6, random_state=seed)
        losses = model.fit(NEW_X[:900], np.sin(3 * NEW_X[:900].prod(axis=1))).history_["loss"]
        assert (np.diff(losses) < 0).all()
        return losses[-1]

    assert all(loss(3, seed) < 0.8 * loss(0, seed) for seed in range(3))
