"""The fixed tables of Shoal's names. Nothing is imported until it is asked for."""

from importlib import import_module
from typing import Any, NamedTuple


class Model(NamedTuple):
    """A model that `shoal.fit` and the command offer. `estimators` has a public name for each task."""

    description: str
    estimators: dict[str, str]


MODELS = {
    "mlp": Model(
        "Multilayer perceptron; by default a committee that chooses its own sizes",
        {"regression": "MLPRegressor", "classification": "MLPClassifier"},
    ),
}


def _by_name(modules: dict[str, str]) -> dict[str, str]:
    return {name: f"shoal.{module}" for module, names in modules.items() for name in names.split()}


# Public classes that a model file may hold. The file has the name alone, so a class may move but not be renamed.
_PUBLIC_KINDS = _by_name(
    {
        "core.activations": "Tanh Logistic",
        "core.losses": "Power Huber LogCosh Cauchy",
        "training.levenberg": "LevenbergMarquardt",
        "training.lbfgs": "LBFGS",
        "training.adam": "Adam",
        "feedforward.regressor": "MLPRegressor",
        "feedforward.classifier": "MLPClassifier",
        "tables.transformer": "TableEncoder",
        "tables.model": "TableModel",
    }
)

KINDS = _PUBLIC_KINDS | _by_name(
    {
        "core.activations": "Identity SaturatingLinear ReLU Softplus Sine Cosine Exponential Gaussian PerUnit",
        "core.losses": "Squared Absolute Angular Poisson BinaryCrossEntropy SoftmaxCrossEntropy InDataUnits",
        "core.scaling": "Scaling Warp",
        "training.committee": "Committee Team",
        "training.evidence": "Evidence",
        "training.intervals": "Uncertainty",
        "training.laplace": "Posterior",
        "training.scores": "HeldOut",
        "feedforward.mlp": "MLP",
        "tables.codings": "NumberCoding LevelCoding",
        "tables.encoding": "Encoding Variable",
        "tables.expression": "Expression",
        "tables.response": "Response",
        "tables.table": "Habits",
    }
)

PUBLIC = _PUBLIC_KINDS | _by_name(
    {
        "core.errors": "ShoalError DataError ParameterError ModelFileError ShoalWarning",
        "core.activations": "CustomActivation",
        "core.losses": "CustomLoss",
        "tables.reader": "read_table",
        "storage.modelfile": "save load",
        "workflow.fitting": "fit",
    }
)


def resolve(name: str, table: dict[str, str] = PUBLIC) -> Any:
    return getattr(import_module(table[name]), name)
