"""Work on Dask. Nothing here imports it unless the user has."""

import sys
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import accumulate
from operator import add
from typing import Any

import numpy as np

from shoal.common.errors import DataError
from shoal.core.rows import Rows
from shoal.large.blocks import Blocks
from shoal.runtime.blas import one_blas_thread
from shoal.runtime.workers import Workers

_FAN_IN = 16


def is_dask(values: Any) -> bool:
    return "dask" in sys.modules and hasattr(values, "__dask_graph__")


class DaskBlocks(Blocks):
    """Partitions that stay where they are. A lost worker's are worked out again from their source."""

    def __init__(self, parts: Sequence[Any]) -> None:
        """`parts` are delayed Rows."""
        import dask

        # Without a cluster to spill them to disk, they are read again on each pass.
        on_cluster = "distributed" in sys.modules and "Client" in repr(dask.base.get_scheduler())
        parts = dask.persist(*parts) if on_cluster else parts
        lengths = dask.compute(*map(dask.delayed(len), parts))
        self._parts = [
            (part, first) for part, first, n in zip(parts, accumulate(lengths, initial=0), lengths, strict=False) if n
        ]
        self.n_rows = sum(lengths)
        if not self.n_rows:
            raise DataError("The Dask collection has no usable rows.")

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any) -> "DaskBlocks":
        """`y` and `weights` may be Dask's too, or ordinary. `y` may be None, and `weights` one number."""
        import dask

        inputs = _array(X, "X", None)
        if inputs.ndim != 2:
            raise DataError(f"X has shape {inputs.shape}. Give rows × columns.")
        pieces = [inputs.to_delayed().ravel()]
        for name, given in ("y", y), ("sample_weight", weights):
            if given is None or np.isscalar(given):
                pieces.append([given] * inputs.numblocks[0])
            else:
                pieces.append(_array(given, name, inputs.chunks[0]).to_delayed().ravel())
        return cls([dask.delayed(_rows)(*own) for own in zip(*pieces, strict=True)])

    def sum(self, function: Callable[[Rows, int], Any], workers: Workers) -> Any:
        from dask import delayed

        shared = delayed([function], traverse=False)
        results = [delayed(_applied)(shared, part, first) for part, first in self._parts]
        while len(results) > 1:
            results = [delayed(reduce)(add, results[k : k + _FAN_IN]) for k in range(0, len(results), _FAN_IN)]
        return results[0].compute()


def _array(values: Any, what: str, lengths: tuple[int, ...] | None) -> Any:
    """A Dask array that is cut between rows only."""
    import dask.array

    if not is_dask(values):
        values = dask.array.from_array(np.asarray(values), chunks=-1)
    elif hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    elif np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    if lengths and values.shape[:1] != (sum(lengths),):
        raise DataError(f"{what} has shape {values.shape}, but X has {sum(lengths):,} rows. Give one for each.")
    return values.rechunk((lengths or values.chunks[0], *values.shape[1:]))


def _rows(inputs: Any, targets: Any, weights: Any) -> Rows:
    try:
        inputs = inputs if inputs.dtype.kind == "f" else inputs.astype(float)
    except (TypeError, ValueError) as error:
        raise DataError(f"X cannot be used: {error}. For tables with text or categories, use shoal.fit.") from None
    weights = np.full(len(inputs), weights) if np.isscalar(weights) else weights
    return Rows(inputs, inputs[:, :0] if targets is None else targets, weights)


def _applied(shared: list[Callable[[Rows, int], Any]], rows: Rows, first: int) -> Any:
    with one_blas_thread(), np.errstate(all="ignore"):
        return shared[0](rows, first)
