import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import curve

import shoal

X, y = curve(150)


def answers(_=None):
    models = shoal.MLPRegressor(max_iter=3), shoal.MLPRegressor((3,), trainer="backprop", max_iter=3), shoal.GRNN()
    maps = shoal.SOM((3, 3), trainer="online", max_iter=2).fit(X).predict(X)
    return np.concatenate(
        [*(model.fit(X, y).predict(X) for model in models), maps, shoal.solve_ising(X.T @ X).energies]
    )


def test_fits_in_several_threads_agree():
    with ThreadPoolExecutor(3) as pool:
        assert (np.array(list(pool.map(answers, range(3)))) == answers()).all()


def test_no_idle_helper_holds_memory_while_all_rows_are_trained_on(tmp_path):
    expected = shoal.MLPRegressor(max_iter=3, n_jobs=2).fit(X, y).predict(X)
    assert (started := [each for each in multiprocessing.active_children() if "Loky" in each.name])
    np.save(tmp_path / "X.npy", long := np.random.default_rng(0).normal(size=(310_000, 1)))
    shoal.MLPRegressor((1,)).fit(np.load(tmp_path / "X.npy", "r"), np.tanh(long[:, 0]))
    assert not all(each.is_alive() for each in started)
    assert (shoal.MLPRegressor(max_iter=3, n_jobs=2).fit(X, y).predict(X) == expected).all()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fit_after_a_fork_agrees():
    expected = answers()  # so that helpers and thread pools have been started
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert (pool.apply_async(answers).get(120) == expected).all()


def test_compiled_code_is_kept_and_a_read_only_install_works(tmp_path):
    package = shutil.copytree(
        Path(shoal.__file__).parent, tmp_path / "shoal", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in the place of each folder stops even an administrator from writing there.
    for blocked in [folder / "__pycache__" for folder in [package, *package.iterdir()] if folder.is_dir()] + [
        tmp_path / "home"
    ]:
        blocked.touch()
    script = """import shoal; from shoal.energy.unit_kernel import update_in_turn as kernel
assert shoal.Hopfield().fit([[1, 0, 1, 1]]).predict([[1, 1, 1, 1]]).tolist() == [[1, 0, 1, 1]]
print(shoal.__file__, sum(kernel.stats.cache_hits.values()))"""

    def run(**settings):
        nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home" / "cache"))
        return subprocess.check_output(
            [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | nowhere | settings, text=True
        ).split()

    assert run() == [str(package / "__init__.py"), "0"]
    assert [run(XDG_CACHE_HOME=str(tmp_path / "cache"))[1] for _ in range(2)] == ["0", "1"]
