"""Kolmogorov-Arnold networks."""

import contextlib
import io
from importlib.util import find_spec

import numpy as np
from scipy import special
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import shoal
from benchmarks.common import case, numeric_splits, rmse, timed

# The defaults were developed on these, of Liu et al. (2024). The domains keep clear of poles and branch points.
DEVELOPMENT = {
    "ellipj: sn(u, m)": (lambda u, m: special.ellipj(u, m)[0], (0, 2), (0, 1)),
    "ellipkinc(φ, m)": (special.ellipkinc, (0, 1.5), (0, 0.9)),
    "ellipeinc(φ, m)": (special.ellipeinc, (0, 1.5), (0, 0.9)),
    "jv(v, x)": (special.jv, (0, 2), (0.5, 5)),
    "yv(v, x)": (special.yv, (0, 2), (1, 5)),
    "kv(v, x)": (special.kv, (0, 2), (1, 5)),
    "iv(v, x)": (special.iv, (0, 2), (0.5, 3)),
    "lpmv(0, v, x)": (lambda v, x: special.lpmv(0, v, x), (0, 3), (-0.5, 1)),
    "Gaussian density(θ, σ)": (lambda t, s: np.exp(-((t / s) ** 2) / 2) / (s * np.sqrt(2 * np.pi)), (-2, 2), (0.5, 2)),
    "1 + a sin θ": (lambda a, t: 1 + a * np.sin(t), (0, 1), (0, 2 * np.pi)),
    "(u + v) / (1 + uv)": (lambda u, v: (u + v) / (1 + u * v), (-0.8, 0.8), (-0.8, 0.8)),
    "arcsin(n sin θ)": (lambda n, t: np.arcsin(n * np.sin(t)), (0, 0.9), (0, np.pi)),
    "1 + a + 2√a cos δ": (lambda a, d: 1 + a + 2 * np.sqrt(a) * np.cos(d), (0.2, 2), (0, 2 * np.pi)),
    "n ln a": (lambda n, a: n * np.log(a), (1, 3), (0.5, 3)),
}
FUNCTIONS = {
    "Incomplete gamma P(a, x)": (special.gammainc, (0.5, 4), (0.2, 6)),
    "Beta B(a, b)": (special.beta, (0.5, 3), (0.5, 3)),
    "Struve H(v, x)": (special.struve, (0, 2), (0.5, 6)),
    "Voigt V(x, 1, γ)": (lambda x, width: special.voigt_profile(x, 1, width), (-3, 3), (0.2, 2)),
    "Damped wave": (lambda t, damping: np.exp(-damping * t) * np.cos(3 * t), (0, 4), (0.1, 1)),
    "Resonance": (lambda ratio, damping: 1 / np.hypot(1 - ratio**2, 2 * damping * ratio), (0, 2), (0.2, 0.8)),
    "Van der Waals": (lambda volume, t: 8 * t / (3 * volume - 1) - 3 / volume**2, (0.6, 4), (0.9, 1.5)),
    "Counterflow exchanger": (lambda n, c: np.expm1(n * (1 - c)) / (np.exp(n * (1 - c)) - c), (0.2, 5), (0, 0.9)),
}
PYKAN_GRIDS, PYKAN_STEPS = (3, 5, 10, 20), 30


def _sampled(function, *ranges, seed=0):
    """1,000 training rows and 1,000 test rows, drawn uniformly."""
    X = np.random.default_rng(seed).uniform(*np.transpose(ranges), (2000, len(ranges)))
    y = function(*X.T)
    return X[:1000], y[:1000], X[1000:], y[1000:]


def _warm_up():
    X, y, *_ = _sampled(np.hypot, (0, 1), (0, 1))
    shoal.KANRegressor((2,), grid=3, max_iter=2).fit(X, y)


@case
def kan_law(setup):
    """exp(sin πx + y²) on [−1, 1]² from 1,000 rows with the defaults. The goal: RMSE ≤ 1e-6 in ≤ 2 s, 8 times in 10."""
    _warm_up()
    results = []
    for seed in setup.seeds(10):
        X, y, new_X, new_y = _sampled(lambda a, b: np.exp(np.sin(np.pi * a) + b * b), (-1, 1), (-1, 1), seed=seed)
        model, seconds = timed(shoal.KANRegressor(random_state=seed).fit, X, y)
        results.append((rmse(model.predict(new_X), new_y), seconds))
    errors, seconds = np.transpose(results)
    yield {
        "Seeds that meet the goal": f"{((errors <= 1e-6) & (seconds <= 2)).sum()} of {len(errors)}",
        "Median test RMSE": np.median(errors),
        "Worst": errors.max(),
        "Median seconds": np.median(seconds),
        "Slowest": seconds.max(),
    }


def _pykan(X, y, new_X, new_y, steps):
    """Its lowest test error over the grids, and its seconds: [2, 5, 1], L-BFGS in float64, on scaled data."""
    import torch
    from kan import KAN

    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float64)
    middle, reach = (X.max(axis=0) + X.min(axis=0)) / 2, np.ptp(X, axis=0) / 2
    inputs, new = (torch.tensor((part - middle) / reach) for part in (X, new_X))
    labels = torch.tensor((y[:, None] - y.mean()) / y.std())
    data = {"train_input": inputs, "train_label": labels, "test_input": inputs[:2], "test_label": labels[:2]}

    def stage(coarser, grid):
        model = KAN([2, 5, 1], grid=grid, k=3, seed=0, auto_save=False, symbolic_enabled=False)
        if coarser:  # what its `refine` does, without the checkpoint folder
            coarser.save_act = True
            model.initialize_from_another_model(coarser, inputs)
        with contextlib.redirect_stderr(io.StringIO()):
            model.fit(data, opt="LBFGS", steps=steps)
        return model

    model, errors, total = None, [], 0.0
    for grid in PYKAN_GRIDS:
        try:
            model, seconds = timed(stage, model, grid)
        except (RuntimeError, UnboundLocalError):  # its least squares fail once the weights are NaN
            break
        errors.append(rmse(model(new).detach().numpy()[:, 0] * y.std() + y.mean(), new_y))
        total += seconds
    return float(np.nanmin(errors)), total


@case
def kan_functions(setup):
    """Special and physics functions from 1,000 rows, on one thread: the defaults against pykan at its best grid."""
    _warm_up()
    results = []

    def row(name, domain, error, seconds, peer_error, peer_seconds):
        ours, theirs = {"Test RMSE": error, "Seconds": seconds}, {"pykan": peer_error, "Its seconds": peer_seconds}
        ratios = {"Error ratio": peer_error / error, "Time ratio": peer_seconds / seconds}
        return {"Function": name, "Domain": domain} | ours | theirs | ratios

    for name, (function, *ranges) in (DEVELOPMENT if setup.quick else FUNCTIONS).items():
        X, y, new_X, new_y = data = _sampled(function, *ranges)
        with threadpool_limits(1):
            model, seconds = timed(shoal.KANRegressor(n_jobs=1).fit, X, y)
            peer = _pykan(*data, 3 if setup.quick else PYKAN_STEPS) if find_spec("kan") else (np.nan, np.nan)
        results.append((rmse(model.predict(new_X), new_y), seconds, *peer))
        yield row(name, " × ".join(f"[{low:.3g}, {high:.3g}]" for low, high in ranges), *results[-1])
    yield row("Geometric mean", "", *gmean(results))


@case
def kan_tables(setup):
    """Test RMSE on public tables, against scikit-learn's MLP on scaled inputs and targets."""
    _warm_up()
    peer = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), MLPRegressor(max_iter=2000, random_state=0)), transformer=StandardScaler()
    )
    for name, splits in numeric_splits():
        results = []
        for X, y, new_X, new_y in splits:
            model, seconds = timed(shoal.KANRegressor().fit, X, y)
            lower, upper = model.predict_interval(new_X).T
            errors = (rmse(each.predict(new_X), new_y) for each in (model, peer.fit(X, y)))
            results.append((*errors, seconds, np.mean((lower <= new_y) & (new_y <= upper))))
        ours, theirs, seconds, inside = np.mean(results, axis=0)
        yield {
            "Set": name,
            "KAN": ours,
            "scikit-learn": theirs,
            "Seconds": seconds,
            "95% intervals cover": f"{inside:.1%}",
        }
