"""System identification, forecasting and adaptive filters."""

import contextlib
import io
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

import shoal
from benchmarks.common import case, median_time, rmse, timed

# For each system: its unit, the test outputs that are given, its test files, and the models to fit.
SYSTEMS = {
    "cascaded-tanks": ("V", 50, ["test"], [shoal.NARX(), shoal.StateSpaceNetwork(n_networks=48)]),
    "emps": ("mm", 20, ["test"], [shoal.NARX()]),
    "silverbox": ("mV", 50, ["test-multisine", "test-arrow"], [shoal.NARX()]),
}


def _record(setup, name):
    return pd.read_csv(next((setup.data / "dynamics").glob(f"{name}.csv*")))


def _free_run_error(model, test, n_given):
    try:
        return rmse(model.simulate(test.u, test.y[:n_given])[n_given:], test.y[n_given:])
    except shoal.DataError:
        return np.inf


@case
def identification(setup):
    """Free-run test RMSE and seconds a fit: medians over 5 seeds."""
    for system, (unit, n_given, tests, models) in SYSTEMS.items():
        training, records = _record(setup, f"{system}-train"), [_record(setup, f"{system}-{test}") for test in tests]
        for model in models:
            fits = [
                timed(clone(model).set_params(random_state=seed).fit, training.u, training.y) for seed in setup.seeds(5)
            ]
            *errors, seconds = np.median(
                [[*(_free_run_error(fit, each, n_given) for each in records), took] for fit, took in fits], axis=0
            )
            shown = " / ".join(f"{error * (1 if unit == 'V' else 1000):#.3g}" for error in errors)
            yield {
                "System": system,
                "Model": f"`{' '.join(repr(model).split())}`",
                "Test RMSE": f"{shown} {unit}",
                "Seconds": float(seconds),
            }


@case
def forecasting(setup):
    """Sunspots one year ahead (mean squared error), and the laser 100 steps ahead (NMSE): medians over 5 seeds."""
    spots, laser = (_record(setup, name).iloc[:, -1].to_numpy(float) for name in ("sunspots-yearly", "santa-fe-laser"))
    for name, model in {
        "`NARX()`": shoal.NARX(),
        "`NARX(output_lags=16, horizon=10)`": shoal.NARX(output_lags=16, horizon=10),
        "AR(12)": shoal.NARX((), output_lags=12, weight_decay=0),
    }.items():
        results = []
        for seed in setup.seeds(5):
            errors = (
                clone(model).set_params(random_state=seed).fit(None, spots[:221]).predict(None, spots) - spots
            ) ** 2
            ahead = np.full(100, np.inf)
            with contextlib.suppress(shoal.DataError):  # it may blow up
                ahead = clone(model).set_params(random_state=seed).fit(None, laser[:1000]).forecast(laser[:1000], 100)
            results.append(
                (
                    errors[221:256].mean(),
                    errors[256:280].mean(),
                    rmse(ahead, laser[1000:1100]) ** 2 / laser[1000:1100].var(),
                )
            )
        yield {
            "Model": name,
            **dict(zip(["Sunspots 1921-1955", "1956-1979", "Laser"], np.median(results, axis=0).tolist(), strict=True)),
        }


def _jax_sysid(u, y):
    import jax
    from jax_sysid.models import Model

    jax.config.update("jax_enable_x64", True)
    rng = np.random.default_rng(0)

    def state(x, u, p):
        return p[0] @ x + p[1] @ u + p[2] @ jax.numpy.tanh(p[3] @ x + p[4] @ u + p[5])

    model = Model(3, 1, 1, state_fcn=state, output_fcn=lambda x, u, p: p[6] @ x)
    model.init(
        params=[
            0.5 * np.eye(3),
            *(0.1 * rng.normal(size=shape) for shape in [(3, 1), (3, 7), (7, 3), (7, 1), 7, (1, 3)]),
        ]
    )
    model.loss(rho_x0=1e-8, rho_th=1e-8)
    model.optimization(adam_epochs=200, lbfgs_epochs=2000, iprint=-1)
    model.fit(y[:, None], u[:, None])
    return lambda u, start: np.ravel(model.predict(np.zeros(3), u[:, None])[0])


def _sysidentpy(u, y):
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    model = FROLS(
        ylag=5, xlag=5, order_selection=False, n_terms=30, basis_function=Polynomial(3), estimator=LeastSquares()
    )
    model.fit(X=u[:, None], y=y[:, None])
    return lambda u, start: np.ravel(model.predict(X=u[:, None], y=start[:5, None]))


def _pyrenn(u, y):
    import pyrenn

    np.random.seed(0)  # noqa: NPY002  (pyrenn draws from the global generator)
    net = pyrenn.train_LM(u, y, pyrenn.CreateNN([1, 7, 1], dIn=[0, 1, 2], dOut=[1, 2]), k_max=25, E_stop=1e-12)
    return lambda u, start: pyrenn.NNOut(u, net)


@case
def dynamic_peers(setup):
    """Seconds to a peer's free-run error on the first 3,000 samples of Silverbox's training and multisine records."""
    training, test = (_record(setup, f"silverbox-{name}")[:3000] / 0.05 for name in ("train", "test-multisine"))
    u, y, new_u, new_y = (frame[name].to_numpy() for frame in (training, test) for name in "uy")
    ladder = []
    for steps in 2, 2, 4, 8, 16, 32, 64, 128:  # the first also loads the compiled code
        model, seconds = timed(
            shoal.NARX((5,), output_lags=4, input_lags=4, max_iter=steps, validation_fraction=0).fit, u, y
        )
        with contextlib.suppress(shoal.DataError):  # after very few steps it may be unstable
            ladder.append((rmse(model.simulate(new_u, new_y[:50])[300:], new_y[300:]), seconds))
    for name, fit in {"jax-sysid": _jax_sysid, "SysIdentPy": _sysidentpy, "pyrenn": _pyrenn}.items():
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            runs = [timed(fit, u, y) for _ in range(1 if name == "pyrenn" else 2)]  # so that imports do not count
        (simulate, seconds) = runs[-1]
        error = rmse(simulate(new_u, new_y[:50])[300:], new_y[300:])
        ours = min((took for reached, took in ladder if reached <= error), default=np.inf)
        yield {
            "Peer": name,
            "Its error, mV": 50 * error,
            "Its seconds": seconds,
            "Shoal's": ours,
            "Ratio": seconds / ours,
        }


@case
def dynamic_speed(setup):
    """Simulation with 10 lags of each signal and 10 units, growth with length, and filters of 16 taps."""
    import padasip

    u = np.random.default_rng(0).normal(size=1_000_000)
    y = np.tanh(np.convolve(u, [0, 1, 0.5, 0.2])[: len(u)])
    make = partial(shoal.NARX, (10,), output_lags=10, input_lags=range(1, 11), validation_fraction=0, tol=0, n_jobs=1)
    seconds = median_time(partial(make(max_iter=6).fit(u[:2000], y[:2000]).simulate, u))
    yield {"What": "Simulation", "Result": f"{1 / seconds:.1f} million steps a second"}
    for length in 20_000, 80_000:
        seconds = timed(make(max_iter=2).fit, u[:length], y[:length])[1]
        tracemalloc.start()
        make(max_iter=1).fit(u[:length], y[:length])
        yield {
            "What": f"Five LM steps on {length:,} samples, 241 weights",
            "Result": f"{seconds:.2f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB",
        }
        tracemalloc.stop()
    u, y = u[:50_000], y[:50_000]
    rows = padasip.input_from_history(np.append(np.zeros(15), u), 16)
    for rule, rate in ("lms", 0.005), ("nlms", 0.5), ("rls", 0.999):
        theirs = median_time(
            lambda rule=rule, rate=rate: getattr(padasip.filters, f"Filter{rule.upper()}")(16, mu=rate).run(y, rows), 3
        )
        yield {
            "What": rule.upper(),
            "Result": f"{theirs / median_time(partial(shoal.AdaptiveFilter(16, rule).fit, u, y)):.0f}× padasip",
        }
