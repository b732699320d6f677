"""Standard errors of weights, and information criteria.

With H the Hessian of the summed loss plus penalty and B the summed outer products of the rows' gradients, the
covariance is dispersion × H⁻¹ by Laplace's approximation, and H⁻¹ B H⁻¹ by the sandwich, which does not trust
the model's form or noise.
"""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy.special import gammaln, ndtri, xlogy

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, ShoalError
from shoal.common.parameters import number, one_of
from shoal.common.text import paragraph
from shoal.core.likelihoods import Poisson, SoftmaxCrossEntropy
from shoal.core.losses import Power
from shoal.core.objective import Objective, gradient_flops
from shoal.core.rows import Rows
from shoal.explain.subject import Subject
from shoal.runtime.blas import one_blas_thread
from shoal.training.evidence import dispersion
from shoal.training.networks import Networks

MOST_WEIGHTS = 2000
_HESSIAN_FLOPS = 5e9  # past this, Gauss-Newton's matrix stands in for the exact Hessian
_NULL = 1e-10  # an eigenvalue this far below the largest counts as zero


@dataclass(frozen=True, repr=False)
class Statistics:
    """`weights` has a row for each trained weight. The criteria are on the scale of −2 log likelihood, and are
    None where the loss is no likelihood."""

    weights: pd.DataFrame
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    nic: float | None
    n_effective: float
    restarts: pd.DataFrame | None
    notes: list[str]

    def criteria(self) -> str:
        named = {"log likelihood": self.log_likelihood, "AIC": self.aic, "BIC": self.bic, "NIC": self.nic}
        figures = "".join(f", {name} {value:,.1f}" for name, value in named.items() if value is not None)
        return f"{self.n_effective:.1f} effective weights{figures}."

    def __repr__(self) -> str:
        tables = [
            table.to_string(index=False, float_format="{:.4g}".format, max_rows=80)
            for table in (self.weights, self.restarts)
            if table is not None
        ]
        return "\n\n".join([tables[0], self.criteria(), *tables[1:], *map(paragraph, self.notes)])


def statistics(
    model: Any,
    data: Any = None,
    y: Any = None,
    *,
    sample_weight: Any = None,
    counts: Any = None,
    groups: Any = None,
    member: int = 0,
    level: float = 0.95,
    errors: str = "sandwich",
) -> Statistics:
    """For the rows that the model was fitted to.

    `errors`, "sandwich" or "laplace", says which standard errors the intervals use. A weight that the data does
    not identify has infinite ones. For a committee, everything belongs to one `member`, counted from the largest
    share.
    """
    subject, errors = (
        Subject.of(model, data, y, sample_weight, counts, groups),
        one_of("errors", errors, ("sandwich", "laplace")),
    )
    subject.layers("A weight's standard error", member)
    reach = ndtri(0.5 + number("level", level, high=1) / 2)
    with one_blas_thread(), np.errstate(all="ignore"):
        objective, net, weights = _objective(subject, member)
        gauss_newton, penalty = objective.curvature(weights).matrix(), np.diag(2 * objective.decay)
        hessian, notes = gauss_newton + penalty, member_notes(subject, member)
        if objective.n_free * gradient_flops(net.network, len(objective.rows)) < _HESSIAN_FLOPS:
            exact = objective.hessian(weights)
            if np.linalg.eigvalsh(exact)[0] > -_NULL * np.trace(exact):
                hessian = exact
        inverse, scatter = _inverse(hessian, 0), _scatter(objective, weights)
        n_effective = float((_inverse(gauss_newton + penalty, 0) * gauss_newton).sum())
        spread = dispersion(objective, objective.at(weights, gradient=False), n_effective)
        table, transform = _weight_table(subject, net, member)

        def variances(covariance: Array) -> Array:
            return ((transform @ covariance) * transform).sum(axis=1).clip(0)

        # Where the data alone would leave a weight five times as uncertain, its narrowness is the prior's doing.
        table["identified"] = variances(_inverse(gauss_newton, 1 / _NULL)) <= 25 * variances(inverse)
        for name, covariance in ("laplace", spread * inverse), ("sandwich", inverse @ scatter @ inverse):
            table[f"se_{name}"] = np.where(table["identified"], np.sqrt(variances(covariance)), np.inf)
        table["lower"], table["upper"] = (table["estimate"] + sign * reach * table[f"se_{errors}"] for sign in (-1, 1))
        likelihood, n_noise, unit = _log_likelihood(subject, net, objective, weights)
    size = n_noise + (n_effective if objective.decay.any() else len(table))
    charges = 2 * size, size * np.log(objective.total_weight), 2 * (n_noise + float((inverse * scatter).sum()) / unit)
    aic, bic, nic = (None if likelihood is None else float(charge - 2 * likelihood) for charge in charges)
    if not table["identified"].all():
        notes.append(
            "The data does not identify some weights: others can make up for them. Predictions may be sound all "
            "the same."
        )
    if isinstance(objective.loss, SoftmaxCrossEntropy):
        notes.append(f"Output weights are differences from those of class {subject.outputs[0]!r}.")
    restarts = subject.predictor.log.restarts
    columns = ["from", "to", "estimate", "se_laplace", "se_sandwich", "lower", "upper", "identified"]
    return Statistics(
        table[columns], likelihood, aic, bic, nic, n_effective, restarts and pd.DataFrame(restarts), notes
    )


def member_notes(subject: Subject, member: int) -> list[str]:
    if len(subject.shares) == 1:
        return []
    net = subject.predictor.member(member).as_network()
    notes = [f"This is member {member} of the committee's {len(subject.shares)} ({net}), not the whole model."]
    if subject.predictor.log.on_folds:
        notes.append("It was trained without one fold of these rows, so its statistics are approximate.")
    if net.scaling.warp:
        names = ", ".join(subject.input_names[j] for j in net.scaling.warp.columns[:10])
        notes.append(f"It sees these on a logarithm-like scale, to which their weights refer: {names}.")
    return notes


_covariances: WeakKeyDictionary[Subject, Array | None] = WeakKeyDictionary()


def laplace_covariance(subject: Subject) -> Array | None:
    """Of a single network's free weights, if it can be had. Directions that nothing fixes are left out."""
    if subject not in _covariances:
        try:
            objective, _, weights = _objective(subject.sample(20_000), 0)
        except ShoalError:
            return None
        share = float(subject.sample(20_000).weights.sum() / subject.weights.sum())
        gauss_newton = objective.curvature(weights).matrix() / share
        inverse = _inverse(gauss_newton + np.diag(2 * objective.decay), 0)
        _covariances[subject] = inverse * dispersion(
            objective, objective.at(weights), float((inverse * gauss_newton).sum())
        )
    return _covariances[subject]


def _objective(subject: Subject, member: int) -> tuple[Objective, Networks, Array]:
    if (
        not (net := (one := subject.predictor.member(member)).as_network())
        or not net.is_smooth
        or not 0 < net.trained.sum() <= MOST_WEIGHTS
    ):
        raise ParameterError(
            f"Statistics need a smooth network and loss with 1 to {MOST_WEIGHTS:,} trained weights, unlike this {one}. "
            "Choose another member, or fit one small network, such as hidden=(3,)."
        )
    weights = subject.task.weighted(subject.targets, subject.weights)
    rows = Rows(subject.inputs, subject.targets, weights * (subject.counts.sum() / weights.sum()))
    return net.objective(rows), net, net.weights[0][net.trained]


def _inverse(matrix: Array, for_null: float) -> Array:
    """With `for_null` in place of one over each eigenvalue that is zero."""
    size = np.sqrt(np.abs(matrix.diagonal()))
    size = np.maximum(size, 1e-7 * size.max() + 1e-100)
    strengths, axes = np.linalg.eigh(np.nan_to_num(matrix / np.outer(size, size)))
    live = strengths > _NULL * strengths[-1]
    axes = axes / size[:, None]
    return (axes[:, live] / strengths[live]) @ axes[:, live].T + for_null * axes[:, ~live] @ axes[:, ~live].T


def _scatter(objective: Objective, weights: Array) -> Array:
    """A whole weight counts rows; any other scales its one row's gradient."""
    full, total = objective.expand(weights), np.zeros((len(weights), len(weights)))
    counted = (objective.rows.weights % 1 == 0).all()
    for tile in objective.rows.tiles(1024):
        trace = objective.network.forward(full, tile.inputs)
        delta = objective.loss.evaluate(trace.outputs, tile.targets)[1] * tile.weights[:, None] ** (
            0.5 if counted else 1
        )
        gradients = objective.network.jacobian(full, trace, delta)[:, objective.free]
        total += gradients.T @ gradients
    return total


def _weight_table(subject: Subject, net: Any, member: int) -> tuple[pd.DataFrame, Array]:
    """The weights as reported, and the matrix that takes changes of the free weights to changes of those."""
    network, relative = net.network, isinstance(net.coding.loss, SoftmaxCrossEntropy)

    def reported(weights: Array) -> Array:
        *hidden, last = net.in_data_units(weights)
        return np.concatenate([matrix.T.ravel() for matrix in (*hidden, last - last[:, :1] * relative)])

    names, zero = subject.unit_names(network, member), reported(np.zeros(network.n_weights))
    pairs = [
        (source, unit)
        for number, layer in enumerate(network.layers, 1)
        for unit in names[number]
        for source in ["(bias)", *(name for earlier, _ in layer.sources for name in names[earlier])]
    ]
    units = (np.arange(network.n_weights) == place for place in np.flatnonzero(net.trained))
    transform = np.array([reported(unit.astype(float)) - zero for unit in units]).T
    shown = net.trained & transform.any(axis=1)
    table = pd.DataFrame(pairs, columns=["from", "to"]).assign(estimate=reported(net.weights[0]))
    return table[shown].reset_index(drop=True), transform[shown]


def _log_likelihood(
    subject: Subject, net: Networks, objective: Objective, weights: Array
) -> tuple[float | None, int, float]:
    """The log likelihood, the number of noise parameters, and the loss that one unit of −log likelihood stands for."""
    loss, rows, total = objective.loss, objective.rows, objective.at(weights, gradient=False).loss
    if loss.degree is None:
        return -total, 0, 1.0
    if isinstance(loss, Poisson):
        saturated = xlogy(rows.targets, rows.targets) - rows.targets - gammaln(rows.targets + 1)
        return float(rows.weights @ saturated.sum(axis=1)) - total, 0, 1.0
    unit = net.coding.scaling.unit
    if not isinstance(loss, Power) or subject.task.probabilities or not (total and unit.all()):
        return None, 0, 1.0
    level = loss.p * total / (objective.total_weight * objective.n_outputs)
    return -total / level - objective.total_weight * float((loss.log_normalizer(level) + np.log(unit)).sum()), 1, level
