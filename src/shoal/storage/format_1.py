"""Reading model files of format 1, which held the fields of Shoal 0.1.0's classes. Only this module knows their names.

Each object becomes the records of format 2 that stand for it.
"""

from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np

from shoal.core.labels import class_factors
from shoal.storage.records import STATES
from shoal.storage.state import build


def _pairs(text: str, group: str = "") -> dict[str, str]:
    return {old: group + new for old, new in (pair.split(":") for pair in text.split())}


# Objects that became one record with the same fields, but for `_FIELDS`.
_RECORDS = (
    _pairs(
        "Tanh:tanh Logistic:logistic ClippedLogistic:clipped_logistic Identity:identity ReLU:relu Softplus:softplus "
        "SaturatingLinear:saturating_linear Sine:sine Cosine:cosine Exponential:exponential Gaussian:gaussian "
        "Heaviside:step Sign:sign",
        "activation/",
    )
    | _pairs(
        "Squared:squared Absolute:absolute Power:power Huber:huber LogCosh:log_cosh Cauchy:cauchy Angular:angular "
        "Poisson:poisson BinaryCrossEntropy:binary_cross_entropy SoftmaxCrossEntropy:softmax_cross_entropy "
        "CumulativeLogit:cumulative_logit ZeroOne:zero_one",
        "loss/",
    )
    | _pairs(
        "PerUnit:unit_activations InDataUnits:scaled_loss Rows:rows Scaling:scaling Warp:warp Evidence:evidence "
        "Posterior:posterior HeldOut:scores Stream:stream MLP:layers SplineNetwork:spline_layers Grid:spline_grid "
        "RadialNetwork:radial_layer Tilings:tilings TimeScores:time_scores Ensemble:dynamic_ensemble "
        "Member:dynamic_member Recurrence:recurrence Lattice:lattice Space:space Template:template "
        "PatternCoding:pattern_coding NumberCoding:number_coding LevelCoding:level_coding Encoding:encoding "
        "Variable:variable Expression:expression Response:response Origin:origin Habits:habits TableMap:table_map"
    )
)
_FIELDS = {"Tilings": {"most": "most_entries"}, "Member": {"form": "recurrence"}, "TableMap": {"clusters_": "clusters"}}


def read(saved: dict[str, Any], value: Callable[[Any], Any]) -> Any:
    kind, given = saved["kind"], {name: value(item) for name, item in saved["fields"].items()}
    state = {name.removesuffix("_"): value(item) for name, item in saved.get("state", {}).items()}
    if kind in _RECORDS:
        return build(_RECORDS[kind], {_FIELDS.get(kind, {}).get(name, name): item for name, item in given.items()})
    if kind in ("Committee", "Team", "Uncertainty"):
        return SimpleNamespace(**given)
    if kind in STATES:
        return build(f"fitted/{kind}", state | {"parameters": given})
    if kind == "TableModel":
        stored, held_out = given.pop("estimator"), given.pop("held_out_")
        model = replace(stored.model, held_out=held_out)
        return build("table_model", given | {"settings": stored.learner, "model": model})
    if kind not in _PREDICTORS:
        return build(f"method/{kind}", given)
    settings, old = build(f"settings/{kind}", given), SimpleNamespace(**_OPTIONAL | state)
    task = _task(kind, settings, old)
    model = {"task": task, "predictor": _PREDICTORS[kind](kind, settings, old, task), "n_inputs": old.n_features_in}
    model |= {"held_out": old.held_out, "distillation": old.distillation}
    if old.uncertainty:
        targets = old.committee.target_scaling if old.committee else old.target_scaling
        sizing = {"targets": targets, "held_out": old.intervals_held_out}
        model["intervals"] = build("intervals", vars(old.uncertainty) | sizing)
    return build(
        "estimator", {"settings": settings, "model": build("model", model), "input_names": old.feature_names_in}
    )


_OPTIONAL: dict[str, Any] = {
    **dict.fromkeys(
        ["feature_names_in", "held_out", "distillation", "uncertainty", "posterior", "committee", "classes"]
    ),
    **dict.fromkeys(["history", "stop_reason", "evidence", "restarts", "sizes", "stream", "warm_up", "sharpness"]),
    **{"n_iter": 1, "multilabel": False, "intervals_held_out": True},
}


def _task(kind: str, settings: Any, old: Any) -> Any:
    if old.committee:
        loss = old.committee.loss
        loss = vars(loss).get("loss", loss)  # a loss of the user's own was wrapped for the scaled targets
    else:
        loss = build("loss/squared" if old.classes is None else "loss/softmax_cross_entropy", {})
    if old.classes is None:
        return build("regression", {"loss": loss, "names": old.target_names, "flat": old.flat_target})
    name = "labels" if old.multilabel else "ordered_classes" if kind == "MLPOrdinal" else "classes"
    task = build(name, {"loss": loss, "classes": old.classes})
    if old.stream and isinstance(weights := vars(settings).get("class_weight"), dict):  # a stream goes on with them
        return replace(task, class_weights=class_factors(weights, old.classes, np.ones(len(old.classes))))
    return task


def _log(old: Any, **more: Any) -> Any:
    facts = {"stop_reason": old.stop_reason, "history": old.history or {}, "n_iter": old.n_iter}
    return build(
        "training_log", facts | {"evidence": old.evidence, "restarts": old.restarts, "sizes": old.sizes} | more
    )


def _networks(kind: str, settings: Any, old: Any, task: Any) -> Any:
    committee, parts = old.committee, []
    n_outputs = len(committee.target_scaling.unit)
    targets = "cumulative" if kind == "MLPOrdinal" else "binary" if n_outputs < len(task.labels) else "plain"
    coding = build(f"{targets}_targets", {"loss": committee.loss, "scaling": committee.target_scaling})
    n_folds = len(committee.teams[0].weights) if old.held_out and "in a sample" not in old.held_out.method else 0
    for k, team in enumerate(committee.teams):
        own = {name: vars(team)[name] for name in ("scaling", "network", "weights", "label", "free", "decay")}
        log = _log(old, trainer=team.trainer, member_stops=team.stop_reasons, n_folds=n_folds)
        if len(committee.teams) > 1:
            log = replace(log, stop_reason=team.stop_reasons[0], history={})
        own |= {"coding": coding, "posterior": None if k else old.posterior, "log": log}
        if kind.startswith("KAN"):
            parts.append(build("spline_networks", own | {"ranges": old.ranges[k]}))
        else:
            parts.append(build("layered_networks", own | {"stream": old.stream}))
    if len(parts) == 1:
        return parts[0]
    log = _log(old, member_stops=sum((team.stop_reasons for team in committee.teams), ()), n_folds=n_folds)
    shares = tuple(team.share for team in committee.teams)
    return build("committee", {"parts": tuple(parts), "shares": shares, "loss": task.loss, "log": log})


def _scaled(record: str, old: Any, **fields: Any) -> Any:
    return build(record, {"scaling": old.scaling, "log": _log(old)} | fields)


def _threshold(kind: str, settings: Any, old: Any, task: Any) -> Any:
    weights = old.state.pop("kept")
    return _scaled("threshold_units", old, weights=weights, rule=kind, memory=old.state, warm_up=old.warm_up)


def _policy(kind: str, settings: Any, old: Any, task: Any) -> Any:
    return _scaled("policy", old, network=old.network, memory=old.state, rule=settings.rule, warm_up=old.warm_up)


def _radial(kind: str, settings: Any, old: Any, task: Any) -> Any:
    record = "radial_votes" if kind == "RBFClassifier" and old.sharpness is None else "radial_bases"
    parts = {"network": old.radial, "weights": old.flat_weights, "target_scaling": old.target_scaling}
    return _scaled(record, old, ridge=old.ridge, sharpness=old.sharpness, **parts)


def _kernels(kind: str, settings: Any, old: Any, task: Any) -> Any:
    how = {
        "chosen": isinstance(settings.width, str),
        "may_round": settings.precision == "auto",
        "n_jobs": settings.n_jobs,
    }
    factors = settings.class_factors(task, old.stored)
    return _scaled("kernel_means", old, rows=old.stored, n_tuned=old.n_tuned, class_factors=factors, **how)


def _lookup(kind: str, settings: Any, old: Any, task: Any) -> Any:
    return _scaled("lookup_table", old, tilings=old.tilings, table=old.table, mean=old.mean, warm_up=old.warm_up)


def _outstars(kind: str, settings: Any, old: Any, task: Any) -> Any:
    units = {"centres": old.centres, "outstars": old.outstars, "target_scaling": old.target_scaling}
    return _scaled("outstars", old, winners=settings.winners, full=settings.full, **units)


def _prototypes(kind: str, settings: Any, old: Any, task: Any) -> Any:
    owners = np.searchsorted(old.classes, old.centre_classes)
    return _scaled(
        "prototypes", old, centres=old.centres, owners=owners, n_classes=len(old.classes), rule=settings.rule
    )


def _categories(kind: str, settings: Any, old: Any, task: Any) -> Any:
    resonance = build(
        "resonance", {"rule": old.rule, "bounds": old.bounds, "choice": settings.choice, "rate": settings.rate}
    )
    networks = {"templates": old.templates, "owners": old.owners, "n_classes": len(old.classes)}
    return build("categories", {"resonance": resonance, "log": _log(old)} | networks)


_PREDICTORS = {
    **dict.fromkeys(["MLPRegressor", "MLPClassifier", "MLPOrdinal", "KANRegressor", "KANClassifier"], _networks),
    **dict.fromkeys(["Perceptron", "Adaline"], _threshold),
    **dict.fromkeys(["RBFRegressor", "RBFClassifier"], _radial),
    **dict.fromkeys(["GRNN", "PNN"], _kernels),
    "RewardNetwork": _policy,
    "CMAC": _lookup,
    "Counterpropagation": _outstars,
    "LVQ": _prototypes,
    "ARTMAP": _categories,
}
