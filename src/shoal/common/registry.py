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
        {"regression": "MLPRegressor", "classification": "MLPClassifier", "ordinal": "MLPOrdinal"},
    ),
    "kan": Model(
        "Kolmogorov-Arnold network: a spline on each edge, for smooth laws and readable fits",
        {"regression": "KANRegressor", "classification": "KANClassifier"},
    ),
    "perceptron": Model("Rosenblatt's perceptron: a plane between classes", {"classification": "Perceptron"}),
    "adaline": Model("Widrow and Hoff's linear unit, trained by LMS", {"classification": "Adaline"}),
    "reward": Model("A network that hears only whether it guessed right", {"classification": "RewardNetwork"}),
    "rbf": Model(
        "Radial basis functions, for smooth surfaces", {"regression": "RBFRegressor", "classification": "RBFClassifier"}
    ),
    "grnn": Model("A kernel-weighted mean of the training rows", {"regression": "GRNN"}),
    "pnn": Model("Bayes' rule on kernel densities", {"classification": "PNN"}),
    "cmac": Model("A lookup table with overlapping tilings, for few inputs", {"regression": "CMAC"}),
    "counterpropagation": Model("The nearest prototypes' targets", {"regression": "Counterpropagation"}),
    "lvq": Model("Learning vector quantization: prototypes for each class", {"classification": "LVQ"}),
    "artmap": Model("Adaptive resonance: boxes that are made as classes need them", {"classification": "ARTMAP"}),
}


SIGNAL_MODELS = {  # for `shoal identify`
    name: Model(description, {"signals": estimator})
    for name, estimator, description in [
        ("narx", "NARX", "A network beside a linear term, on past outputs and inputs"),
        ("time_delay", "TimeDelayNetwork", "A network on past inputs alone"),
        ("fir", "FIRNetwork", "A filter on each connection"),
        ("elman", "Elman", "Hidden units that see their own past"),
        ("jordan", "Jordan", "Hidden units that see past outputs"),
        ("recurrent", "RecurrentNetwork", "Any feedback, chosen by a mask"),
        ("state_space", "StateSpaceNetwork", "A state that a network moves and reads out"),
    ]
}


MAP_MODELS = {  # for `shoal map`
    name: Model(description, {"map": estimator})
    for name, estimator, description in [
        ("som", "SOM", "Kohonen's self-organizing map"),
        ("competitive", "CompetitiveNetwork", "Winner-take-all units or a neural gas, for clusters"),
        ("pca", "HebbianPCA", "Principal components by a Hebbian rule"),
        ("ica", "ICA", "Independent components of mixed signals"),
        ("art", "ART", "Adaptive resonance: categories that are made as needed"),
    ]
}
ALL_MODELS = MODELS | MAP_MODELS | SIGNAL_MODELS


def is_map(estimator: object) -> bool:
    return any(type(estimator).__name__ == entry.estimators["map"] for entry in MAP_MODELS.values())


def _by_name(modules: dict[str, str]) -> dict[str, str]:
    return {name: f"shoal.{module}" for module, names in modules.items() for name in names.split()}


# Public classes that a model file may hold. A file has the name alone, so a class may move but not be renamed.
_PUBLIC_KINDS = _by_name(
    {
        "core.activations": "Tanh Logistic",
        "core.losses": "Power Huber LogCosh Cauchy",
        "training.trainers.adam": "Adam",
        "training.trainers.conjugate": "BFGS ConjugateGradient ScaledConjugateGradient",
        "training.trainers.descent": "Backprop AdaptiveRate",
        "training.trainers.kalman": "Kalman",
        "training.trainers.lbfgs": "LBFGS",
        "training.trainers.levenberg": "LevenbergMarquardt",
        "training.trainers.newton": "Newton",
        "training.sizing.pruning": "Prune",
        "training.trainers.resilient": "Rprop Quickprop",
        "training.trainers.search": "RandomSearch Genetic",
        "feedforward.classifier": "MLPClassifier",
        "feedforward.growth": "Grow",
        "feedforward.ordinal": "MLPOrdinal",
        "feedforward.regressor": "MLPRegressor",
        "feedforward.reward": "RewardNetwork",
        "feedforward.threshold": "Perceptron Adaline",
        "dynamic.estimators": "NARX TimeDelayNetwork FIRNetwork Elman Jordan RecurrentNetwork StateSpaceNetwork",
        "dynamic.filters": "AdaptiveFilter",
        "selforganizing.art": "ART ARTMAP",
        "selforganizing.competitive": "CompetitiveNetwork",
        "selforganizing.hebbian": "HebbianPCA",
        "selforganizing.ica": "ICA",
        "selforganizing.som": "SOM",
        "kan.estimators": "KANRegressor KANClassifier",
        "local.cmac": "CMAC",
        "local.kernel_networks": "GRNN PNN",
        "local.prototypes": "Counterpropagation LVQ",
        "local.rbf": "RBFRegressor RBFClassifier",
        "tables.mapped": "TableMap",
        "energy.associative": "AssociativeMemory",
        "energy.boltzmann": "BoltzmannMachine",
        "energy.cellular": "CellularNetwork",
        "energy.hopfield": "Hopfield",
        "tables.model": "TableModel",
        "tables.encoding.transformer": "TableEncoder",
    }
)

KINDS = _PUBLIC_KINDS | _by_name(
    {
        "core.activations": "Identity ClippedLogistic SaturatingLinear ReLU Softplus Sine Cosine Exponential Gaussian "
        "Heaviside Sign PerUnit",
        "core.likelihoods": "Poisson BinaryCrossEntropy SoftmaxCrossEntropy CumulativeLogit ZeroOne",
        "core.losses": "Squared Absolute Angular InDataUnits",
        "core.rows": "Rows",
        "core.scaling": "Scaling Warp",
        "ensemble.committee": "Committee Team",
        "training.evidence": "Evidence",
        "validation.intervals": "Uncertainty",
        "training.laplace": "Posterior",
        "tasks.scores": "HeldOut",
        "training.stream": "Stream",
        "feedforward.mlp": "MLP",
        "dynamic.assessment": "TimeScores",
        "dynamic.ensemble": "Ensemble",
        "dynamic.learning": "Member",
        "dynamic.recurrence": "Recurrence",
        "selforganizing.lattice": "Lattice",
        "selforganizing.space": "Space",
        "kan.grids": "Grid",
        "kan.network": "SplineNetwork",
        "local.cmac": "Tilings",
        "local.radial": "RadialNetwork",
        "energy.cells": "Template",
        "energy.patterns": "PatternCoding",
        "tables.encoding.codings": "NumberCoding LevelCoding",
        "tables.encoding.encoder": "Encoding Variable",
        "tables.encoding.expression": "Expression",
        "tables.encoding.response": "Response",
        "tables.encoded": "Origin",
        "tables.reading.habits": "Habits",
    }
)

PUBLIC = _PUBLIC_KINDS | _by_name(
    {
        "core.activations": "CustomActivation",
        "runtime.checkpoints": "checkpoint",
        "common.errors": "ShoalError DataError ParameterError ModelFileError ShoalWarning",
        "core.losses": "CustomLoss",
        "core.network": "Network Trace",
        "core.objective": "Objective Point",
        "training.custom": "train_network",
        "training.trainers.trainer": "Trainer",
        "feedforward.capacity": "cover_fraction is_separable",
        "energy.ising": "solve_ising solve_qubo solve_maxcut",
        "energy.problem_files": "read_gset read_tsplib",
        "energy.tsp": "solve_tsp",
        "tables.reading.reader": "read_table",
        "storage.modelfile": "save load",
        "exporting.formats": "export",
        "importing.matlab": "from_matlab",
        "importing.scikit": "from_sklearn",
        "importing.weights": "from_weights",
        "workflow.distilling": "distill",
        "workflow.comparing": "compare",
        "workflow.fitting": "fit",
        "workflow.mapping": "fit_map",
        "reporting.sections": "report",
    }
)


def resolve(name: str, table: dict[str, str] = PUBLIC) -> Any:
    return getattr(import_module(table[name]), name)
