"""What one threshold unit can separate."""

from typing import Any

import numpy as np
from scipy.optimize import linprog
from scipy.special import bdtr
from sklearn.utils.validation import check_array

from shoal.common.errors import DataError
from shoal.common.parameters import whole
from shoal.core.checks import column_of


def cover_fraction(n_points: int, n_inputs: int, *, bias: bool = True) -> float:
    """Cover's share of the two-class labellings of points in general position that a plane separates.

    It is ½ at a perceptron's capacity: twice as many points as the unit has weights.

    Parameters
    ----------
    n_points : int
        The number of points.
    n_inputs : int
        Their dimension.
    bias : bool
        Whether the unit has a bias. Without one, the plane holds the origin.

    References
    ----------
    - Cover (1965). Geometrical and statistical properties of systems of linear inequalities with applications in
      pattern recognition. IEEE Transactions on Electronic Computers 14.

    Examples
    --------
    >>> import shoal
    >>> round(16 * shoal.cover_fraction(4, 2))  # of the 16 logical functions of two inputs
    14
    """
    n_points, n_weights = whole("n_points", n_points), whole("n_inputs", n_inputs) + bias
    return 1.0 if n_points <= n_weights else float(bdtr(n_weights - 1, n_points - 1, 0.5))


def is_separable(X: Any, y: Any, *, bias: bool = True) -> bool:
    """Whether two classes are linearly separable: whether a plane parts them, decided by linear programming.

    Parameters
    ----------
    X : array of shape (rows, inputs)
        The points.
    y : array of shape (rows,)
        Their classes.
    bias : bool
        Whether the unit has a bias. Without one, the plane holds the origin.

    Examples
    --------
    >>> import shoal
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> shoal.is_separable(X, [0, 0, 0, 1]), shoal.is_separable(X, [0, 1, 1, 0])  # AND, XOR
    (True, False)
    """
    inputs = check_array(X, dtype=np.float64)
    classes, codes = np.unique(column_of(y, "y", len(inputs)), return_inverse=True)
    if len(classes) > 2:
        raise DataError(f"y has {len(classes)} classes. Test two at a time, or one against the rest.")
    if bias:
        inputs = np.column_stack([np.ones(len(inputs)), inputs - inputs.mean(axis=0)])
    sizes = np.abs(inputs).max(axis=0)
    signed = inputs / np.where(sizes > 0, sizes, 1) * (2 * codes - 1)[:, None]
    return bool(linprog(np.zeros(len(sizes)), -signed, -np.ones(len(signed)), bounds=(None, None)).status == 0)
