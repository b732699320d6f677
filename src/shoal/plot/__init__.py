"""Pictures of a model. Each function draws on `ax`, or on a new figure, and returns the axes.

Data is given as for `shoal.explain`. Without any, plots of accuracy use the held-out predictions from
`shoal.fit`.
"""

from shoal.plot.accuracy import calibration, confusion, precision_recall, predicted, residuals, roc
from shoal.plot.diagram import network
from shoal.plot.edges import edges
from shoal.plot.effects import centres, generalized_weights, importance, profile, regions
from shoal.plot.energy import before_after, energy, recall, tour
from shoal.plot.maps import (
    clusters,
    component_plane,
    component_planes,
    hits,
    labels,
    lattice,
    lattice_stages,
    u_matrix,
    units,
)
from shoal.plot.signals import free_run, residual_correlation
from shoal.plot.superposition import approximation_error, convergence, hecht_nielsen, inner_function
from shoal.plot.training import history, perceptron_steps

__all__ = [
    "approximation_error",
    "before_after",
    "calibration",
    "centres",
    "clusters",
    "component_plane",
    "component_planes",
    "confusion",
    "convergence",
    "edges",
    "energy",
    "free_run",
    "generalized_weights",
    "hecht_nielsen",
    "history",
    "hits",
    "importance",
    "inner_function",
    "labels",
    "lattice",
    "lattice_stages",
    "network",
    "perceptron_steps",
    "precision_recall",
    "predicted",
    "profile",
    "recall",
    "regions",
    "residual_correlation",
    "residuals",
    "roc",
    "tour",
    "u_matrix",
    "units",
]
