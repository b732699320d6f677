"""Weighted rows of inputs and targets: the data source that an objective sums over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from shoal.common.arrays import Array, Indices, Mask


@dataclass(frozen=True, slots=True)
class Rows:
    inputs: Array  # rows × inputs
    targets: Array  # rows × outputs
    weights: Array
    offset: Array | None = None  # rows × outputs, added to a network's raw outputs

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*map(np.concatenate, zip(*(part._arrays() for part in parts), strict=True)))

    def _arrays(self) -> tuple[Array, ...]:
        usual = self.inputs, self.targets, self.weights
        return usual if self.offset is None else (*usual, self.offset)

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: slice | Indices | Mask) -> "Rows":
        offset = None if self.offset is None else self.offset[which]
        return Rows(self.inputs[which], self.targets[which], self.weights[which], offset)

    def pooled(self, pool: Indices) -> "Rows":
        """A row for each set of rows with the same inputs, with their mean target and their total weight."""
        weights, first = np.bincount(pool, self.weights), np.unique(pool, return_index=True)[1]
        sums = np.column_stack([np.bincount(pool, self.weights * column) for column in self.targets.T])
        return Rows(self.inputs[first], sums / weights[:, None], weights)

    def astype(self, dtype: DTypeLike) -> "Rows":
        """In Fortran order, so that inner loops run along the many rows and not along the few columns."""
        return Rows(*(np.asfortranarray(part, dtype) for part in self._arrays()))

    def split(self, parts: int) -> Iterator["Rows"]:
        """Views of consecutive stretches of nearly equal length."""
        if parts == 1:
            yield self
            return
        for part in range(parts):
            yield self[len(self) * part // parts : len(self) * (part + 1) // parts]

    def tiles(self, most_rows: int) -> Iterator["Rows"]:
        return self.split(-(-len(self) // most_rows))
