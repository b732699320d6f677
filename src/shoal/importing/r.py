"""`shoal.from_r`: from a fit that R saved to a Shoal model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, ShoalError, count, listing
from shoal.core.scaling import Scaling
from shoal.estimators.given import from_layers
from shoal.importing.classifiers import classifier
from shoal.importing.contents import MOST_DEPTH, the_network
from shoal.importing.model import ImportedModel, formula_note, imported_model, is_formula
from shoal.importing.r_design import Design, NotATerm, design_of
from shoal.importing.r_file import ALONE, Value, variables_in
from shoal.importing.r_networks import (
    Network,
    Targets,
    class_column,
    columns,
    neuralnet_network,
    nnet_network,
    number_targets,
    response_of,
)
from shoal.runtime.files import FilePath
from shoal.tables.encoding.response import Response

_KINDS = {"multinom": "multinom", "nnet": "nnet", "nn": "neuralnet"}
_REMEDY = (
    "It takes fits of nnet, multinom and neuralnet, also from caret's train. To learn from a table, use shoal fit."
)


def from_r(
    path: FilePath,
    name: str | None = None,
    *,
    repetition: int | None = None,
    input_names: Sequence[str] | None = None,
    target: str | Sequence[str] | None = None,
    classes: Any = None,
) -> ImportedModel:
    """Read a fit of nnet, multinom or neuralnet, or caret's of one, from an .rds or .RData file. No code in it is run.

    The model takes the columns that the formula names, as they are in the table.

    Parameters
    ----------
    path : path
        The .rds or .RData file.
    name : str, optional
        Which fit, if the file has several: "fit", or "fits$best" in a list.
    repetition : int, optional
        Of a neuralnet, from 1. By default the first, as in R.
    input_names : list of str, optional
        A name for each column of R's model matrix. The model then takes those columns, and not the formula's.
    target : str or list of str, optional
        The target's column, if the file lacks its name.
    classes : list or False, optional
        Other labels, in the order of the outputs. False gives the outputs as numbers, as R's predict does.
    """
    path = Path(path).expanduser()
    try:
        variables = variables_in(path)
        try:
            fits = dict(each for key, value in variables.items() for each in _fits(key, value, MOST_DEPTH))
            name = the_network(fits, {key: each.describe() for key, each in variables.items()}, name, _REMEDY)
            source = f"R's {_kind(fits[name])} in {path.name}" + f" ({name})" * bool(name)
            with np.errstate(all="ignore"):
                return _model(fits[name], source, repetition, input_names, classes).named(target=target)
        except ShoalError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError):
            raise DataError(f"parts of the fit are missing or do not agree. Was it trimmed? {ALONE}") from None
    except ShoalError as error:
        raise (ParameterError if isinstance(error, ParameterError) else DataError)(f"{path.name}: {error}") from None


def _kind(value: Value) -> str | None:
    inner = value["finalModel"] if "train" in value.classes else value
    return next((kind for name, kind in _KINDS.items() if name in inner.classes), None)


def _fits(name: str, value: Value, depth: int) -> Iterator[tuple[str, Value]]:
    """Only plain lists are searched. An object of another class may prepare its network's inputs."""
    if _kind(value):
        yield name, value
    elif depth and value.kind == "VEC" and not value.classes:
        for k, (key, part) in enumerate(value.items(), 1):
            own = f"{name}${key}".removeprefix("$") if key else f"{name}[[{k}]]"
            yield from _fits(own, part, depth - 1)


def _model(outer: Value, source: str, repetition: int | None, input_names: Any, classes: Any) -> ImportedModel:
    fit = outer["finalModel"] if "train" in outer.classes else outer
    if (is_neuralnet := _kind(fit) == "neuralnet") is False and repetition is not None:
        raise ParameterError("only neuralnet has repetitions. Leave repetition out.")
    network = neuralnet_network(fit, repetition) if is_neuralnet else nnet_network(fit)
    if is_neuralnet:
        _check_against_r(network, fit["covariate"].matrix, fit["net.result"].parts[(repetition or 1) - 1].matrix)
    n_inputs = len(network.layers[0]) - 1
    steps = _steps(outer["preProcess"])
    design, in_order = _design(outer, fit, n_inputs, input_names)
    ranges = _ranges(outer, fit, design, by_place=input_names is not None)
    if fit is not outer:
        design, network.targets = _preprocessed(design, steps, outer["preProcess"]), _caret_targets(outer, network)
    terms = outer["terms"].attribute("variables").parts[2:] if input_names is None else []
    if any(each.called == "scale" for each in terms):
        network.notes.append("Give the columns as they were in R's table: the formula's scale() is part of the model.")
    elif not outer["preProcess"]:
        network.notes.append("Columns that were scaled in R before the fit must be given scaled in the same way.")
    targets = network.targets
    if (targets.centre, targets.unit) != (0, 1) or any(each.form != "column" for each in targets.expressions):
        network.notes.append("Predictions are in the target column's own units, where R's are transformed.")
    if not targets.classes and (is_neuralnet or response_of(outer)[0].kind == "LANG"):
        labels = [each.text for each in targets.expressions if each.form == "column"]
        network.notes += [formula_note(each) for each in labels if is_formula(each) and not outer["data"][each]]
    layers = [design.folded(network.layers[0]), *network.layers[1:]]
    if network.skip:
        layers[-1] = design.folded(layers[-1], len(layers[-1]) - n_inputs)
    estimator, response = _estimator(replace(network, layers=layers), classes)
    model = imported_model(
        estimator, source, encoding=design.encoding, response=response, ranges=ranges, notes=network.notes
    )
    return replace(model, in_order=in_order)


def _check_against_r(network: Network, inputs: Array, theirs: Array) -> None:
    """A neuralnet holds its training rows and its answers for them."""
    ours = from_layers(network.layers, network.activation, output_activation=network.output).predict(inputs[:1000])
    if not np.allclose(ours.reshape(len(ours), -1), theirs[:1000], rtol=1e-7, atol=1e-7 * abs(theirs).max()):
        raise DataError("its weights do not give the answers that it holds. Was it changed after the fit?")


def _design(outer: Value, fit: Value, n_inputs: int, input_names: Any) -> tuple[Design, bool]:
    """And whether its columns have no names."""
    own = fit["model.list"]["variables"].words or fit["coefnames"].words
    constant = own[:1] == ["(Intercept)"]  # multinom keeps it as an input
    try:
        if input_names is not None:
            names = [input_names] if isinstance(input_names, str) else [str(each) for each in input_names]
            if len(names) != n_inputs - constant:
                raise ParameterError(f"it has {count(n_inputs - constant, 'input')}, but {len(names)} are named.")
            design = Design.of_columns(names)
            return replace(design.with_intercept() if constant else design, names=own or names), False
        if fit is not outer and outer["terms"]:  # caret codes the factors, and fits to those columns
            return design_of(outer).with_intercept().selected(own), False
        if fit["terms"]:
            return design_of(fit, intercept=constant), False
    except NotATerm as error:
        raise DataError(
            f"{error} Make it a column and fit again, or give input_names for the columns of "
            f"R's model matrix ({listing(own[constant:])}), which your table must then hold."
        ) from None
    own = [each.strip("`") for each in own]
    kinds = {name: "boolean" for name in own if fit["data"][name].kind == "LGL"}
    return Design.of_columns(own or [f"x{j + 1}" for j in range(n_inputs)], kinds), not own


def _ranges(outer: Value, fit: Value, design: Design, *, by_place: bool) -> Array | None:
    """neuralnet and caret keep the training rows. nnet does not."""
    if by_place:
        rows = fit["covariate"].matrix if outer is fit and fit["covariate"] else None
        return None if rows is None else np.column_stack([rows.min(axis=0), rows.max(axis=0)])
    data, ranges = outer["trainingData"] or outer["data"], np.full((len(design.encoding.kinds), 2), np.nan)
    for j, (name, kind) in enumerate(design.encoding.kinds.items()):
        if kind == "number" and not data[name].classes and np.isfinite(values := data[name].numbers).any():
            ranges[j] = np.nanmin(values), np.nanmax(values)
    return ranges


def _steps(steps: Value) -> dict[str, list[str]]:
    """Each method of caret's preProcess, with its columns."""
    methods = {name: own.words for name, own in steps["method"].items() if name not in ("ignore", "remove")}
    if unknown := [name for name, own in methods.items() if own and name not in ("center", "scale", "range")]:
        raise DataError(
            f"caret's preProcess has {listing(unknown)}, and Shoal imports only center, scale and range. Save "
            "fit$finalModel, and give it the columns that predict(fit$preProcess, data) makes."
        )
    return methods


def _preprocessed(design: Design, methods: dict[str, list[str]], steps: Value) -> Design:
    places = {name.replace("`", "").replace("\\", ""): j for j, name in enumerate(design.names)}
    centre, unit = np.zeros(len(design.names)), np.ones(len(design.names))
    means, deviations, ends = steps["mean"].by_name, steps["std"].by_name, steps["ranges"]
    for method, name in ((method, name) for method, own in methods.items() for name in own):
        j = places[name.replace("`", "")]
        if method == "range":
            (low, high), (floor, top) = ends.matrix[:, ends.column_names.index(name)], steps["rangeBounds"].numbers
            unit[j] = (high - low) / (top - floor)
            centre[j] = low - floor * unit[j]
        else:
            (centre if method == "center" else unit)[j] = (means if method == "center" else deviations)[name]
    return replace(design, constant=(design.constant - centre) / unit, slopes=(design.slopes * (1 / unit)).tocsc())


def _caret_targets(fit: Value, network: Network) -> Targets:
    call, label = response_of(fit)
    if network.targets.classes:
        return network.targets._replace(expressions=class_column(call))
    return number_targets(call, label)


def _estimator(network: Network, classes: Any) -> tuple[Any, Response]:
    """Adds to the network's notes."""
    layers, targets, size = network.layers, network.targets, network.layers[-1].shape[1]
    expressions, labels = targets.expressions, targets.classes
    shared: dict[str, Any] = {"skip": network.skip}
    if classes is False and network.output == "softmax":
        raise ParameterError("its outputs are probabilities, which predict_proba gives. Leave classes out.")
    if classes is False:
        expressions = columns(labels[-size:]) if labels else expressions
    elif classes is not None or labels or (targets.yes_or_no and size == 1):
        own = _typed(labels) if labels else np.array([0, 1], bool if targets.is_logical else int)
        given = own if classes is None else np.asarray(classes)
        if given.ndim != 1 or len(set(given.tolist())) != max(size, 2):
            raise ParameterError(f"it needs {max(size, 2)} different classes, not {classes!r}.")
        estimator, note = classifier(layers, network.activation, network.output, given, **shared)
        network.notes += [f"{note} classes=False gives the outputs as R does."] if note else []
        column = columns([next(expressions[0].columns()) if len(expressions) == 1 else "y"])[0]
        kind = {"O": "text", "U": "text", "b": "boolean"}.get(given.dtype.kind, "number")
        spellings = tuple(map(str, given.tolist()))
        return estimator, Response((column,), {column.text: kind}, "classification", given, spellings)
    kinds = {name: "boolean" if targets.is_logical else "number" for each in expressions for name in each.columns()}
    if targets.yes_or_no and classes is None:
        estimator = from_layers(layers, network.activation, classes=list(kinds), multilabel=True, **shared)
        return estimator, Response(tuple(expressions), dict.fromkeys(kinds, "boolean"), "classification")
    output = network.activation if network.output == "logistic" else network.output
    if (targets.centre, targets.unit) == (0, 1):
        estimator = from_layers(layers, network.activation, output_activation=output, **shared)
    else:
        scaling = Scaling(np.array([targets.centre]), np.array([targets.unit]))
        if output != "identity":
            raise DataError("its scaled response went through a logistic output. Fit it again with linout=TRUE.")
        estimator = from_layers(layers, network.activation, targets=scaling, **shared)
    return estimator, Response(tuple(expressions), kinds, "regression")


def _typed(labels: list[str]) -> Array:
    """As a table's reader gives them."""
    are_whole = all(
        each.isascii() and each.isdecimal() and len(each) < 16 and str(int(each)) == each for each in labels
    )
    return np.array(labels, object).astype(int) if are_whole else np.array(labels, object)
