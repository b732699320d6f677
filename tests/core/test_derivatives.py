import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_matches, differences, oracle

import shoal
from shoal.core.activations import ACTIVATIONS, Identity, Logistic, Tanh, layer_activation
from shoal.core.likelihoods import CumulativeLogit
from shoal.core.loss_names import LOSSES
from shoal.core.objective import Objective
from shoal.core.rows import Rows
from shoal.feedforward.mlp import MLP

SMOOTH = [each for each in ACTIVATIONS.values() if each.differentiable]
SMOOTH += [Tanh(2.5), Logistic(0.4), layer_activation(["sine", "relu", "tanh"], 3)]
SMOOTH += [shoal.CustomActivation("arctan", np.arctan, lambda z: 1 / (1 + z * z))]
ALL_LOSSES = [each for each in LOSSES.values() if each.differentiable] + [shoal.Power(3), CumulativeLogit()]
ALL_LOSSES += [shoal.CustomLoss("quartic", lambda z, y: (z - y) ** 4, lambda z, y: 4 * (z - y) ** 3)]


def problem(activation, loss, n_rows=30, skips=((0, 2), (1, 3)), seed=0):
    rng = np.random.default_rng(seed)
    network = MLP((2, 3, 3, 3), (activation, activation, Identity()), skips)
    classes = rng.integers(3, size=(n_rows, 1))
    targets = {
        "softmax_cross_entropy": classes == np.arange(3),
        "multinomial": np.random.default_rng(seed).dirichlet(np.ones(3), n_rows),
        "cumulative_logit": rng.integers(4, size=(n_rows, 1)) <= np.arange(3),
    }
    rows = Rows(
        rng.normal(size=(n_rows, 2)), targets.get(str(loss), rng.random((n_rows, 3))) * 1.0, rng.uniform(0.5, 2, n_rows)
    )
    full = 0.5 * network.init(rng)
    full[network.output_biases] = -2, 0, 2
    objective = Objective(network, loss, rows, 0.1, free=rng.random(network.n_weights) < 0.8, fixed=full)
    return objective, full[objective.free]


def check_derivatives(objective, weights):
    network, loss, rows = objective.network, objective.loss, objective.rows
    assert_matches(
        objective.gradient(objective.at(weights)),
        differences(lambda w: objective.value(objective.at(w)), weights),
        1e-6,
    )
    assert_matches(
        objective.hessian(weights), differences(lambda w: objective.gradient(objective.at(w)), weights), 1e-5
    )

    def outputs(w):
        return network.forward(objective.expand(w), rows.inputs).outputs

    z, jacobian = outputs(weights), differences(outputs, weights)
    if str(loss) in ("gamma", "tweedie(1.5)", "negative_binomial"):
        # Fisher's information is the curvature where the target is the mean.
        bends = differences(lambda shift: loss.evaluate(z + shift, np.exp(z))[1], np.zeros(3))
    elif str(loss) == "quantile(0.5)":
        bends = (0.5 / abs(z - rows.targets))[:, :, None] * np.eye(3)
    elif str(loss) in ("absolute", "power", "huber", "log_cosh", "cauchy", "angular") and getattr(loss, "p", 1) < 2:
        # These take the parabola that touches the loss from above: its curvature is gradient over error.
        bends = (loss.evaluate(z, rows.targets)[1] / loss.residual(z, rows.targets))[:, :, None] * np.eye(3)
    else:
        bends = differences(lambda shift: loss.evaluate(z + shift, rows.targets)[1], np.zeros(3))
    expected = np.einsum("n,nki,nkl,nlj->ij", rows.weights, jacobian, bends, jacobian, optimize=True)
    assert_matches(objective.curvature(weights).matrix(), expected, 1e-5)


@pytest.mark.parametrize("activation", SMOOTH, ids=str)
def test_every_activation_matches_finite_differences(activation):
    check_derivatives(*problem(activation, LOSSES["squared"]))


@pytest.mark.parametrize("loss", ALL_LOSSES, ids=str)
def test_every_loss_matches_finite_differences(loss):
    check_derivatives(*problem(Tanh(), loss, seed=1))


@given(st.sets(st.sampled_from([(0, 2), (0, 3), (1, 3)])), st.integers(1, 600), st.integers(0, 99))
def test_any_graph_and_any_number_of_rows(skips, n_rows, seed):
    objective, weights = problem(Tanh(), LOSSES["squared"], n_rows, tuple(sorted(skips)), seed)
    direction = np.random.default_rng(seed).normal(size=len(weights))
    slope = differences(lambda t: objective.value(objective.at(weights + t * direction)), np.zeros(1))
    assert_matches(objective.gradient(objective.at(weights)) @ direction, slope[0], 1e-5)


@pytest.mark.parametrize("n_rows", [3, 40])
def test_factors_agree_with_dense_algebra_in_either_dimension(n_rows):
    objective, weights = problem(Tanh(), LOSSES["squared"], n_rows)
    curvature, diagonal = objective.curvature(weights), np.linspace(0.1, 2, len(weights))
    assert objective.solves_by_rows(n_rows) == (n_rows == 3)
    factor, matrix = curvature.factor(diagonal), curvature.matrix() + np.diag(diagonal)
    assert_matches(factor.solve(weights), np.linalg.solve(matrix, weights))
    assert_matches(factor.inverse_diagonal(), np.linalg.inv(matrix).diagonal())
    assert_matches(factor.log_determinant(), np.linalg.slogdet(matrix)[1])


class ClippedLogistic(Logistic):
    """nnet's is exactly 0 or 1 beyond ±15, which some fitted networks reach. That moves results by 3e-7."""

    def apply(self, z, out):
        out[...] = np.where(np.abs(z) > 15, z > 0, Logistic()(z))


@pytest.mark.parametrize("stage", ["start", "fitted"])
@pytest.mark.parametrize(
    "name", ["entropy", "linout", "logistic_sse", "skip_decay_weights", "softmax", "softmax_skip_decay_weights"]
)
def test_nnet_oracle(name, stage):
    case = oracle(f"nnet_{name}")
    rows, weights = (
        Rows(*(np.array(case[key], float) for key in ("X", "Y", "case_weights"))),
        np.array(case[stage]["weights"]),
    )
    loss = LOSSES[
        {"entropy": "binary_cross_entropy", "softmax": "softmax_cross_entropy"}.get(case["output"], "squared")
    ]
    hidden = Logistic() if stage == "start" else ClippedLogistic()
    activations = hidden, Logistic() if case["output"] == "logistic" else Identity()
    network = MLP((rows.inputs.shape[1], case["size"], rows.targets.shape[1]), activations, ((0, 2),) * case["skip"])
    objective = Objective(network, loss, rows, case["decay"])
    assert_matches(loss.predict(network.forward(weights, rows.inputs).outputs), case[stage]["predictions"])
    assert_matches(objective.value(objective.at(weights)), case[stage]["objective"])
    assert_matches(objective.hessian(weights), case[stage]["hessian"])


def test_multinom_oracle():
    case = oracle("nnet_multinom")
    rows = Rows(np.array(case["X"], float)[:, 1:], np.array(case["Y"], float), np.array(case["case_weights"], float))
    network, loss, weights = (
        MLP((6, 3), (Identity(),)),
        LOSSES["softmax_cross_entropy"],
        np.ravel(case["coefficients"]),
    )
    objective = Objective(network, loss, rows, free=np.arange(21) >= 7)
    assert_matches(loss.predict(network.forward(objective.expand(weights), rows.inputs).outputs), case["predictions"])
    assert_matches(2 * objective.at(weights).loss, case["deviance"])
    assert_matches(objective.hessian(weights), case["hessian"])
