"""Tables to try Shoal on. The real ones come with scikit-learn."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd


class Example(NamedTuple):
    title: str
    about: str
    make: Callable[[], pd.DataFrame]
    targets: tuple[str, ...]
    is_series: bool = False

    def content(self) -> bytes:
        return self.make().to_csv(index=False, lineterminator="\n").encode()


def _wine() -> pd.DataFrame:
    from sklearn.datasets import load_wine

    frame = load_wine(as_frame=True).frame
    frame["cultivar"] = frame.pop("target").map(dict(enumerate("ABC")))
    return frame


def _diabetes() -> pd.DataFrame:
    from sklearn.datasets import load_diabetes

    names = "age sex bmi blood_pressure cholesterol ldl hdl cholesterol_ratio log_triglycerides glucose progression"
    return load_diabetes(as_frame=True, scaled=False).frame.set_axis(names.split(), axis=1)


def _reactor() -> pd.DataFrame:
    """A product that forms and then decays, both faster when hot."""
    rng, n_runs = np.random.default_rng(0), 120
    heat, minutes, dose = rng.uniform([140, 10, 0.5], [200, 60, 3], (n_runs, 3)).round(1).T
    supplier = rng.choice(["Alder", "Birch", "Cedar"], n_runs)
    forming = 0.05 * np.exp((heat - 170) / 25) * dose**0.6 * np.where(supplier == "Birch", 1.3, 1)
    made = 100 * (1 - np.exp(-forming * minutes)) * np.exp(-0.004 * np.exp((heat - 170) / 14) * minutes)
    cost = 12 + 4 * dose + (heat - 100) * minutes / 250 + 2 * (supplier == "Birch")
    runs = pd.DataFrame({"temperature": heat, "minutes": minutes, "catalyst": dose, "supplier": supplier})
    runs["yield"], runs["cost"] = (np.array([made, cost]) + rng.normal(0, [[1.5], [0.6]], (2, n_runs))).round(1)
    return runs


def _sales() -> pd.DataFrame:
    months = np.arange(72)
    sales = (
        (400 + 3 * months) * (1 + 0.2 * np.sin(months * np.pi / 6)) * np.random.default_rng(0).lognormal(0, 0.03, 72)
    )
    return pd.DataFrame(
        {"month": pd.date_range("2019-01-01", periods=72, freq="MS"), "sales": sales.round().astype(int)}
    )


EXAMPLES = {
    "reactor.csv": Example(
        "Reactor runs", "Yield against cost in 120 runs. Made-up data.", _reactor, ("yield", "cost")
    ),
    "wine.csv": Example(
        "Wines",
        "The grape of 178 wines. Data: M. Forina et al., PARVUS, from the UCI repository.",
        _wine,
        ("cultivar",),
    ),
    "diabetes.csv": Example(
        "Diabetes", "Progression in 442 patients. Data: B. Efron et al., 2004.", _diabetes, ("progression",)
    ),
    "sales.csv": Example("Monthly sales", "Six years to forecast from. Made-up data.", _sales, ("sales",), True),
}
