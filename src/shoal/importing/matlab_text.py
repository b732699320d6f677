"""A MATLAB file as functions and statements, and its literal matrices. Nothing here is run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from shoal.common.arrays import Array
from shoal.common.errors import DataError

_PIECE = re.compile(r"%[^\n]*|\.\.\.[^\n]*\n?|[\[\](){};,\n]|(?:[^%\[\](){};,\n.]|\.(?!\.\.))+")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_HEADER = re.compile(r"function\[?([\w,~ ]*?)\]?=(\w+)\(([\w,~]*)\)")


class Statement(NamedTuple):
    line: int
    text: str  # without spaces, except single ones inside square brackets

    def fault(self, what: str) -> DataError:
        shown = self.text if len(self.text) < 70 else self.text[:66] + " ..."
        return DataError(f"Line {self.line}, `{shown}`: {what}")


@dataclass
class Function:
    header: Statement
    name: str
    results: list[str]
    parameters: list[str]
    body: list[Statement] = field(default_factory=list)


def _statements(text: str) -> Iterator[Statement]:
    parts: list[str] = []
    line, first, depth, squares, hidden = 1, 1, 0, 0, False
    for piece in (match[0] for match in _PIECE.finditer(text + "\n")):
        if piece[0] == "%":
            hidden = piece.strip() == "%{" or (hidden and piece.strip() != "%}")
        elif hidden or piece.startswith("..."):
            parts += [" "] if squares else []
        elif piece in ";,\n" and not depth:
            if parts:
                yield Statement(first, " ".join("".join(parts).split()))
            parts = []
        else:
            first = first if parts else line
            depth, squares = depth + (piece in "[({") - (piece in "])}"), squares + (piece == "[") - (piece == "]")
            kept = piece.replace("\n", ";") if squares else "".join(piece.split())
            parts += [kept] if kept else []
        line += piece.endswith("\n")
    if depth:
        raise Statement(first, "".join(parts[:40])).fault("a bracket is not closed. Is the file cut short?")


def functions_in(text: str) -> list[Function]:
    functions: list[Function] = []
    for statement in _statements(text):
        if len(statement.text) < 1000 and (match := _HEADER.fullmatch(statement.text)):
            functions.append(Function(statement, match[2], re.split("[, ]+", match[1].strip()), match[3].split(",")))
        elif not functions:
            raise statement.fault("the file should start with a function, as genFunction writes it.")
        else:
            functions[-1].body.append(statement)
    if not functions:
        raise DataError("The file holds no function. Write one in MATLAB with genFunction(net, 'name').")
    return functions


def literal(statement: Statement, text: str) -> Array | None:
    """The matrix that `text` spells, if it is a number or starts as a matrix of them."""
    if not (_NUMBER.fullmatch(text[:400]) or re.match(r"\[ ?(?:[-+.\d\]]|NaN|Inf)", text)):
        return None
    rows = [
        cells for row in text.removeprefix("[").removesuffix("]").split(";") if (cells := row.replace(",", " ").split())
    ]
    try:
        return np.asarray_chkfinite(rows, float).reshape(len(rows), len(rows[0]) if rows else 0)
    except ValueError:
        raise statement.fault("this is not a matrix of finite numbers with rows of one length.") from None
