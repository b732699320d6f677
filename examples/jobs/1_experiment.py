# %% [markdown]
# # A designed experiment to its optimum
#
# A batch reaction turns a raw material into a product, which decays to an impurity if it cooks too long.
# We want the temperature, time and catalyst that give the most product with at most 6% impurity on average,
# and can afford twenty runs, and a few more to confirm the answer.

# %% [markdown]
# ## The runs
#
# The reactor is simulated. Shoal sees only the table of a central composite design:
# eight corners, six axial points and six runs at the centre.

# %%
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import shoal

rng = np.random.default_rng(0)
factors = ["celsius", "minutes", "catalyst"]


def reactor(settings):
    """The true percentages of product and impurity, from two first-order reactions in a row."""
    forming = 0.045 * settings.catalyst**0.7 * np.exp((settings.celsius - 80) / 25)
    decaying = 0.0025 * settings.catalyst * np.exp((settings.celsius - 80) / 12)
    left = np.exp(-forming * settings.minutes)
    made = forming / (forming - decaying) * (np.exp(-decaying * settings.minutes) - left)
    return settings.assign(product=100 * made, impurity=100 * (1 - left - made))


def run(settings):
    """Make the runs, and measure them with some error."""
    results = reactor(settings)
    results[["product", "impurity"]] += rng.normal(0, [0.8, 0.25], (len(results), 2))
    return results.round(2)


coded = np.vstack([list(product([-1, 1], repeat=3)), 1.68 * np.eye(3), -1.68 * np.eye(3), np.zeros((6, 3))])
runs = run(pd.DataFrame([80, 45, 1] + coded * [6, 12, 0.25], columns=factors))
print(runs.head())

# %% [markdown]
# ## The model
#
# Shoal sees that the table is [a small design](../../docs/experiments.md), and scores the usual quadratic too.

# %%
model = shoal.fit(runs, ["product", "impurity"])
print(model.summary())

# %% [markdown]
# Heat and time both make the product, and too much of both turns it into the impurity.
# The contours are averages over the catalyst, and the dots are the runs.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
shoal.plot.profile(model, ["celsius", "minutes"], output="product", ax=left)
shoal.plot.profile(model, ["celsius", "minutes"], output="impurity", ax=right)
plt.show()

# %% [markdown]
# ## The best setting
#
# It is a long, cool batch. Shoal warns that it is as long as any that we tried, so a longer one may be better still.
# We have no time for longer batches, and take it.

# %%
best = shoal.optimize(model, maximize="product", subject_to={"impurity": (None, 6)})
print(best.round(2).iloc[0].to_string())

# %% [markdown]
# ## Confirmation runs
#
# The best of many predictions is partly the luckiest, so make the setting four times. Each run falls within its
# interval, and gives more product than the centre of the design, where the plant ran before.

# %%
confirmed = run(best.loc[[0, 0, 0, 0], factors])
print(confirmed.to_string(index=False))

figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
for ax, name in zip(axes, ["product", "impurity"], strict=True):
    ax.plot(["centre"] * 6, runs[name].tail(6), "o", color="grey")
    ax.plot(["best setting"] * 4, confirmed[name], "o", label="confirmation runs")
    ax.vlines("best setting", best[f"lower_{name}"], best[f"upper_{name}"], lw=14, alpha=0.2, label="95% interval")
    ax.set(ylabel=f"{name}, %", xlim=(-0.7, 1.7))
axes[0].legend(loc="upper left")
plt.show()

# %% [markdown]
# ## Against the truth
#
# A real reactor would not allow this: try a million settings in the same ranges, without error.
# Twenty runs came within half a point of the best of them.

# %%
tried = reactor(pd.DataFrame(rng.uniform(runs[factors].min(), runs[factors].max(), (10**6, 3)), columns=factors))
true_best = tried[tried.impurity <= 6].nlargest(1, "product")
print(pd.concat([reactor(best[factors]), true_best]).set_axis(["Shoal's", "true best"]).round(2))
assert reactor(best)["product"].item() > true_best["product"].item() - 0.5
