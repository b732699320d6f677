"""The local networks."""

import subprocess
import sys
from functools import partial

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor

import shoal
from benchmarks.common import case, median_time, numeric_splits, rmse, timed


@case
def local(setup):
    """Test RMSE and seconds with defaults, against grid searches on three folds."""
    grid = {"gamma": np.logspace(-3, 0, 5), "alpha": np.logspace(-4, 0, 5)}
    search = partial(GridSearchCV, cv=KFold(3, shuffle=True, random_state=0), scoring="neg_mean_squared_error")
    shoal.GRNN().fit(np.eye(5), np.arange(5))  # compiles
    for name, splits in numeric_splits():
        results = []
        for X, y, new_X, new_y in splits:
            neighbours = {"n_neighbors": [1, 2, 3, 5, 8, 12, 20, 30], "weights": ["uniform", "distance"]}
            models = (
                shoal.RBFRegressor(),
                search(KernelRidge(kernel="rbf"), grid),
                shoal.GRNN(),
                search(KNeighborsRegressor(), neighbours),
            )
            inputs, new = ((part - X.mean(axis=0)) / X.std(axis=0) for part in (X, new_X))
            fits = [timed(model.fit, inputs, y - y.mean()) for model in models]
            results.append([(rmse(model.predict(new), new_y - y.mean()), seconds) for model, seconds in fits])
        errors, seconds = np.mean(results, axis=0).T
        cells = (f"{error:#.3g} ({time:.2f} s)" for error, time in zip(errors, seconds, strict=True))
        columns = dict(zip(["RBF", "Kernel ridge", "GRNN", "Nearest neighbours"], cells, strict=True))
        yield {"Set": name, **columns, "Kernel ridge's time over RBF's": float(seconds[1] / seconds[0])}


def _packages(X, y, classes, queries, width):
    """Each package's fastest settings. pyGRNN has no PNN."""
    from probabilisticnn.grnn.grnn import GRNN
    from probabilisticnn.pnn.pnn import PNN
    from pyGRNN import GRNN as PyGRNN

    settings = [
        {"bandwidth": width, "backend": backend, "compute_dtype": "float32", "normalize": False}
        for backend in ("numpy", "numba")
    ]
    models = {"probabilisticnn": [(PNN if classes else GRNN)(**each) for each in settings]}
    models["pyGRNN"] = [] if classes else [PyGRNN(sigma=width, calibration="None")]
    times = {
        name: [median_time(partial(model.fit(X, y).predict, queries), 3) for model in each]
        for name, each in models.items()
    }
    return {name: min(each, default=np.nan) for name, each in times.items()}


_MEMORY = """import numpy as np, shoal
X = np.random.default_rng(0).normal(size=(200_000, 8))
shoal.GRNN(0.5).fit(X[:100_000], X[:100_000, 0]).predict(X[100_000:])
print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"""


@case
def recall(setup):
    """Seconds to predict 5,000 queries from 20,000 stored rows of 8 inputs, on all cores."""
    X, queries = np.split(np.random.default_rng(0).normal(size=(25_000, 8)), [20_000])
    for kind, y in (shoal.GRNN, np.sin(X[:, 0])), (shoal.PNN, X[:, :3].argmax(axis=1)):
        ours = median_time(partial(kind(0.6).fit(X, y).predict, queries))
        others = _packages(X, y, kind is shoal.PNN, queries, 0.6)
        yield {"Model": kind.__name__, "Shoal": ours, **others, "Ratio": float(np.nanmin(list(others.values())) / ours)}


@case
def local_extras(setup):
    """Letter recognition, CMAC's learning rate, and the memory for 100,000 stored rows and queries."""
    X, y, new_X, new_y = setup.letters()
    for model in shoal.PNN(), shoal.RBFClassifier(), shoal.LVQ():
        seconds = timed(model.fit, X, y)[1]
        yield {
            "What": f"{type(model).__name__} on letters",
            "Result": f"{model.score(new_X, new_y):.2%} in {seconds:.1f} s",
        }
    X = np.random.default_rng(0).random((1_000_000, 4))
    seconds = median_time(partial(shoal.CMAC(16, bounds=(0, 1)).partial_fit, X, X[:, 0]), 3)
    yield {"What": "CMAC, 4 inputs and 16 tilings", "Result": f"{1 / seconds:.1f} million samples a second"}
    peak = int(subprocess.run([sys.executable, "-c", _MEMORY], capture_output=True, check=True).stdout) // 1024
    yield {"What": "GRNN, 100,000 rows and queries", "Result": f"{peak} MB for the whole process"}
