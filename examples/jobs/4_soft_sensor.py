# %% [markdown]
# # A soft sensor
#
# The powder that leaves a dryer must have under 8% moisture. The lab measures it once an hour, and takes an hour to
# answer. The feed and the temperature of the air are logged every ten minutes. Can they tell the moisture now?

# %% [markdown]
# ## The log
#
# The dryer is simulated for nine days. It answers late and slowly, and every measurement has some error.
# Five rows in six have no lab value, and can be left so.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.signal import lfilter

import shoal

rng = np.random.default_rng(0)
times = pd.date_range("2025-03-03", periods=9 * 144, freq="10min")


def settings(low, high):
    """A value that the operators change every three hours or so."""
    return rng.uniform(low, high, len(times))[np.cumsum(rng.random(len(times)) < 1 / 18)]


log = pd.DataFrame({"feed": settings(8, 14), "air": settings(110, 160)}, index=times)
settled = 30 * np.exp(-(log.air - 60) / (4 * log.feed))
lagged = lfilter([0, 0, 0.15], [1, -0.85], settled - settled.iloc[0]) + settled.iloc[0]
true_moisture = pd.Series(lagged, times)
log["moisture"] = (true_moisture + rng.normal(0, 0.15, len(times))).iloc[::6]
log[["feed", "air"]] += rng.normal(0, [0.05, 0.5], (len(times), 2))
print(log.head(8).round(2))

# %% [markdown]
# ## The model
#
# Fit a [dynamic network](../../docs/dynamic.md) to the first five days. It chooses its own lags and sizes.
# The score that counts is the free run's, in which the model gets no lab values, as it will in use.

# %%
inputs, past, later = ["feed", "air"], log.loc[:"2025-03-07"], log.loc["2025-03-08":]
model = shoal.NARX().fit(past[inputs], past.moisture)
print(model.summary())

# %% [markdown]
# Does it make sense to those who know the dryer? More feed leaves the powder wetter, and hotter air drier,
# each with a time constant of about an hour. The times are in samples.

# %%
print(model.characteristics().round(2))

# %% [markdown]
# ## In use
#
# Give it the last four days one row at a time, as the plant's computer would, and no lab value.
# The picture shows the last two.

# %%
state, sensed = model.start(past[inputs], past.moisture), []
for row in later[inputs].to_numpy():
    moisture, state = model.step(row, state)
    sensed.append(moisture)

truth = true_moisture[later.index]
known = pd.DataFrame({"soft sensor": sensed, "last lab result": log.moisture.shift(6).ffill()[later.index]})

figure, ax = plt.subplots(figsize=(9, 3.6), layout="constrained")
truth.tail(288).plot(ax=ax, color="silver", linewidth=5, label="truth")
known.tail(288).plot(ax=ax, style=["-", ":"], ylabel="moisture, %")
ax.axhline(8, color="black", linewidth=0.8, label="limit")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=4)
ax.get_legend().remove()
plt.show()

# %% [markdown]
# ## Against the truth
#
# The soft sensor's error is a small part of the last lab result's. Divert the powder whenever it seems too wet:
# going by the sensor, less wet powder is shipped, and less good powder is diverted.

# %%
wet, diverted = truth > 8, known > 8
results = pd.DataFrame(
    {
        "RMSE": known.sub(truth, axis=0).pow(2).mean() ** 0.5,
        "minutes of wet shipped": 10 * (~diverted[wet]).sum(),
        "minutes of good diverted": 10 * diverted[~wet].sum(),
    }
)
print(results.round(2))
assert (results.loc["soft sensor"] < results.loc["last lab result"]).all()

# %% [markdown]
# The lab is still needed: it is what will show when the dryer has changed, and the model must be fitted again.
