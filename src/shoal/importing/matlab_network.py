"""Following the statements that genFunction writes, to find the network that they describe.

Each statement is either bookkeeping of a known shape, or one of the few steps that define a signal. Any other is
refused, and so is a helper function that does not compute what its name says.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.importing.matlab_text import Function, Statement, literal

TRANSFERS = {"tansig": "tanh", "logsig": "logistic", "poslin": "relu", "purelin": "identity", "softmax": "softmax"}
_REMEDY = "Export the network again with genFunction, using tansig, logsig, poslin, purelin or softmax layers."

_SIGNAL = r"(\w+)(?:\{(\d+),ts\}|\{(?:[xa]d)?ts\}|\(:,(?:[xa]d)?ts\))?"
_CONTROL = re.compile(r"if~isCellX|(?:else)?if~?isempty\(\w+\)|if\(?nargin<\d\)?|else|end|forts=1:(?:TS|\d+)")
_BOOKKEEPING = re.compile(
    r"(?:isCellX|[xa]f\d*|[XA]f(?:\(\d+,:\))?|final[xa]ts|[xa]i?ts)=.*|(?:Q|TS)=(?:0|size\([\w{},]+\))|error\(.*"
    r"|[xa]dts=mod\(ts[-+]\d+,\d+\)\+1|(\w+)=(?:\{\1\}|cell2mat\(\1\))|[XA]i(?:\(\d+,:\))?=\{?(?:cell|zeros)\([\w,]+\)\}?"
    r"|(\w+(?:\{\d+,ts\})?)=\2'|[XAxa]d\d+=\[\w+(?:\(\d+,:\))? (?:cell|zeros)\([\w, ]+\)\]"
)
_ALLOCATION = re.compile(r"(\w+)=(?:cell|zeros)\([\w,]+\)")
_PROCESS = re.compile(rf"(mapminmax|mapstd|removeconstantrows)_(apply|reverse)\({_SIGNAL}((?:,\w+)+)\)")
_TAPS = re.compile(r"(?:cat\(1,(\w+)\{|reshape\((\w+)\(:,)mod\([xa]dts-\[?([\d ]+)\]?-1,\d+\)\+1(?:\}\)|\),\d+,\w+\))")
_TERM = re.compile(rf"repmat\((\w+),1,Q\)|(\w+)\*{_SIGNAL}|(b\d+)")


def _moves(*steps: tuple[str, str], start: str, result: str) -> str:
    names = [start, result, result]
    return ";".join(f"{result}=bsxfun(@{how},{name},{what})" for name, (how, what) in zip(names, steps, strict=True))


_SOFTMAX = "nmax=max(n,[],1);n=bsxfun(@minus,n,nmax);numerator=exp(n);denominator=sum(numerator,1)"
_HELPERS = {  # what each may say, with "settings" taken out of its names
    "tansig_apply": ["a=2./(1+exp(-2*n))-1", "a=tanh(n)"],
    "logsig_apply": ["a=1./(1+exp(-n))"],
    "poslin_apply": ["a=max(0,n);a(isnan(n))=nan", "a=max(0,n)"],
    "purelin_apply": ["a=n"],
    "softmax_apply": [
        f"{_SOFTMAX};denominator(denominator==0)=1;a=bsxfun(@rdivide,numerator,denominator)",
        "ifisa(n,'gpuArray');a=iSoftmaxApplyGPU(n);else;a=iSoftmaxApplyCPU(n)",
    ],
    "removeconstantrows_apply": ["y=x(keep,:)"],
    "removeconstantrows_reverse": ["Q=size(y,2);x=nan(xrows,Q,'like',y);x(keep,:)=y;x(remove,:)=repmat(constants,1,Q)"],
}
for _name, _level in ("mapminmax", "ymin"), ("mapstd", "ymean"):
    _HELPERS[f"{_name}_apply"] = [
        _moves(("minus", "xoffset"), ("times", "gain"), ("plus", _level), start="x", result="y")
    ]
    _HELPERS[f"{_name}_reverse"] = [
        _moves(("minus", _level), ("rdivide", "gain"), ("plus", "xoffset"), start="y", result="x")
    ]
_HELPERS["iSoftmaxApplyCPU"] = _HELPERS["softmax_apply"][:1]


@dataclass(frozen=True, eq=False)
class Step:
    """One processing function, with its settings by name."""

    statement: Statement
    kind: str
    reverse: bool
    settings: dict[str, Array]


@dataclass(frozen=True, eq=False)
class Layer:
    statement: Statement
    transfer: str
    bias: Array | None
    terms: list[tuple[Array, "Signal"]]


@dataclass(frozen=True, eq=False)
class Signal:
    """An input (a parameter's place and a cell's row), a layer's output, or the name of a delay line; then steps."""

    source: tuple[int, int] | Layer | str
    steps: tuple[Step, ...] = ()
    delays: tuple[int, ...] = (0,)


@dataclass
class Reading:
    functions: list[Function]
    constants: dict[str, Array] = field(default_factory=dict)
    signals: dict[str, Signal] = field(default_factory=dict)

    def output(self) -> Signal:
        main, open_ifs = self.functions[0], list[bool]()
        for statement in main.body:
            text = statement.text
            name, _, value = text.partition("=")
            if (
                re.fullmatch(r"\w+(?:\.\w+)?", name)
                and name not in ("Q", "TS")
                and (matrix := literal(statement, value)) is not None
            ):
                self._check_plain(statement, open_ifs, name)
                self.constants[name.replace(".", "_")] = matrix
            elif len(text) > 2000:
                raise statement.fault(f"this is not a step that genFunction writes. {_REMEDY}")
            elif _CONTROL.fullmatch(text):
                open_ifs = (
                    open_ifs[:-1] if text == "end" else open_ifs if text[:4] == "else" else [*open_ifs, text[0] == "i"]
                )
            elif match := _ALLOCATION.fullmatch(text):
                self.signals.pop(match[1], None)
            elif not _BOOKKEEPING.fullmatch(text):
                if not (target := re.fullmatch(_SIGNAL, name)) or not value:
                    raise statement.fault(f"this is not a step that genFunction writes. {_REMEDY}")
                if target[2] not in (None, "1"):
                    raise statement.fault("the network has several separate outputs. Join them into one.")
                self._check_plain(statement, open_ifs, "")
                self.signals[target[1]] = self._value(statement, value)
        if main.results[0] not in self.signals:
            raise main.header.fault(f"nothing sets the result {main.results[0]}. Is the file cut short?")
        return self.signals[main.results[0]]

    def _check_plain(self, statement: Statement, open_ifs: list[bool], constant: str) -> None:
        if any(open_ifs) or constant in self.signals or constant in self.functions[0].parameters:
            raise statement.fault(f"this changes the network under a condition, or overwrites a signal. {_REMEDY}")

    def _constant(self, statement: Statement, name: str) -> Array:
        if name not in self.constants:
            raise statement.fault(f"{name} has no value in the file. Export the network again with genFunction.")
        return self.constants[name]

    def _signal(self, statement: Statement, name: str, row: str | None) -> Signal:
        if name in self.signals:
            return self.signals[name]
        if name not in self.functions[0].parameters:
            raise statement.fault(f"{name} is not known at this point. {_REMEDY}")
        return Signal((self.functions[0].parameters.index(name), int(row or 1)))

    def _value(self, statement: Statement, text: str) -> Signal:
        if match := re.fullmatch(_SIGNAL, text):
            return self._signal(statement, match[1], match[2])
        if match := _TAPS.fullmatch(text):
            return Signal(match[1] or match[2], delays=tuple(map(int, match[3].split())))
        if match := _PROCESS.fullmatch(text):
            self._check_helper(statement, f"{match[1]}_{match[2]}")
            settings = {
                name.rpartition("_")[2]: value.ravel()
                for given in match[5][1:].split(",")
                for name, value in self.constants.items()
                if given in (name, name.rpartition("_")[0])
            }
            signal = self._signal(statement, match[3], match[4])
            return replace(signal, steps=(*signal.steps, Step(statement, match[1], match[2] == "reverse", settings)))
        transfer = "purelin"
        if match := re.fullmatch(r"(\w+?)_(?:apply|reverse)\((.*)\)", text):
            if match[1] not in TRANSFERS:
                raise statement.fault(f"Shoal does not know the step {match[1]}. {_REMEDY}")
            self._check_helper(statement, text.partition("(")[0])
            transfer, text = match[1], match[2]
        parts: list[Any] = [_TERM.fullmatch(part) for part in text.split("+")]
        if not all(parts) or len(biases := [part[1] or part[5] for part in parts if not part[2]]) > 1:
            raise statement.fault(f"this is not a step that genFunction writes. {_REMEDY}")
        terms = [
            (self._constant(statement, part[2]), self._signal(statement, part[3], part[4])) for part in parts if part[2]
        ]
        bias = self._constant(statement, biases[0]).ravel() if biases else None
        if (
            len({len(matrix) for matrix, _ in terms} | {len(each) for each in [bias] if each is not None}) != 1
            or not terms
        ):
            raise statement.fault(
                "the biases and weights are for different numbers of units. Export the network again."
            )
        return Signal(Layer(statement, TRANSFERS[transfer], bias, terms))

    def _check_helper(self, use: Statement, name: str) -> None:
        """A helper function that is not in the file is taken to be as MATLAB writes it."""
        if name not in _HELPERS:
            raise use.fault(f"Shoal does not know the step {name}. {_REMEDY}")
        for function in (each for each in self.functions[1:] if each.name == name):
            body = ";".join(statement.text for statement in function.body if statement.text != "end")
            body = re.sub(
                r"\b(numer|denom)\b", lambda word: word[0] + ("ator" if word[0] == "numer" else "inator"), body
            )
            if re.sub(r"settings[._]", "", body) not in _HELPERS[name]:
                raise function.header.fault(
                    "this is not as genFunction writes it, so the network may differ. Export it again."
                )
            if "iSoftmaxApplyCPU" in body:
                self._check_helper(use, "iSoftmaxApplyCPU")


def linear_map(steps: tuple[Step, ...], size: int, *, reverse: bool) -> tuple[int, Array, Array, Array]:
    """What the steps do between the data and the `size` numbers that the network sees or gives.

    Returns the data's size, if the steps show it, or else the least possible; the places in it that the network has;
    and for all places a centre and a unit, where data = centre + unit × the network's number.
    """
    places, centre, unit = np.arange(size), np.zeros(size), np.ones(size)
    for step in steps if reverse else steps[::-1]:
        given = step.settings
        try:
            if step.reverse != reverse:
                raise ValueError
            if step.kind == "removeconstantrows":
                kept, removed = given["keep"].astype(int) - 1, given.get("remove", np.zeros(0)).astype(int) - 1
                if (
                    min(kept.min(), removed.min(initial=0)) < 0
                    or len(set(kept)) != len(unit)
                    or max(kept.max(), removed.max(initial=0)) > 10**5
                ):
                    raise ValueError
                wider = np.zeros((2, max(kept.max(), removed.max(initial=0)) + 1))
                wider[:, kept], wider[0, removed] = (centre, unit), given["constants"] if reverse else 0
                places, (centre, unit) = kept[places], wider
            else:
                level, gain = given["ymin" if step.kind == "mapminmax" else "ymean"], given["gain"].reshape(unit.shape)
                centre, unit = (centre - level) / gain + given["xoffset"].reshape(unit.shape), unit / gain
                np.asarray_chkfinite([centre.reshape(unit.shape), unit])
        except (KeyError, ValueError, IndexError):
            raise step.statement.fault(
                f"its settings do not fit the {size} values of the layer. Export the network again."
            ) from None
    return len(centre), places, centre, unit
