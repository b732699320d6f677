"""The one entry point to every construction."""

import inspect
from collections.abc import Callable
from typing import Any

from shoal.common.parameters import check_names, named, one_of, whole
from shoal.superposition.domain import Box, Target
from shoal.superposition.kolmogorov import kolmogorov
from shoal.superposition.koppen import check_rounds, koppen
from shoal.superposition.kurkova import kurkova
from shoal.superposition.network import Approximation, warn_if_unreached, withdraw_broken_bound
from shoal.superposition.ridges import cybenko
from shoal.superposition.smoothness import Problem
from shoal.superposition.sprecher import sprecher
from shoal.superposition.staircase import cosines, staircase


def _hecht_nielsen(problem: Problem, *, inner: Any = "koppen", rounds: Any = None) -> Approximation:
    """n → 2n + 1 → outputs, from either construction."""
    if one_of("inner", inner, ("koppen", "kolmogorov")) == "kolmogorov":
        return kolmogorov(problem, rounds=rounds)
    if rounds is None:
        return koppen(problem)
    check_rounds(whole("rounds", rounds))
    return koppen(problem, depths=range(2, 2 + rounds))


_METHODS: dict[str, Callable[..., Approximation]] = {
    "cybenko": cybenko,
    "staircase": staircase,
    "cosines": cosines,
    "kurkova": kurkova,
    "kolmogorov": kolmogorov,
    "sprecher": sprecher,
    "koppen": koppen,
    "hecht_nielsen": _hecht_nielsen,
}


def approximate(
    f: Any,
    bounds: Any,
    method: str = "cybenko",
    tol: float | None = None,
    *,
    modulus: Callable[[float], float] | None = None,
    random_state: Any = 0,
    **options: Any,
) -> Any:
    """Build a network for a continuous function, and measure its error on separate points.

    Parameters
    ----------
    f : takes an argument for each variable, or one array of rows; a function of plain numbers works too, more slowly.
        For several outputs it returns a tuple, or a column for each.
    bounds : a (low, high) pair for each variable.
    method : one of these, with its own `options`.

        - "cybenko": one hidden layer, grown until `tol` is met. `activation`, `max_units`, `directions`, `thresholds`.
        - "staircase": one hidden layer with a guarantee. `activation`; `steps` for one variable, or `degree`, `fejer`.
        - "cosines": the cosine sum that equals f on a grid. `degree`, `activation`, `fejer`.
        - "kurkova": two hidden layers, sized by her theorem. `families`.
        - "kolmogorov": the construction of 1957, in exact arithmetic. `rounds`, `weight`, `first_depth`.
        - "sprecher": the factorial-base construction of 1993. `depths`, `weight`.
        - "koppen": Sprecher's numerical algorithm with Köppen's ψ. `depths`, `readout`, `base`, `families`.
        - "hecht_nielsen": 2n + 1 hidden units from `inner`, which is "koppen" or "kolmogorov". `rounds`.
    tol : the largest error to accept, in f's units. It sets the size, unless an option does; a network that misses it
        is returned with a warning. By default "cybenko" aims at a millionth of f's range, and the others take a
        modest size.
    modulus : a function ω(h) that bounds f's change when no variable changes by more than h. Without one, bounds rest
        on an estimate from samples.

    Returns
    -------
    An `Approximation`: a callable with `hidden`, `size`, `error`, `rms`, `bound` and `reached`.

    References
    ----------
    - Cybenko (1989). Approximation by superpositions of a sigmoidal function. Mathematics of Control, Signals, and
      Systems 2.
    - Kolmogorov (1957). On the representation of continuous functions of many variables by superposition of continuous
      functions of one variable and addition. Doklady Akademii Nauk SSSR 114.
    - Hecht-Nielsen (1987). Kolmogorov's mapping neural network existence theorem. IEEE International Conference on
      Neural Networks.
    - Kůrková (1992). Kolmogorov's theorem and multilayer neural networks. Neural Networks 5.
    - Sprecher (1993). A universal mapping for Kolmogorov's superposition theorem. Neural Networks 6.
    - Köppen (2002). On the training of a Kolmogorov network. International Conference on Artificial Neural Networks.
    """
    build = named("method", method, _METHODS)
    check_names(f"method={method!r}", options, list(inspect.signature(build).parameters)[1:])
    network = build(Problem(Target(f, Box(bounds)), tol, modulus, random_state), **options)
    withdraw_broken_bound(network)
    warn_if_unreached(network)
    return network
