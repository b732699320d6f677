"""What a model has learned, and how far to trust it.

Each function takes a model and data. For a model from `shoal.fit` the data is a path or a frame, and may be left
out until the model has been saved and loaded: the training rows are then used. For an estimator it is X, and y
where that is needed. Results are pandas frames in the data's own units.
"""

from shoal.explain.formulas import ClosedFormula, formula
from shoal.explain.gradients import derivatives, generalized_weights
from shoal.explain.inference import Statistics, statistics
from shoal.explain.margins import effects
from shoal.explain.profiles import lek_profile, partial_dependence
from shoal.explain.ranking import importance
from shoal.explain.shapley import contributions
from shoal.explain.sobol import Interactions, interactions

__all__ = [
    "ClosedFormula",
    "Interactions",
    "Statistics",
    "contributions",
    "derivatives",
    "effects",
    "formula",
    "generalized_weights",
    "importance",
    "interactions",
    "lek_profile",
    "partial_dependence",
    "statistics",
]
