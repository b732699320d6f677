"""scikit-learn's multilayer perceptrons."""

from typing import Any

import numpy as np
from sklearn import compose, neural_network, pipeline, preprocessing
from sklearn.utils.validation import check_is_fitted

from shoal.common.errors import ParameterError
from shoal.core.scaling import Scaling
from shoal.estimators.given import from_layers


def from_sklearn(model: Any) -> Any:
    """Shoal's `MLPRegressor` or `MLPClassifier`, from a fitted one of scikit-learn's. `fit` trains on from it.

    Parameters
    ----------
    model : scikit-learn's MLPRegressor or MLPClassifier
        It may stand behind linear scalers in a Pipeline, and inside a TransformedTargetRegressor with one.

    Examples
    --------
    >>> import numpy as np
    >>> import shoal
    >>> from sklearn.neural_network import MLPRegressor
    >>> X = np.linspace(-1, 1, 30)[:, None]
    >>> theirs = MLPRegressor(hidden_layer_sizes=(3,), solver="lbfgs", random_state=0).fit(X, 2 * X[:, 0])
    >>> np.allclose(shoal.from_sklearn(theirs).predict(X), theirs.predict(X))
    True
    """
    names = getattr(model, "feature_names_in_", None)
    core, before, after = model, list[Any](), list[Any]()
    while isinstance(core, pipeline.Pipeline | compose.TransformedTargetRegressor):
        if isinstance(core, pipeline.Pipeline):
            *steps, core = (step for _, step in core.steps if step not in (None, "passthrough"))
            before += steps
        else:
            check_is_fitted(core)
            core, after = core.regressor_, [*after, core.transformer_]
    if not isinstance(core, neural_network.MLPRegressor | neural_network.MLPClassifier):
        raise ParameterError(
            f"from_sklearn takes scikit-learn's MLPRegressor or MLPClassifier, not a {type(core).__name__}."
        )
    check_is_fitted(core)
    layers = [np.vstack(pair) for pair in zip(core.intercepts_, core.coefs_, strict=True)]
    shared = {"input_names": names, "inputs": _combined(before, len(layers[0]) - 1), "activation": core.activation}
    if isinstance(core, neural_network.MLPClassifier):
        multilabel = core.out_activation_ == "logistic" and core.n_outputs_ > 1
        return from_layers(layers, classes=core.classes_, multilabel=multilabel, **shared)
    if core.out_activation_ == "exp" and after:
        raise ParameterError(
            "A Poisson network with scaled targets cannot be imported. Fit it to the counts themselves."
        )
    loss = "poisson" if core.out_activation_ == "exp" else "squared"
    return from_layers(layers, targets=_combined(after, core.n_outputs_), loss=loss, **shared)


def _combined(scalers: list[Any], size: int) -> Scaling:
    total = Scaling.identity(size)
    for scaler in scalers:
        centre, unit = _centre_and_unit(scaler)
        total = Scaling(total.invert(np.zeros(size) + centre), total.unit * unit)
    return total


def _centre_and_unit(scaler: Any) -> tuple[Any, Any]:
    kind = type(scaler)
    linear = (
        preprocessing.StandardScaler,
        preprocessing.RobustScaler,
        preprocessing.MinMaxScaler,
        preprocessing.MaxAbsScaler,
    )
    if kind not in linear or getattr(scaler, "clip", False):
        raise ParameterError(
            f"The step {scaler!r} cannot be imported: only StandardScaler, MinMaxScaler, RobustScaler and MaxAbsScaler "
            "can, without clipping. Import the network alone, and keep that step in a Pipeline before it."
        )
    check_is_fitted(scaler)
    if kind is preprocessing.MinMaxScaler:
        return -scaler.min_ / scaler.scale_, 1 / scaler.scale_
    centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
    return 0.0 if centre is None else centre, 1.0 if scaler.scale_ is None else scaler.scale_
