"""NIST's certified nonlinear least-squares problems, as networks of a user's own."""

import re

import numpy as np
from numpy import arctan, cos, exp, pi, sin
from scipy.optimize import least_squares

import shoal
from benchmarks.common import case


def _rational(degree):
    return lambda b, x: np.polyval(b[degree::-1], x) / (1 + x * np.polyval(b[:degree:-1], x))


def _waves(b, x):
    periods = [(12, b[1], b[2]), b[3:6], b[6:9]]
    return b[0] + sum(even * cos(2 * pi * x / period) + odd * sin(2 * pi * x / period) for period, even, odd in periods)


MODELS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD Misra1a": lambda b, x: b[0] * (1 - exp(-b[1] * x)),
    "Chwirut1 Chwirut2": lambda b, x: exp(-b[0] * x) / (b[1] + b[2] * x),
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": _waves,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1 Gauss2 Gauss3": lambda b, x: (
        b[0] * exp(-b[1] * x) + sum(h * exp(-(((x - c) / w) ** 2)) for h, c, w in (b[2:5], b[5:]))
    ),
    "Hahn1 Thurber": _rational(3),
    "Kirby2": _rational(2),
    "Lanczos1 Lanczos2 Lanczos3": lambda b, x: sum(height * exp(-rate * x) for height, rate in b.reshape(3, 2)),
    "MGH09": lambda b, x: b[0] * (x * x + x * b[1]) / (x * x + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x, z: b[0] - b[1] * x * exp(-b[2] * z),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
}


class Curve(shoal.Network):
    def __init__(self, function, size):
        self.function, self.size = function, size

    @property
    def n_weights(self):
        return self.size

    def init(self, rng):
        return np.ones(self.size)

    def forward(self, weights, inputs):
        return shoal.Trace(self.function(weights, *inputs.T)[:, None], inputs)

    def jacobian(self, weights, trace, delta):
        """By complex steps, which are exact to rounding."""
        return (
            delta
            * np.transpose([self.function(weights + 1e-100j * unit, *trace.kept.T).imag for unit in np.eye(self.size)])
            * 1e100
        )


def _ours(curve, X, y, start):
    trainer = shoal.LevenbergMarquardt(damping=1, exact=True)
    return shoal.train_network(curve, X, y, start=start, trainer=trainer, max_iter=10_000, tol=0).weights


def _scipy(method):
    def solve(curve, X, y, start):
        tight = {"xtol": 1e-15, "ftol": 1e-15, "gtol": 1e-15, "max_nfev": 10_000, "method": method}
        with np.errstate(all="ignore"):
            return least_squares(
                lambda b: curve.function(b, *X.T) - y,
                start,
                lambda b: curve.jacobian(b, curve.forward(b, X), 1),
                **tight,
            ).x

    return solve


@case
def nist(setup):
    """Problems, of 27, on which every parameter has 6 certified digits. All solvers get exact derivatives."""
    for solver, solve in {"Shoal": _ours, "SciPy lm": _scipy("lm"), "SciPy trf": _scipy("trf")}.items():
        row = {"Solver": solver}
        for start in 0, 1:
            missed = []
            for name, function in ((name, function) for names, function in MODELS.items() for name in names.split()):
                path = setup.data / "nist" / f"{name}.dat"
                given = np.array([line.split() for line in re.findall(r"(?m)^\s+b\d+ =(.*)$", path.read_text())], float)
                data = np.loadtxt(path, skiprows=60)
                y = np.log(data[:, 0]) if name == "Nelson" else data[:, 0]
                found = solve(Curve(function, len(given)), data[:, 1:], y, given[:, start])
                missed += [name] * (not np.abs(found / given[:, 2] - 1).max() <= 1e-6)
            row[f"From start {start + 1}"] = f"{27 - len(missed)}" + f" (not {', '.join(missed)})" * bool(missed)
        yield row
