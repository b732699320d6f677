"""Standard errors of weights, and information criteria."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from shoal.common.arrays import Array
from shoal.common.parameters import number, one_of
from shoal.common.text import paragraph
from shoal.core.deviances import Deviance
from shoal.core.likelihoods import SoftmaxCrossEntropy
from shoal.core.losses import Power
from shoal.explain.covariance import NULL, Covariance, pseudo_inverse
from shoal.explain.subject import Subject
from shoal.runtime.blas import one_blas_thread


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
    share. With `groups`, or those that `shoal.fit` was given or found, the sandwich is clustered by them.
    """
    subject = Subject.of(model, data, y, sample_weight, counts, groups)
    errors = one_of("errors", errors, ("sandwich", "laplace"))
    subject.layers("A weight's standard error", member)
    with one_blas_thread(), np.errstate(all="ignore"):
        fit, notes = Covariance(subject, member), member_notes(subject, member)
        objective = fit.objective
        net = fit.net
        inverse = fit.inverse
        n_effective = fit.n_effective
        reach = fit.reach(number("level", level, high=1))
        table, transform = _weight_table(subject, net, member)

        def variances(covariance: Array) -> Array:
            return ((transform @ covariance) * transform).sum(axis=1).clip(0)

        # Where the data alone would leave a weight five times as uncertain, its narrowness is the prior's doing.
        table["identified"] = variances(pseudo_inverse(fit.gauss_newton, 1 / NULL)) <= 25 * variances(inverse)
        for name, covariance in ("laplace", fit.textbook), ("sandwich", fit.sandwich):
            table[f"se_{name}"] = np.where(table["identified"], np.sqrt(variances(covariance)), np.inf)
        table["lower"], table["upper"] = (table["estimate"] + sign * reach * table[f"se_{errors}"] for sign in (-1, 1))
        likelihood, n_noise, unit = _log_likelihood(subject, fit)
    size = n_noise + (n_effective if objective.decay.any() else len(table))
    charges = (
        2 * size,
        size * np.log(objective.total_weight),
        2 * (n_noise + float((inverse * fit.scatter).sum()) / unit),
    )
    aic, bic, nic = (None if likelihood is None else float(charge - 2 * likelihood) for charge in charges)
    if fit.groups is not None:
        notes.append(
            f"The sandwich standard errors are cluster-robust, over {len(np.unique(fit.groups)):,} groups of rows."
        )
    if fit.is_overdispersed:
        notes.append(
            f"The counts are overdispersed: they vary {fit.overdispersion:.1f} times as much as the {objective.loss} "
            "loss assumes, so se_laplace is too small. Use se_sandwich."
        )
    if not table["identified"].all():
        notes.append(
            "Some weights are not identifiable: other weights can compensate for them. This is usual in a network, "
            "and need not harm its predictions."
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
    notes = [f"This is member {member} of the ensemble's {len(subject.shares)} ({net}), not the whole model."]
    if subject.predictor.log.n_folds:
        notes.append("It was trained without one fold of these rows, so its statistics are approximate.")
    if net.scaling.warp:
        names = ", ".join(subject.input_names[j] for j in net.scaling.warp.columns[:10])
        notes.append(f"The weights of these skewed inputs refer to a log-like (asinh) transform of them: {names}.")
    return notes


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


def _log_likelihood(subject: Subject, fit: Covariance) -> tuple[float | None, int, float]:
    """The log likelihood, the number of noise parameters, and the loss that one unit of −log likelihood stands for."""
    net, objective = fit.net, fit.objective
    loss, rows, total = objective.loss, objective.rows, objective.at(fit.weights, gradient=False).loss
    if loss.degree is None:
        return -total, 0, 1.0
    if isinstance(loss, Deviance):
        if loss.weighs_trials and fit.is_of_events:
            trials, y = (subject.weights / subject.counts)[:, None], rows.targets
            ways = gammaln(trials + 1) - gammaln(trials * y + 1) - gammaln(trials * (1 - y) + 1)
            saturated, unit = ways + trials * (xlogy(y, y) + xlogy(1 - y, 1 - y)), fit.dispersion / fit.overdispersion
            return float(subject.counts @ saturated.sum(axis=1)) - total / unit, 0, unit
        unit = 1.0 if loss.counts_events else fit.dispersion
        if (own := loss.saturated(rows.targets, unit)) is None or (net.coding.scaling.unit != 1).any():
            return None, 0, 1.0
        return float(rows.weights @ own.sum(axis=1)) - total / unit, loss.n_noise_parameters, unit
    unit = net.coding.scaling.unit
    if not isinstance(loss, Power) or subject.task.probabilities or not (total and unit.all()):
        return None, 0, 1.0
    level = loss.p * total / (objective.total_weight * objective.n_outputs)
    return -total / level - objective.total_weight * float((loss.log_normalizer(level) + np.log(unit)).sum()), 1, level
