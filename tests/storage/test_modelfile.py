import dataclasses
import io
import json
import re
import runpy
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_matches, curve, plants, rings

import shoal
from shoal.common import registry
from shoal.storage.records import RECORDS, STATES, record_named

FIXTURES = Path(__file__).parent / "fixtures"
X, y = curve(60)
SMALL = shoal.MLPRegressor((2,)).fit(X, y)


@pytest.mark.parametrize(
    "model",
    [
        shoal.MLPRegressor(max_iter=5),
        shoal.MLPRegressor((2, 2), activation=[["sine", shoal.Tanh(2)], "relu"], skip=[(0, 2)], loss="huber"),
        shoal.MLPRegressor(
            (3,), trainer=shoal.Rprop("sag"), n_networks=2, restarts=2, max_iter=9, callback=lambda _: 0
        ),
        shoal.MLPRegressor((3,), prune=shoal.Prune("obd"), start_weights=np.full(16, np.nan)),
    ],
    ids=range(4),
)
def test_a_model_comes_back_whole(model, tmp_path):
    shoal.save(model.fit(X, y), tmp_path / "a.shoal")
    loaded = shoal.load(tmp_path / "a.shoal")
    assert (loaded.predict_interval(X) == model.predict_interval(X)).all()
    assert loaded.summary() == model.summary()
    shoal.save(loaded, tmp_path / "b.shoal")
    assert (tmp_path / "a.shoal").read_bytes() == (tmp_path / "b.shoal").read_bytes()


def test_records_hold_all_of_their_classes_and_are_as_the_manual_says():
    manual = (FIXTURES.parents[2] / "docs" / "model-file.md").read_text()
    listed = {}
    for names, held in re.findall(r"(?m)^\| (`.*?`) \| (`.*?`) \|", manual):
        listed |= dict.fromkeys(re.findall("`(.*?)`", names), frozenset(re.findall("`(.*?)`", held)))
    for name in RECORDS:
        kind, attributes = record_named(name)
        assert set(attributes.values()) == {field.name for field in dataclasses.fields(kind) if field.init}
        assert listed[name] == set(attributes), name
    for name, state in STATES.items():
        kind, attributes = record_named(f"fitted/{name}")
        assert set(attributes.values()) == {each for base in kind.__mro__ for each in vars(base).get("saved", ())}
        assert listed[f"fitted/{name}"] == set(state.split()), name


def test_the_type_stub_lists_every_public_name():
    stub = Path(shoal.__file__).with_suffix(".pyi").read_text()
    assert {name: module for module, name in re.findall(r"from (shoal\.\S+) import (\w+)", stub)} == registry.PUBLIC


def test_own_functions_are_saved_by_label(tmp_path):
    bump = shoal.CustomActivation("arctan", np.arctan, lambda z: 1 / (1 + z * z))
    model = shoal.MLPClassifier((3,), activation=bump, class_weight={1: 2}).fit(*rings(50))
    shoal.save(model, tmp_path / "m.shoal")
    with pytest.raises(shoal.ModelFileError, match=r"'arctan'.*functions="):
        shoal.load(tmp_path / "m.shoal")
    loaded = shoal.load(tmp_path / "m.shoal", functions=[bump])
    assert (loaded.predict_proba(X[:, :2]) == model.predict_proba(X[:, :2])).all()
    assert loaded.get_params() == model.get_params()


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.shoal")), ids=lambda path: path.stem)
def test_files_of_released_formats_predict_as_they_did(path, tmp_path):
    old, expected = shoal.load(path), json.loads(path.with_suffix(".json").read_text())
    shoal.save(old, tmp_path / "again.shoal")
    for model in old, shoal.load(tmp_path / "again.shoal"):
        for method, answers in expected["answers"].items():
            assert_matches(getattr(model, method)(expected["rows"]), answers, 1e-5)
        assert "labels" not in expected or model.predict(expected["rows"]).tolist() == expected["labels"]
        assert model.summary() == old.summary()


@pytest.mark.filterwarnings("ignore::shoal.ShoalWarning")
@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.shoal")), ids=lambda path: path.stem)
def test_files_of_released_formats_can_be_explained_and_exported(path, tmp_path):
    model, rows = shoal.load(path), json.loads(path.with_suffix(".json").read_text())["rows"]
    if model.purpose != "target":
        return
    assert np.isfinite(shoal.explain.partial_dependence(model, 0, rows, points=3)["mean"]).all()
    if not any(name in path.stem for name in ("artmap", "cmac", "counterpropagation", "lvq", "reward")):
        shoal.export(model, tmp_path / "m.py")
        method = "predict_proba" if model.model_.has_probabilities else "predict"
        theirs, ours = runpy.run_path(tmp_path / "m.py")[method](rows), getattr(model, method)(rows)
        if "angles" in path.stem:  # an export averages angles about its first member
            theirs, ours = np.cos(theirs - ours).round(), np.ones(len(ours))
        assert np.allclose(theirs, ours, 1e-7) if ours.dtype.kind == "f" else list(theirs) == list(ours)


def test_loading_and_predicting_needs_no_scikit_learn(tmp_path):
    plants().to_csv(tmp_path / "d.csv", index=False)
    names = [name for name, entry in registry.MODELS.items() if "regression" in entry.estimators]
    for name in names:
        shoal.save(shoal.fit(plants(), "height", name, **{"max_iter": 2} if name in "mlp kan" else {}), tmp_path / name)
    script = f"""import shoal, sys
from shoal.cli import main
for path in {[*names, str(FIXTURES / "v1-table-rbf.shoal")]}:
    model = shoal.load(path)
    assert model.predict_interval("d.csv").shape == (120, 2) and model.summary() and model.evaluate("d.csv")
try:
    main(["predict", "mlp", "d.csv", "--interval", "0.9", "-o", "out.csv"])
finally:
    print("sklearn" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split() == ["False"]


def test_every_estimator_has_such_a_file():
    saved = {type(getattr(model, "estimator", model)).__name__ for model in map(shoal.load, FIXTURES.glob("*.shoal"))}
    assert saved == {name for name in registry.PUBLIC if hasattr(registry.resolve(name), "get_params")}


def test_no_training_row_is_in_the_file(tmp_path):
    frame = plants(200).assign(
        dose=np.random.default_rng(0).uniform(500, 3000, 200), who=[f"person{k}" for k in range(200)]
    )
    shoal.save(shoal.fit(frame, "height", max_iter=3), tmp_path / "m.shoal")
    content = (tmp_path / "m.shoal").read_bytes()
    assert b"person" not in content
    assert (
        sum(value.tobytes() in content or repr(float(value)).encode() in content for value in frame.dose.to_numpy())
        <= 3
    )


def rewritten(path, change):
    shoal.save(SMALL, path)
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (entries | change(entries)).items():
            archive.writestr(name, content)
    return path


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def edit(old, new):
    return lambda entries: {"model.json": entries["model.json"].replace(old, new)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (edit(b'"version": 2', b'"version": 99'), "Upgrade Shoal"),
        (edit(b'"activation/tanh"', b'"os.system"'), "unknown here"),
        (edit(b'"n_iter"', b'"predict"'), "damaged"),
        (edit(b'"n_inputs": 3', b'"n_inputs": 4'), "damaged"),
        (lambda _: {"model.json": b"[" * 100_000}, "damaged"),
        (lambda _: {"arrays/0.npy": npy(np.zeros(17))}, "damaged"),
        (lambda _: {"arrays/0.npy": npy(np.array([print], object))}, "pickle"),
        (lambda _: {"padding": bytes(50_000_000)}, "unpack"),
    ],
)
def test_an_altered_file_is_refused(change, message, tmp_path):
    with pytest.raises(shoal.ModelFileError, match=message):
        shoal.load(rewritten(tmp_path / "m.shoal", change))


@given(st.floats(0, 0.999), st.booleans())
def test_damage_is_refused_or_harmless(tmp_path_factory, where, cut):
    shoal.save(SMALL, path := tmp_path_factory.mktemp("damage") / "m.shoal")
    content = bytearray(path.read_bytes())
    content[int(where * len(content))] ^= 4
    path.write_bytes(content[: int(where * len(content))] if cut else content)
    try:
        assert (shoal.load(path).predict_interval(X) == SMALL.predict_interval(X)).all()
    except shoal.ModelFileError as error:
        assert "Copy it again" in str(error)


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failed_save_leaves_the_old_file_whole(failure, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise failure

    (tmp_path / "m.shoal").write_text("old")
    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(failure):
        shoal.save(SMALL, tmp_path / "m.shoal")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
