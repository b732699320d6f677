"""From a formula to its responses and terms, by R's rules."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from shoal.common.errors import ParameterError
from shoal.tables.encoding.expression import FACTORS, Expression, parse
from shoal.tables.reading.table import Table

MOST_TERMS = 5000  # that interactions may make; `.` alone has no limit
Term = frozenset[Expression]  # the variables that are multiplied
_DOT = Expression("dot", ".")


@dataclass(frozen=True)
class Formula:
    responses: tuple[Expression, ...]
    inputs: Expression
    is_cbind: bool = False

    @classmethod
    def of(cls, target: str | Sequence[str], table: Table) -> "Formula":
        """From a formula, a column's name or a list of names. Names take the table's own spelling."""
        if not isinstance(target, list | tuple) and (table.has(str(target)) or "~" not in str(target)):
            target = [str(target)]
        if not isinstance(target, str):
            return cls(tuple(Expression("column", table.find(str(name))) for name in target), _DOT)
        whole = _parsed(target, table)
        if whole.signs != ["~"]:
            raise ParameterError("A formula has one ~, with the response on its left: y ~ x1 + x2.")
        left, right = whole.parts
        several = set(left.signs) == {"+"} and all(any(part.columns()) for part in left.parts)
        is_cbind = (left.form, left.text) == ("call", "cbind")
        return cls(left.parts if several or is_cbind else (left,), right, is_cbind)

    @classmethod
    def of_inputs(cls, terms: str, table: Table) -> "Formula":
        """From the right side of a formula alone."""
        return cls((), _parsed(terms.removeprefix("~"), table))

    @property
    def response_columns(self) -> set[str]:
        return {name for response in self.responses for name in response.columns()}

    def terms(self, dot: Callable[[], list[str]]) -> list[tuple[Expression, ...]]:
        """Main effects first. `dot()` gives the columns that `.` stands for."""
        order: dict[Expression, int] = {}
        terms = _expand(self.inputs, dot, order)
        for variable in {variable for term in terms for variable in term}:
            if shared := self.response_columns.intersection(variable.columns()):
                raise ParameterError(f"{shared.pop()!r} is the response, so it cannot be an input. Remove {variable}.")
        if any(len(term) > 1 and any(each.is_offset for each in term) for term in terms):
            raise ParameterError("An offset cannot be part of an interaction. Add it alone: + offset(log(t)).")
        terms = [term for term in terms if not next(iter(term)).is_offset]
        return [tuple(sorted(term, key=order.__getitem__)) for term in sorted(terms, key=len)]

    @cached_property
    def offset(self) -> Expression | None:
        """One call of offset(), with the sum of those that were written."""
        parts = tuple(
            v.parts[0] for term in _expand(self.inputs, lambda: ["1st", "2nd"], {}) for v in term if v.is_offset
        )
        total = Expression("chain", " ".join("+" * (len(parts) - 1)), parts) if parts[1:] else None
        return Expression("call", "offset", (total,) if total else parts) if parts else None

    @property
    def has_exposure(self) -> bool:
        """Whether the offset is a logarithm, or a sum of them and of numbers."""

        def is_logarithm(node: Expression) -> bool:
            if node.signs and set(node.signs) <= {"+", "-"}:
                return all(is_logarithm(part) for part in node.parts if any(part.columns()))
            return node.form == "call" and node.text in ("log", "log1p")

        return bool(self.offset and is_logarithm(self.offset.parts[0]))

    def removed_columns(self) -> set[str]:
        """Those that `.` leaves out: an exposure, a column that is the offset, and those after a plain minus."""
        signs = zip(self.inputs.signs, self.inputs.parts[1:], strict=False)
        removed = {part.text for sign, part in signs if sign == "-" and part.form == "column"}
        if (offset := self.offset) and (self.has_exposure or offset.parts[0].form == "column"):
            removed |= set(offset.columns())
        return removed


def _parsed(text: str, table: Table) -> Expression:
    """With the table's own spelling of names. The columns that it calls ordered are put in their order."""
    nodes = [whole := parse(text).renamed(table.find)]
    for node in nodes:
        nodes += node.parts
        if (node.form, node.text) == ("call", "ordered") and node.parts[0].form == "column":
            table.put_in_order(node.parts[0].text)
    return whole


def _expand(node: Expression, dot: Callable[[], list[str]], order: dict[Expression, int]) -> list[Term]:
    if node.form == "number":
        if float(node.text) not in (0, 1):
            raise ParameterError(f"The number {node} is not a term. Put arithmetic in I(), or a name in back quotes.")
        return []  # a network always has its biases
    if node.form != "chain":
        variables = [Expression("column", name) for name in dot()] if node.form == "dot" else [node]
        if not all(any(variable.columns()) for variable in variables):
            raise ParameterError(f"{node} names no column.")
        if node.form == "call" and node.text in FACTORS and node.parts[0].form != "column":
            raise ParameterError(f"{node.text}() takes a column's name, not {node.parts[0]}.")
        for variable in variables:
            order.setdefault(variable, len(order))
        return [frozenset([variable]) for variable in variables]
    terms = dict.fromkeys(_expand(node.parts[0], dot, order))
    for sign, part in zip(node.signs, node.parts[1:], strict=True):
        if sign == "^":
            terms = dict.fromkeys(_power(list(terms), part))
            continue
        right = _expand(part, dot, order)
        if sign == "+":
            terms.update(dict.fromkeys(right))
        elif sign == "-":
            for term in right:
                terms.pop(term, None)
        elif sign in ("*", ":", "/"):
            left = [frozenset().union(*terms)] if sign == "/" else list(terms)
            kept = {"*": [*terms, *right], ":": [], "/": list(terms)}[sign]
            terms = dict.fromkeys(_with_products(kept, left, right))
        else:
            raise ParameterError(f"{node} is arithmetic, not a term. Write I({node}).")
    return list(terms)


def _power(terms: list[Term], exponent: Expression) -> list[Term]:
    if exponent.form != "number" or not exponent.text.isdecimal() or not int(exponent.text[:9]):
        raise ParameterError(f"^{exponent} needs a whole number. For a power of a column, write I(x^{exponent}).")
    if len(terms) == 1:
        name = ":".join(map(str, terms[0]))
        raise ParameterError(
            f"In a formula, {name}^{exponent} is just {name}. For the power, write I({name}^{exponent})."
        )
    result = terms
    for _ in range(min(int(exponent.text[:9]), len(terms)) - 1):
        result = _with_products(result, result, terms)
    return result


def _with_products(kept: Iterable[Term], left: list[Term], right: list[Term]) -> list[Term]:
    terms = dict.fromkeys(kept)
    for first in left:
        terms.update(dict.fromkeys(first | second for second in right))
        if len(terms) > MOST_TERMS or len(left) * len(right) > 50 * MOST_TERMS:
            raise ParameterError(
                f"The formula expands to more than {MOST_TERMS:,} terms. List the columns with +: "
                "a network finds interactions by itself."
            )
    return list(terms)
