"""A Kolmogorov-Arnold network as a closed formula, with the error of that formula."""

import keyword
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError, ParameterError, count
from shoal.common.text import paragraph
from shoal.explain.subject import Subject
from shoal.kan import closed
from shoal.kan.predictor import Splines
from shoal.runtime.blas import one_blas_thread

MOST_EDGES = 200
_FEWEST_ROWS, _MOST_ROWS = 10, 2000
_FINEST = 1e-6  # of the target's spread: constants get no digits for errors smaller than this


@dataclass(frozen=True, repr=False)
class ClosedFormula:
    """`text` has one assignment to a line, and is exactly what `predict` computes and what the errors are of.

    `error` and `network_error` are the RMSE, or for classes the log loss, against the targets, if there were any.
    `gap` is the RMS difference from the network's answers. All are measured on `rows`, the places in the data of
    rows that the formula's constants were not tuned on.
    """

    text: str
    error: float | None
    network_error: float | None
    gap: float
    rows: Array = field(compare=False)
    _model: Any = field(compare=False)
    _form: closed.ClosedForm = field(compare=False)

    def predict(self, data: Any) -> Array:
        """Predictions, or each class's probability. NaN where a logarithm or a root is not defined."""
        subject = Subject.of(self._model, data)
        answers = _answers(subject, self._form)
        return answers[:, 0] if answers.shape[1] == 1 else answers

    def __repr__(self) -> str:
        verdict = f"On {count(len(self.rows), 'row')} that its constants were not tuned on, the formula differs from "
        verdict += f"the network by {self.gap:.3g} (RMS)."
        if self.error is not None:
            measure = "log loss" if Subject.of(self._model).task.probabilities else "RMSE"
            verdict += f" Its {measure} there is {self.error:.3g}, and the network's {self.network_error:.3g}."
        return f"{self.text}\n\n{paragraph(verdict)}"


def formula(model: Any, data: Any = None, y: Any = None, *, member: int = 0) -> ClosedFormula:
    """Replace each edge of a KAN by a line, power, exponential, logarithm, root, sine, tanh or Gaussian.

    The constants are tuned to the network's answers on half of the rows (of at most 2,000), and the errors are
    measured on the other half. Rows that the network was trained on flatter both, so give new ones where you can.
    Of several averaged networks, `member` lends its shape.
    """
    subject = Subject.of(model, data, y)
    if subject.task.has_offset:
        raise ParameterError("A formula has no place for an offset. Fit the ratio or the difference as the target.")
    net, subject = splines_of(subject, member, "A formula"), subject.sample(_MOST_ROWS)
    network, weights, inputs = net.network, net.weights[0], subject.inputs
    if (n_edges := sum(int(live.sum()) for live in net.live_edges())) > MOST_EDGES:
        raise ParameterError(
            f"A formula is limited to {MOST_EDGES} edges, and this network has {n_edges:,}. Fit it with prune=True, "
            "or with fewer units."
        )
    if len(inputs) < _FEWEST_ROWS:
        raise DataError(f"A formula needs at least {_FEWEST_ROWS} rows to be fitted and checked, not {len(inputs)}.")
    scaled, checked = net.scaling.apply(inputs), np.random.default_rng(0).permutation(len(inputs)) % 2 == 1
    emphasis, targets = subject.weights * ~checked, net.coding.scaling
    nets = [splines_of(subject, k, "A formula") for k in range(len(subject.shares))]
    wanted = np.tensordot(subject.shares, [one.network.forward(one.weights[0], scaled).outputs for one in nets], 1)
    noise = np.sqrt(abs(subject.predictor.log.history.get("loss", [0])[-1]) / (net.coding.loss_unit or 1))
    slack = max(0.1 * float(noise), _FINEST)
    with one_blas_thread(), np.errstate(all="ignore"):
        form = closed.tuned(closed.matched(network, weights, scaled, slack), scaled, wanted, emphasis)
        form, units = closed.in_data_units(form, net.scaling, targets), np.where(targets.unit > 0, targets.unit, 1)
        form = closed.rounded(form, inputs, targets.invert(wanted), emphasis, units, slack)
        ours, theirs = _answers(subject, form), subject.answers(inputs)

    def mean(terms: Array) -> float:
        return float(np.average(terms[checked], weights=subject.weights[checked]))

    def error(answers: Array) -> float | None:
        if subject.known is None:
            return None
        if not subject.task.probabilities:
            return mean(((answers - subject.truth) ** 2).mean(axis=1)) ** 0.5
        return mean(subject.task.row_costs(answers, subject.truth))

    names = [[_symbol(name) for name in layer] for layer in node_names(subject, network.sizes)]
    gap = mean(((ours - theirs) ** 2).mean(axis=1)) ** 0.5
    text = "\n".join(form.lines(names))
    return ClosedFormula(
        text, error(ours), error(theirs), gap, np.asarray(subject.frame.index[checked]), subject.model, form
    )


def splines_of(subject: Subject, member: int, what: str) -> Splines:
    if not (net := (one := subject.predictor.member(member)).as_splines()):
        raise ParameterError(f"{what} needs the edges of a KAN, which this {one} lacks. Fit with model='kan'.")
    return net


def node_names(subject: Subject, sizes: tuple[int, ...]) -> list[list[str]]:
    """Layer by layer. The last are those of the raw outputs."""
    letter, hidden = "h", sizes[1:-1]
    while any(name.startswith(letter) and name[len(letter) :][:1].isdigit() for name in subject.input_names):
        letter += "h"
    units = [
        [f"{letter}{k}_{j + 1}" if hidden[1:] else f"{letter}{j + 1}" for j in range(n)]
        for k, n in enumerate(hidden, 1)
    ]
    if subject.task.probabilities:
        kind = "score" if subject.task.exclusive and sizes[-1] > 1 else "log-odds"
        outputs = [f"{kind} of {caption}" for caption in subject.captions[-sizes[-1] :]]
    else:
        outputs = [str(each) for each in subject.model.response.expressions] if subject.table_model else subject.outputs
        if (link := subject.task.loss.link) != "identity":
            outputs = [f"{link} of the mean of {name}" for name in outputs]
    return [subject.input_names, *units, outputs]


def _symbol(name: str) -> str:
    """Any other name than a plain word goes between backticks, as in a model formula."""
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    return "`" + "".join(letter if letter.isprintable() else " " for letter in name.replace("`", "")) + "`"


def _answers(subject: Subject, form: closed.ClosedForm) -> Array:
    coding = splines_of(subject, 0, "A formula").coding
    with np.errstate(all="ignore"):
        return subject.in_own_units(coding.decode(coding.loss.predict(coding.scaling.apply(form(subject.inputs)))))
