"""Checks on the arrays that define a problem."""

from typing import Any

import numpy as np
from scipy import sparse

from shoal.common.arrays import Array
from shoal.common.errors import DataError

LARGEST = 1e100
MOST_SPINS, MOST_CITIES = 2_000_000, 1000


def numbers(values: Any, what: str, *, gaps: bool = False) -> Array:
    """The values as finite float64 numbers. With `gaps`, NaN is allowed too."""
    if sparse.issparse(values):
        raise DataError(f"{what} cannot be sparse. Give a dense array.")
    try:
        if np.iscomplexobj(values):
            raise ValueError("Complex data not supported")
        array = np.asarray(values, float)
    except (TypeError, ValueError, OverflowError) as error:
        raise DataError(f"{what} must be an array of real numbers, with rows of one length ({error}).") from None
    if not array.size:
        raise DataError(f"{what} is empty: its shape is {array.shape}.")
    if not -LARGEST < array.min() <= array.max() < LARGEST:
        wrong = np.abs(array) >= LARGEST if gaps else ~(np.abs(array) < LARGEST)
        if wrong.any():
            place = np.unravel_index(wrong.argmax(), array.shape)
            raise _not_finite(what, float(array[place]), place)
    return array


def _not_finite(what: str, value: float, place: tuple[Any, ...]) -> DataError:
    where = f" at {[int(index) for index in place]} (counting from 0)" if place else ""
    shown = "NaN" if np.isnan(value) else f"{value:g}"
    return DataError(f"{what} has {shown}{where}. Give finite numbers, smaller than {LARGEST:g}.")


def square_matrix(values: Any, what: str, most: int) -> Any:
    """A sparse copy in rows, of a dense or sparse matrix."""
    matrix = values if sparse.issparse(values) else numbers(values, what)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise DataError(f"{what} must be a square matrix, but its shape is {matrix.shape}.")
    if matrix.shape[0] > most:
        raise DataError(f"{what} has {matrix.shape[0]:,} rows, and the limit is {most:,}. Split the problem.")
    if matrix.dtype.kind == "c":
        raise DataError(f"{what} must hold real numbers, not complex ones.")
    matrix = sparse.csr_array(matrix.astype(float, copy=False), copy=True)
    matrix.sum_duplicates()
    if (wrong := ~(np.abs(matrix.data) < LARGEST)).any():
        entries, k = matrix.tocoo(), wrong.argmax()
        raise _not_finite(what, entries.data[k], (entries.row[k], entries.col[k]))
    return matrix


def symmetric(matrix: Any, what: str, remedy: str) -> Any:
    """A checked symmetric matrix, less its diagonal. Asymmetry as small as float32's rounding is averaged away."""
    mirrored = matrix.T.tocsr()
    if (gap := matrix - mirrored).nnz:
        excess = (abs(gap) - 1e-6 * abs(matrix)).tocoo()
        if excess.nnz and excess.data.max() > 1e-12 * np.abs(matrix.data).max():
            i, j = (int(index[excess.data.argmax()]) for index in (excess.row, excess.col))
            raise DataError(
                f"{what} is not symmetric: [{i}, {j}] is {matrix[i, j]:.8g} but [{j}, {i}] is {matrix[j, i]:.8g}. "
                + remedy
            )
        matrix = (matrix + mirrored) / 2
    return without_diagonal(matrix)


def without_diagonal(matrix: Any) -> Any:
    return (matrix - sparse.diags_array(matrix.diagonal(), format="csr")).tocsr()  # subtraction drops zeros
