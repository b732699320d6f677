"""Surrogates of simulators, beside scikit-learn's Gaussian process and the kriging of the package smt.

The functions are those in Surjanovic and Bingham's Virtual Library of Simulation Experiments.
"""

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt
from scipy.stats import gmean, qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from threadpoolctl import threadpool_limits

import shoal
from benchmarks.common import case, rmse, timed


def _branin(a, b):
    return (b - 5.1 * a**2 / (4 * pi**2) + 5 * a / pi - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(a) + 10


def _camel(a, b):
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2


def _ishigami(a, b, c):
    return sin(a) * (1 + 0.1 * c**4) + 7 * sin(b) ** 2


def _hartmann(*x):
    steepness = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    places = np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]) / 1e4
    return -exp(-(steepness * (np.column_stack(x)[:, None] - places) ** 2).sum(axis=2)) @ [1, 1.2, 3, 3.2]


def _friedman(a, b, c, d, e):
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def _circuit(rb1, rb2, rf, rc1, rc2, gain):
    load = gain * (rc2 + 9)
    return ((12 * rb2 / (rb1 + rb2) + 0.74) * load + 11.35 * rf + 0.74 * rf * load / rc1) / (load + rf)


def _piston(mass, area, volume, spring, pressure, ambient, filling):
    force, gas = pressure * area + 19.62 * mass - spring * volume / area, pressure * volume * ambient / filling
    settled = area / (2 * spring) * (sqrt(force**2 + 4 * spring * gas) - force)
    return 2 * pi * sqrt(mass / (spring + area**2 * gas / settled**2))


def _borehole(bore, reach, upper, upper_head, lower, lower_head, length, conductivity):
    ratio = log(reach / bore)
    resistance = ratio * (1 + upper / lower) + 2 * length * upper / (bore**2 * conductivity)
    return 2 * pi * upper * (upper_head - lower_head) / resistance


def _arm(*x):
    angles, lengths = np.cumsum(x[:4], axis=0), np.array(x[4:])
    return np.hypot((lengths * cos(angles)).sum(axis=0), (lengths * sin(angles)).sum(axis=0))


def _wing(area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint):
    slant = cos(np.radians(sweep))
    shape = (aspect / slant**2) ** 0.6 * taper**0.04 * (100 * thickness / slant) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * shape * pressure**0.006 * (load * gross) ** 0.49 + area * paint


def _currin(a, b):
    return -np.expm1(-0.5 / b) * np.polyval([2300, 1900, 2092, 60], a) / np.polyval([100, 500, 4, 20], a)


def _franke(a, b):
    a, b = 9 * a, 9 * b
    hills = exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4) + exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
    return 0.75 * hills + exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4) / 2 - exp(-((a - 4) ** 2) - (b - 7) ** 2) / 5


def _curved(a, b, c):
    return 4 * (a - 2 + 8 * b - 8 * b**2) ** 2 + (3 - 4 * b) ** 2 + 16 * sqrt(c + 1) * (2 * c - 1) ** 2


def _park(a, b, c, d):
    return (sqrt(a**2 + (b + c**2) * d) - a) / 2 + (a + 3 * d) * exp(1 + sin(c))


def _cantilever(modulus, across, down, width, thickness):
    return 4e6 / (modulus * width * thickness) * np.hypot(down / thickness**2, across / width**2)


def _gramacy_lee(a, b, c, d, *idle):
    return exp(sin((0.9 * (a + 0.48)) ** 10)) + b * c + d


# Each with its inputs' lower and upper limits. The defaults were developed on the second set.
FUNCTIONS = {
    "Currin": (_currin, [0] * 2, [1] * 2),
    "Franke": (_franke, [0] * 2, [1] * 2),
    "Dette-Pepelyshev": (_curved, [0] * 3, [1] * 3),
    "Park": (_park, [0] * 4, [1] * 4),
    "Cantilever": (_cantilever, [2.5e7, 200, 700, 2, 2], [3.3e7, 800, 1300, 4, 4]),
    "Gramacy-Lee": (_gramacy_lee, [0] * 6, [1] * 6),
}
DEVELOPMENT = {
    "Branin": (_branin, [-5, 0], [10, 15]),
    "Six-hump camel": (_camel, [-2, -1], [2, 1]),
    "Ishigami": (_ishigami, [-pi] * 3, [pi] * 3),
    "Hartmann 3": (_hartmann, [0] * 3, [1] * 3),
    "Friedman": (_friedman, [0] * 5, [1] * 5),
    "OTL circuit": (_circuit, [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300]),
    "Piston": (_piston, [30, 0.005, 0.002, 1000, 9e4, 290, 340], [60, 0.02, 0.01, 5000, 11e4, 296, 360]),
    "Borehole": (
        _borehole,
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 5e4, 115600, 1110, 116, 820, 1680, 12045],
    ),
    "Robot arm": (_arm, [0] * 8, [2 * pi] * 4 + [1] * 4),
    "Wing weight": (
        _wing,
        [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
        [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
    ),
}


def _scikit_learn(X, y):
    """Matérn 5/2 with a width for each input, and the noise free to vanish; the best of three starts."""
    mean, spread = X.mean(axis=0), X.std(axis=0)
    signal = kernels.ConstantKernel(1, (1e-3, 1e6)) * kernels.Matern(np.full(X.shape[1], 2.0), (1e-2, 1e4), nu=2.5)
    kernel = signal + kernels.WhiteKernel(1e-6, (1e-10, 1))
    model = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0)
    model.fit((X - mean) / spread, y)
    return lambda new: model.predict((new - mean) / spread)


def _smt(X, y):
    from smt.surrogate_models import KRG

    model = KRG(print_global=False, n_start=3)
    model.set_training_values(X, y)
    model.train()
    return lambda new: model.predict_values(new).ravel()


def _trial(function, low, high, n_runs, seed):
    X = qmc.scale(qmc.LatinHypercube(len(low), seed=seed).random(n_runs), low, high)
    new = np.random.default_rng(seed).uniform(low, high, (2000, len(low)))
    y, truth = function(*X.T), function(*new.T)
    (rbf, seconds), default = timed(shoal.RBFRegressor().fit, X, y), shoal.MLPRegressor(n_jobs=1).fit(X, y)
    peers = [timed(peer, X, y) for peer in (_scikit_learn, _smt)]
    errors = [rmse(predict(new), truth) for predict in (default.predict, rbf.predict, *(each for each, _ in peers))]
    bounds = [model.predict_interval(new).T for model in (default, rbf)]
    inside = [np.mean((lower <= truth) & (truth <= upper)) for lower, upper in bounds]
    return *errors, *(own / seconds for _, own in peers), *inside


@case
def simulators(setup):
    """Noiseless functions on Latin hypercubes of 10 and 30 runs for each input. Needs smt."""
    every = []
    for name, (function, low, high) in (DEVELOPMENT if setup.quick else FUNCTIONS).items():
        for n_runs in 10 * len(low), 30 * len(low):
            with threadpool_limits(1):
                seeds = setup.seeds(5 if n_runs <= 100 else 2)
                trials = np.array([_trial(function, low, high, n_runs, seed) for seed in seeds])
            default, rbf, *peers = gmean(trials[:, :4])
            every.append(
                [
                    min(peers),
                    default / min(peers),
                    rbf / min(peers),
                    *trials[:, 6:].mean(axis=0),
                    *np.median(trials[:, 4:6], axis=0),
                ]
            )
            yield _row(name, n_runs, *every[-1])
    yield _row("Geometric mean", "", "", *gmean(every)[1:])


def _row(name, n_runs, error, default, rbf, default_inside, rbf_inside, scikit_learn, smt):
    return {
        "Function": name,
        "Runs": n_runs,
        "Better peer's RMSE": error,
        "Default's over that": f"{default:.2f}",
        "RBF's": f"{rbf:.2f}",
        "Default covers": f"{default_inside:.0%}",
        "RBF covers": f"{rbf_inside:.0%}",
        "scikit-learn's time over RBF's": f"{scikit_learn:.1f}",
        "SMT's": f"{smt:.0f}",
    }
