"""What a reader of a designed experiment's scores must know, and what its replicates say about a quadratic."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from shoal.core.scaling import standard_scaling
from shoal.validation.cases import Cases, distinct_rows
from shoal.validation.held_out import HeldOut
from shoal.validation.problem import Problem

_MOST_LEVELS = 8


def with_remarks_on_runs(score: HeldOut, problem: Problem) -> HeldOut:
    if not problem.task.is_least_squares:
        return score
    if not problem.is_design:
        inputs = problem.cases.rows.inputs[:1000]
        is_grid = 2 < (np.diff(np.sort(inputs, axis=0), axis=0) > 0).sum(axis=0).max(initial=0) + 1 <= _MOST_LEVELS
        remark = (
            "Each input takes only a few values. The scores hold at those values; between them, errors may be far "
            "larger."
        )
        is_close = np.max(score.error(score.model) / score.error(score.constant)) < 0.1
        return replace(score, remarks=[*score.remarks, remark]) if is_grid and is_close else score
    remarks, labels = (
        ["In a designed experiment, predicting a left-out run is extrapolation, so these scores are pessimistic."],
        problem.task.labels,
    )
    if test := lack_of_fit(problem.cases):
        for label, *found in list(zip(labels, *test.values(), strict=True))[:6]:
            remarks.append(_in_words(f" for {label}" if len(labels) > 1 else "", *found))
    return replace(score, remarks=[*score.remarks, *remarks], lack_of_fit=test)


def _in_words(target: str, ratio: float, df_lack: int, df_pure: int, chance: float, error: float) -> str:
    finding = (
        "A quadratic model shows significant lack of fit"
        if chance < 0.05
        else "A quadratic model shows no significant lack of fit"
    )
    return (
        f"{finding}{target} (F = {ratio:.3g} on {df_lack} and {df_pure} degrees of freedom, p = {chance:.2g}; "
        f"replicates have a standard deviation of {error:.3g})."
    )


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
    return {
        "F": ratios.tolist(),
        "df_lack": degrees[:1] * len(lack),
        "df_pure": degrees[1:] * len(lack),
        "p": scipy.special.fdtrc(*degrees, ratios).tolist(),
        "pure_error": error.tolist(),
    }
