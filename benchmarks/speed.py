"""The multilayer perceptron's speed, against its peers and through each interface."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn import neural_network
from threadpoolctl import threadpool_limits

import shoal
from benchmarks.common import case, friedman, median_time, numeric_tables, standardized, timed

HIDDEN, PEER_STEPS = 20, 1000


class Reached(Exception):
    pass


class TracedMLP(neural_network.MLPRegressor):
    """Stops at the first evaluation that reaches `goal`, since L-BFGS has no callback there."""

    goal = 0.0

    def _loss_grad_lbfgs(self, *arguments):
        loss, gradient = super()._loss_grad_lbfgs(*arguments)
        if 2 * loss <= self.goal:
            raise Reached
        return loss, gradient


def _peer(seed, **settings):
    return TracedMLP(
        hidden_layer_sizes=(HIDDEN,), activation="tanh", alpha=0, tol=0, random_state=seed, max_fun=10**6, **settings
    )


def _lbfgs(dtype, X, y, goal, seed):
    model, X, y = _peer(seed, solver="lbfgs", max_iter=4 * PEER_STEPS), X.astype(dtype), y.astype(dtype)
    model.goal, start = goal, perf_counter()
    try:
        model.fit(X, y)
    except Reached:
        return perf_counter() - start
    return np.inf


def _adam(dtype, X, y, goal, seed, limit):
    """The better of two rates. Its running loss decides, which spares it an evaluation."""
    times = [np.inf]
    for rate in 0.003, 0.02:
        make = partial(_peer, seed, learning_rate_init=rate, n_iter_no_change=10**6)
        per_epoch = timed(make(max_iter=5).fit, X.astype(dtype), y.astype(dtype))[1] / 5
        model, seconds = timed(make(max_iter=max(int(limit / per_epoch), 1)).fit, X.astype(dtype), y.astype(dtype))
        reached = np.flatnonzero(2 * np.array(model.loss_curve_) <= goal)
        times += [seconds * (epoch + 1) / model.n_iter_ for epoch in reached[:1]]
    return min(times)


def _torch_lm(X, y, goal, seed, limit):
    import torch
    import torch_levenberg_marquardt as lm

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Linear(X.shape[1], HIDDEN), torch.nn.Tanh(), torch.nn.Linear(HIDDEN, 1))
    module = lm.training.LevenbergMarquardtModule(model, lm.loss.MSELoss(), learning_rate=1.0, solve_method="cholesky")
    inputs, targets, start = torch.tensor(X).float(), torch.tensor(y[:, None]).float(), perf_counter()
    while perf_counter() - start < limit:
        _, loss, stopped, _ = module.training_step(inputs, targets)
        if loss.item() <= goal:
            return perf_counter() - start
        if stopped:
            break
    return np.inf


def _ours(X, y, goal, seed, activation="tanh"):
    """A start that has not reached the goal is given up for another with twice the steps, and its time counts."""
    settings, start = {"weight_decay": 0, "target_loss": goal, "n_jobs": 1}, perf_counter()
    for attempt in range(5):
        model = shoal.MLPRegressor((HIDDEN,), activation=activation, random_state=seed + 100 * attempt, **settings)
        if model.set_params(max_iter=150 * 2**attempt).fit(X, y).stop_reason_ == "target_loss":
            return perf_counter() - start
    return np.inf


@case
def peers(setup):
    """Seconds to the training loss that a peer reaches in 1,000 steps: 20 units, one thread, median of 3 seeds."""
    ratios, seeds = [], setup.seeds(3)
    with threadpool_limits(1):
        for name, *data in [*numeric_tables(), ("power", *setup.uci("power"))]:
            X, y = map(standardized, data)
            _ours(X, y, 0.5, 0), _torch_lm(X, y, 0.5, 0, 1)  # imports and first calls
            fits = [timed(_peer(seed, solver="lbfgs", max_iter=PEER_STEPS).fit, X, y) for seed in seeds]
            goal, limit = np.median([2 * model.loss_ for model, _ in fits]), np.median([seconds for _, seconds in fits])
            runners = {
                "Shoal": _ours,
                "L-BFGS 64": partial(_lbfgs, np.float64),
                "L-BFGS 32": partial(_lbfgs, np.float32),
                "Adam 64": partial(_adam, np.float64, limit=limit),
                "Adam 32": partial(_adam, np.float32, limit=limit),
                "torch LM": partial(_torch_lm, limit=3 * limit),
            }
            times = {peer: float(np.median([run(X, y, goal, seed) for seed in seeds])) for peer, run in runners.items()}
            script = f"""library(nnet); for (seed in 1:{len(seeds)}) {{ set.seed(seed)
                took <- system.time(fit <- nnet(X, y, size={HIDDEN}, linout=TRUE, maxit={PEER_STEPS}, trace=FALSE))
                cat(took[["elapsed"]], fit$value / nrow(X), "") }}"""
            printed, versus_r = setup.run_r("nnet", script, X=X, y=y), [np.nan, np.nan]
            if printed is not None:
                seconds, loss = np.median(printed.reshape(-1, 2), axis=0)
                versus_r = [float(seconds), float(np.median([_ours(X, y, loss, seed, "logistic") for seed in seeds]))]
            ours, *others = times.values()
            ratios.append((times["L-BFGS 32"] / ours, min(others) / ours, versus_r[0] / versus_r[1]))
            yield {
                "Set": name,
                **times,
                "Ratio to L-BFGS 32": ratios[-1][0],
                "To the fastest": ratios[-1][1],
                "nnet": versus_r[0],
                "Shoal, to nnet's loss": versus_r[1],
                "Ratio to nnet": ratios[-1][2],
            }
    yield dict(
        enumerate(["Geometric mean", *[""] * 6, *map(float, gmean(ratios)[:2]), "", "", float(gmean(ratios)[2])])
    )


def command(*arguments):
    return subprocess.run([sys.executable, "-m", "shoal", *map(str, arguments)], check=True, capture_output=True)


@case
def interfaces(setup):
    """Seconds for a default fit of Friedman's function, and for a report. The command's include starting Python."""
    for n_rows in 100, 1000, 10_000:
        X, y = friedman(n_rows, 8, np.random.default_rng(n_rows))
        repeats = 1 if setup.quick else 3
        with tempfile.TemporaryDirectory() as folder:
            pd.DataFrame(X).assign(y=y).to_csv(table := Path(folder, "t.csv"), index=False)
            model, whole = min((timed(shoal.fit, table, "y") for _ in range(2)), key=lambda pair: pair[1])
            one, two = (median_time(partial(shoal.MLPRegressor(n_jobs=jobs).fit, X, y), repeats) for jobs in (1, 2))
            yield {
                "Rows × 8": f"{n_rows:,}",
                "Estimator, 1 core": one,
                "2 cores": two,
                "Gain": one / two,
                "`shoal.fit`": whole,
                "`shoal fit`": timed(command, "fit", table, "y", "-o", Path(folder, "m.shoal"))[1],
                "`shoal predict`": timed(command, "predict", Path(folder, "m.shoal"), table)[1],
                "`shoal.report`": timed(shoal.report, model, Path(folder, "r.html"))[1],
            }


@case
def latency(setup):
    """One row through an 8-20-1 network, and the command's help."""
    X, y = friedman(300, 8, np.random.default_rng(0))
    models = shoal.MLPRegressor((HIDDEN,)).fit(X, y), _peer(0, max_iter=5).fit(X, y)
    ours, peer = (1e3 * median_time(lambda m=model: [m.predict(X[:1]) for _ in range(1000)], 9) for model in models)
    yield {
        "Shoal, µs": ours,
        "scikit-learn, µs": peer,
        "Ratio": peer / ours,
        "`shoal --help`, s": median_time(partial(command, "--help")),
    }
