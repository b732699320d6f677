"""Data and reference methods that several test files use."""

import json
from pathlib import Path

import numpy as np
import pandas as pd


def oracle(name):
    return json.loads((Path(__file__).parent / "oracles" / f"{name}.json").read_text())


def assert_matches(ours, reference, tolerance=1e-9):
    np.testing.assert_allclose(ours, np.asarray(reference, float), rtol=tolerance, atol=tolerance)


def differences(function, at, step=1e-6):
    """The derivative by central differences; the last axis runs over the arguments."""
    columns = [(function(at + step * unit) - function(at - step * unit)) / (2 * step) for unit in np.eye(len(at))]
    return np.stack(columns, axis=-1)


def rmse(predictions, targets):
    return float(np.sqrt(np.mean((predictions - targets) ** 2)))


def curve(n_rows, noise=0.1, seed=0):
    """A linear fit leaves an RMSE of about 0.7."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n_rows, 3))
    return X, np.sin(1.5 * X[:, 0]) + 0.4 * X[:, 1] ** 2 + noise * rng.standard_normal(n_rows)


def rings(n_rows, n_classes=2, seed=0):
    X = np.random.default_rng(seed).standard_normal((n_rows, 2))
    share_inside = 1 - np.exp(-(X**2).sum(axis=1) / 2)
    return X, (share_inside * n_classes).astype(int)


def plants(n_rows=120, seed=0):
    """A simulated table with numbers, a gap, a category, a boolean and a date."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "dose": rng.uniform(500, 3000, n_rows).round(2),
            "share": rng.integers(1, 999, n_rows) / 1000,
            "soil": rng.choice(["clay", "None", "tourbe séchée"], n_rows),
            "covered": rng.random(n_rows) < 0.5,
            "sown": np.datetime64("2024-01-01") + rng.integers(0, 300, n_rows),
        }
    )
    signal = np.sin(frame.dose / 600) + frame.share + (frame.soil == "clay") - 0.5 * frame.covered
    frame["height"] = (5 + signal + 0.1 * rng.standard_normal(n_rows)).round(3)
    frame.loc[3, "share"] = np.nan
    return frame


XOR = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
