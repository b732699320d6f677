"""A program as one JavaScript module, which imports nothing."""

import json
from typing import Any, ClassVar

import numpy as np

from shoal.exporting.languages import ARITHMETIC, Language
from shoal.exporting.program import Column, Mapping, Stepper
from shoal.exporting.statements import Statements

_LINES = 40  # in one function: engines do not optimize a long one
_READING = r"""function tidy(text) {
    const plain = text.replace(/[\0\xad\u200b\u200e\u200f\ufeff]/g, "").normalize("NFC");
    return plain.replace(/[\s\x1c-\x1f\x85]+/g, " ").trim().replace(/^'(?=[-=+@])/, "");
}

// Stray spaces in a name do not count, nor do capitals if that is clear.
function cellOf(row, name) {
    if (row[name] !== undefined) return row[name];
    for (const spell of [tidy, (text) => tidy(text).normalize("NFKC").toLowerCase()]) {
        const found = Object.keys(row).filter((key) => spell(key) === spell(name));
        if (found.length > 1) throw new TypeError(`${JSON.stringify(found)} could each be "${name}". Keep one.`);
        if (found.length) return row[found[0]];
    }
    throw new TypeError(`The row has no "${name}", which the model needs. Give null for a gap.`);
}

function read(cell, j) {
    const { name, kind } = INPUTS[j];
    if (typeof cell === "number" && kind === "number") return cell;
    if (cell === null || Number.isNaN(cell)) return NaN;
    const text = tidy(String(cell));
    const loose = text.normalize("NFKC").toLowerCase().replace(/^\+?(-?)0*(\d+)(\.0*)?$/, "$1$2");
    const code = WORDS[j].has(text) ? WORDS[j].get(text) ?? NaN : WORDS[j].get(loose) ?? undefined;
    if (cell !== undefined && (code !== undefined || kind === "text")) return code ?? -1;
    let value = ["number", "boolean"].includes(typeof cell) || /^[-+.\d][-+.\deE]*$/.test(text) ? Number(cell) : NaN;
    if (kind === "date" && typeof cell !== "number") {
        const moment = /^\d{4}-\d\d-\d\d[T ][\d:.]+$/.test(text) ? text.replace(" ", "T") + "Z" : text;
        value = (cell instanceof Date ? cell.getTime() : /^\d{4}-/.test(text) ? Date.parse(moment) : NaN) / 86400000;
    }
    const strays = { date: Math.abs(value) > 1e6, boolean: value !== 0 && value !== 1 };
    if (Number.isNaN(value) || strays[kind])
        throw new TypeError(`"${name}" must be a ${kind}, or null for a gap, not ${JSON.stringify(cell)}.`);
    return value;
}

function inputsOf(row) {
    const cells = Array.isArray(row) || ArrayBuffer.isView(row) ? row : INPUTS.map(({ name }) => cellOf(row, name));
    if (cells.length !== INPUTS.length)
        throw new RangeError(`The model takes ${INPUTS.length} inputs, not ${cells.length}.`);
    return Float64Array.from(cells, read);
}
"""
_MAPPING = """// {what}. A row is an object with the names in INPUTS, or an array in their order.
// A missing value is null, and a date is a Date, text such as "2024-01-31", or days since 1970 (UTC).
export function predict(row) {{
    const x = inputsOf(row);
    {first}
    return {prediction};
}}

// Slower, and says how far to trust the answer. `values` follow OUTPUTS, and `status` is a key of STATUSES.{more}
export function assess(row) {{
    const x = inputsOf(row);
    {first}
    {second}
    return {{ {fields} }};
}}
"""
_STEPPER = """function sample(given, names) {{
    const values = Float64Array.from(typeof given === "number" ? [given] : given ?? [], (value) => value ?? NaN);
    if (values.length !== names.length)
        throw new RangeError(`A sample has ${{names.length}} values, not ${{values.length}}.`);
    return values;
}}

// The state after these samples of the inputs and the measured outputs; without any, at rest.
// A sample is an array, or a number if there is one channel. A model without inputs takes null for them.
export function start(inputs = null, outputs = []) {{
    let state = {rest}.slice();
    for (let t = 0; t < outputs.length; t++)
        state = observed(sample(inputs?.[t], INPUTS), sample(outputs[t], OUTPUTS), state);
    return state;
}}

// One sample: the predicted `values`, a key of STATUSES, and the next `state`, which goes on from any
// measured outputs.{more}
export function step(inputs, state, measured) {{
    const u = sample(inputs, INPUTS), free = stepped(u, state);
    const next = measured == null ? free : observed(u, sample(measured, OUTPUTS), state);
    return {{ values: Array.from(free.subarray(1, 1 + OUTPUTS.length)), status: next[0], state: next{ends} }};
}}
"""


class _JavaScript(Language):
    forms: ClassVar = ARITHMETIC | {
        **{"less": "(+({} < {}))", "less_equal": "(+({} <= {}))", "equal": "(+({} === {}))", "isnan": "(+isNaN({}))"},
        **{"minimum": "Math.min({}, {})", "maximum": "Math.max({}, {})", "power": "Math.pow({}, {})"},
        **{"absolute": "Math.abs({})", "where": "({} !== 0 ? {} : {})"},
    }
    calls: ClassVar = {
        **{"min": "Math.min({}, {})", "max": "Math.max({}, {})", "pow": "Math.pow({}, {})", "int": "Math.floor({})"},
        **{"quotient": "Math.floor({} / {})", "remainder": "({} % {})", "isnan": "isNaN({})"},
    }
    library, counter = "Math.", "let"

    def pointer(self, array: str, start: int, size: int) -> str:
        return f"{array}.subarray({start})" if start else array

    def define(self, name: str, parameters: dict[str, str], variables: dict[str, str], body: str) -> str:
        declared = f"    let {', '.join(variables)};\n" * bool(variables)
        return f"function {name}({', '.join(parameters)}) {{\n{declared}{body}}}\n"

    def parts(self, name: str, parameters: str, lines: list[str]) -> str:
        """Puts the lines in the file as functions, and returns the calls of those."""
        calls = []
        for first in range(0, len(lines), _LINES):
            calls.append(call := f"{name}{first // _LINES + 1}({parameters})")
            self.routines[call] = (
                f"function {call} {{\n" + "".join(f"    {line}\n" for line in lines[first : first + _LINES]) + "}\n"
            )
        return " ".join(f"{call};" for call in calls)


def _literal(value: Any) -> str:
    """It is also safe inside a page's script element."""
    return json.dumps(value, default=str).replace("<", "\\u003c")


def _input(column: Column) -> dict[str, Any]:
    facts: dict[str, Any] = {"name": column.name, "kind": column.kind}
    facts |= {"levels": column.levels} if column.kind == "text" else {"typical": column.typical}
    facts |= {"low": column.range[0], "high": column.range[1], "whole": column.whole} if column.range else {}
    return facts


def _words(columns: list[Column]) -> str:
    """Each input's spellings with their numbers, where null is a gap. Many inputs have the same."""
    texts = [_literal([(w, None if np.isnan(code) else code) for w, code in each.words.items()]) for each in columns]
    places = {text: k for k, text in enumerate(dict.fromkeys(texts))}
    maps = "".join(f"    new Map({text}),\n" for text in places)
    return (
        f"const SPELLINGS = [\n{maps}];\nconst WORDS = {[places[text] for text in texts]}.map((k) => SPELLINGS[k]);\n"
    )


def _vector(found: Statements, name: str) -> str:
    (array, start), size = found.place(found.results[name]), found.results[name].size
    return f"{array}.slice({start}, {start + size})"


def _mapping(js: _JavaScript, program: Mapping) -> tuple[list[str], int]:
    found, graphs = Statements(js, program.stages), program.graphs
    fields = {name: f"Array.from({_vector(found, name)})" for name in program.having("values", "lower", "upper")}
    fields |= {"label": f"CLASSES[{found.value(graphs['choice'])}]"} if program.classes else {}
    fields |= {name: found.value(node) for name, node in program.having("novelty", "status").items()}
    prediction, what = fields["values"], f"The {program.meaning}, in the order of OUTPUTS"
    if program.classes:
        prediction, what = f"{fields['values']}.some(isNaN) ? null : {fields['label']}", "The class"
    elif program.flat:
        prediction, what = found.value(program.values), "The prediction"
    more = "\n// A share LEVEL of new observations lie between `lower` and `upper`." * ("lower" in graphs)
    more += "\n// `novelty`, from 0 to 1, is the share of the training rows that are more usual." * (
        "novelty" in graphs
    )
    first, second = (js.parts(name, "x", lines) for name, lines in zip(("predict", "judge"), found.lines, strict=True))
    listed = ", ".join(f"{name}: {text}" for name, text in fields.items())
    public = _MAPPING.format(what=what, first=first, second=second, prediction=prediction, fields=listed, more=more)
    return [public, _READING, _words(program.columns)], found.sizes[-1]["w"]


def _stepper(js: _JavaScript, program: Stepper) -> tuple[list[str], int]:
    ends, texts, size = program.having("lower", "upper"), [], 1
    for name, parameters, graphs in [
        ("stepped", "u, state", program.having("stepped")),
        ("observed", "u, y, state", program.having("observed")),
        *[("ends", "state", ends)] * bool(ends),
    ]:
        found = Statements(js, [graphs])
        bounds = ", ".join(f"{end}: Array.from({_vector(found, end)})" for end in graphs)
        result, size = f"{{ {bounds} }}" if name == "ends" else _vector(found, name), max(size, found.sizes[0]["w"])
        calls = js.parts(name, parameters, found.lines[0])
        texts.append(f"function {name}({parameters}) {{\n    {calls}\n    return {result};\n}}\n")
    more = "\n// A share LEVEL of outputs lie between `lower` and `upper`." * bool(ends)
    return [
        _STEPPER.format(rest=js.table(program.rest, "double"), ends=", ...ends(free)" * bool(ends), more=more),
        *texts,
    ], size


def js_source(program: Mapping | Stepper) -> str:
    js = _JavaScript()
    texts, size = _stepper(js, program) if isinstance(program, Stepper) else _mapping(js, program)
    facts = {"INPUTS": "[\n" + "".join(f"    {_literal(_input(each))},\n" for each in program.columns) + "]"}
    facts["OUTPUTS"] = _literal(program.value_names)
    facts |= {"CLASSES": _literal(program.classes)} if isinstance(program, Mapping) and program.classes else {}
    facts |= {"LEVEL": _literal(program.level)} if "lower" in program.graphs else {}
    facts["STATUSES"] = json.dumps({key.value: words for key, words in program.statuses.items()}, indent=4)
    tables = [
        f"const {name} = new {'Float64' if kind == 'double' else 'Int32'}Array([\n    {js.listed(values, kind)}\n]);\n"
        for (kind, _), (name, values) in js.tables.items()
    ]
    head = js.comment(" ".join([f"{program.title}. It is an ES module, and imports nothing.", *program.notes]))
    head += "".join(f"export const {name} = {text};\n" for name, text in facts.items())
    return "\n".join([head, *texts, f"const w = new Float64Array({size});\n", *js.routines.values(), *tables])
