# %% [markdown]
# # Trainers compared
#
# Backpropagation finds the gradient: how the loss changes with each weight. A trainer decides what step to take
# with it. Here five trainers get the same network, the same start weights and the same rows.
#
# | Trainer | Its step |
# |---|---|
# | `backprop_batch` | Plain gradient descent: the gradient times a learning rate |
# | with momentum | The same, plus most of the last step |
# | `rprop+` | Uses only the gradient's signs, with a step size for each weight |
# | `bfgs` | Learns the loss's curvature from successive gradients |
# | `lm` | Levenberg-Marquardt estimates the curvature afresh at every step, from each row's gradient |

# %%
import matplotlib.pyplot as plt
import numpy as np

import shoal

x = np.linspace(-3, 3, 100)[:, None]
y = np.sin(2 * x[:, 0])

trainers = {
    "gradient descent": "backprop_batch",
    "with momentum": shoal.Backprop(batch_size="full", momentum=0.9),
    "Rprop": "rprop+",
    "BFGS": "bfgs",
    "Levenberg-Marquardt": "lm",
}
models = {
    name: shoal.MLPRegressor((8,), trainer=trainer, weight_decay=0, target_loss=1e-4, max_iter=2000).fit(x, y)
    for name, trainer in trainers.items()
}
for name, model in models.items():
    print(f"{name:20} {model.n_iter_:5} steps   loss {model.history_['loss'].min():.1e}   {model.stop_reason_}")

# %% [markdown]
# ## The loss, step by step
#
# Both axes are logarithmic. The two trainers that use curvature reach the target loss in far fewer steps.
# Gradient descent must keep its steps short enough for the steepest direction, so it crawls along the flat ones.
# Momentum gathers speed along those.

# %%
shoal.plot.history(models, ax=plt.subplots(figsize=(7, 4.2), layout="constrained")[1])
plt.show()

steps = {name: model.n_iter_ for name, model in models.items()}
assert steps["Levenberg-Marquardt"] < steps["BFGS"] < steps["Rprop"] / 2
assert models["with momentum"].score(x, y) > models["gradient descent"].score(x, y)

# %% [markdown]
# ## After thirty steps
#
# The same race, stopped early, shows what those losses mean.

# %%
figure, panels = plt.subplots(1, 3, figsize=(9, 2.8), sharey=True, layout="constrained")
for ax, name in zip(panels, ["gradient descent", "Rprop", "Levenberg-Marquardt"], strict=True):
    early = shoal.MLPRegressor((8,), trainer=trainers[name], weight_decay=0, max_iter=30).fit(x, y)
    ax.plot(x, y, ".", color="0.7")
    ax.plot(x, early.predict(x))
    ax.set_title(name)
plt.show()

# %% [markdown]
# Steps are not seconds. A Levenberg-Marquardt step solves a system with an equation for each weight, which is cheap
# here and too dear for a large network. The default, `trainer="auto"`, [chooses by that cost](../../docs/trainers.md).
#
# ## Things to try
#
# - Give gradient descent a learning rate: `shoal.Backprop(batch_size="full", rate=0.1)`. Raise it until training
#   diverges.
# - Add `"adam"` and `"scg"` to the race, and change `random_state`. Does the order hold?
