"""The parsers under damaged input, in a process with capped memory. A hang ends at its time limit.

MATLAB's, Gset's and TSPLIB's files are also fuzzed beside their other tests.
"""

import io
import json
import os
import random
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
from matlab_files import CLOSED_LOOP, static
from support import plants

import shoal

FIXTURES = sorted((Path(__file__).parent / "storage" / "fixtures").glob("*.shoal"))
PIECES = [
    *'()[]{},;"\n\r\t ~*^:+-.%`=\\\x00',
    "9" * 400,
    "1e999",
    "999999999999",
    "(" * 300,
    "NA",
    "é",
    "1,5",
    "log(",
    "^99",
    "\ufeff",
]
VALUES = [
    -1,
    0,
    3,
    10**9,
    10**30,
    0.5,
    None,
    True,
    "x",
    [],
    [10**9] * 3,
    {"tuple": [10**9] * 3},
    {"array": 0},
    {"float": "nan"},
]
FRAME = plants(12)
TSPLIB = "NAME: a\nTYPE: TSP\nDIMENSION: 3\nEDGE_WEIGHT_TYPE: EUC_2D\nNODE_COORD_SECTION\n1 0 0\n2 3 4\n3 1 9\nEOF\n"


def damaged(text, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        text = (
            text[:start]
            + rng.choice([*PIECES, "", text[start : start + 30] * 20])
            + text[start + rng.choice([0, 0, 1, 5]) :]
        )
    return text


def reading(reader, name, *texts):
    def attempt(rng, folder):
        (folder / name).write_text(damaged(rng.choice(texts), rng), "utf-8")
        reader(folder / name)

    return attempt


def formula(rng, _):
    shoal.TableEncoder(damaged("(dose + share + soil)^2 + I(log(dose) * 2 > 1) + factor(covered) - `sown`", rng)).fit(
        FRAME
    )


def model_file(rng, folder):
    path = rng.choice(FIXTURES)
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    if (name := rng.choice([*entries, *["model.json"] * len(entries)])) == "model.json":
        index, places = json.loads(entries[name]), []
        for node in (nodes := [index]):
            keys = list(node) if isinstance(node, dict) else range(len(node))
            nodes += [node[key] for key in keys if isinstance(node[key], dict | list)]
            places += [(node, key) for key in keys for _ in range(3 if isinstance(node[key], int) else 1)]
        node, key = rng.choice(places)
        node[key] = rng.choice(VALUES)
        entries[name] = json.dumps(index)
    else:
        values = np.atleast_1d(np.load(io.BytesIO(entries[name])))
        changed = rng.choice(
            [values[:-1], values[..., :-1], values.T, values[None], values.astype(str), np.full(values.shape, 10**9)]
        )
        np.save(content := io.BytesIO(), changed)
        entries[name] = content.getvalue()
    with zipfile.ZipFile(folder / "m.shoal", "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    model, expected = shoal.load(folder / "m.shoal"), json.loads(path.with_suffix(".json").read_text())
    try:
        [getattr(model, method)(expected["rows"]) for method in expected["answers"]]
    except Exception as error:  # a file that was altered and signed again may fail, but not take the process with it
        assert not isinstance(error, MemoryError)


PARSERS = {
    "table": reading(shoal.read_table, "t.csv", FRAME.to_csv(index=False), FRAME.to_csv(sep=";", decimal=",")),
    "formula": formula,
    "model_file": model_file,
    "matlab": reading(
        shoal.from_matlab,
        "n.m",
        *(
            text[: text.find("function a =")]
            for text in (CLOSED_LOOP, static((2, 2, 1), ["tansig", "purelin"], keep=[1, 3]))
        ),
    ),
    "gset": reading(shoal.read_gset, "g.txt", "4 3\n1 2 1\n2 3 -1\n3 4 2\n"),
    "tsplib": reading(shoal.read_tsplib, "a.tsp", TSPLIB),
}


def fuzz(folder, seeds):
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    warnings.simplefilter("ignore")
    for name, attempt in PARSERS.items():
        assert_some_is_read(name, attempt, Path(folder), seeds)


def assert_some_is_read(name, attempt, folder, seeds):
    """Much of the damage is harmless, so a parser that refuses it all is at fault."""
    n_read = 0
    for seed in seeds:
        print(name, seed, flush=True)
        try:
            attempt(random.Random(seed), folder)
            n_read += 1
        except shoal.ShoalError as error:
            assert not isinstance(error.__context__, MemoryError)
    assert n_read >= len(seeds) / 100, f"{name} refused nearly everything"


def test_a_parser_that_refuses_everything_fails(tmp_path):
    def refuse(_):
        raise shoal.DataError("This parser does not like the look of that file.")

    with pytest.raises(AssertionError, match="refused nearly everything"):
        assert_some_is_read("tsplib", reading(refuse, "a.tsp", TSPLIB), tmp_path, range(20))


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_damaged_input_is_read_or_refused(tmp_path):
    script = f"import test_fuzz; test_fuzz.fuzz({str(tmp_path)!r}, range(400))"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parent,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert not done.returncode, done.stdout[-20:] + done.stderr[-3000:]
