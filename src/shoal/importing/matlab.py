"""`shoal.from_matlab`: from a saved network, or the one that a genFunction file describes, to a Shoal model."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shoal.common.arrays import Array, Indices
from shoal.common.errors import DataError, ParameterError, ShoalError, ShoalWarning
from shoal.common.parameters import whole
from shoal.core.scaling import Scaling
from shoal.dynamic.given import narx_from_layers
from shoal.estimators.given import from_layers, name_inputs
from shoal.importing.classifiers import classifier
from shoal.importing.matlab_network import Layer, Reading, Signal, linear_map
from shoal.importing.matlab_object import saved_network
from shoal.importing.matlab_text import functions_in
from shoal.importing.model import imported_model
from shoal.runtime.files import FilePath

MOST_BYTES, _MOST_LAYERS = 50_000_000, 100
_SIZES = re.compile(r"= (?:(\d{1,5})x(?:Q|TS)|(?:Q|TS)x(\d{1,5})) matrix, input #(\d{1,3})")


class _Feed(NamedTuple):
    """What one source sends into a layer: units × delays × channels, for channels scaled by `scaling`."""

    source: Any
    delays: tuple[int, ...]
    weights: Array
    scaling: Scaling


def from_matlab(
    path: FilePath,
    name: str | None = None,
    *,
    classes: Any = None,
    input_names: Sequence[str] | None = None,
    target: str | Sequence[str] | None = None,
    scaling: Any = None,
    n_inputs: int | None = None,
    feedback: bool | None = None,
) -> Any:
    """Read a network object from a .mat file, or the .m file that genFunction writes. Neither is ever run.

    A narxnet, narnet or timedelaynet becomes a `NARX`. A fitnet or a patternnet becomes an `ImportedModel`, or from a
    .m file without `target` an `MLPRegressor` or `MLPClassifier`. Samples are rows here, however the file has them.

    Parameters
    ----------
    path : path
        The .mat or .m file.
    name : str, optional
        Which network, if a .mat file has several: "net", "results.net" or "nets{2}".
    classes : list or False, optional
        A patternnet's labels. By default 1, 2, 3 and so on, or 0 and 1 for a single output. False gives logistic or
        tansig outputs as numbers.
    input_names : list of str, optional
        For a static network, which then finds its inputs in a table by name.
    target : str or list of str, optional
        The target's column, for a static network.
    scaling : pair of str, or False, optional
        The variables of a .mat file that hold the settings with which a script scaled the inputs and the targets.
    n_inputs : int, optional
        Needed only if MATLAB removed the last inputs as constant, and a .m file's comments are gone.
    feedback : bool, optional
        Whether an open-loop network's last input is its own past output. An object says so. In a .m file it is by
        default if it is scaled as the output is, or is the second of two.
    """
    path, saved = Path(path).expanduser(), None
    try:
        with np.errstate(all="ignore"):
            if path.suffix.lower() == ".mat":
                saved = saved_network(path, name, scaling)
                reading, output, widths = Reading([]), saved.output, saved.widths
                feedback = saved.feedback if feedback is None else feedback
            elif name is not None or scaling is not None:
                raise ParameterError("name and scaling are for a .mat file. Leave them out.")
            else:
                reading, output, widths = _read_function(path, n_inputs)
            feeds = _layers(reading, output, widths)
            last = list(feeds)[-1]
            _, places, centre, unit = linear_map(output.steps, len(last.terms[0][0]), reverse=True)
            if any(feed.delays != (0,) for own in feeds.values() for feed in own):
                if input_names is not None or target is not None:
                    raise ParameterError(
                        "A dynamic network takes its signals in order. Leave input_names and target out."
                    )
                return _dynamic(feeds, places, Scaling(centre, unit), feedback)
            model, note = _static(feeds, places, Scaling(centre, unit), classes, bool(saved and saved.is_for_patterns))
            if not saved and target is None:
                if note:
                    warnings.warn(note, ShoalWarning, stacklevel=2)
                return name_inputs(model, input_names)
            source = f"MATLAB's network in {path.name}" + (f" ({saved.name})" if saved else "")
            notes = (
                [note + " classes=False gives the outputs as MATLAB does." * (last.transfer != "softmax")]
                if note
                else []
            )
            ranges = saved.ranges if saved and len(saved.ranges) == model.n_features_in_ else None
            return imported_model(name_inputs(model, input_names), source, ranges=ranges, notes=notes).named(
                None, target
            )
    except ShoalError as error:
        raise type(error)(f"{path.name}: {error}") from None


def _read_function(path: Path, n_inputs: int | None) -> tuple[Reading, Signal, dict[int, int]]:
    if path.stat().st_size > MOST_BYTES:
        raise DataError(f"it is past the limit of {MOST_BYTES // 10**6} MB. Is it from genFunction?")
    reading = Reading(functions_in(text := path.read_text("utf-8-sig", "replace")))
    # Only the comments show that the last of an input's values were removed as constant.
    widths = {int(k): int(rows or columns) for rows, columns, k in _SIZES.findall(text)}
    widths |= {} if n_inputs is None else {1: min(whole("n_inputs", n_inputs), 10**5)}
    return reading, _resolved(reading, reading.output(), reading.functions[0].header), widths


def _resolved(reading: Reading, signal: Signal, statement: Any) -> Signal:
    """The signal, with any delay line replaced by what is fed into it."""
    if not isinstance(signal.source, str):
        return signal
    fed = reading.signals.get(signal.source)
    if (
        not fed
        or isinstance(fed.source, str)
        or signal.steps
        or not 0 <= min(signal.delays, default=-1) <= max(signal.delays) < 10_000
    ):
        raise statement.fault(f"{signal.source} is not a delay line that genFunction writes. Export the network again.")
    return Signal(fed.source, fed.steps, signal.delays)


def _layers(reading: Reading, output: Signal, widths: dict[int, int]) -> dict[Layer, list[_Feed]]:
    """What feeds each layer. The layers are in the file's order, which ends with the output layer."""
    if not isinstance(output.source, Layer) or output.delays != (0,):
        raise reading.functions[0].header.fault("its result does not come from a layer. Export the network again.")
    found, waiting = dict[Layer, list[_Feed]](), [output.source]
    while waiting:
        if (layer := waiting.pop()) in found:
            continue
        found[layer] = []
        for matrix, signal in ((matrix, _resolved(reading, each, layer.statement)) for matrix, each in layer.terms):
            size, spare = divmod(matrix.shape[1], len(signal.delays))
            if (
                spare
                or not matrix.size
                or len(found) > _MOST_LAYERS
                or (isinstance(signal.source, Layer) and (signal.steps or size != len(signal.source.terms[0][0])))
            ):
                raise layer.statement.fault(
                    f"a weight matrix of shape {matrix.shape} does not fit what feeds it. Export the network again."
                )
            width, places, centre, unit = linear_map(signal.steps, size, reverse=False)
            if isinstance(signal.source, tuple) and any(step.kind == "removeconstantrows" for step in signal.steps):
                centre, unit = (
                    np.pad(each, (0, max(widths.get(sum(signal.source), 0) - width, 0))) for each in (centre, unit)
                )
            weights = np.zeros((len(matrix), len(signal.delays), len(unit)))
            weights[:, :, places] = matrix.reshape(len(matrix), -1, size) * np.sign(unit[places])
            found[layer].append(_Feed(signal.source, signal.delays, weights, Scaling(centre, np.abs(unit))))
            if isinstance(signal.source, Layer):
                waiting.append(signal.source)
    return dict(sorted(found.items(), key=lambda pair: (pair[0] is output.source, pair[0].statement.line)))


def _bias(layer: Layer) -> Array:
    return np.zeros(len(layer.terms[0][0])) if layer.bias is None else layer.bias


def _inputs(feeds: dict[Layer, list[_Feed]]) -> dict[Any, Scaling]:
    inputs: dict[Any, Scaling] = {}
    for layer, feed in (
        (layer, feed) for layer, own in feeds.items() for feed in own if isinstance(feed.source, tuple)
    ):
        known = inputs.setdefault(feed.source, feed.scaling)
        if not np.array_equal([known.centre, known.unit], [feed.scaling.centre, feed.scaling.unit]):
            raise layer.statement.fault("an input is processed in two ways. Export the network again.")
    return dict(sorted(inputs.items()))


def _joined(inputs: dict[Any, Scaling]) -> tuple[Scaling, dict[Any, Any]]:
    """One scaling for all inputs, and each one's first column."""
    centre, unit = np.hstack([np.zeros((2, 0)), *([each.centre, each.unit] for each in inputs.values())])
    starts = np.cumsum([0, *(len(each.unit) for each in inputs.values())])
    return Scaling(centre, unit), dict(zip(inputs, starts, strict=False))


def _static(
    feeds: dict[Layer, list[_Feed]], places: Indices, targets: Scaling, classes: Any, is_for_patterns: bool
) -> tuple[Any, str]:
    """The estimator, and a note if its answers are not the network's own outputs."""
    scaling, starts = _joined(_inputs(feeds))
    numbers = {layer: number for number, layer in enumerate(feeds, 1)}
    sizes, matrices, skips = [len(scaling.unit), *(len(_bias(layer)) for layer in feeds)], [], []
    for layer, number in numbers.items():
        sources = sorted({number - 1, *(numbers.get(feed.source, 0) for feed in feeds[layer])}, reverse=True)
        if sources[0] >= number or (layer.transfer == "softmax" and number < len(feeds)):
            raise layer.statement.fault("only the last layer may be a softmax, and none may feed an earlier one.")
        blocks = {source: np.zeros((sizes[number], sizes[source])) for source in sources}
        for feed in feeds[layer]:
            first = starts.get(feed.source, 0)
            blocks[numbers.get(feed.source, 0)][:, first : first + feed.weights.shape[2]] += feed.weights[:, 0]
        matrices.append(np.column_stack([_bias(layer), *blocks.values()]).T)
        skips += [(source, number) for source in sources[1:]]
    *hidden, transfer = (layer.transfer for layer in feeds)
    shared: dict[str, Any] = {"inputs": scaling, "skip": skips or False}
    size = sizes[-1]
    plain = len(targets.unit) == size and (targets.unit == 1).all() and not targets.centre.any()
    halves = len(targets.unit) == size and (targets.unit == 0.5).all() and (targets.centre == 0.5).all()
    if classes is not False:
        labels = classes if classes is not None else [0, 1] if size == 1 else np.arange(1, size + 1)
        if transfer == "logistic" and plain and size > 1 and not is_for_patterns:
            return from_layers(matrices, hidden, classes=labels, multilabel=True, **shared), ""
        if transfer in ("softmax", "logistic") and plain:
            return classifier(matrices, hidden, transfer, labels, **shared)
        if transfer == "tanh" and halves and (is_for_patterns or classes is not None):
            # An older patternnet: (1 + tanh z) / 2 is the logistic of 2z.
            return classifier([*matrices[:-1], 2 * matrices[-1]], hidden, "logistic", labels, **shared)
        if transfer == "softmax" and halves and is_for_patterns:  # mapminmax squeezes its outputs into 0.5 to 1
            return classifier(matrices, hidden, "identity", labels, **shared)
        if transfer == "identity" and classes is not None and len(classes) == len(targets.unit) == size > 1:
            # A fitnet that was trained on 0/1 columns.
            last = matrices[-1] * targets.unit + np.eye(len(matrices[-1]), 1) * targets.centre
            return classifier([*matrices[:-1], last], hidden, transfer, labels, **shared)
    if transfer == "softmax" and plain:
        raise ParameterError("Its outputs are probabilities, which predict_proba gives. Leave classes out.")
    if transfer == "softmax":
        raise list(feeds)[-1].statement.fault(
            "its probabilities are rescaled afterwards. Remove the output's processing functions."
        )
    if classes is not None and classes is not False:
        raise ParameterError("This network gives numbers, not classes. Leave classes out.")
    if transfer != "identity":  # it becomes a hidden layer, since scaled targets need linear outputs
        matrices, hidden = [*matrices, np.eye(size + 1)[:, 1:]], [*hidden, transfer]
    last = np.zeros((len(matrices[-1]), len(targets.unit)))
    last[:, places] = matrices[-1] * np.sign(targets.unit[places])
    scaled = Scaling(targets.centre, np.abs(targets.unit))
    return from_layers([*matrices[:-1], last], hidden, targets=scaled, **shared), ""


def _dynamic(feeds: dict[Layer, list[_Feed]], places: Indices, targets: Scaling, feedback: bool | None) -> Any:
    first, last = next(iter(feeds)), next(reversed(feeds))
    shape = [[(feed.source, feed.delays) for feed in feeds[last]], last.transfer, len(feeds), len(places)]
    if (
        shape != [[(first, (0,))], "identity", 2, len(targets.unit)]
        or first.transfer not in ("tanh", "logistic")
        or any(feed.source is first for feed in feeds[first])
        or (targets.unit <= 0).any()
    ):
        raise last.statement.fault(
            "of networks with delays, Shoal imports those with one tansig or logsig layer and a linear output, "
            "where only the inputs and the output are delayed. Train this one again with shoal.NARX."
        )
    inputs, own = _inputs(feeds), next((feed.source for feed in feeds[first] if feed.source is last), None)
    if own is None:
        final, scaling = list(inputs.items())[-1]
        fits = scaling.unit.shape == targets.unit.shape
        alike = fits and np.allclose([scaling.centre, scaling.unit], [targets.centre, targets.unit])
        if feedback is None and len(inputs) == 1 and alike and (targets.unit == 1).all():
            raise ParameterError("This could be a narnet or a timedelaynet. Say which: feedback=True or False.")
        if feedback and not fits:
            raise ParameterError(
                "The last input has another size than the output, so it is no feedback. Leave feedback out."
            )
        if (alike or (fits and len(inputs) > 1)) if feedback is None else feedback:
            own, _ = final, inputs.pop(final)
    # A network whose delay was removed answers for the next step. Here every answer is for its own step.
    shift = 1 - min([1, *(min(feed.delays) for feed in feeds[first] if feed.source == own)])
    bias, by_output, by_input = _bias(first).copy(), dict[int, Array](), dict[int, Array]()
    scaling, starts = _joined(inputs)
    for feed in feeds[first]:
        for delay, weights in zip(feed.delays, feed.weights.transpose(1, 0, 2), strict=True):
            if feed.source != own:
                block = by_input.setdefault(delay + shift, np.zeros((len(bias), len(scaling.unit))))
                block[:, starts[feed.source] : starts[feed.source] + weights.shape[1]] += weights
                continue
            if own is not last:  # from the feedback's own scaling to the output's
                bias += weights @ feed.scaling.apply(targets.centre[None])[0]
                weights = weights * feed.scaling.gain * targets.unit
            by_output[delay + shift] = by_output.get(delay + shift, 0) + weights
    outputs = np.column_stack([_bias(last), feeds[last][0].weights[:, 0]])
    return narx_from_layers(bias, by_output, by_input, outputs, first.transfer, (scaling, targets))
