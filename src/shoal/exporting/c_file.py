"""A program as C99 with its header. It uses no heap and no library but math.h."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shoal.core.graph import Node
from shoal.exporting import c_text
from shoal.exporting.c_language import BYTES, C, packed, quoted
from shoal.exporting.program import Mapping, Status, Stepper
from shoal.exporting.statements import Statements

# Bytes of code: a little more than gcc -Os makes for x86-64. An 8-bit processor needs two or three times as many.
_FILE, _STATEMENT, _OPERATION, _ROUTINE_LINE, _FRAME = 40, 14, 23, 13, 160
_STAGES = {
    "predict": "The coding and scaling of x, the model, and the check of the ranges. Each line's result is kept in w.",
    "judge": "It goes on from there to any intervals and novelty, and the status.",
}
_MOST_ON_AVR = 60_000  # bytes of tables that its 16-bit pointers reach


class Footprint(NamedTuple):
    """In bytes."""

    tables: int
    code: int
    stack: int
    state: int

    @property
    def flash(self) -> int:
        return self.tables + self.code

    def __str__(self) -> str:
        state = f", and {self.state:,} for each state" * bool(self.state)
        return (
            f"about {self.flash:,} bytes of flash ({self.tables:,} of tables, the rest code), and of RAM about "
            f"{self.stack:,} bytes of stack{state}"
        )


def identifier(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", text).strip("_")[:40]


def _function(signature: str, lines: list[str]) -> str:
    names = re.findall(r"\*(\w+)", signature)
    unused = [f"(void){name};" for name in names if not re.search(rf"\b{name}\b", " ".join(lines))]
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


class CFile:
    """Its names start with the file's `stem`."""

    def __init__(self, program: Mapping | Stepper, stem: str, *, single: bool) -> None:
        self.program, self.stem, self.c = program.rewritten(packed), stem, C(single)
        self.name = name if (name := identifier(stem))[:1].isalpha() else f"model_{name}".strip("_")
        self.upper, self.real = self.name.upper(), self.c.real(False)
        self.declarations: list[str] = []
        self.functions: list[str] = []
        self.code, self.words, self.stack, self.state = _FILE, 0, 0, 0
        self.is_wide = any(column.wide for column in program.columns)
        if isinstance(self.program, Stepper):
            self._stepper(self.program)
        else:
            self._mapping(self.program)
        tables = self.words + sum(
            -(-values.size * BYTES[kind] // 16) * 16 + 8 for (kind, _), (_, values) in self.c.tables.items()
        )
        code = self.code + _ROUTINE_LINE * sum(text.count(";") for text in self.c.routines.values())
        self.footprint = Footprint(tables, code, self.stack + _FRAME, self.state)

    def _statements(self, *stages: dict[str, Node]) -> Statements:
        found = Statements(self.c, stages, {"state": "state->values"})
        self.code += _STATEMENT * sum(map(len, found.lines)) + _OPERATION * found.n_operations
        self.stack = max(self.stack, sum(BYTES[self.c.real(array == "d")] * n for array, n in found.sizes[-1].items()))
        return found

    def _arrays(self, sizes: dict[str, int]) -> list[str]:
        return [f"{self.c.real(array == 'd')} {array}[{size}];" for array, size in sizes.items()]

    def _offer(self, comment: str, signature: str, lines: list[str]) -> None:
        self.declarations.append(f"{self.c.comment(comment)}{signature};\n")
        self.functions.append(_function(signature, lines))
        self.code += _STATEMENT * len(lines)

    def _mapping(self, program: Mapping) -> None:
        name, upper, real = self.name, self.upper, self.real
        found, x = self._statements(*program.stages[: 2 - program.bare]), f"const {self.c.real(self.is_wide)} *x"
        self._texts(program)
        calls = []
        for stage, lines, sizes in zip(_STAGES, found.lines, found.sizes, strict=False):
            arrays = "".join(f", {self.c.real(array == 'd')} *{array}" for array in sizes)
            self.functions.append(
                self.c.comment(_STAGES[stage]) + _function(f"static void {stage}({x}{arrays})", lines)
            )
            calls.append(f"{stage}(x, {', '.join(sizes)});")
        size, result = program.values.size, "0"
        lost = self.c.assign(f"if (isnan({self.c.entries('y', 0, size)})) return {upper}_NO_ANSWER", "", size).replace(
            " = ;", ";"
        )
        if program.classes:
            result, words = f"(int){found.value(program.graphs['choice'])}", f"the place of the class in {name}_classes"
        far = "NO_ANSWER" if program.classes else "FAR_OUTSIDE"
        if "far" in program.graphs:
            result = f"{found.value(program.graphs['far'])} != 0 ? {upper}_{far} : {result}"
        if program.classes:
            words += ", or -1 if there is no answer" + " or an input is far outside its range" * (
                "far" in program.graphs
            )
        else:
            words = f"0, {upper}_FAR_OUTSIDE or {upper}_NO_ANSWER"
        self._offer(
            f"Fills y from x. Returns {words}." + " A missing value in x is NAN." * program.is_table,
            f"int {name}_predict({x}, {real} *y)",
            [*self._arrays(found.sizes[0]), calls[0], found.copy("values", "y"), lost, f"return {result};"],
        )
        if not program.bare:
            self._assess(program, found, x, calls)

    def _assess(self, program: Mapping, found: Statements, x: str, calls: list[str]) -> None:
        outputs, fields, lines = f"[{self.upper}_OUTPUTS]", [], []
        for graph, field, kind, words in [
            ("values", f"y{outputs}", self.real, program.meaning),
            ("lower", f"lower{outputs}", self.real, f"{program.level * 100:g}% of new observations lie from here"),
            ("upper", f"upper{outputs}", self.real, "to here"),
            ("novelty", "novelty", self.real, "0 to 1: the share of the training rows that are more usual"),
            ("choice", "label", "int", f"a place in {self.name}_classes"),
        ]:
            if graph in program.graphs:
                fields.append(f"    {kind} {field}; /* {words} */\n")
                target, value = f"answer->{field.partition('[')[0]}", found.value(program.graphs[graph])
                value = f"{value} > 0 ? (int){value} : 0" if kind == "int" else value
                lines.append(found.copy(graph, target) if "[" in field else f"{target} = {value};")
        self.declarations.append(f"typedef struct {{\n{''.join(fields)}}} {self.name}_answer;\n")
        self._offer(
            "Slower, and says how far to trust the answer. Returns any of the statuses.",
            f"int {self.name}_assess({x}, {self.name}_answer *answer)",
            [*self._arrays(found.sizes[1]), *calls, *lines, f"return (int){found.value(program.graphs['status'])};"],
        )

    def _texts(self, program: Mapping) -> None:
        """The names of the classes, and the codes of the categories."""
        name, labels = self.name, [str(each) for each in program.classes]
        if labels:
            self.declarations.append(f"extern const char *const {name}_classes[{len(labels)}];\n")
            self.functions.append(f"const char *const {name}_classes[] = {{{', '.join(map(quoted, labels))}}};\n")
            self.words += sum(9 + len(each.encode(errors="replace")) for each in labels)
        own = {j: each.words for j, each in enumerate(program.columns) if each.kind == "text"}
        gaps = set.intersection(
            *({word for word, code in each.items() if np.isnan(code)} for each in own.values()), *[set()] * (not own)
        )
        words = [(-1, -1, word) for word in sorted(gaps)]
        words += [
            (j, -1 if np.isnan(code) else int(code), word)
            for j in own
            for word, code in own[j].items()
            if word not in gaps
        ]
        if words:
            length = 1 + max(len(word.encode(errors="replace")) for _, _, word in words)
            listed = "\n".join(f"        {{{j}, {code}, {quoted(word)}}}," for j, code, word in words)
            comment = self.c.comment("What to put in x[input] for a category's UTF-8 text.")
            self.declarations.append(f"{comment}{self.real} {name}_code(int input, const char *text);\n")
            self.functions.append(c_text.CODE.format(real=self.real, name=name, words=listed, length=length))
            self.words, self.code = self.words + len(words) * (11 + length), self.code + 500

    def _stepper(self, program: Stepper) -> None:
        name, real, size, c = self.name, self.real, len(program.rest), self.c
        state, n_outputs, self.state = f"{name}_state *state", len(program.value_names), size * BYTES[real]
        self.declarations.append(f"typedef struct {{ {real} values[{size}]; }} {name}_state;\n")
        rest = c.read(c.entries(c.table(program.rest, real), 0, size), real, real)
        self._offer(
            "Puts the state at rest.",
            f"void {name}_init({state})",
            [c.assign(c.entries("state->values", 0, size), rest, size)],
        )
        outputs = c.assign(c.entries("y", 0, n_outputs), c.entries("state->values", 1, n_outputs), n_outputs)
        observing = "Takes in a sample with its measured outputs: a few to start from, or each for one-step prediction."
        for graph, comment, signature, last in [
            ("observed", observing, f"int {name}_observe({state}, const {real} *u, const {real} *y)", []),
            (
                "stepped",
                "One sample of free run: fills y from u, and moves the state on.",
                f"int {name}_step({state}, const {real} *u, {real} *y)",
                [outputs],
            ),
        ]:
            found = self._statements(program.having(graph))
            lines = [*self._arrays(found.sizes[0]), *found.lines[0], found.copy(graph, "state->values"), *last]
            self._offer(f"{comment} Returns a status.", signature, [*lines, "return (int)state->values[0];"])
        if ends := program.having("lower", "upper"):
            found = self._statements(ends)
            self._offer(
                f"After a step: where {program.level * 100:g}% of outputs lie, so long after the last observed one.",
                f"void {name}_interval(const {state}, {real} *lower, {real} *upper)",
                [*self._arrays(found.sizes[0]), *found.lines[0], *(found.copy(end, end) for end in ends)],
            )

    def source(self) -> str:
        limits = c_text.AVR_TOO_LARGE * (self.footprint.tables * 4 > _MOST_ON_AVR * BYTES[self.real])
        limits += c_text.AVR_SHORT_DOUBLE * any(k == "double" for k, _ in self.c.tables)
        head = f"/* {self.program.title}. Do not compile it with -ffast-math, which hides NAN. */\n"
        head += f'#include <math.h>\n#include "{self.stem}.h"\n'
        head += c_text.NEEDS_DOUBLE.format(self.program.needs_double) * bool(self.program.needs_double)
        tables = [
            f"static const {kind} {name}[] FLASH = {{\n    {self.c.listed(values, kind)}\n}};\n"
            for (kind, _), (name, values) in self.c.tables.items()
        ]
        return "\n".join(
            [head, c_text.FLASH.format(limits=limits), *tables, *self.c.routines.values(), *self.functions]
        )

    def header(self) -> str:
        program, upper, guard = self.program, self.upper, f"SHOAL_{self.upper}_H"
        words = [f"{program.title}. It needs {self.footprint}, beside the maths library."]
        words += ["Code for an 8-bit AVR is two or three times as long.", *program.notes]
        words += ["x is double, since float cannot hold its time stamp."] * self.is_wide
        opening = f"{self.c.comment(' '.join(words))}#ifndef {guard}\n#define {guard}\n\n"
        opening += f"#define {upper}_FLASH_BYTES {self.footprint.flash}\n"
        opening += f"#define {upper}_RAM_BYTES {self.footprint.stack + self.state}\n"
        statuses = "".join(
            f"    {upper}_{key.name} = {key.value}{',' * (key != max(Status))} /* {meaning} */\n"
            for key, meaning in program.statuses.items()
        )
        listings = [
            _listing(
                f"{upper}_INPUT",
                [each.name for each in program.columns],
                [f": {each.describe(quoted)}" for each in program.columns],
            ),
            _listing(f"{upper}_OUTPUT", program.value_names),
            f"/* Statuses. The gravest that applies is returned. */\nenum {{\n{statuses}}};\n",
        ]
        parts = [opening, '#ifdef __cplusplus\nextern "C" {\n#endif\n', *listings, *self.declarations]
        return "\n".join([*parts, "#ifdef __cplusplus\n}\n#endif\n#endif\n"])
