"""Whatever is given, the result is finite or the error is one of Shoal's. Ordinary input gets the result."""

import contextlib
import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

import shoal
from shoal.energy.cells import TEMPLATES

pytestmark = pytest.mark.filterwarnings("ignore::shoal.ShoalWarning")

ODD = st.sampled_from([None, "x", -1, 0, 0.5, 1e-300, 1e300, np.nan, np.inf, True, [], (1, 2), {}, [[1], [1, 2]], 1j])
VALUES = [st.sampled_from([0, 1]), st.floats(-1, 1), st.floats(-1e99, 1e99), st.floats()]
SHAPES = st.sampled_from([(5, 5), (3, 3), (6, 2)]) | array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4)


@st.composite
def cases(draw, **choices):
    """Two arrays, mostly of one shape; and sound settings, of which one may be odd."""
    shape = draw(SHAPES)
    pair = [draw(arrays(float, shape, elements=draw(st.sampled_from(VALUES)))) for _ in range(2)]
    chosen = {name: draw(st.sampled_from(values)) for name, values in choices.items()}
    spoiled = draw(st.sampled_from([None] * (len(choices) + 2) + [0, 1, *choices]))
    if spoiled is not None:
        (chosen if spoiled in choices else pair)[spoiled] = draw(ODD)
    return *pair, chosen


def finite(function, *arguments, **parameters):
    result = function(*arguments, **parameters)
    assert result is not None
    for part in vars(result).values() if dataclasses.is_dataclass(result) else [result]:
        for each in part if isinstance(part, tuple) else [part]:
            assert np.asarray(each).dtype.kind != "f" or np.isfinite(each).all()
    return result


def attempt(function, *arguments, **parameters):
    with contextlib.suppress(shoal.ShoalError):
        return finite(function, *arguments, **parameters)


def mirrored(matrix):
    is_square = isinstance(matrix, np.ndarray) and matrix.ndim == 2 and len(matrix) == matrix.shape[1]
    return np.maximum(matrix, matrix.T) if is_square else matrix


@settings(max_examples=100)
@given(
    cases(
        method=["boltzmann", "mean_field", "hopfield"],
        sweeps=[1, 7],
        replicas=[1, 33],
        temperatures=[None, None, (1e300, 1e-300)],
        n_jobs=[1],
        random_state=[0],
    )
)
def test_spin_solvers(case):
    J, other, chosen = case
    attempt(
        shoal.solve_ising,
        mirrored(J),
        other[0] if isinstance(other, np.ndarray) and other.ndim and len(other) else other,
        **chosen,
    )
    attempt(shoal.solve_qubo, J, **chosen)
    attempt(shoal.solve_maxcut, mirrored(J), **chosen)


@settings(max_examples=60)
@given(cases(method=["potts", "potts", "hopfield_tank"], restarts=[1], n_jobs=[1]))
def test_tours(case):
    if found := attempt(shoal.solve_tsp, mirrored(case[0]), **case[2]):
        assert sorted(found.tour) == sorted(found.polished_tour) == list(range(len(case[0])))


def use(model, case, *methods):
    X, y, _ = case
    if attempt(model.fit, X, y):
        model.summary()
        for method in methods:
            attempt(getattr(model, method), X)
            attempt(getattr(model, method), y)


@settings(max_examples=80)
@given(
    cases(
        rule=["projection", "hebb", "storkey"],
        dynamics=["asynchronous", "synchronous", "continuous"],
        gain=[0.01, 10],
        max_iter=[5],
    )
)
def test_hopfield(case):
    use(shoal.Hopfield(**case[2]), case, "predict", "recall", "energy")


@settings(max_examples=80)
@given(cases(rule=["pseudoinverse", "correlation", "bidirectional"]))
def test_associative_memory(case):
    use(shoal.AssociativeMemory(**case[2]), case, "predict", "inverse_predict", "lookup")


@settings(max_examples=80)
@given(
    cases(
        hidden=["auto", (), (2,)],
        restricted=[True, False],
        trainer=["exact", "pcd", "mean_field"],
        weight_decay=[0, 1e9],
        rate=[None, 99],
        batch_size=[1, 64],
        max_iter=[4],
    )
)
def test_boltzmann_machine(case):
    use(shoal.BoltzmannMachine(**case[2]), case, "transform", "complete", "complete_proba", "score_samples")


@settings(max_examples=100)
@given(
    cases(
        template=[None, None, *TEMPLATES, ["not", "shadow"]],
        A=[None, None, np.full((3, 3), -9e5), 1 - 1e-16],
        z=[None, None, 9e5],
        initial=[None],
        boundary=["fixed", "zero_flux", "periodic"],
        boundary_value=[-1, 9e5],
        duration=[None, None, 1e-3],
        step=[None, 1],
        max_iter=[200],
    )
)
def test_cellular_network(case):
    use(network := shoal.CellularNetwork(**case[2]), case, "transform")
    attempt(network.transform, *case[:2])


PATTERNS = np.random.default_rng(0).integers(0, 2, (2, 6, 8))
WEIGHTS = mirrored(np.random.default_rng(0).uniform(1, 2, (6, 6))) * (1 - np.eye(6))
ORDINARY = {
    shoal.Hopfield: ("rule", ["projection", "hebb", "storkey"], ["predict", "recall", "energy"]),
    shoal.AssociativeMemory: (
        "rule",
        ["pseudoinverse", "correlation", "bidirectional"],
        ["predict", "inverse_predict", "lookup"],
    ),
    shoal.BoltzmannMachine: (
        "trainer",
        ["exact", "pcd", "mean_field"],
        ["transform", "complete", "complete_proba", "score_samples"],
    ),
    shoal.CellularNetwork: ("template", [None, "not", "shadow", ["not", "shadow"]], ["transform"]),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_patterns_get_a_result(kind):
    parameter, values, methods = ORDINARY[kind]
    for value in values:
        model = finite(kind(**{parameter: value}).fit, PATTERNS[0], 1 - PATTERNS[0])
        for method in methods:
            finite(getattr(model, method), PATTERNS[1])


def test_ordinary_problems_get_a_result():
    for method in "boltzmann", "mean_field", "hopfield":
        for solve in shoal.solve_ising, shoal.solve_qubo, shoal.solve_maxcut:
            finite(solve, WEIGHTS, method=method, sweeps=7, replicas=2, n_jobs=1)
    for method in "potts", "hopfield_tank":
        finite(shoal.solve_tsp, WEIGHTS, method, restarts=1, n_jobs=1)


@pytest.mark.parametrize("kind", ORDINARY)
def test_a_model_that_refuses_everything_fails(kind, monkeypatch):
    def refuse(*_):
        raise shoal.DataError("This model does not like the look of that data.")

    monkeypatch.setattr(kind, "fit", refuse)
    with pytest.raises(shoal.DataError, match="does not like"):
        test_ordinary_patterns_get_a_result(kind)
