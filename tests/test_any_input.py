"""Whatever a user gives, the result is finite numbers or one of Shoal's errors. Ordinary input gets the numbers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support import curve
from sweeps import ENDLESS, ESTIMATORS, JUNK, assert_sound, quick, use

import shoal
from shoal.common import registry

X, y = curve(30)
NUMBERS = st.sampled_from([0.0, 1.0, -1.0, 2.5, 1e-200, 1e9, 1e9 + 1, -1e140]) | st.floats(-100, 100)
CELLS = [
    NUMBERS,
    NUMBERS | st.sampled_from([np.nan, np.inf, 1e200]),
    st.integers(0, 2),
    st.booleans() | st.none(),
    st.sampled_from(["a", "A ", "b", "", None, "NA", "1,5", "=1", "2024-01-02"]),
    st.dates().map(str),
]
EFFORT = settings(max_examples=15)


@st.composite
def tables(draw):
    size = draw(st.integers(1, 24))
    kinds = [draw(st.sampled_from(CELLS[:3])), *draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3))]
    return pd.DataFrame(
        {name: draw(st.lists(cells, min_size=size, max_size=size)) for name, cells in zip("yabc", kinds, strict=False)}
    )


@pytest.mark.parametrize("name", ESTIMATORS)
@EFFORT
@given(data=st.data())
def test_any_parameter(name, data):
    parameter = data.draw(st.sampled_from(sorted(quick(name).get_params())))
    value = data.draw(
        st.sampled_from([each for each in JUNK if not (parameter in ENDLESS and isinstance(each, int) and each > 2)])
    )
    assert_sound(lambda: use(quick(name, **{parameter: value}), X, y))


@pytest.mark.parametrize("name", ESTIMATORS)
@EFFORT
@given(values=arrays(float, st.tuples(st.integers(1, 45), st.integers(2, 4)), elements=NUMBERS))
def test_any_array(name, values):
    assert_sound(lambda: use(quick(name), values[:, 1:], values[:, 0]))


def sweep_table(name, table, *, ordinary=False):
    estimator = quick(next(iter(registry.ALL_MODELS[name].estimators.values())))

    def action():
        if name in registry.MAP_MODELS:
            model = shoal.fit_map(table, model=estimator)
            return [model.transform(table), np.array(model.summary())]
        model = shoal.fit(
            table,
            "y",
            name,
            **{key: value for key, value in estimator.get_params().items() if key in ("hidden", "max_iter", "n_jobs")},
        )
        return [model.predict(table), np.array(model.summary())]

    assert_sound(action, ordinary=ordinary)


@pytest.mark.parametrize("name", registry.MODELS | registry.MAP_MODELS)
@EFFORT
@given(table=tables())
def test_any_table(name, table):
    sweep_table(name, table)


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("seed", range(3))
def test_an_ordinary_array_gets_a_result(name, seed):
    rng = np.random.default_rng(seed)
    inputs = rng.uniform(1, 2, (40 + 30 * seed, 1 + seed)) * 100.0 ** (seed - 1)
    target = inputs.sum(axis=1) * rng.normal(1, 0.05, len(inputs))
    assert_sound(lambda: use(quick(name), inputs, target), ordinary=True)


@pytest.mark.parametrize("name", registry.MODELS | registry.MAP_MODELS)
def test_an_ordinary_table_gets_a_result(name):
    table = pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1], "c": np.resize(["red", "green", "blue"], len(y))})
    table.loc[3, "b"] = np.nan
    if "regression" not in registry.ALL_MODELS[name].estimators:
        table["y"] = np.where(y > np.median(y), "high", "low")
    sweep_table(name, table, ordinary=True)


@pytest.mark.parametrize(("name", "method"), [("grnn", "fit"), ("grnn", "predict"), ("som", "fit"), ("narx", "fit")])
def test_a_model_that_refuses_everything_fails(name, method, monkeypatch):
    def refuse(*_, **__):
        raise shoal.DataError("This model does not like the look of that data.")

    [estimator] = registry.ALL_MODELS[name].estimators.values()
    monkeypatch.setattr(registry.resolve(estimator), method, refuse)
    if name in registry.MODELS:  # shoal.fit goes past the estimator
        monkeypatch.setattr(
            shoal.TableModel if method == "predict" else registry.learner_named(estimator),
            {"fit": "learn"}.get(method, method),
            refuse,
        )
    with pytest.raises(AssertionError, match="was refused"):
        test_an_ordinary_array_gets_a_result(estimator, 0)
    if name not in registry.SIGNAL_MODELS:
        with pytest.raises(AssertionError, match="was refused"):
            test_an_ordinary_table_gets_a_result(name)
