"""The fixed tables of Shoal's names. Nothing is imported until it is asked for."""

from importlib import import_module
from typing import Any, NamedTuple


class Model(NamedTuple):
    """A model that `shoal.fit` and the command offer. `estimators` has a public name for each task."""

    description: str
    estimators: dict[str, str]


MODELS = {
    "mlp": Model(
        "Multilayer perceptron; by default an ensemble that chooses its own architectures",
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


def purpose_of(given: object) -> str:
    """What a model or a result declares itself to be for. A user may pass anything at all."""
    return getattr(given, "purpose", "other")


def _by_name(modules: dict[str, str]) -> dict[str, str]:
    return {name: f"shoal.{module}" for module, names in modules.items() for name in names.split()}


PUBLIC = _by_name(
    {
        "common.errors": "ShoalError DataError ParameterError ModelFileError ShoalWarning",
        "runtime.checkpoints": "checkpoint",
        "core.activations": "Tanh Logistic CustomActivation",
        "core.losses": "Power Huber LogCosh Cauchy Quantile CustomLoss",
        "core.deviances": "Tweedie NegativeBinomial",
        "optimizing.best": "optimize",
        "optimizing.runs": "suggest",
        "core.network": "Network Trace",
        "core.objective": "Objective Point",
        "core.predictor": "Predictor",
        "tasks.task": "Task",
        "validation.learner": "Learner",
        "training.trainers.adam": "Adam",
        "training.trainers.conjugate": "BFGS ConjugateGradient ScaledConjugateGradient",
        "training.trainers.descent": "Backprop AdaptiveRate",
        "training.trainers.kalman": "Kalman",
        "training.trainers.lbfgs": "LBFGS",
        "training.trainers.levenberg": "LevenbergMarquardt",
        "training.trainers.newton": "Newton",
        "training.trainers.resilient": "Rprop Quickprop",
        "training.trainers.search": "RandomSearch Genetic",
        "training.trainers.trainer": "Trainer",
        "training.sizing.pruning": "Prune",
        "training.custom": "train_network",
        "feedforward.capacity": "cover_fraction is_separable",
        "feedforward.growth": "Grow",
        "dynamic.estimators": "NARX TimeDelayNetwork FIRNetwork",
        "dynamic.recurrent": "Elman Jordan RecurrentNetwork StateSpaceNetwork",
        "dynamic.filters": "AdaptiveFilter",
        "selforganizing.art": "ART",
        "selforganizing.competitive": "CompetitiveNetwork",
        "selforganizing.hebbian": "HebbianPCA",
        "selforganizing.ica": "ICA",
        "selforganizing.som": "SOM",
        "energy.associative": "AssociativeMemory",
        "energy.boltzmann": "BoltzmannMachine",
        "energy.cellular": "CellularNetwork",
        "energy.hopfield": "Hopfield",
        "energy.ising": "solve_ising solve_qubo solve_maxcut",
        "energy.problem_files": "read_gset read_tsplib",
        "energy.tsp": "solve_tsp",
        "estimators.networks": "MLPRegressor MLPClassifier MLPOrdinal",
        "estimators.kan": "KANRegressor KANClassifier",
        "estimators.rules": "Perceptron Adaline RewardNetwork",
        "estimators.local": "RBFRegressor RBFClassifier GRNN PNN CMAC",
        "estimators.prototypes": "Counterpropagation LVQ ARTMAP",
        "tables.mapped": "TableMap",
        "tables.model": "TableModel",
        "tables.encoding.transformer": "TableEncoder",
        "tables.reading.reader": "read_table",
        "storage.modelfile": "save load",
        "exporting.formats": "export",
        "importing.matlab": "from_matlab",
        "importing.model": "ImportedModel",
        "importing.r": "from_r",
        "importing.scikit": "from_sklearn",
        "importing.weights": "from_weights",
        "workflow.distilling": "distill",
        "workflow.comparing": "compare",
        "workflow.fitting": "fit",
        "workflow.mapping": "fit_map",
        "workflow.registering": "register_model register_task",
        "reporting.sections": "report",
    }
)
# Where each estimator's learner is. Its class has the estimator's name and "Learner".
LEARNERS = _by_name(
    {
        "feedforward.learner": "MLPRegressor MLPClassifier MLPOrdinal",
        "feedforward.threshold": "Perceptron Adaline",
        "feedforward.reward": "RewardNetwork",
        "kan.learner": "KANRegressor KANClassifier",
        "local.rbf": "RBFRegressor RBFClassifier",
        "local.kernel_networks": "GRNN PNN",
        "local.cmac": "CMAC",
        "local.prototypes": "Counterpropagation LVQ",
        "selforganizing.artmap": "ARTMAP",
    }
)
INTERNAL = _by_name(
    {
        "tasks.regression": "Regression",
        "tasks.classes": "Classes OrderedClasses",
        "feedforward.baselines": "constant_baseline linear_baseline",
        "kriging.learner": "quadratic_baseline",
    }
)
TASKS = {"regression": "Regression", "classification": "Classes", "ordinal": "OrderedClasses"}
REGISTERED: dict[str, Any] = {}  # users' own learners, predictors and tasks, by the names of their classes


def resolve(name: str, table: dict[str, str] = PUBLIC) -> Any:
    return getattr(import_module(table[name]), name)


def learner_named(estimator: str) -> Any:
    return REGISTERED.get(estimator) or getattr(import_module(LEARNERS[estimator]), f"{estimator}Learner")


def task_named(name: str) -> Any:
    return REGISTERED.get(TASKS[name]) or resolve(TASKS[name], INTERNAL)
