"""What a user can say about a table, in place of each guess."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from shoal.common.errors import ParameterError
from shoal.common.parameters import flag, one_of, whole
from shoal.tables.reading.spelling import folded, spelled

KINDS = ("number", "date", "boolean", "text")
SHARES_OF_LIMIT = {"zero": 0.0, "half": 0.5, "limit": 1.0}
EVERY_COLUMN = "*"


@dataclass(frozen=True)
class ReadOptions:
    """See `read_table`."""

    sheet: str | int | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header_row: int | None = None
    data_row: int | None = None
    decimal: str | None = None
    dayfirst: bool | None = None
    missing: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None
    usual_missing: bool | None = None
    below_limit: str | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    order: Mapping[str, Sequence[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.decimal is not None:
            one_of("decimal", self.decimal, ".,")
        if self.header_row is not None:
            whole("header_row", self.header_row, least=0)
        if self.data_row is not None:
            whole("data_row", self.data_row, least=(self.header_row or 0) + 1)
        if self.below_limit is not None:
            one_of("below_limit", self.below_limit, SHARES_OF_LIMIT)
        for name in "dayfirst", "usual_missing":
            if getattr(self, name) is not None:
                flag(name, getattr(self, name))
        delimiter = {"tab": "\t", r"\t": "\t", "space": " "}.get(self.delimiter or "", self.delimiter)
        if delimiter is not None and (len(str(delimiter).encode()) != 1 or delimiter in '\r\n"'):
            raise ParameterError(f"delimiter must be one character, 'tab' or 'space', not {delimiter!r}.")
        if not isinstance(self.types, Mapping):
            raise ParameterError(f"types must be a dict from a column's name to its type, not {self.types!r}.")
        for kind in self.types.values():
            one_of("column type", kind, KINDS)
        missing: Any = self.missing
        if isinstance(missing, Mapping):
            missing = {name: _listed(markers) for name, markers in _by_column(missing).items()}
        elif missing is not None:
            missing = _listed(missing)
        order = _by_column(self.order) if isinstance(self.order, Mapping) else {EVERY_COLUMN: self.order}
        for name, value in ("delimiter", delimiter), ("missing", missing), ("order", order):
            object.__setattr__(self, name, value)

    def markers(self, column: str) -> list[str]:
        """What the user named as gaps in this column."""
        by_column = self.missing if isinstance(self.missing, Mapping) else {EVERY_COLUMN: self.missing or ()}
        own = (markers for name, markers in by_column.items() if name == EVERY_COLUMN or folded(name) == folded(column))
        return [spelled(marker) for markers in own for marker in markers]

    def gap_words(self, column: str, usual: frozenset[str]) -> frozenset[str]:
        given = frozenset(["", *self.markers(column)])
        return given if self.usual_missing is False else given | usual


def _listed(markers: Any) -> list[Any]:
    markers = markers.tolist() if isinstance(markers, np.ndarray | np.generic) else markers
    listed = [markers] if isinstance(markers, str) or not hasattr(markers, "__iter__") else list(markers)
    if not all(isinstance(marker, str | int | float | np.number) for marker in listed):
        raise ParameterError(f"missing must list words or numbers, or do so by column in a dict, not {markers!r}.")
    return listed


def _by_column(given: Mapping[Any, Any]) -> dict[str, Any]:
    """A tuple of names shares one value."""
    return {str(name): value for key, value in given.items() for name in (key if isinstance(key, tuple) else [key])}
