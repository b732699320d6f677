"""What a designed experiment's replicated runs say about a quadratic."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import fdtrc

from shoal.core.scaling import standard_scaling
from shoal.validation.cases import Cases, distinct_rows
from shoal.validation.held_out import HeldOut


def with_lack_of_fit(score: HeldOut, cases: Cases, labels: list[str]) -> HeldOut:
    remarks = ["To leave a run out of a design is to extrapolate, so errors among the runs will be smaller than these."]
    if test := lack_of_fit(cases):
        for label, ratio, chance, error in list(zip(labels, test["F"], test["p"], test["pure_error"], strict=True))[:6]:
            finding = (
                "A quadratic misses the runs by more than they scatter"
                if chance < 0.05
                else "No lack of fit shows in a quadratic"
            )
            remarks.append(
                f"{finding}{f' for {label}' if len(labels) > 1 else ''} (F = {ratio:.3g} on {test['df'][0]} and "
                f"{test['df'][1]} degrees of freedom, p = {chance:.2g}; replicates differ by {error:.3g})."
            )
    return replace(score, remarks=[*score.remarks, *remarks], lack_of_fit=test)


def lack_of_fit(cases: Cases) -> dict[str, Any] | None:
    """The F test of a full quadratic against pure error, for each target. None if either has no degrees of freedom."""
    rows, run = cases.rows, distinct_rows(cases.rows.inputs)[1]
    runs = rows.pooled(run)
    x = np.column_stack(
        [np.ones(len(runs)), standard_scaling(runs.inputs, runs.weights, tame=False).apply(runs.inputs)]
    )
    root = np.sqrt(runs.weights)[:, None]
    terms, means = root * (x[:, :, None] * x[:, None]).reshape(len(x), -1), root * (runs.targets - runs.targets[0])
    coefficients, _, rank, _ = np.linalg.lstsq(terms, means, rcond=1e-9)
    lack, pure = (
        ((means - terms @ coefficients) ** 2).sum(axis=0),
        rows.weights @ (rows.targets - runs.targets[run]) ** 2,
    )
    degrees = [int(len(runs) - rank), int(cases.counts.sum()) - len(runs)]
    if min(degrees) < 1 or len(runs) == len(rows) or not pure.all():
        return None
    ratios, typical_weight = lack / degrees[0] / (pure / degrees[1]), rows.weights.sum() / cases.counts.sum()
    error = np.sqrt(pure / degrees[1] / typical_weight)
    return {"F": ratios.tolist(), "df": degrees, "p": fdtrc(*degrees, ratios).tolist(), "pure_error": error.tolist()}
