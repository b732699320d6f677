import numpy as np
import pytest
from support import assert_matches, differences, oracle

import shoal
from shoal.dynamic import forms, objective
from shoal.dynamic.recordings import Track, times_of
from shoal.runtime.workers import Workers

CHANNELS = 2, 2
FORMS = {
    "narx": forms.narx(CHANNELS, (1, 3), (0, 2), 3),
    "coefficients": forms.narx(CHANNELS, (1, 2), (1,), 2, gated=True),
    "time delay": forms.narx(CHANNELS, (), (0, 1, 2), 3),
    "fir": forms.fir(CHANNELS, (0, 1), 2, 2),
    "elman": forms.context(CHANNELS, 3, of_outputs=False, memory=0.3, activation="logistic", rest=(0.5,)),
    "jordan": forms.context(CHANNELS, 3, of_outputs=True, memory=0.3, squashed=True),
    "feedback": forms.feedback(CHANNELS, 3, np.random.default_rng(0).random((5, 5)) < 0.6),
    "state space": forms.state_space(CHANNELS, 3, 2, 2, 0.3),
}


@pytest.mark.parametrize("length", [1, 7, None])
@pytest.mark.parametrize("name", FORMS)
def test_both_ways_of_differentiating_match_finite_differences(name, length, monkeypatch):
    monkeypatch.setattr(objective, "_BLOCK_NUMBERS", 1)
    form, rng = FORMS[name], np.random.default_rng(0)
    track = Track.of([tuple(rng.normal(size=(2, n, 2))) for n in (55, 31)], form.lead)
    full, spans = rng.normal(0, 0.15, form.n_weights) * form.present, track.cut(length)
    problem, weights = objective.SequenceObjective(form, track, spans, full, Workers()), full[form.present]

    def outputs(free):
        states = form.first_states(problem.expand(free), form.pasts(track.inputs, track.outputs, spans[:, 0]))
        return form.run(problem.expand(free), form.features(track.inputs), spans, states)

    assert_matches(
        problem.at(weights).loss,
        problem.rows.weights @ ((outputs(weights) - track.outputs[times_of(spans)]) ** 2).sum(axis=1),
    )
    assert_matches(problem.at(weights).loss_gradient, differences(lambda w: problem.at(w).loss, weights), 1e-5)
    forward = objective.SequenceObjective(form, track, spans, full, Workers(), with_curvature=True)
    assert_matches(forward.gradient(forward.at(weights)), problem.at(weights).loss_gradient)
    jacobian = differences(outputs, weights)
    assert_matches(
        problem.curvature(weights).matrix(),
        2 * np.einsum("n,nki,nkj->ij", problem.rows.weights, jacobian, jacobian),
        1e-5,
    )


def test_samples_without_an_output_add_no_slope_or_curvature(monkeypatch):
    monkeypatch.setattr(objective, "_BLOCK_NUMBERS", 1)
    form, rng = FORMS["narx"], np.random.default_rng(0)
    u, y = rng.normal(size=(2, 200, 2))
    y[50:140], y[::2, 0], y[::3, 1] = np.nan, np.nan, np.nan  # a whole block, whole rows, and single outputs
    track, full = Track.of([(u, y)], form.lead), rng.normal(0, 0.15, form.n_weights) * form.present
    problem = objective.SequenceObjective(form, track, track.cut(None), full, Workers(), with_curvature=True)
    weights, measured = full[form.present], ~np.isnan(y[form.lead :])
    jacobian = differences(problem.errors, weights)[measured]
    assert_matches(problem.gradient(problem.at(weights)), 2 * problem.errors(weights)[measured] @ jacobian, 1e-5)
    assert_matches(problem.curvature(weights).matrix(), 2 * jacobian.T @ jacobian, 1e-5)


@pytest.mark.parametrize("number", [0, 1])
@pytest.mark.parametrize("kind", [shoal.Elman, shoal.Jordan])
def test_rsnns_oracle(kind, number):
    data = oracle(f"rsnns_{kind.__name__.lower()}")
    case, X = data["cases"][number], np.array(data["X"])
    first = np.vstack([case["bias_hidden"], case["W_context_hidden"], case["W_input_hidden"]])
    second = np.vstack([np.multiply(case["bias_output"], case["output"] == "logistic"), case["W_hidden_output"]])
    settings = {"activation": "logistic", "output_activation": case["output"], "context_start": case["context_start"]}
    model = kind(
        (first.shape[1],), start_weights=(first, second), scale=False, max_iter=0, validation_fraction=0, **settings
    )
    assert_matches(model.fit(X, np.array(data["Y"])).simulate(X), case["predictions"], 1e-6)
