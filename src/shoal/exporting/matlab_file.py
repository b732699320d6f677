"""A program as one function for MATLAB and Octave. All its sizes are fixed, as a Simulink function block needs."""

import re
import textwrap
from typing import Any, ClassVar

from shoal.common.errors import ParameterError
from shoal.exporting import routines
from shoal.exporting.languages import ARITHMETIC, Language
from shoal.exporting.program import Mapping, Program, Stepper
from shoal.exporting.statements import Statements

_KEYWORDS = """break case catch classdef continue do else elseif end for function global if otherwise parfor persistent
return spmd switch try until while NaN Inf nargin nargout"""
# min and max would drop a NaN, and a logarithm, root or power would go complex.
_HELPERS = {
    "least": "function r = least(a, b)\n    r = min(a, b);\n    r(isnan(a) | isnan(b)) = NaN;\nend\n",
    "most": "function r = most(a, b)\n    r = max(a, b);\n    r(isnan(a) | isnan(b)) = NaN;\nend\n",
    "unsigned": "function a = unsigned(a)\n    a(a < 0) = NaN;\nend\n",
    "raised": """function r = raised(a, b)
    r = abs(a) .^ b .* (1 - 2 * (a < 0 & mod(b, 2) == 1));
    r(a < 0 & b ~= floor(b)) = NaN;
end
""",
    "either": """function r = either(truth, a, b)
    none = zeros(size(truth + a + b));
    first = a + none;
    chosen = truth + none ~= 0;
    r = b + none;
    r(chosen) = first(chosen);
end
""",
}
_WHOLE_VECTORS = {
    routines.affine: """function out = affine(~, given, table, n_out, n_in)
    out = ([1; given].' * reshape(table, 1 + n_in, n_out)).';
end
""",
    routines.summed: "function out = summed(~, given, ~)\n    out = sum(given);\nend\n",
    routines.largest: "function out = largest(~, given, ~)\n    out = max(given);\nend\n",
}


class _Matlab(Language):
    forms: ClassVar = ARITHMETIC | {
        **{"multiply": "({} .* {})", "divide": "({} ./ {})", "power": "raised({}, {})", "absolute": "abs({})"},
        **{"less": "double({} < {})", "less_equal": "double({} <= {})", "equal": "double({} == {})"},
        **{"minimum": "least({}, {})", "maximum": "most({}, {})", "where": "either({}, {}, {})"},
        **{"isnan": "double(isnan({}))", "log": "log(unsigned({}))", "sqrt": "sqrt(unsigned({}))"},
    }
    calls: ClassVar = {
        **{"min": "min({}, {})", "max": "max({}, {})", "int": "floor({})", "pow": "({} ^ {})"},
        **{"quotient": "floor({} / {})", "remainder": "mod({}, {})"},
    }
    blocks: ClassVar = {"if": "if {}", "elif": "elseif {}", "else": "else", "end": "end"}
    negation, infinity = "~", "Inf"

    def table(self, values: Any, kind: str) -> str:
        return f"c.{super().table(values, kind)}"

    def element(self, array: str, index: str) -> str:
        return f"{array}({int(index) + 1 if index.isdigit() else f'1 + {index}'})"

    def entries(self, array: str, start: int, size: int) -> str:
        return f"{array}({start + 1}{f':{start + size}' * (size > 1)})"

    def pointer(self, array: str, start: int, size: int) -> str:
        return self.entries(array, start, size)

    def assign(self, target: str, value: str, size: int) -> str:
        return f"{target} = {value};"

    def call(self, name: str, given: list[str]) -> str:
        return f"{given[0]} = {super().call(name, given)}"

    def loop(self, name: str, first: str, end: str, step: str) -> str:
        return f"for {name} = {first}:{f'{step}:' * (step != '1')}{end} - 1"

    def update(self, target: str, sign: str, value: str) -> str:
        return f"{target} = {target} {sign} ({value});" if sign else f"{target} = {value};"

    def comment(self, text: str, indent: str = "") -> str:
        return "".join(
            f"% {line}\n" for line in textwrap.wrap(text, 116, initial_indent=indent, subsequent_indent=indent * 2)
        )

    def define(self, name: str, parameters: dict[str, str], variables: dict[str, str], body: str) -> str:
        declared = f"    {' '.join(f'{each} = 0;' for each in variables)}\n" * bool(variables)
        return f"function out = {name}({', '.join(parameters)})\n{declared}{body}end\n"

    def routine(self, function: Any, real: str, kind: str) -> str:
        if function in _WHOLE_VECTORS:
            self.routines[function.__name__] = _WHOLE_VECTORS[function]
        return super().routine(function, real, real)


def _quoted(text: str) -> str:
    """For a comment, which only the end of a line can leave."""
    return "'" + "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text) + "'"


def _help(m: _Matlab, program: Program, name: str, usage: str, lists: dict[str, list[str]]) -> str:
    lists["status is the gravest of"] = [f"{key.value}: {words}" for key, words in program.statuses.items()]
    parts = [m.comment(" ".join([f"{name.upper()}: {program.title}.", *program.notes])), m.comment(usage)]
    parts += [
        m.comment(head) + "".join(m.comment(line, "  ") for line in lines) for head, lines in lists.items() if lines
    ]
    return "%\n".join(parts) + "\n%#codegen\n"


def _numbered(texts: Any) -> list[str]:
    return [f"{k}: {text}" for k, text in enumerate(texts, 1)]


def _columns(program: Program) -> list[str]:
    return _numbered(f"{_quoted(each.name)}, {each.describe(_quoted)}" for each in program.columns)


def _mapping(m: _Matlab, program: Mapping, name: str) -> tuple[str, str, list[str]]:
    found, width = Statements(m, program.stages, {"x": "v"}), len(program.columns)
    offered = {
        "values": "y",
        "status": "status",
        "choice": "label",
        "lower": "low",
        "upper": "high",
        "novelty": "novelty",
    }
    offered = {graph: result for graph, result in offered.items() if graph in program.graphs}
    meanings = {
        "choice": "label is the number of the class.",
        "lower": f"{program.level * 100:g}% of new observations lie between low and high.",
        "novelty": "novelty, from 0 to 1, is the share of the training rows that are more usual.",
    }
    signature = f"[{', '.join(offered.values())}] = {name}(x)"
    usage = (
        f"{signature} takes a vector of {width} inputs, or a matrix with a row for each case, and gives a row for each."
    )
    usage = " ".join(
        [usage, *["A missing value is NaN."] * program.is_table, *(meanings[key] for key in offered if key in meanings)]
    )
    lists = {
        "The inputs are": _columns(program),
        f"The {program.meaning} in y are": _numbered(map(_quoted, program.value_names)),
    }
    lists["The classes are"] = _numbered(_quoted(str(each)) for each in program.classes)
    stages = [
        [
            *lines,
            *(
                f"{offered[key]}(r, :) = {found.value(node)}{' + 1' * (key == 'choice')};"
                for key, node in stage.items()
                if key in offered
            ),
        ]
        for lines, stage in zip(found.lines, program.stages, strict=True)
    ]
    lines = [
        f"assert(size(x, 2) == {width} || (iscolumn(x) && numel(x) == {width}), 'x must have {width} columns.');",
        f"cases = reshape(double(x), [], {width});",
        *(f"{result} = zeros(size(cases, 1), {program.graphs[graph].size});" for graph, result in offered.items()),
        "c = tables();",
        f"w = zeros({found.sizes[-1]['w']}, 1);",
        "for r = 1:size(cases, 1)",
        *_indented(["v = cases(r, :).';", *stages[0], "if nargout > 1", *_indented(stages[1]), "end"]),
        "end",
    ]
    return signature, _help(m, program, name, usage, lists), lines


def _stepper(m: _Matlab, program: Stepper, name: str) -> tuple[str, str, list[str]]:
    n_inputs, n_outputs, size = len(program.columns), len(program.value_names), len(program.rest)
    step, observe = (
        Statements(m, [program.having(key)], {"state": "s", "u": "v", "y": "m"}) for key in ("stepped", "observed")
    )
    ends = Statements(m, [program.having("lower", "upper")], {"state": "after"})
    signature, rest = (
        f"[y, status, state{', low, high' * bool(ends.results)}] = {name}(u, measured, before)",
        m.table(program.rest, "double"),
    )
    usage = (
        f"{signature} takes one sample. {name}(u) runs free. {name}(u, measured) gives the same prediction, and then "
        "goes on from the measured outputs, where NaN is one that was not measured. The function keeps its own state, "
        f"until `clear {name}`. To keep it yourself, pass each call's state as the next `before`, and [] at first."
    )
    usage += f" {program.level * 100:g}% of outputs lie between low and high." * bool(ends.results) + " u is []." * (
        not n_inputs
    )
    lists = {"The inputs u are": _columns(program), "The outputs y are": _numbered(map(_quoted, program.value_names))}
    observing = [
        f"m = reshape(double(measured), {n_outputs}, 1);",
        *observe.lines[0],
        observe.copy("observed", "state"),
    ]
    lines = [
        "persistent kept",
        "c = tables();",
        *["if isempty(kept)", f"    kept = {rest};", "end"],
        *[
            "if nargin < 3",
            "    s = kept;",
            "elseif isempty(before)",
            f"    s = {rest};",
            "else",
            f"    s = reshape(before, {size}, 1);",
            "end",
        ],
        *[f"v = reshape(double(u), {n_inputs}, 1);"] * bool(n_inputs),
        f"w = zeros({max(each.sizes[0]['w'] for each in (step, observe, ends))}, 1);",
        *step.lines[0],
        f"after = {step.value(program.graphs['stepped'])};",
        f"y = {m.entries('after', 1, n_outputs)}.';",
        *ends.lines[0],
        *(f"{end} = {ends.value(node)}.';" for end, node in zip(("low", "high"), ends.results.values(), strict=False)),
        "state = after;",
        *["if nargin > 1 && ~isempty(measured)", *_indented(observing), "end"],
        "status = state(1);",
        *["if nargin < 3", "    kept = state;", "end"],
    ]
    return signature, _help(m, program, name, usage, lists), lines


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def matlab_source(program: Mapping | Stepper, name: str) -> str:
    m = _Matlab()
    signature, manual, lines = (
        _stepper(m, program, name) if isinstance(program, Stepper) else _mapping(m, program, name)
    )
    body = "".join(f"{line}\n" for line in _indented(lines))
    tables = "".join(
        f"    c.{own} = [{m.listed(values, kind, ';')}];\n" for (kind, _), (own, values) in m.tables.items()
    )
    code = "\n".join(
        [f"{body}end\n", *m.routines.values(), *(text for own, text in _HELPERS.items() if f"{own}(" in body)]
    )
    called = set(re.findall(r"(\w+)\(", code)) | set(_KEYWORDS.split())
    if not re.fullmatch(r"[A-Za-z]\w{0,62}", name, re.ASCII) or name in called:
        raise ParameterError(f"MATLAB cannot call a function named {name!r}. Use a name such as my_model.m.")
    return f"function {signature}\n{manual}{code}\nfunction c = tables()\n{tables}end\n"
