"""A program as C99 with its header. It uses no heap and no library but math.h."""

import re
from collections.abc import Sequence

import numpy as np

from shoal.core.graph import ELEMENTWISE, Node, in_order, inlined
from shoal.exporting.c_text import CODE, HELPERS
from shoal.exporting.program import Mapping, Stepper

_FORMS = {
    **{"add": "({} + {})", "subtract": "({} - {})", "multiply": "({} * {})", "divide": "({} / {})"},
    **{"less": "(real)({} < {})", "less_equal": "(real)({} <= {})", "equal": "(real)({} == {})"},
    **{"power": "@pow({}, {})", "minimum": "least({}, {})", "maximum": "most({}, {})", "absolute": "@fabs({})"},
    **{"where": "({} != 0 ? {} : {})", "isnan": "(real)(isnan({}) != 0)"},
}
_KINDS = {"number": "a number", "boolean": "1 or 0", "date": "days since 1970-01-01"}


def quoted(text: str) -> str:
    """A string literal that is also safe inside a comment: all but plain characters are octal escapes."""
    safe = re.compile(r"[\w !#$%&'()+,\-./:;<=>\[\]^{|}~]", re.ASCII)
    letters = (chr(byte) if safe.match(chr(byte)) else f"\\{byte:03o}" for byte in text.encode(errors="replace"))
    return '"' + "".join(letters) + '"'


def identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:40]


class _Source:
    def __init__(self, single: bool) -> None:
        self.single, self.real = single, "float" if single else "double"
        self.tables: dict[tuple[str, str], str] = {}
        self.helpers: set[str] = set()

    def number(self, value: float) -> str:
        with np.errstate(over="ignore"):
            value = np.float32(value) if self.single else np.float64(value)  # type: ignore[assignment]
        if not np.isfinite(value):
            return "(real)NAN" if np.isnan(value) else "-(real)INFINITY" if value < 0 else "(real)INFINITY"
        return f"{value!s}f" if self.single else str(value)

    def table(self, values: np.ndarray) -> str:
        whole = values.dtype.kind in "iu"
        texts = [str(value) if whole else self.number(value) for value in values.ravel().tolist()]
        lines = ",\n    ".join(", ".join(texts[first : first + 6]) for first in range(0, len(texts), 6))
        return self.tables.setdefault(("long" if whole else "real", lines), f"c{len(self.tables)}")

    def body(self, results: Sequence[Node]) -> tuple[list[str], list[tuple[str, int]]]:
        """The statements, and each result's array and offset."""
        return _Body(self, results).write()

    def file(self, title: str, header: str, functions: list[str]) -> str:
        tables = [
            f"static const {kind} {name}[] = {{\n    {lines}\n}};\n" for (kind, lines), name in self.tables.items()
        ]
        head = f"/* {title}. Do not compile it with -ffast-math, which hides NAN. */\n"
        head += f'#include <math.h>\n#include "{header}"\n\ntypedef {self.real} real;\n'
        helpers = [text for op, text in HELPERS.items() if op in self.helpers]
        return re.sub(r"@(\w+)", r"\1f" if self.single else r"\1", "\n".join([head, *tables, *helpers, *functions]))


class _Body:
    """Vectors live in one work array, whose places are used again once nothing needs them."""

    def __init__(self, source: _Source, results: Sequence[Node]) -> None:
        self.source, self.results, self.inline = source, results, inlined(results)
        self.places: dict[int, tuple[str, int]] = {}

    def _needs(self, node: Node) -> list[Node]:
        return [
            deep for each in node.arguments for deep in (self._needs(each) if each.birth in self.inline else [each])
        ]

    def write(self) -> tuple[list[str], list[tuple[str, int]]]:
        nodes = [node for node in in_order(self.results) if node.birth not in self.inline]
        last = {each.birth: float(node.birth) for node in nodes for each in self._needs(node)}
        last |= {node.birth: np.inf for node in self.results}
        busy: list[tuple[int, int, float]] = []
        lines, size = [], 0
        for node in nodes:
            if node.op in ("input", "constant"):
                continue
            busy, start = sorted(span for span in busy if span[2] >= node.birth), 0
            for first, end, _ in busy:
                start = start if start + node.size <= first else max(start, end)
            busy.append((start, start + node.size, last[node.birth]))
            self.places[node.birth], size = ("w", start), max(size, start + node.size)
            lines += self._statements(node)
        return [f"real w[{size}];", *lines] if size else lines, [self._place(node) for node in self.results]

    def _place(self, node: Node) -> tuple[str, int]:
        if node.op in ("input", "constant"):
            return (
                node.data.replace("state", "state->values") if node.op == "input" else self.source.table(node.data)
            ), 0
        return self.places[node.birth]

    def _entry(self, node: Node, index: str = "i", shift: int = 0) -> str:
        if node.birth in self.inline:
            return self._formula(node)
        if node.op == "constant" and len(np.unique(node.data)) == 1:
            return self.source.number(node.data[0])
        array, start = self._place(node)
        return entry(array, start + shift, index if node.size > 1 else "")

    def _pointer(self, node: Node) -> str:
        array, start = self._place(node)
        return f"{array} + {start}" if start else array

    def _formula(self, node: Node) -> str:
        self.source.helpers.add(node.op)
        return _FORMS.get(node.op, f"@{node.op}({{}})").format(*map(self._entry, node.arguments))

    def _statements(self, node: Node) -> list[str]:
        first, start, op = node.arguments[0], self.places[node.birth][1], node.op
        self.source.helpers.add("argmax" if op == "largest" else op)

        def each(value: str, size: int = node.size, shift: int = 0) -> str:
            return loop(size, f"{entry('w', start + shift, 'i' if size > 1 else '')} = {value};")

        if op in ELEMENTWISE:
            return [each(self._formula(node))]
        if op == "join":
            ends = np.cumsum([part.size for part in node.arguments]).tolist()
            return [
                each(self._entry(part), part.size, end - part.size)
                for part, end in zip(node.arguments, ends, strict=True)
            ]
        if op == "take":
            if (np.diff(node.data) == 1).all():
                return [each(self._entry(first, "i" if node.size > 1 else "", int(node.data[0])))]
            return [each(self._entry(first, self.source.table(node.data) + "[i]" if first.size > 1 else ""))]
        if op == "row":
            number = self._entry(first)
            place = f"({number} > 0 ? (long){number} : 0) * {node.size}{' + i' if node.size > 1 else ''}"
            return [each(f"{self.source.table(node.data)}[{place}]")]
        if op == "sum":
            return [each("0"), loop(first.size, f"w[{start}] += {self._entry(first)};")]
        if op in ("argmax", "largest"):
            best = f"argmax({self._pointer(first)}, {first.size})"
            return [each(f"(real){best}" if op == "argmax" else f"({self._pointer(first)})[{best}]")]
        if op == "median":
            return [each(f"median((real[]){{{', '.join(map(self._entry, node.arguments))}}}, {len(node.arguments)})")]
        table, *kind = node.data if op != "affine" else [node.data]
        sizes = [len(table), node.size, first.size, *kind] if op == "radial" else [len(table), first.size, *kind]
        return [
            f"{op}({self._pointer(node)}, {self._pointer(first)}, {self.source.table(table)}, "
            f"{', '.join(map(str, sizes))});"
        ]


def entry(array: str, start: int, index: str) -> str:
    return f"{array}[{f'{start} + {index}' if start and index else index or start}]"


def loop(size: int, statement: str) -> str:
    return f"for (long i = 0; i < {size}; i++) {statement}" if size > 1 else statement


def _copy(target: str, place: tuple[str, int], size: int) -> str:
    index = "i" if size > 1 else ""
    return loop(size, f"{entry(target, 0, index)} = {entry(*place, index)};")


def _function(signature: str, lines: list[str]) -> str:
    unused = [
        f"(void){name};" for name in re.findall(r"\*(\w+)", signature) if not re.search(rf"\b{name}\b", " ".join(lines))
    ]
    return signature + "\n{\n" + "".join(f"    {line}\n" for line in [*unused, *lines]) + "}\n"


def _listing(prefix: str, names: Sequence[str], notes: Sequence[str] = ()) -> str:
    """An enumeration of places. A name's number is added where the name alone would not tell it from another."""
    plain = [identifier(name).upper() for name in names]
    words = [
        word if word[:1].isalpha() and plain.count(word) == 1 else f"{k}_{word}".strip("_")
        for k, word in enumerate(plain)
    ]
    lines = [
        f"    {prefix}_{word}, /* {quoted(name)}{note} */\n"
        for word, name, note in zip(words, names, notes or [""] * len(names), strict=True)
    ]
    return f"enum {{\n{''.join(lines)}    {prefix}S /* how many */\n}};\n"


def _mapping(program: Mapping, name: str, source: _Source) -> tuple[list[str], list[str]]:
    upper, real, (lines, places) = name.upper(), source.real, source.body(program.results)
    notes = [
        ": "
        + (
            _KINDS.get(each.kind)
            or ", ".join(f"{k} for {quoted(level)}" for k, level in enumerate(each.levels[:50]))
            + ", -1 for a new level, NAN for a gap"
        )
        for each in program.columns
    ]
    declarations = [
        _listing(f"{upper}_INPUT", [each.name for each in program.columns], notes),
        _listing(f"{upper}_OUTPUT", program.value_names),
    ]
    signature, functions = f"int {name}_predict(const {real} *x, {real} *y)", []
    lines.append(_copy("y", places[0], program.values.size))
    lines.append(loop(program.values.size, f"if (isnan(y[{'i' if program.values.size > 1 else 0}])) return -1;"))
    lines.append(f"return {'(int)' + entry(*places[1], '') if program.classes else 0};")
    if program.classes:
        declarations.append(f"extern const char *const {name}_classes[{len(program.classes)}];\n")
        functions.append(
            f"const char *const {name}_classes[] = {{{', '.join(quoted(str(each)) for each in program.classes)}}};\n"
        )
    words = [
        f"        {{{j}, {quoted(word)}, {source.number(code)}}},"
        for j, each in enumerate(program.columns)
        for word, code in each.words.items()
        if each.kind == "text"
    ]
    if words:
        declarations.append(
            f"/* What to put in x[input] for a category's UTF-8 text. */\n{real} {name}_code(int input, const char "
            "*text);\n"
        )
        functions.append(CODE.format(real=real, name=name, words="\n".join(words)))
    returns = f"the place of the class in {name}_classes" if program.classes else "0"
    gaps = " A gap in x is NAN." if program.is_table else ""
    declarations.append(f"/* Fills y from x. Returns {returns}, or -1 if there is no answer.{gaps} */\n{signature};\n")
    return declarations, [*functions, _function(signature, lines)]


def _stepper(program: Stepper, name: str, source: _Source) -> tuple[list[str], list[str]]:
    real, size, state = source.real, len(program.rest), f"{name}_state *state"
    stepping, (output, stepped) = source.body([program.output, program.after_step])
    observing, [observed] = source.body([program.after_observing])
    functions = [
        (
            "Puts the state at rest.",
            f"void {name}_init({state})",
            [_copy("state->values", (source.table(program.rest), 0), size)],
        ),
        (
            "Takes in one sample of the inputs and the measured outputs: a few to start from, or each for one-step "
            "prediction.",
            f"void {name}_observe({state}, const {real} *u, const {real} *y)",
            [*observing, _copy("state->values", observed, size)],
        ),
        (
            "One sample of free run: fills y from u, and moves the state on.",
            f"void {name}_step({state}, const {real} *u, {real} *y)",
            [*stepping, _copy("y", output, program.output.size), _copy("state->values", stepped, size)],
        ),
    ]
    declarations = [
        _listing(f"{name.upper()}_INPUT", program.input_names),
        _listing(f"{name.upper()}_OUTPUT", program.output_names),
    ]
    declarations.append(f"typedef struct {{ {real} values[{size}]; }} {name}_state;\n")
    declarations += [f"/* {comment} */\n{signature};\n" for comment, signature, _ in functions]
    return declarations, [_function(signature, lines) for _, signature, lines in functions]


def c_sources(program: Mapping | Stepper, stem: str, *, single: bool) -> tuple[str, str]:
    """The code and its header. Their names start with the file's `stem`."""
    name, source = identifier(stem), _Source(single)
    name = name if name[:1].isalpha() else f"model_{name}".strip("_")
    declarations, functions = (
        _stepper(program, name, source) if isinstance(program, Stepper) else _mapping(program, name, source)
    )
    guard = f"SHOAL_{name.upper()}_H"
    opening = f'/* {program.title}. */\n#ifndef {guard}\n#define {guard}\n\n#ifdef __cplusplus\nextern "C" {{\n#endif\n'
    return source.file(program.title, f"{stem}.h", functions), "\n".join(
        [opening, *declarations, "#ifdef __cplusplus\n}\n#endif\n#endif\n"]
    )
