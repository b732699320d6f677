# %% [markdown]
# # A surrogate of a simulator
#
# A footbridge bounces when people walk in step, and a tuned mass damper is to calm it. A simulator gives the worst
# bounce for any design. We pretend that each run takes an hour, so a model of a few dozen runs must stand in for it:
# to say what matters, and to find the best damper of 400 kg.

# %% [markdown]
# ## The runs
#
# The simulator is two masses on springs, swept over the pace of walking. The runs are a Latin hypercube.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.stats import qmc

import shoal

ranges = {"kg": (200, 800), "hertz": (1.7, 2.2), "damping": (0.04, 0.25), "bridge_damping": (0.003, 0.01)}


def simulate(designs):
    """Add the largest movement of a 20 t, 2 Hz bridge, as a multiple of its sag under the same force."""
    kg, hertz, damping, own = designs[list(ranges)].to_numpy().T
    pace = np.linspace(1.4, 2.6, 600)[:, None]
    link = hertz**2 + 2j * damping * hertz * pace
    stiffness = 4 - pace**2 + 4j * own * pace - kg / 20_000 * pace**2 * link / (link - pace**2)
    return designs.assign(bounce=abs(4 / stiffness).max(axis=0))


def hypercube(n, seed):
    unit = qmc.LatinHypercube(len(ranges), seed=seed).random(n)
    return pd.DataFrame(qmc.scale(unit, *zip(*ranges.values(), strict=True)), columns=list(ranges))


runs = simulate(hypercube(50, seed=0))
print(runs.head().round(3))

# %% [markdown]
# ## The surrogate
#
# A [kernel network](../../docs/experiments.md#a-simulator) finds that the runs have no noise, and passes through them.
# It is quick to fit again as runs come in. The bounce is a ratio, so we model its logarithm.

# %%
model = shoal.fit(runs, "log(bounce) ~ .", "rbf")
print(model.summary())

# %% [markdown]
# On fresh runs the error is near the one that the summary gave, and most runs lie within their 95% intervals.

# %%
fresh = simulate(hypercube(300, seed=1))
print(pd.Series(model.evaluate(fresh))[["rmse", "coverage"]].round(2).to_string())

lower, upper = model.predict_interval(fresh).T
figure, ax = plt.subplots(figsize=(5.5, 4), layout="constrained")
shoal.plot.predicted(model, fresh, ax=ax)
ax.vlines(fresh.bounce, lower, upper, alpha=0.2, label="95% interval")
ax.legend(loc="upper left")
plt.show()

# %% [markdown]
# ## What matters
#
# Sobol' indices give each input's share of the variance, alone and in total. The damper's mass matters most, then its
# tuning. The bridge's own damping, which is hard to measure, matters least.

# %%
print(shoal.explain.interactions(model).sobol.round(2))

# %% [markdown]
# ## The next runs
#
# Fix the mass and the bridge, and ask for the runs that promise the most improvement. Make them, and fit again.

# %%
given = {"kg": 400, "bridge_damping": 0.005}
for _ in range(3):
    proposed = shoal.suggest(model, n=3, minimize="bounce", fixed=given)
    runs = pd.concat([runs, simulate(proposed[list(ranges)])], ignore_index=True)
    model = shoal.fit(runs, "log(bounce) ~ .", "rbf")

best = shoal.optimize(model, minimize="bounce", fixed=given)
print(best.drop(columns=["novelty", "edge"]).round(3).to_string(index=False))

# %% [markdown]
# ## Against the truth
#
# Run the chosen design, and compare it with the best of 3,600 runs on a grid. It is as good.
# The suggested runs went straight to the bottom of the valley.

# %%
hertz, damping = np.meshgrid(np.linspace(*ranges["hertz"], 60), np.linspace(*ranges["damping"], 60))
grid = simulate(pd.DataFrame({"hertz": hertz.ravel(), "damping": damping.ravel(), **given}))
both = pd.concat([simulate(best[list(ranges)]), grid.nsmallest(1, "bounce")]).set_axis(["Shoal's", "the grid's"])
print(both.round(3))
assert both.bounce["Shoal's"] < 1.02 * both.bounce["the grid's"]

figure, ax = plt.subplots(figsize=(5.5, 4), layout="constrained")
figure.colorbar(ax.contourf(hertz, damping, grid.bounce.to_numpy().reshape(60, 60), 14), label="true bounce")
ax.plot(runs.hertz[50:], runs.damping[50:], "w.", label="suggested runs")
ax.plot(best.hertz, best.damping, "r+", markersize=12, label="chosen")
ax.set(xlabel="hertz", ylabel="damping")
ax.legend(facecolor="silver")
plt.show()
