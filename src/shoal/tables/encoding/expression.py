"""The syntax of R's formulas, and the arithmetic inside them. Nothing here is run as Python."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import ParameterError, suggest

Unary = Callable[[Array], Array]


def _expit(value: Array) -> Array:
    return 1 / (1 + np.exp(np.minimum(-value, 80)))


# Each with its inverse, if a response may be transformed by it.
FUNCTIONS: dict[str, tuple[Unary, Unary | None]] = {
    "I": (np.positive, np.positive),
    "log": (np.log, np.exp),
    "log2": (np.log2, np.exp2),
    "log10": (np.log10, lambda value: 10.0**value),
    "log1p": (np.log1p, np.expm1),
    **dict.fromkeys(("logit", "qlogis"), (lambda value: np.log(value / (1 - value)), _expit)),
    "offset": (np.positive, None),
    "exp": (np.exp, lambda value: np.log(np.maximum(value, 1e-300))),
    "sqrt": (np.sqrt, lambda value: np.maximum(value, 0) ** 2),
    "abs": (np.abs, None),
    "sin": (np.sin, None),
    "cos": (np.cos, None),
    "tan": (np.tan, None),
    "tanh": (np.tanh, None),
}
FACTORS = ("factor", "as.factor", "ordered")
_OPERATORS: dict[str, Callable[[Array, Array], Array]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power},
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal},
}
_BINDING = {"~": 1, **dict.fromkeys(("<", "<=", ">", ">=", "=="), 2), "+": 3, "-": 3, "*": 4, "/": 4, ":": 5, "^": 7}
_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![\w.])|`(?P<quoted>[^`]+)`|(?P<name>[\w.]+)"
    r"|(?P<sign>\*\*|[<>=]=|[-+*/:^~(),<>]))"
)
MOST_CHARACTERS, _MOST_DEPTH = 100_000, 40


@dataclass(frozen=True)
class Expression:
    """`form` is "column", "number", "dot", "call", or "chain": `parts` joined by the operators in `text`."""

    form: str
    text: str
    parts: tuple["Expression", ...] = ()

    @property
    def signs(self) -> list[str]:
        return self.text.split() if self.form == "chain" else []

    @property
    def is_offset(self) -> bool:
        return (self.form, self.text) == ("call", "offset")

    def columns(self) -> Iterator[str]:
        if self.form == "column":
            yield self.text
        for part in self.parts:
            yield from part.columns()

    def renamed(self, rename: Callable[[str], str]) -> "Expression":
        text = rename(self.text) if self.form == "column" else self.text
        return Expression(self.form, text, tuple(part.renamed(rename) for part in self.parts))

    def evaluate(self, column: Callable[[str], Array]) -> Array:
        """A gap in any column gives a gap."""
        if self.form in ("column", "number"):
            return column(self.text) if self.form == "column" else np.array(float(self.text))
        if not (self.text in FUNCTIONS or (self.signs and set(self.signs) <= _OPERATORS.keys())):
            raise ParameterError(f"{self} cannot be used inside a function or as a response.")
        value, *others = (part.evaluate(column) for part in self.parts)
        with np.errstate(all="ignore"):
            for sign, other in zip(self.signs, others, strict=True):
                value = np.where(np.isnan(value) | np.isnan(other), np.nan, _OPERATORS[sign](value, other))
            return value if others else FUNCTIONS[self.text][0](value)

    def invert(self, value: Array) -> Array:
        """The value of this expression's one column that gives `value`."""
        if self.form == "column":
            return value
        inner = [part for part in self.parts if any(part.columns())]
        if len(inner) == 1 and self.form == "call" and (inverse := FUNCTIONS[self.text][1]):
            return inner[0].invert(inverse(value))
        if len(inner) == 1 and self.signs and self.signs[-1] in "+-*/^":
            *first, last = self.parts
            rest = Expression("chain", " ".join(self.signs[:-1]), tuple(first)) if first[1:] else first[0]
            unknown, known = (last, rest) if last is inner[0] else (rest, last)
            return unknown.invert(_undo(self.signs[-1], value, known.evaluate(np.array), unknown is rest))
        raise ParameterError(
            f"The response {self} cannot be turned back into one column's units. Make it a column of the table."
        )

    def __str__(self) -> str:
        if self.form == "call":
            return f"{self.text}({', '.join(map(str, self.parts))})"
        if self.form != "chain":
            return self.text
        first, *others = (f"({part})" if part.form == "chain" else str(part) for part in self.parts)
        return first + "".join(sign + other for sign, other in zip(self.signs, others, strict=True))


def _undo(sign: str, value: Array, known: Array, on_left: bool) -> Array:
    if sign in "+*":
        return value - known if sign == "+" else value / known
    if sign == "-":
        return value + known if on_left else known - value
    if sign == "/":
        return value * known if on_left else known / value
    return np.maximum(value, 0) ** (1 / known) if on_left else np.log(np.maximum(value, 1e-300)) / np.log(known)


def parse(text: str) -> Expression:
    if len(text) > MOST_CHARACTERS:
        raise ParameterError(f"The formula has over {MOST_CHARACTERS:,} characters. Use `.` for all columns.")
    parser = _Parser(text.rstrip())
    expression = parser.expression(0, 0)
    parser.expect("")
    return expression


class _Parser:
    """Precedence climbing. Operators of equal rank form one chain, so long sums do not nest."""

    def __init__(self, text: str) -> None:
        self.source, self.end = text, 0
        self.advance()

    def advance(self) -> None:
        self.start, self.kind, self.token = self.end, "sign", ""
        if self.end < len(self.source):
            match = _TOKEN.match(self.source, self.end)
            if not match or not match.lastgroup:
                raise self.error()
            self.kind, self.token, self.end = match.lastgroup, match[match.lastgroup], match.end()

    @property
    def sign(self) -> str | None:
        return self.token.replace("**", "^") if self.kind == "sign" else None

    def error(self) -> ParameterError:
        rest = self.source[self.start :].strip()
        if rest.startswith("|"):
            return ParameterError(
                "A formula has no random effects such as (1 | subject). Leave that term out, and name the column with "
                "groups= (--groups), or write factor(subject) to learn each one's level."
            )
        return ParameterError(
            f"The formula cannot be read at {repr(rest[:30]) if rest else 'its end'}. "
            "Put a name that holds spaces or signs in back quotes: `body mass (g)`."
        )

    def expect(self, sign: str) -> None:
        if self.sign != sign:
            raise self.error()
        self.advance()

    def expression(self, above: int, depth: int) -> Expression:
        if depth > _MOST_DEPTH:
            raise ParameterError(f"The formula is nested more than {_MOST_DEPTH} deep. Simplify it.")
        left = self.operand(depth)
        while (rank := _BINDING.get(self.sign or "", 0)) > above:
            signs, parts = [], [left]
            while (sign := self.sign) and _BINDING.get(sign) == rank:
                self.advance()
                signs.append(sign)
                parts.append(self.expression(rank - (sign == "^"), depth + 1))
            left = Expression("chain", " ".join(signs), tuple(parts))
        return left

    def operand(self, depth: int) -> Expression:
        kind, token, sign = self.kind, self.token, self.sign
        if sign not in (None, "(", "-", "+"):
            raise self.error()
        self.advance()
        if sign == "(":
            inner = self.expression(1, depth + 1)
            self.expect(")")
            return inner
        if sign:
            return Expression("chain", sign, (Expression("number", "0"), self.expression(6, depth + 1)))
        if kind == "name" and self.sign == "(":
            return self.call(token, depth)
        return Expression(
            "number" if kind == "number" else "dot" if (kind, token) == ("name", ".") else "column", token
        )

    def call(self, name: str, depth: int) -> Expression:
        known = [*FUNCTIONS, *FACTORS, "cbind"]
        if name not in known:
            raise ParameterError(f"A formula cannot call {name}(). {suggest(name, known)}")
        arguments: list[Expression] = []
        while not arguments or (name == "cbind" and self.sign == ","):
            self.advance()
            arguments.append(self.expression(1, depth + 1))
        if self.sign == ",":
            raise ParameterError(f"{name}() takes one argument in a formula.")
        self.expect(")")
        return Expression("call", name, tuple(arguments))
