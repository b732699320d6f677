"""How well the defaults do."""

import numpy as np
from scipy.special import expit
from scipy.stats import norm
from sklearn import datasets
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shoal
from benchmarks.common import case, rmse, timed

UCI_TARGETS = {"concrete": 3.9, "energy": 0.3, "yacht": 0.28, "wine-red": 0.58, "kin8nm": 0.06, "power": 3.15}


@case
def uci(setup):
    """Default regression on the 20 standard splits."""
    for name, target in UCI_TARGETS.items():
        results = []
        for X, y, new_X, new_y in setup.uci_splits(name):
            model = shoal.MLPRegressor().fit(X, y)
            (mean, std), (lower, upper) = (model.predict(new_X, return_std=True), model.predict_interval(new_X).T)
            inside = np.mean((lower <= new_y) & (new_y <= upper))
            results.append((rmse(mean, new_y), norm.logpdf(new_y, mean, std).mean(), inside))
        error, likelihood, inside = np.mean(results, axis=0)
        spread = np.std(results, axis=0, ddof=1)[0] / np.sqrt(len(results))
        yield {
            "Set": name,
            "Test RMSE": f"{error:#.3g} ± {spread:.1g}",
            "Goal": target,
            "Log-likelihood": f"{likelihood:.2f}",
            "95% intervals cover": f"{inside:.1%}",
        }


@case
def uci_rbf(setup):
    """What an RBF network, which may keep rows, gets where the default misses its goal for lack of them."""
    for name, n_centres in ("wine-red", None), ("power", None), ("power", 4000):
        model = shoal.RBFRegressor(n_centres=n_centres)
        errors = [rmse(model.fit(X, y).predict(new_X), new_y) for X, y, new_X, new_y in setup.uci_splits(name)]
        yield {"Set": name, "`n_centres`": n_centres or "The default", "Test RMSE": float(np.mean(errors))}


@case
def letters(setup):
    """Default classification on letter recognition's standard split."""
    X, y, new_X, new_y = setup.letters()
    model, seconds = timed(shoal.MLPClassifier().fit, X, y)
    yield {
        "Test accuracy": f"{model.score(new_X, new_y):.2%}",
        "Log loss": log_loss(new_y, model.predict_proba(new_X)),
        "Seconds": seconds,
    }


def _folds(X, y):
    return [(X[a], y[a], X[b], y[b]) for a, b in KFold(10, shuffle=True, random_state=7).split(X)]


def _simulated(setup, n_rows, target):
    for seed in setup.seeds(10):
        rng = np.random.default_rng(100 + seed)
        X = rng.standard_normal((n_rows + 3000, 8))
        y = target(X @ rng.normal(0, 0.5, 8), rng)
        yield X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


@case
def noisy(setup):
    """Small noisy tables, against the best of the simple models."""
    ridge = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 30)))
    logistic = [
        make_pipeline(StandardScaler(), model)
        for model in (LogisticRegression(), LogisticRegressionCV(scoring="neg_log_loss", max_iter=500))
    ]
    numbers = {
        "diabetes": _folds(*datasets.load_diabetes(return_X_y=True)),
        "pure noise, 150 × 8": _simulated(setup, 150, lambda signal, rng: rng.normal(0 * signal)),
        "linear truth, 150 × 8": _simulated(setup, 150, lambda signal, rng: rng.normal(signal)),
    }
    classes = {
        "breast cancer": _folds(*datasets.load_breast_cancer(return_X_y=True)),
        "random labels, 200 × 8": _simulated(setup, 200, lambda signal, rng: rng.random(len(signal)) < 0.4),
        "logistic truth, 200 × 8": _simulated(setup, 200, lambda signal, rng: rng.random(len(signal)) < expit(signal)),
    }
    for tables, models, name, score in [
        (numbers, [shoal.MLPRegressor(), ridge, DummyRegressor()], "RMSE", lambda m, X, y: rmse(m.predict(X), y)),
        (classes, [shoal.MLPClassifier(), *logistic], "log loss", lambda m, X, y: log_loss(y, m.predict_proba(X))),
    ]:
        for table, splits in tables.items():
            ours, *others = np.mean(
                [[score(m.fit(*split[:2]), *split[2:]) for m in models] for split in splits], axis=0
            )
            yield {
                "Table": table,
                "Score": name,
                "Shoal": ours,
                "Simple model": min(others),
                "Ratio": f"{ours / min(others):.3f}",
            }
