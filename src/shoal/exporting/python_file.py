"""A program as one Python file that needs only NumPy; and its values, by the same functions."""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shoal.common.arrays import Array
from shoal.core.graph import ELEMENTWISE, Node, in_order, inlined
from shoal.exporting import runtime
from shoal.exporting.program import Mapping, Stepper
from shoal.tables.reading.spelling import folded, level_key, tidy

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_TRUTHS = ("less", "less_equal", "equal", "isnan")
_REDUCTIONS = {"sum": "sum", "largest": "max", "argmax": "argmax"}

_IMPORTS = """
import re
import unicodedata

import numpy as np
from numpy import inf, nan
"""
_RUN = """
def _answers(table):
    x = read_columns(table, COLUMNS, {by_name})
    with np.errstate(all="ignore"):
        parts = [_compute(part) for part in np.array_split(x, len(x) // 256 + 1)]
    answers = [np.vstack(each) for each in zip(*parts)]
    lost = np.flatnonzero(np.isnan(answers[0]).any(axis=1))
    if {strict} and len(lost):
        raise ValueError(f"Row {{lost[0]}} (counting from 0) has no answer. Fill its gaps.")
    return answers
"""
_VALUES = '''
def {name}(table):
    """{what}, in the order of OUTPUTS. `table` is a frame, a dict of columns, or an array in the order of INPUTS."""
    return {values}
'''
_CHOICE = '''
def predict(table):
    """Each row's class."""
    return CLASSES[_answers(table)[1][:, 0].astype(int)]
'''
_STEPS = '''
def _rows(values, size):
    return np.asarray(values, float).reshape(len(values), 1, size)


def start(u=None, y=()):
    """The state after these samples of the inputs and the measured outputs; without any, at rest."""
    state, outputs = REST, _rows(y, len(OUTPUTS))
    for now, measured in zip(_rows(np.zeros((len(y), 0)) if u is None else u, len(INPUTS)), outputs):
        [state] = _observe(now, measured, state)
    return state


def step(u, state):
    """One sample of free run: the output and the next state."""
    output, state = _step(np.reshape([] if u is None else u, (1, len(INPUTS))), state)
    return output[0{flat}], state


def simulate(u, y_start=()):
    """Free run: a row for each row of `u`, the first len(y_start) being the given ones."""
    u, given = np.asarray(u, float), _rows(y_start, len(OUTPUTS))
    state, outputs = start(u[: len(given)], given), list(given[:, 0{flat}])
    for now in u[len(given) :]:
        output, state = step(now, state)
        outputs.append(output)
    return np.array(outputs)
'''


def evaluate(results: Sequence[Node], x: Array) -> dict[int, Array]:
    """The value of every node, by birth, in the precision of `x`."""
    values: dict[int, Array] = {}
    with np.errstate(all="ignore"):
        for node in in_order(results):
            given = [values[each.birth] for each in node.arguments]
            extras = [each.astype(x.dtype) if isinstance(each, np.ndarray) else each for each in _extras(node)]
            if node.op in ("input", "constant", "take"):
                value = (
                    x if node.op == "input" else node.data[None] if node.op == "constant" else given[0][:, node.data]
                )
            elif node.op in _REDUCTIONS:
                value = getattr(np, _REDUCTIONS[node.op])(given[0], axis=1, keepdims=True)
            else:
                value = getattr(np if node.op in ELEMENTWISE else runtime, node.op)(*given, *extras)
            values[node.birth] = np.asarray(value, x.dtype)
    return values


def _extras(node: Node) -> tuple[Any, ...]:
    return () if node.data is None else node.data if isinstance(node.data, tuple) else (node.data,)


class _Source:
    def __init__(self) -> None:
        self.constants: dict[str, str] = {}

    def literal(self, value: Any) -> str:
        if not isinstance(value, np.ndarray):
            return ascii(value)
        rows = ",\n    ".join(map(repr, value.tolist())) if value.ndim == 2 else repr(value.tolist())[1:-1]
        return self.constants.setdefault(f"np.array([{rows}])", f"_C{len(self.constants)}")

    def function(self, name: str, parameters: str, results: Sequence[Node]) -> str:
        inline, texts, lines = inlined(results), dict[int, str](), list[str]()
        for node in in_order(results):
            text = self._expression(node, [texts[each.birth] for each in node.arguments])
            if node.op not in ("input", "constant") and node.birth not in inline:
                lines.append(f"    v{len(lines)} = {text}\n")
                text = f"v{len(lines) - 1}"
            texts[node.birth] = text
        answers = ", ".join(texts[each.birth] for each in results)
        return f"\ndef {name}({parameters}):\n{''.join(lines)}    return [{answers}]\n"

    def _expression(self, node: Node, given: list[str]) -> str:
        if node.op in ("input", "constant"):
            return node.data if node.op == "input" else self.literal(node.data[None])
        if node.op == "take":
            return f"{given[0]}[:, {node.data.tolist() if node.size < 8 else self.literal(node.data)}]"
        if node.op in _SIGNS:
            return f"({given[0]} {_SIGNS[node.op]} {given[1]})"
        if node.op in _REDUCTIONS:
            return f"{given[0]}.{_REDUCTIONS[node.op]}(axis=1)[:, None]"
        call = f"{node.op}({', '.join([*given, *map(self.literal, _extras(node))])})"
        return f"(1.0 * np.{call})" if node.op in _TRUTHS else f"np.{call}" if node.op in ELEMENTWISE else call


def _copied(function: Callable[..., Any]) -> str:
    """A function's source, less its annotations and notes to linters, which an exported file has no use for."""
    return "\n" + re.sub(r": (Any|str|bool)(?=[,)])| -> \w+|  # noqa.*", "", inspect.getsource(function))


def python_source(program: Mapping | Stepper) -> str:
    source = _Source()
    if isinstance(program, Stepper):
        facts = {
            "INPUTS": ascii(program.input_names),
            "OUTPUTS": ascii(program.output_names),
            "REST": source.literal(program.rest[None]),
        }
        public = [_STEPS.format(flat=", 0" if program.flat else "")]
        used = [program.output, program.after_step, program.after_observing]
        private = [source.function("_step", "u, state", used[:2]), source.function("_observe", "u, y, state", used[2:])]
    else:
        columns = "".join(f"\n    {(each.name, each.kind, each.words, each.decimal)!a}," for each in program.columns)
        facts = {"INPUTS": ascii([each.name for each in program.columns]), "OUTPUTS": ascii(program.value_names)}
        facts |= {"CLASSES": f"np.array({list(program.classes)!a})"} if program.classes else {}
        facts |= {"COLUMNS": f"[{columns}\n]"}
        name = {"predictions": "predict", "probabilities": "predict_proba", "scores": "decision_function"}.get(
            program.meaning, "transform"
        )
        flat = program.flat or (program.meaning == "scores" and program.values.size == 1)
        values = "_answers(table)[0][:, 0]" if flat else "_answers(table)[0]"
        public = [_VALUES.format(name=name, what=program.meaning.capitalize(), values=values)]
        if program.choice is not None:
            public.append(_CHOICE)
        elif name == "predict_proba":
            public.append(
                _VALUES.format(name="predict", what="1 or 0", values="(predict_proba(table) > 0.5).astype(int)")
            )
        used, strict = program.results, program.meaning != "features"
        private = [
            _RUN.format(by_name=program.by_name, strict=strict),
            *map(_copied, (tidy, folded, level_key)),
            _copied(runtime.read_cell),
            _copied(runtime.read_columns),
        ]
        private.append(source.function("_compute", "x", used))
    private += [
        _copied(getattr(runtime, op)) for op in sorted({node.op for node in in_order(used)}) if hasattr(runtime, op)
    ]
    head = f'"""{program.title}. It needs only NumPy."""\n{_IMPORTS}'
    assignments = [*((name, text) for text, name in source.constants.items()), *facts.items()]
    return "\n".join([head, *public, *private, "", *(f"{name} = {text}" for name, text in assignments), ""])
