import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_matches, curve, plants, rings

import shoal
from shoal.common import registry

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


def test_every_kind_has_the_module_that_the_registry_gives():
    assert {name: registry.resolve(name, registry.KINDS).__module__ for name in registry.KINDS} == registry.KINDS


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
def test_files_of_released_formats_predict_as_they_did(path):
    model, expected = shoal.load(path), json.loads(path.with_suffix(".json").read_text())
    for method, answers in expected["answers"].items():
        assert_matches(getattr(model, method)(expected["rows"]), answers, 1e-5)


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
        (edit(b'"version": 1', b'"version": 99'), "Upgrade Shoal"),
        (edit(b'"Tanh"', b'"os.system"'), "unknown here"),
        (edit(b'"n_iter_"', b'"predict"'), "damaged"),
        (edit(b'"n_features_in_": 3', b'"n_features_in_": 4'), "damaged"),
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
