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

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__slots__))

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, which: slice | Indices | Mask) -> "Rows":
        return Rows(self.inputs[which], self.targets[which], self.weights[which])

    def astype(self, dtype: DTypeLike) -> "Rows":
        """In Fortran order, so that inner loops run along the many rows and not along the few columns."""
        return Rows(*(np.asfortranarray(part, dtype) for part in (self.inputs, self.targets, self.weights)))

    def split(self, parts: int) -> Iterator["Rows"]:
        """Views of consecutive stretches of nearly equal length."""
        if parts == 1:
            yield self
            return
        for part in range(parts):
            yield self[len(self) * part // parts : len(self) * (part + 1) // parts]

    def tiles(self, most_rows: int) -> Iterator["Rows"]:
        return self.split(-(-len(self) // most_rows))
