"""Exports, imports and distillation."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import shoal
from benchmarks.common import case, friedman, rmse, timed

_TIMER = """#include <stdio.h>
#include <time.h>
#include "net.h"
int main(void) {
    REAL x[8] = {0.1, 0.9, 0.3, 0.4, 0.7, 0.6, 0.2, 0.8}, y[1], sum = 0;
    clock_t start = clock();
    for (long n = 0; n < ROWS; n++) { x[n % 8] = (REAL)(n % 97) / 97; net_predict(x, y); sum += y[0]; }
    printf("%g %g", 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC / ROWS, (double)sum);
}"""


@case
def exported(setup):
    """Microseconds for one row in exported C, compiled with gcc -O2."""
    X, y = friedman(1000, 8, np.random.default_rng(0))
    for name, model, rows in (
        ("8-20-1", shoal.MLPRegressor((20,)), 2_000_000),
        ("The default ensemble", shoal.MLPRegressor(), 20_000),
    ):
        model.fit(X, y)
        times = {}
        for precision, real in ("double", "double"), ("single", "float"):
            with tempfile.TemporaryDirectory() as folder:
                shoal.export(model, Path(folder, "net.c"), precision=precision)
                Path(folder, "main.c").write_text(_TIMER)
                subprocess.run(
                    ["gcc", "-O2", f"-DREAL={real}", f"-DROWS={rows}", "main.c", "net.c", "-lm"], cwd=folder, check=True
                )
                times[precision.capitalize()] = float(
                    np.median([float(subprocess.check_output(Path(folder, "a.out")).split()[0]) for _ in range(3)])
                )
        yield {"Network": name, **times}


@case
def distilled(setup):
    """Test RMSE of the ensemble and of its copy, beside the copy's own forecast: 3 splits."""
    for name in "concrete", "energy", "wine-red", "power":
        results = []
        for X, y, new_X, new_y in list(setup.uci_splits(name))[:3]:
            teacher = shoal.MLPRegressor().fit(X, y)
            student, seconds = timed(shoal.distill, teacher, X)
            told = student.distillation_["rmse_after"] / student.distillation_["rmse_before"]
            results.append([*(rmse(each.predict(new_X), new_y) for each in (teacher, student)), told, seconds])
        before, after, told, seconds = np.mean(results, axis=0)
        yield {
            "Set": name,
            "Ensemble": before,
            "Copy": after,
            "Loss": f"{after / before - 1:.1%}",
            "Reported loss": f"{told - 1:.1%}",
            "Seconds": seconds,
        }


def _octave(path, calls, **matrices):
    """The result of the first call that runs."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.m").write_text(re.sub(r"= *\w+\(", "= net(", path.read_text(errors="replace"), count=1))
        for name, values in matrices.items():
            np.savetxt(Path(folder, name), values)
        loading = "".join(f"{name} = load('{name}');" for name in matrices if matrices[name].size)
        for call in calls:
            script = f"{loading} r = {call}; if iscell(r), r = cell2mat(r); end; save -ascii -double result r"
            if not subprocess.run(
                ["octave-cli", "--norc", "--eval", script], cwd=folder, capture_output=True
            ).returncode:
                return np.loadtxt(Path(folder, "result"), ndmin=2)
    return None


def _static(path, model, rng):
    scaling = model.model_.predictor.scaling
    X = scaling.centre + scaling.unit * rng.uniform(-1, 1, (53, len(scaling.unit)))
    theirs = _octave(path, ["net(X')'", "net(X)"], X=X)
    if theirs is not None and len(theirs) != len(X):
        theirs = _octave(path, ["net(X)"], X=X)
    ours = (model.predict_proba if hasattr(model, "classes_") else model.predict)(X).reshape(len(X), -1)
    return ours[:, -theirs.shape[1] :], theirs


def _dynamic(path, model, rng):
    ensemble, lead = model.ensemble_, model.ensemble_.lead
    u, y = (
        each.centre + each.unit * rng.uniform(-1, 1, (53, len(each.unit)))
        for each in (ensemble.input_scaling, ensemble.output_scaling)
    )
    text, names = (
        path.read_text(errors="replace"),
        ["u'"] * bool(u.size) + ["y'"] * bool(ensemble.members[0].form.window),
    )
    if closed := "LW1_2" in text:
        y[:lead], names = ensemble.output_scaling.centre, names[:1]
    now, before = ([f"({name})(:,{span})" for name in names] for span in (f"{lead + 1}:end", f"1:{lead}"))
    cells = [f"[{';'.join(f'num2cell({each},1)' for each in part)}]" for part in (now, before)]
    layers = f", repmat({{zeros({model.hidden[0]},1); zeros({y.shape[1]},1)}},1,{lead})" * closed
    theirs = _octave(
        path, [f"net({', '.join(cells)}{layers})" if "iscell" in text else f"net({', '.join(now + before)})"], u=u, y=y
    )
    ours = model.simulate(u, y[:lead]) if closed else model.predict(u if u.size else None, y)
    return ours[lead:].reshape(53 - lead, -1), theirs.T


@case
def matlab(setup):
    """Real genFunction files in matlab/, imported and set against GNU Octave running each on random inputs."""
    for path in sorted((setup.data / "matlab").glob("*.m")):
        model = shoal.from_matlab(path)
        ours, theirs = (_dynamic if hasattr(model, "simulate") else _static)(path, model, np.random.default_rng(0))
        yield {
            "File": path.name,
            "Becomes": type(model).__name__,
            "Largest difference": float((np.abs(ours - theirs) / np.maximum(1, np.abs(theirs))).max()),
        }
