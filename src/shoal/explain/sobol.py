"""Which columns act together: shares of the answer's variance, with the columns varied independently."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from shoal.common.arrays import Array, Indices
from shoal.common.parameters import whole
from shoal.explain.subject import Subject
from shoal.runtime.blas import one_blas_thread

_MOST_PAIRED, _MOST_CELLS = 10, 2**25


@dataclass(frozen=True, repr=False)
class Interactions:
    """`pairs` has, for two columns, the `share` of the variance that needs both, alone or with others.

    `sobol` has each column's `first_order` index, the share that it explains alone, and its `total` with all that it
    takes part in. Both are sorted with the largest first.
    """

    pairs: pd.DataFrame
    sobol: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """Both in one: each column's indices, and then each pair's share as its `total`."""
        pairs = pd.DataFrame({"column": self.pairs["first"] + ":" + self.pairs["second"], "total": self.pairs["share"]})
        return pd.concat([self.sobol.reset_index(), *([pairs] if len(pairs) else [])], ignore_index=True)

    def __repr__(self) -> str:
        shown = "{:z.3f}".format
        pairs = [self.pairs[:10].to_string(index=False, float_format=shown)] if len(self.pairs) else []
        return "\n\n".join([*pairs, self.sobol[:30].to_string(float_format=shown)])


def interactions(model: Any, data: Any = None, *, output: Any = None, n_rows: int = 2048) -> Interactions:
    """Sobol' indices, and the strength of each pair among the ten columns with the largest total index.

    Each column's values are drawn from the rows, whatever the other columns are. Where columns are strongly related,
    that asks the model about rows unlike any that it has seen. `n_rows` is rounded to a power of two, and is less for
    a very wide table.

    References
    ----------
    - Sobol' (2001). Global sensitivity indices for nonlinear mathematical models and their Monte Carlo estimates.
      Mathematics and Computers in Simulation 55.
    """
    from scipy.stats import qmc, sobol_indices

    subject = Subject.of(model, data).sample(20_000)
    names, k = list(subject.columns), subject.output(output)
    size = 2 ** int(np.log2(max(min(whole("n_rows", n_rows, least=16), _MOST_CELLS // len(names) ** 2), 16)))
    draws = qmc.Sobol(2 * len(names), seed=0).random(size)
    first, second = (_rows_at(subject, own) for own in np.hsplit(draws, 2))

    def answers(*swapped: int) -> Array:
        return subject.answers(subject.mixed(np.where(np.isin(range(len(names)), swapped), second, first)))[:, k]

    with one_blas_thread():
        a, b, singles = answers(), answers(*range(len(names))), np.array([answers(j) for j in range(len(names))])
        middle, variance = np.mean([a, b]), np.var([a, b]) or 1.0
        # SciPy fails on a single column, so there is one more, which does nothing.
        parts = {"f_A": a[None], "f_B": b[None], "f_AB": np.vstack([singles, a])[:, None]}
        found = sobol_indices(func={name: values - middle for name, values in parts.items()}, n=size)
        total = found.total_order[:-1].clip(0, 1)
        # Liu and Owen's estimate, which is exactly zero for two columns whose effects add.
        pairs = [
            (names[i], names[j], np.mean((a - singles[i] - singles[j] + answers(i, j)) ** 2) / 4 / variance)
            for i, j in combinations(np.sort(np.argsort(-total)[:_MOST_PAIRED]), 2)
        ]
    indices = {"first_order": found.first_order[:-1].clip(0, total), "total": total}
    return Interactions(
        pd.DataFrame(pairs, columns=["first", "second", "share"]).sort_values(
            "share", ascending=False, ignore_index=True
        ),
        pd.DataFrame(indices, pd.Index(names, name="column")).sort_values("total", ascending=False),
    )


def _rows_at(subject: Subject, levels: Array) -> Indices:
    """For each column, the rows that hold its quantiles of these levels."""
    found = []
    for name, own in zip(subject.columns, levels.T, strict=True):
        order = np.argsort(pd.factorize(subject.frame[name], sort=True)[0], kind="stable")
        total = np.cumsum(subject.weights[order])
        found.append(order[np.searchsorted(total, own * total[-1])])
    return np.array(found).T
