import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from support import curve, rmse

import shoal
from shoal.training import loop
from shoal.training.trainers.levenberg import LevenbergMarquardt

X, y = curve(150)


@pytest.fixture
def steps(monkeypatch):
    """A count of Levenberg-Marquardt's steps; at its `limit`, the machine fails."""
    real, counter = LevenbergMarquardt.steps, {"taken": 0, "limit": None}

    def counted(*arguments):
        for point in real(*arguments):
            counter["taken"] += 1
            if counter["taken"] == counter["limit"]:
                raise MemoryError
            yield point

    monkeypatch.setattr(LevenbergMarquardt, "steps", counted)
    return counter


def test_a_committee_resumes_to_the_same_model(steps, tmp_path):
    model = shoal.MLPRegressor(max_iter=6, n_jobs=1)
    expected, whole = model.fit(X, y).predict_interval(X), steps["taken"]
    steps.update(taken=0, limit=whole // 2)
    with shoal.checkpoint(tmp_path):
        with pytest.raises(MemoryError):
            model.fit(X, y)
        assert (model.fit(X, y).predict_interval(X) == expected).all()
        assert whole < steps["taken"] <= whole + 2 * 6
        next(tmp_path.iterdir()).write_bytes(b"damaged")
        assert (model.set_params(n_jobs=2).fit(X, y).predict_interval(X) == expected).all()


def test_one_network_goes_on_from_its_best_weights(steps, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    model, steps["limit"] = shoal.MLPRegressor((6,), max_iter=30, tol=0, weight_decay=0.01), 21
    with shoal.checkpoint(tmp_path):
        with pytest.raises(MemoryError):
            model.fit(X, y)
        losses = model.fit(X, y).history_["objective"]
    assert (steps["taken"], model.n_iter_) == (31, 30)
    assert (np.diff(losses) < 0).all()


def test_other_data_or_settings_find_no_checkpoint(tmp_path):
    fits = [
        (X, y, {}),
        (X[:, ::-1], y, {}),
        (X, -y, {}),
        (X, y, {"weight_decay": 5.0}),
        (X, y, {"weight_decay": "relevance"}),
        (X, y, {"max_iter": 2}),
    ]
    fits += [(X, 2 * y, {"target_loss": 0.2}), (X, y, {"target_loss": 0.2})]
    for hidden in (), (2,):
        expected = [shoal.MLPRegressor(hidden, **settings).fit(*data).predict(X) for *data, settings in fits]
        with shoal.checkpoint(tmp_path):
            assert np.array_equal(
                [shoal.MLPRegressor(hidden, **settings).fit(*data).predict(X) for *data, settings in fits], expected
            )


@pytest.mark.skipif(os.name == "nt", reason="it sends a POSIX signal")
def test_ctrl_c_in_the_command_saves_the_best_model_so_far(tmp_path):
    inputs, targets = curve(1500)
    pd.DataFrame(inputs, columns=list("abc")).assign(y=targets).to_csv(tmp_path / "d.csv", index=False)
    script = "from shoal.training import loop; loop.CHECKPOINT_SECONDS = 0.5; from shoal.cli import main; main()"
    command = (
        "fit d.csv y -o m.shoal --checkpoint kept --set hidden=20 --set trainer=adam --set max_iter=1000000 --set tol=0"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, *command.split()],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
    ) as process:
        while process.poll() is None and not list(tmp_path.glob("kept/*.npz")):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert "Saved the best model so far" in process.stderr.read()
    assert process.returncode == 130
    assert rmse(shoal.load(tmp_path / "m.shoal").predict(tmp_path / "d.csv"), targets) < 2 * targets.std()
