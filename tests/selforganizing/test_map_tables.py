import io
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import assert_matches, plants

import shoal
from shoal.cli import main
from shoal.common import registry

FRAME = plants()
RNG = np.random.default_rng(0)
PAIR = RNG.normal(size=(40, 2))
AWKWARD = {
    "identical rows": np.ones((30, 3)),
    "more columns than rows": RNG.normal(size=(4, 50)),
    "one row": RNG.normal(size=(1, 3)),
    "an empty row": np.vstack([PAIR, [np.nan, np.nan]]),
    "a sum of two others": np.column_stack([PAIR, PAIR.sum(axis=1)]),
    "huge": 1e120 * PAIR,
    "tiny": 1e-120 * PAIR,
    "an outlier": np.vstack([PAIR, [1e30, 0]]),
}
MODELS = [
    *(shoal.SOM((6, 6), trainer=t, metric=m, max_iter=3) for t in ("batch", "online") for m in ("euclidean", "cosine")),
    *(shoal.CompetitiveNetwork(36, rule=rule, max_iter=3) for rule in ("distance", "inhibition", "neural_gas")),
    *(shoal.HebbianPCA(rule=rule, max_iter=20) for rule in ("hebb", "oja", "subspace", "sanger", "apex", "foldiak")),
    *(shoal.ICA(rule=rule, max_iter=20) for rule in ("auto", "infomax", "easi")),
    shoal.ART(),
]


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(each) for each in arguments])
    return stop.value.code or capsys.readouterr().out


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_rows_give_finite_results_or_a_message(name):
    for model in MODELS:
        try:
            model.fit(rows := AWKWARD[name])
        except shoal.DataError as error:
            assert name in ("identical rows", "one row", "an empty row"), error
            continue
        rows = rows[~np.isnan(rows).any(axis=1)]
        assert np.isfinite(
            model.outlier_score(rows)
            if model.takes_gaps
            else getattr(model, "transform", None)(rows)
            if hasattr(model, "transform")
            else model.predict(rows)
        ).all()
        assert "nan" not in model.summary().replace("resonance", "")


@pytest.mark.parametrize("name", registry.MAP_MODELS)
def test_every_model_fits_reports_saves_and_transforms(name, tmp_path, capsys):
    apart = {"label": "soil"} if name in ("som", "competitive") else {"columns": ". - soil"}
    flag = "--label=soil" if "label" in apart else "&quot;--columns=. - soil"
    FRAME.to_csv(data := tmp_path / "plants.csv", index=False)
    with warnings.catch_warnings(action="ignore", category=shoal.ShoalWarning):
        run(
            capsys,
            "map",
            data,
            "--model",
            name,
            *(f"--{key}={value}" for key, value in apart.items()),
            "-o",
            tmp_path / "m",
            "--report",
            tmp_path / "r.html",
        )
        direct = shoal.fit_map(FRAME, model=name, **apart)
    assert f"shoal map plants.csv{f' --model={name}' * (name != 'som')} {flag}" in (tmp_path / "r.html").read_text()
    written = pd.read_csv(
        io.StringIO(run(capsys, "transform", tmp_path / "m", data, "--keep", "dose")), keep_default_na=False
    )
    expected = direct.transform(FRAME)
    assert list(written) == ["dose", *expected]
    assert_matches(written[expected.select_dtypes("number").columns], expected.select_dtypes("number"), 1e-6)
    assert shoal.load(tmp_path / "m").summary() == direct.summary()
    assert "shoal transform" in run(capsys, "predict", tmp_path / "m", data)


def test_a_map_keeps_gaps_and_gives_every_level_a_column():
    model = shoal.fit_map(FRAME, "share + soil + log(dose)", n_clusters=3)
    assert model.input_names == ["share", "soil=None", "soil=clay", "soil=tourbe séchée", "log(dose)"]
    assert np.isnan(model.encode(FRAME)[3, 0])
    assert set(model.transform(FRAME).cluster) == {0, 1, 2}


def test_an_empty_row_gets_empty_answers():
    frame = pd.DataFrame(AWKWARD["an empty row"], columns=["a", "b"])
    answers = shoal.fit_map(frame).transform(frame)
    assert answers.isna().sum(axis=1).tolist() == [0] * 40 + [5]


def test_labels_that_are_noise_are_not_flattered():
    frame = FRAME.assign(coin=np.random.default_rng(0).choice(["heads", "tails"], len(FRAME)))
    note = shoal.fit_map(frame, label="coin", shape=(12, 12)).notes[-1]
    assert float(note.split("classify ")[1].split("%")[0]) < 62


def test_bare_estimators_serve_the_commands(tmp_path, capsys):
    (frame := FRAME[["dose", "height"]]).to_csv(data := tmp_path / "d.csv", index=False)
    shoal.save(pca := shoal.HebbianPCA().fit(frame[["height", "dose"]]), tmp_path / "pca")
    assert_matches(
        pd.read_csv(io.StringIO(run(capsys, "transform", tmp_path / "pca", data))),
        pca.transform(frame[["height", "dose"]]),
    )
    shoal.save(lvq := shoal.LVQ().fit(frame.to_numpy(), FRAME.soil), tmp_path / "lvq")
    assert run(capsys, "predict", tmp_path / "lvq", data).split("\n")[1:-1] == lvq.predict(frame.to_numpy()).tolist()
    FRAME.to_csv(data, index=False)
    assert "just the inputs" in run(capsys, "predict", tmp_path / "lvq", data)


def test_plots_show_the_maps_own_numbers():
    model = shoal.fit_map(FRAME, label="soil", shape=(5, 4), grid="hexagonal")

    def shown(draw, *arguments):
        return draw(model, *arguments, ax=Figure().subplots()).collections[0]

    assert_matches(shown(shoal.plot.u_matrix).get_array(), model.estimator.u_matrix().ravel())
    assert_matches(shown(shoal.plot.component_plane, "dose").get_array(), model.weights_[..., 0].ravel())
    assert shown(shoal.plot.hits, FRAME[:7]).get_array().sum() == 7
    assert len(np.unique(shown(shoal.plot.labels).get_facecolors()[:, :3], axis=0)) == len(
        np.unique(model.unit_classes_)
    )
    with pytest.raises(shoal.ParameterError, match="dose"):
        shown(shoal.plot.component_plane, "does")


def test_a_tables_components_are_those_of_its_correlations():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)) * [3, 1.5, 0.5, 0.2] @ rng.normal(size=(4, 4)) * [1, 1000, 0.01, 5] + 7
    model = shoal.fit_map(frame := pd.DataFrame(X, columns=list("abcd")), model="pca")
    variances, axes = np.linalg.eigh(np.corrcoef(X.T))
    assert model.explained_variance_ == pytest.approx(variances[:1:-1], rel=0.01)
    assert np.abs(model.loadings_.T @ axes[:, :1:-1]).diagonal().min() > 0.99
    full = shoal.HebbianPCA(4, scale=True).fit(X)
    assert full.inverse_transform(full.transform(X)) == pytest.approx(X)
    with pytest.raises(shoal.ParameterError, match="no units to label"):
        shoal.fit_map(frame, model="pca", label="a")
