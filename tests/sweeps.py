"""Every registered model at its smallest settings, and what any use of one must end in."""

import warnings

import numpy as np
import pandas as pd

import shoal
from shoal.common import registry

ESTIMATORS = {estimator: task for entry in registry.ALL_MODELS.values() for task, estimator in entry.estimators.items()}
ESTIMATORS["AdaptiveFilter"] = "signals"
JUNK = [
    None,
    -1,
    0,
    1,
    2,
    0.5,
    -0.5,
    1e-300,
    1e300,
    10**12,
    np.nan,
    np.inf,
    True,
    "",
    "auto",
    "junk",
    (),
    (0,),
    (2, 3),
    [[1, 2]],
    ("a", "b"),
    {},
    {"a": 1},
    np.ones(3),
    len,
]
ENDLESS = ("max_iter", "patience")  # a huge value is a fair request


def quick(name, **settings):
    kind = registry.resolve(name)
    small = {"hidden": (2,), "max_iter": 2, "n_jobs": 1, "output_lags": 2, "input_lags": 1}
    return kind(**{key: value for key, value in small.items() if key in kind().get_params()} | settings)


def use(model, X, y):
    """Fit, and return all the numbers that it gives."""
    task = ESTIMATORS[type(model).__name__]
    if task == "signals":
        X = X[:, 0] if isinstance(model, shoal.AdaptiveFilter) else X
        return [getattr(model.fit(X, y), "simulate", model.predict)(X)]
    model.fit(X, None if task == "map" else y if task == "regression" else np.arange(len(y)) % 2 + (y > np.median(y)))
    model.summary()
    return [
        getattr(model, method)(X)
        for method in ("predict", "predict_proba", "predict_interval", "transform")
        if hasattr(model, method)
    ]


def assert_sound(action, *, ordinary=False):
    """It gives finite numbers or, unless its input is `ordinary`, one of Shoal's errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            results = action()
        except shoal.ShoalError as error:
            assert not ordinary, f"Ordinary input was refused: {error}"
            assert len(str(error)) > 20
            return
    assert results
    for result in results:
        if isinstance(result, pd.DataFrame):  # a row that a map cannot place is left empty
            result = result.select_dtypes("number").dropna(how="all").to_numpy(float)
        assert result.size or not ordinary
        assert result.dtype.kind != "f" or np.isfinite(result).all()
