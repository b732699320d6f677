# %% [markdown]
# # Overfitting and the evidence
#
# A network with more weights than rows can bend to follow the noise. It then does well on the rows
# it has seen and badly on new ones. Weight decay prevents this: it adds a multiple of the squared weights to the
# loss, which favours smooth curves. But too much of it flattens the signal too.

# %%
import matplotlib.pyplot as plt
import numpy as np

import shoal

rng = np.random.default_rng(0)
noise = 0.25


def measure(n_rows):
    x = rng.uniform(-3, 3, (n_rows, 1))
    return x, np.sin(1.5 * x[:, 0]) + rng.normal(0, noise, n_rows)


x, y = measure(30)
new_x, new_y = measure(1000)


def fitted(decay):
    return shoal.MLPRegressor((12,), weight_decay=decay, max_iter=300).fit(x, y)


def rmse(model, x, y):
    return np.sqrt(np.mean((model.predict(x) - y) ** 2))


models = {"No weight decay": fitted(0), "Too much": fitted(1), "Set by the evidence": fitted("evidence")}

grid = np.linspace(-3, 3, 400)[:, None]
figure, panels = plt.subplots(1, 3, figsize=(10, 3), sharey=True, layout="constrained")
for ax, (name, model) in zip(panels, models.items(), strict=True):
    ax.plot(grid, np.sin(1.5 * grid), "--", color="0.6", label="truth")
    ax.plot(grid, model.predict(grid), label="network")
    ax.plot(x, y, "k.")
    ax.set(title=name, ylim=(-2, 2))
    print(f"{name:20} error on its own rows {rmse(model, x, y):.2f}, on new rows {rmse(model, new_x, new_y):.2f}")
panels[1].legend()
plt.show()

# %% [markdown]
# ## How much weight decay?
#
# The training error cannot tell, since it always prefers less. The error on new rows can, but we seldom have a
# thousand rows to spare. MacKay's **evidence** needs none. It asks under which weight decay the training rows are most
# probable, averaged over all the weights that the decay makes plausible. A network that could have fitted anything
# gives little probability to these rows in particular.
#
# Its choice lies near the bottom of the curve for new rows, which it has never seen.

# %%
chosen = models["Set by the evidence"]
decays = np.geomspace(1e-5, 1, 11)
scan = [fitted(decay) for decay in decays]
new_errors = [rmse(model, new_x, new_y) for model in scan]

figure, ax = plt.subplots(figsize=(6, 3.8), layout="constrained")
ax.semilogx(decays, [rmse(model, x, y) for model in scan], "o-", label="training rows")
ax.semilogx(decays, new_errors, "s-", label="new rows")
ax.axhline(noise, color="0.6", linestyle="--", label="the noise")
ax.axvline(chosen.decay_[0], color="black", label="the evidence's choice")
ax.set(xlabel="Weight decay", ylabel="Root mean square error")
ax.legend(loc=(0.2, 0.68))
plt.show()
assert rmse(chosen, new_x, new_y) < 1.1 * min(new_errors)

# %% [markdown]
# The evidence also estimates the noise, and counts the weights that the data really determines: a small part of
# those in the network. It is Shoal's default wherever it is affordable.

# %%
print(chosen.describe())

# %% [markdown]
# ## Things to try
#
# - Use 40 hidden units. What happens to the count of determined weights?
# - Train on 300 rows. How much does the weight decay matter now?
