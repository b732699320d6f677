"""Models with a learning rule of their own stop on Ctrl-C as the others do."""

import numpy as np
import pytest
from sklearn.base import is_classifier

import shoal
from shoal.energy import boltzmann
from shoal.feedforward import threshold
from shoal.training import epochs, loop

X = np.random.default_rng(0).random((80, 4))
MODELS = [
    shoal.BoltzmannMachine(trainer="pcd"),
    shoal.BoltzmannMachine(trainer="mean_field", restricted=False),
    shoal.SOM((3, 3)),
    shoal.SOM((3, 3), trainer="online"),
    shoal.CompetitiveNetwork(),
    shoal.HebbianPCA(),
    shoal.ICA(),
    shoal.ICA(rule="infomax"),
    shoal.ART(),
    *(
        shoal.Perceptron(),
        shoal.Adaline(),
        shoal.RewardNetwork(),
        shoal.LVQ(),
        shoal.ARTMAP(),
        shoal.CMAC(solver="lms"),
    ),
    shoal.NARX((2,), output_lags=1, input_lags=1, n_networks=1, n_jobs=1),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_ctrl_c_warns_and_leaves_a_usable_model(model, monkeypatch, tmp_path):
    run_steps = loop.run_steps

    def pressed_in_the_second_step(steps, *others):
        def cut_short():
            yield next(steps)
            raise KeyboardInterrupt

        return run_steps(cut_short(), *others)

    for module in loop, epochs, boltzmann, threshold:
        monkeypatch.setattr(module, "run_steps", pressed_in_the_second_step)
    with pytest.warns(shoal.ShoalWarning, match="interrupted") as caught:
        model.fit(X, X.sum(axis=1) > 2 if is_classifier(model) else X.sum(axis=1))
    assert len(caught) == 1
    assert model.stop_reason_ == "interrupted"
    assert model.n_iter_ <= 1
    assert "interrupted" in str(model.summary()) or isinstance(
        model, shoal.HebbianPCA | shoal.RewardNetwork | shoal.LVQ | shoal.CMAC
    )
    shoal.save(model, tmp_path / "m.shoal")
    method = next(name for name in ("simulate", "transform", "predict") if hasattr(model, name))
    answers = getattr(model, method)(X)
    assert np.isfinite(answers).all()
    assert answers.std() > 0
    assert (getattr(shoal.load(tmp_path / "m.shoal"), method)(X) == answers).all()
