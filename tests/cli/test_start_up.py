"""What the commands import. Each of these packages would add a tenth of a second or more."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

HEAVY = {"sklearn", "numba", "matplotlib", "rich", "joblib", "openpyxl", "scipy.stats", "scipy.interpolate"}
SCRIPT = """import sys
from shoal.cli import main
try:
    main()
except SystemExit as end:
    assert not end.code
print(*sys.modules)"""


def imported_by(command, folder):
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, *command.split()], cwd=folder, text=True)
    return set(printed.splitlines()[-1].split())


def test_help_needs_no_numpy(tmp_path):
    assert "numpy" not in imported_by("fit --help", tmp_path)


@pytest.mark.parametrize("target", ["y", "kind"])
def test_fit_and_predict_import_only_what_they_need(tmp_path, target):
    x = np.random.default_rng(0).normal(size=(30, 3))
    table = {"a": x[:, 0], "b": x[:, 1], "site": ["north", "south", "east"] * 10}
    table[target] = x.sum(axis=1) if target == "y" else np.where(x.sum(axis=1) > 0, "yes", "no")
    pd.DataFrame(table).to_csv(tmp_path / "d.csv", index=False)
    assert not imported_by(f"fit d.csv {target} -o m.shoal", tmp_path) & HEAVY
    modules = imported_by("predict m.shoal d.csv -o out.csv" + " --interval 0.9" * (target == "y"), tmp_path)
    if target == "kind":  # probabilities need scipy.special, which itself loads scipy.linalg from SciPy 1.18
        script = "import sys, scipy.special; print(*sys.modules)"
        modules -= set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not modules & {*HEAVY, "scipy.optimize", "scipy.sparse", "scipy.linalg"}
    assert target == "kind" or "scipy.special" not in modules
